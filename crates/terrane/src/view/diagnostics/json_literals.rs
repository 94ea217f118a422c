//! The strings and numbers of a JSON text, each with the names that lead to it.
//!
//! It reads tokens and not a tree, because the lines of a file that does not parse are quoted too.

use std::ops::Range;

pub fn each<'t>(text: &'t str, mut visit: impl FnMut(&[&'t str], Range<usize>)) {
    // For each bracket that is open, the latest name in it.
    let mut names: Vec<&str> = Vec::new();
    let mut start = 0;
    while let Some(first) = text[start..].chars().next() {
        let mut end = start + first.len_utf8();
        match first {
            '{' | '[' => names.push(""),
            '}' | ']' => _ = names.pop(),
            _ if is_between_literals(first) => {}
            _ => {
                end = start + literal_length(&text[start..]);
                match names.last_mut() {
                    Some(name) if text[end..].trim_start().starts_with(':') => {
                        *name = text[start..end].trim_matches('"')
                    }
                    _ => visit(&names, start..end),
                }
            }
        }
        start = end;
    }
}

fn is_between_literals(c: char) -> bool {
    c.is_whitespace() || matches!(c, '{' | '}' | '[' | ']' | ',' | ':')
}

/// A string that is not closed ends with its line.
fn literal_length(text: &str) -> usize {
    if !text.starts_with('"') {
        return text.find(is_between_literals).unwrap_or(text.len());
    }
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        match c {
            '"' | '\n' => return at + 1,
            '\\' => _ = chars.next(),
            _ => {}
        }
    }
    text.len()
}
