//! Functions on strings. A character, wherever one is counted, is a grapheme cluster.

use terrane_base::characters;

use super::call::LONGEST_PADDING;
use super::prelude::*;

pub(super) fn functions() -> Vec<Function> {
    let unary = |name, body| function(name, [string("str")], Type::String, body);
    let binary = |name, second, ty, body| function(name, [string("str"), string(second)], ty, body);
    let strings = Type::list(Type::String);
    vec![
        unary("chomp", |call| Ok(call.str(0).trim_end_matches(['\r', '\n']).into()))
            .about("Drops the line ends at the end of a string."),
        unary("lower", |call| Ok(call.str(0).chars().map(lower).collect::<String>().into()))
            .about("Converts letters to lower case."),
        unary("strrev", strrev).about("The characters in the opposite order."),
        unary("title", title).about("Capitalizes the first letter of each word."),
        unary("trimspace", |call| Ok(call.str(0).trim().into())).about("Drops white space from both ends of a string."),
        unary("upper", |call| Ok(call.str(0).chars().map(upper).collect::<String>().into()))
            .about("Converts letters to upper case."),
        binary("endswith", "suffix", Type::Bool, |call| Ok(call.str(0).ends_with(call.str(1)).into()))
            .about("Whether a string ends with another."),
        binary("strcontains", "substr", Type::Bool, |call| Ok(call.str(0).contains(call.str(1)).into()))
            .maybe_null()
            .about("Whether one string occurs in another."),
        binary("trim", "cutset", Type::String, |call| Ok(call.str(0).trim_matches(|c| call.str(1).contains(c)).into()))
            .about("Drops the given characters from both ends of a string."),
        binary("trimprefix", "prefix", Type::String, |call| {
            Ok(call.str(0).strip_prefix(call.str(1)).unwrap_or(call.str(0)).into())
        })
        .about("Drops a prefix, if the string has it."),
        binary("trimsuffix", "suffix", Type::String, |call| {
            Ok(call.str(0).strip_suffix(call.str(1)).unwrap_or(call.str(0)).into())
        })
        .about("Drops a suffix, if the string has it."),
        function("indent", [number("spaces"), string("str")], Type::String, indent)
            .about("Adds spaces to the start of every line but the first."),
        function(
            "join",
            [string("separator"), parameter("lists", strings.clone()).wholly_known().repeated()],
            Type::String,
            join,
        )
        .about("Joins the strings of lists, with a separator between them."),
        function("split", [string("separator"), string("str")], strings, split)
            .about("Divides a string at each separator."),
        function("startswith", [string("str").or_unknown(), string("prefix")], Type::Bool, startswith)
            .about("Whether a string starts with another."),
        function("substr", [string("str"), number("offset"), number("length")], Type::String, substr)
            .about("A run of characters. A negative offset counts from the end, and a negative length takes the rest."),
    ]
}

/// Case is mapped one code point to one, as in Go: `ß` stays as it is.
fn upper(c: char) -> char {
    let shifted = |by: u32| char::from_u32(u32::from(c) + by).unwrap_or(c);
    let mut full = c.to_uppercase();
    match c {
        _ if full.len() == 1 => in_other_case(c, full.next()),
        // Greek letters with an iota below.
        '\u{1f80}'..='\u{1f87}' | '\u{1f90}'..='\u{1f97}' | '\u{1fa0}'..='\u{1fa7}' => shifted(8),
        '\u{1fb3}' | '\u{1fc3}' | '\u{1ff3}' => shifted(9),
        _ => c,
    }
}

fn lower(c: char) -> char {
    in_other_case(c, c.to_lowercase().next())
}

/// The peers know Unicode 15.0, and so none of the capitals that came later.
fn in_other_case(c: char, other: Option<char>) -> char {
    let is_recent = |c| {
        matches!(c, '\u{1c89}' | '\u{a7cb}'..='\u{a7ce}' | '\u{a7d2}' | '\u{a7d4}' | '\u{a7da}'..='\u{a7dc}')
            || matches!(c, '\u{10d50}'..='\u{10d65}' | '\u{16ea0}'..='\u{16eb8}')
    };
    match other {
        Some(other) if !is_recent(c) && !is_recent(other) => other,
        _ => c,
    }
}

fn strrev(call: &Call) -> Outcome {
    let mut parts: Vec<&str> = characters(call.str(0)).collect();
    parts.reverse();
    Ok(parts.concat().into())
}

fn title(call: &Call) -> Outcome {
    let capital = |c| match c {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        // Georgian has capitals, but does not start words with them.
        '\u{10d0}'..='\u{10ff}' => c,
        _ => upper(c),
    };
    let separates = |c: char| if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() };
    let text = call.str(0);
    let pairs = std::iter::once(' ').chain(text.chars()).zip(text.chars());
    Ok(pairs.map(|(before, c)| if separates(before) { capital(c) } else { c }).collect::<String>().into())
}

fn indent(call: &Call) -> Outcome {
    let spaces = call.count(0)?;
    let text = call.str(1);
    if spaces > LONGEST_PADDING {
        return Err(bad(0, "it must be at most 1,048,576"));
    }
    room_for(spaces * text.matches('\n').count())?;
    Ok(text.replace('\n', &format!("\n{}", " ".repeat(spaces))).into())
}

fn join(call: &Call) -> Outcome {
    if call.len() < 2 {
        return Err(failed("at least one list is required"));
    }
    let lists = (1..call.len()).map(|index| call.strings(index)).collect::<Outcome<Vec<_>>>()?;
    let separator = call.str(0);
    let strings = lists.concat();
    room_for(strings.iter().map(|text| text.len() + separator.len()).sum())?;
    Ok(strings.join(separator).into())
}

fn split(call: &Call) -> Outcome {
    let separator = call.str(0);
    Ok(call.sequence(
        call.str(1).split(separator).filter(|part| !(separator.is_empty() && part.is_empty())).map(Value::from),
    ))
}

fn startswith(call: &Call) -> Outcome {
    let wanted = call.str(1);
    Ok(match call[0].as_unknown().map(|unknown| unknown.refinements.prefix.as_str()) {
        Some(known) if known.len() < wanted.len() => call.waiting_for([&call[0]]),
        known => known.unwrap_or(call.str(0)).starts_with(wanted).into(),
    })
}

fn substr(call: &Call) -> Outcome {
    let text = call.str(0);
    let offset = call.integer(1)?;
    let length = call.integer(2)?;
    let start = if offset < 0 { (characters(text).count() as i64 + offset).max(0) } else { offset };
    // In the peers, a zero length after a negative offset takes the rest too.
    let length = if length < 0 || (length == 0 && offset < 0) { usize::MAX } else { length as usize };
    Ok(characters(text).skip(start as usize).take(length).collect::<String>().into())
}
