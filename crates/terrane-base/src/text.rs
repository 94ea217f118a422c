//! Small rules about names and text that several layers share.

use std::fmt::Write;
use std::sync::Arc;

/// A string that clones in constant time.
pub type Name = Arc<str>;

/// What a user would call the characters of a text: its grapheme clusters, by the rules of Unicode 15.0 as in the peers.
/// Later rules join Indic conjuncts, and so would change what `length` and `substr` give.
pub fn characters(text: &str) -> impl Iterator<Item = &str> {
    finl_unicode::grapheme_clusters::Graphemes::new(text)
}

/// Whether HCL would read the text as one identifier.
pub fn is_identifier(text: &str) -> bool {
    let mut chars = text.chars();
    chars.next().is_some_and(|first| first == '_' || unicode_ident::is_xid_start(first))
        && chars.all(|c| c == '-' || unicode_ident::is_xid_continue(c))
}

/// The text as the key of an HCL object. A bare `for` would start a `for` expression.
pub fn object_key(text: &str) -> String {
    if is_identifier(text) && text != "for" { text.to_owned() } else { quote(text) }
}

/// The text as an HCL string literal that means exactly that text: `${` and `%{` are escaped too.
pub fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('"');
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            '$' | '%' if chars.peek() == Some(&'{') => quoted.extend([c, c]),
            c if c.is_control() || (c.is_whitespace() && c != ' ') => _ = write!(quoted, "\\u{:04x}", u32::from(c)),
            c => quoted.push(c),
        }
    }
    quoted.push('"');
    quoted
}

/// The text as one word of a shell command, with quotes only if it needs them.
pub fn shell_word(text: impl std::fmt::Display) -> String {
    let text = text.to_string();
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "+,-./:=@_".contains(c));
    if is_plain { text } else { shell_quoted(text) }
}

/// The text in a shell's single quotes.
pub fn shell_quoted(text: impl std::fmt::Display) -> String {
    format!("'{}'", text.to_string().replace('\'', r"'\''"))
}

/// The candidate that `given` is most likely a slip for.
pub fn nearest<S: AsRef<str>>(given: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    // Edit distance is quadratic, and nobody types a name this long.
    const LONGEST: usize = 512;
    if given.len() > LONGEST {
        return None;
    }
    let allowed = (given.chars().count() / 3).clamp(1, 4);
    let given = given.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len().abs_diff(given.len()) <= 4 * allowed)
        .map(|candidate| (strsim::osa_distance(&given, &candidate.as_ref().to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref())))
        .map(|(_, candidate)| candidate)
}

/// `1 block`, `2 blocks`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few items, each indented on a new line, and then how many more there are.
pub fn listing(items: &[impl std::fmt::Display]) -> String {
    const NAMED: usize = 10;
    let mut list: String = items.iter().take(NAMED).map(|item| format!("\n  {item}")).collect();
    if items.len() > NAMED {
        list += &format!("\n  ... and {} more", items.len() - NAMED);
    }
    list
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_keeps_text_as_text() {
        assert_eq!(quote("a\"${b}%{c}$\n\u{1b}"), r#""a\"$${b}%%{c}$\n\u001b""#);
    }

    #[test]
    fn only_close_names_are_suggested() {
        assert_eq!(nearest("regoin", ["zone", "region"]), Some("region"));
        assert_eq!(nearest("bucket", ["zone", "region"]), None);
    }
}
