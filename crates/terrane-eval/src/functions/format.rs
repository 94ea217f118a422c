//! `format` and `formatlist`, whose verbs are a subset of Go's `printf`.

use terrane_base::characters;
use terrane_value::{Notation, Number, convert, json, safe_prefix};

use super::call::LONGEST_PADDING;
use super::prelude::*;

pub(super) fn functions() -> Vec<Function> {
    let parameters = || [string("format"), any("args").or_null().or_unknown().repeated()];
    vec![
        function("format", parameters(), Type::String, format)
            .about("Fills the verbs of a format string, such as `%s`, with values."),
        function("formatlist", parameters(), Type::list(Type::String), formatlist)
            .about("Formats once for each element of the lists among the values."),
    ]
}

fn format(call: &Call) -> Outcome {
    if call.iter().any(Value::has_unknown) {
        let literal = call.str(0).split_once('%').map_or("", |(literal, _)| literal);
        return Ok(call.waiting_for(call.iter()).refine(|known| known.prefix = safe_prefix(literal)));
    }
    render(call.str(0), &call[1..])
}

fn formatlist(call: &Call) -> Outcome {
    let mut rows = None;
    let mut undecided = Vec::new();
    for (index, argument) in call.iter().enumerate().filter(|(_, argument)| !argument.is_null()) {
        if !argument.ty().is_sequence() && !argument.ty().is_dynamic() {
            continue;
        }
        let has_length = argument.is_known() || argument.ty().as_tuple().is_some();
        let length = if has_length { argument.length().as_i64() } else { None };
        rows = rows.or(length);
        if length.is_some() && length != rows {
            return Err(bad(index, "all the lists must have the same length"));
        }
        if length.is_none() || argument.is_unknown() {
            undecided.push(argument);
        }
    }
    if !undecided.is_empty() {
        return Ok(call.waiting_for(undecided));
    }
    let mut bytes = 0;
    let mut texts = Vec::new();
    for row in 0..rows.unwrap_or(1) as usize {
        let cell = |argument: &Value| argument.as_slice().map_or(argument, |items| &items[row]).clone();
        let values: Vec<Value> = call[1..].iter().map(cell).collect();
        if values.iter().any(Value::has_unknown) {
            texts.push(Value::unknown_from(Type::String, terrane_value::Origins::of(&values)).refine_not_null());
            continue;
        }
        let text = render(call.str(0), &values)?;
        bytes += text.size();
        room_for(bytes)?;
        texts.push(text);
    }
    Ok(call.sequence(texts))
}

fn render(mut rest: &str, values: &[Value]) -> Outcome {
    let mut out = String::new();
    let mut next = 0;
    let mut used = 0;
    while let Some((literal, after)) = rest.split_once('%') {
        out += literal;
        if let Some(after) = after.strip_prefix('%') {
            out.push('%');
            rest = after;
            continue;
        }
        let verb;
        (verb, rest) =
            Verb::parse(after).ok_or_else(|| bad(0, "a `%` must start a verb such as `%s`, or be written `%%`"))?;
        if verb.width.max(verb.precision.unwrap_or(0)) > LONGEST_PADDING {
            return Err(bad(0, "a width or precision must be at most 1,048,576"));
        }
        let index = verb.position.map_or(next, |position| position - 1);
        let value = values.get(index).ok_or_else(|| failed("the format has a verb for which there is no value"))?;
        out += &verb
            .apply(value)
            .map_err(|why| bad(index + 1, format!("it does not suit the verb `%{}`: {why}", verb.letter)))?;
        room_for(out.len())?;
        next = index + 1;
        used = used.max(next);
    }
    if used < values.len() {
        return Err(bad(used + 1, "the format has no verb for this value"));
    }
    Ok((out + rest).into())
}

/// `%`, flags, width, `.precision`, `[position]`, letter.
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    position: Option<usize>,
    letter: char,
}

/// Takes the digits from the start of the text.
fn digits(text: &mut &str) -> usize {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    *text = rest;
    if digits.is_empty() { 0 } else { digits.parse().unwrap_or(usize::MAX) }
}

