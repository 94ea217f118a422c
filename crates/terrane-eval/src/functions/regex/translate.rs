//! Go's regular expressions, rewritten for the `regex` crate.
//!
//! In Go, `\d`, `\s`, `\w` and `\b` are ASCII only, a class has no operators or nesting, a stray `{` is a literal,
//! and there are octal escapes and `\Q...\E`. What only the crate would accept is refused.

use std::fmt::Write;

type Step<T = ()> = Result<T, &'static str>;

const MOST_REPEATS: u32 = 1000;
const BAD_ESCAPE: &str = "the regular expression has an invalid escape sequence";
const BAD_GROUP: &str = "the regular expression has an invalid `(?` group; lookaround is not supported";

/// The new pattern, in which no group is named, and the name that each group had.
pub(super) fn translate(pattern: &str) -> Step<(String, Vec<Option<String>>)> {
    let mut translator = Translator { rest: pattern, out: String::new(), groups: Vec::new() };
    let mut after_repeat = false;
    while !translator.rest.is_empty() {
        let repeats = translator.repeat()?;
        if repeats && after_repeat {
            return Err("the regular expression repeats a repetition; put the first in a group");
        }
        if !repeats {
            translator.atom()?;
        }
        after_repeat = repeats;
    }
    Ok((translator.out, translator.groups))
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    groups: Vec<Option<String>>,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    /// Takes the text up to `end`, and `end` too.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(taken)
    }

    fn literal(&mut self, c: char) {
        _ = write!(self.out, "\\x{{{:x}}}", u32::from(c));
    }

    fn repeat(&mut self) -> Step<bool> {
        let count = |text: &str| {
            let valid = !text.is_empty()
                && text.bytes().all(|byte| byte.is_ascii_digit())
                && (text == "0" || !text.starts_with('0'));
            if valid { Some(text.parse().unwrap_or(u32::MAX)) } else { None }
        };
        let counted = self.rest.strip_prefix('{').and_then(|rest| {
            let (bounds, _) = rest.split_once('}')?;
            let (min, max) = bounds.split_once(',').unwrap_or((bounds, ""));
            Some((bounds.len() + 2, count(min)?.max(if max.is_empty() { 0 } else { count(max)? })))
        });
        let length = match counted {
            Some((_, most)) if most > MOST_REPEATS => return Err("the regular expression has a count above 1000"),
            Some((length, _)) => length,
            None if self.rest.starts_with(['*', '+', '?']) => 1,
            None => return Ok(false),
        };
        let (operator, rest) = self.rest.split_at(length + usize::from(self.rest[length..].starts_with('?')));
        self.out += operator;
        self.rest = rest;
        Ok(true)
    }

    fn atom(&mut self) -> Step {
        let anchors = [("\\A", "\\A"), ("\\z", "\\z"), ("\\b", "(?-u:\\b)"), ("\\B", "(?-u:\\B)")];
        if let Some((escape, anchor)) = anchors.iter().find(|(escape, _)| self.rest.starts_with(escape)) {
            self.eat(escape);
            self.out += anchor;
        } else if self.eat("\\Q") {
            let text = self.until("\\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
            text.chars().for_each(|c| self.literal(c));
        } else if self.eat("(") {
            self.group()?;
        } else if self.eat("[") {
            self.class()?;
        } else if self.rest.starts_with([')', '|', '.', '^', '$']) {
            let operator = self.next();
            self.out.extend(operator);
        } else if !self.named_class()? {
            let c = self.character()?;
            self.literal(c);
        }
        Ok(())
    }

    fn group(&mut self) -> Step {
        self.out.push('(');
        if self.eat("?P<") || self.eat("?<") {
            let valid = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let name = self.until(">").filter(valid).ok_or(BAD_GROUP)?;
            self.groups.push(Some(name.to_owned()));
        } else if self.eat("?") {
            let end = self.rest.find(|c| !"imsU-".contains(c)).filter(|end| self.rest[*end..].starts_with([':', ')']));
            let (flags, rest) = self.rest.split_at(end.ok_or(BAD_GROUP)? + 1);
            _ = write!(self.out, "?{}", if flags == ")" { ":)" } else { flags });
            self.rest = rest;
        } else {
            self.groups.push(None);
        }
        Ok(())
    }

    fn class(&mut self) -> Step {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out += opening;
        // A `]` that comes first is a literal.
        loop {
            if self.rest.starts_with("[:") && self.rest[2..].contains(":]") {
                self.posix_class()?;
            } else if !self.named_class()? {
                let low = self.character()?;
                self.literal(low);
                if self.rest.starts_with('-') && !self.rest.starts_with("-]") {
                    self.eat("-");
                    let high = self.character()?;
                    self.out.push('-');
                    self.literal(high);
                }
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn posix_class(&mut self) -> Step {
        const NAMES: &str = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        self.eat("[:");
        let known = |name: &&str| NAMES.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name));
        let name = self.until(":]").filter(known).ok_or("the regular expression names an unknown class")?;
        _ = write!(self.out, "[:{name}:]");
        Ok(())
    }

    /// An escape that stands for a class of characters.
    fn named_class(&mut self) -> Step<bool> {
        let Some(&[b'\\', letter]) = self.rest.as_bytes().get(..2) else { return Ok(false) };
        let members = match letter.to_ascii_lowercase() {
            b'd' => "0-9",
            b's' => "\\t\\n\\f\\r ",
            b'w' => "0-9A-Za-z_",
            b'p' => "",
            _ => return Ok(false),
        };
        self.rest = &self.rest[2..];
        let mut negated = letter.is_ascii_uppercase();
        let members = match members {
            "" if self.eat("{") => {
                negated ^= self.eat("^");
                format!("\\p{{{}}}", self.until("}").ok_or(BAD_ESCAPE)?)
            }
            "" => format!("\\p{}", self.next().ok_or(BAD_ESCAPE)?),
            members => members.to_owned(),
        };
        _ = write!(self.out, "[{}{members}]", if negated { "^" } else { "" });
        Ok(true)
    }

    /// One character, perhaps escaped.
    fn character(&mut self) -> Step<char> {
        let c = self.next().ok_or("the regular expression has a `[` with no `]`")?;
        if c != '\\' {
            return Ok(c);
        }
        let octal_digits = self.rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        let (digits, base) = if octal_digits > 1 || self.rest.starts_with('0') {
            (self.digits(octal_digits), 8)
        } else if self.eat("x{") {
            (self.until("}"), 16)
        } else if self.eat("x") {
            (self.digits(2), 16)
        } else {
            let c = self.next().ok_or(BAD_ESCAPE)?;
            let control = "afnrtv".find(c).map(|index| char::from(b"\x07\x0c\n\r\t\x0b"[index]));
            return match control {
                Some(control) => Ok(control),
                None if c.is_ascii() && !c.is_ascii_alphanumeric() => Ok(c),
                None => Err(BAD_ESCAPE),
            };
        };
        let digits = digits.filter(|digits| !digits.starts_with('+'));
        digits.and_then(|digits| u32::from_str_radix(digits, base).ok()).and_then(char::from_u32).ok_or(BAD_ESCAPE)
    }

    fn digits(&mut self, count: usize) -> Option<&'a str> {
        let (digits, rest) = self.rest.split_at_checked(count)?;
        self.rest = rest;
        Some(digits)
    }
}