impl<'a> Verb<'a> {
    fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        let (flags, mut rest) = text.split_at(text.find(|c| !"0#-+ ".contains(c))?);
        let mut verb = Self { flags, width: digits(&mut rest), precision: None, position: None, letter: ' ' };
        if let Some(after) = rest.strip_prefix('.') {
            rest = after;
            verb.precision = Some(digits(&mut rest));
        }
        if let Some(mut after) = rest.strip_prefix('[').filter(|after| !after.starts_with('0')) {
            verb.position = Some(Some(digits(&mut after)).filter(|position| *position > 0)?);
            rest = after.strip_prefix(']')?;
        }
        verb.letter = rest.chars().next().filter(char::is_ascii_alphabetic)?;
        Some((verb, &rest[1..]))
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn apply(&self, value: &Value) -> Result<String, String> {
        let to = |ty| convert(value, &ty).map_err(|error| error.to_string());
        let number = || to(Type::Number).map(|value| value.as_number().cloned().unwrap_or(0.into()));
        let as_json = |value: &Value| json::encode_plain(value).map_err(|error| error.to_string());
        match (self.letter, value.kind()) {
            ('v', Kind::String(text)) if !self.has('#') => Ok(self.pad(text)),
            ('v', Kind::Number(number)) if !self.has('#') => Ok(self.pad(&number.format(Notation::General, None))),
            ('v', _) => Ok(self.pad(&as_json(value)?)),
            (_, Kind::Null) => Err("it is null".to_owned()),
            ('t', _) => Ok(to(Type::Bool)?.to_string()),
            ('b' | 'd' | 'o' | 'x' | 'X', _) => {
                self.integer(&number()?).ok_or_else(|| "a whole number is required".to_owned())
            }
            ('e' | 'E' | 'f' | 'g' | 'G', _) => Ok(self.float(&number()?)),
            ('s' | 'q', _) => {
                let length = self.precision.filter(|length| *length > 0);
                let whole = to(Type::String)?;
                let whole = whole.as_str().unwrap_or_default();
                let text = length.map_or(whole, |length| &whole[..characters(whole).take(length).map(str::len).sum()]);
                Ok(if self.letter == 'q' { self.pad(&as_json(&text.into())?) } else { self.pad(text) })
            }
            _ => Err("there is no such verb".to_owned()),
        }
    }

    fn pad(&self, text: &str) -> String {
        let missing = self.width - characters(text).take(self.width).count();
        let padding = if self.has('0') { "0" } else { " " }.repeat(missing);
        if self.has('-') { [text, &padding] } else { [&padding, text] }.concat()
    }

    /// Puts the sign and any padding on a number's text.
    fn pad_number(&self, text: &str, base_prefix: &str, with_zeros: bool) -> String {
        let (sign, digits) = match text.split_at_checked(1) {
            Some(("+", rest)) if self.has(' ') => (" ", rest),
            Some(parts @ ("-" | "+", _)) => parts,
            _ => (["+", " "].into_iter().find(|flag| self.flags.contains(flag)).unwrap_or(""), text),
        };
        let missing = self.width.saturating_sub(sign.len() + base_prefix.len() + digits.len());
        match (with_zeros && self.has('0'), self.has('-')) {
            (true, _) => [sign, base_prefix, &"0".repeat(missing), digits].concat(),
            (_, true) => [sign, base_prefix, digits, &" ".repeat(missing)].concat(),
            _ => [&" ".repeat(missing), sign, base_prefix, digits].concat(),
        }
    }

    fn integer(&self, number: &Number) -> Option<String> {
        let magnitude = number.abs().to_integer()?;
        let (base_prefix, digits) = match self.letter {
            'b' => ("0b", format!("{magnitude:b}")),
            'o' => ("0", format!("{magnitude:o}")),
            'x' => ("0x", format!("{magnitude:x}")),
            'X' => ("0X", format!("{magnitude:X}")),
            _ => ("", magnitude.to_string()),
        };
        if number.is_zero() && self.precision == Some(0) {
            return Some(String::new());
        }
        let zeros = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len()));
        let text = [if number.is_negative() { "-" } else { "" }, &zeros, &digits].concat();
        Some(self.pad_number(
            &text,
            if self.has('#') { base_prefix } else { "" },
            self.precision.is_none() && !self.has('-'),
        ))
    }

    fn float(&self, number: &Number) -> String {
        let text = match self.letter {
            'f' => number.format(Notation::Fixed, self.precision.or(Some(6))),
            'e' | 'E' => number.format(Notation::Scientific, self.precision.or(Some(6))),
            _ => number.format(Notation::General, self.precision),
        };
        let text = if self.letter.is_ascii_uppercase() { text.replace('e', "E") } else { text };
        self.pad_number(&text, "", !number.is_infinite())
    }
}
