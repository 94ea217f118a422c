//! Rules for the text in values.

use std::fmt::Write;

use terrane_base::{Name, characters};
use unicode_normalization::{UnicodeNormalization, is_nfc};

/// The text in Unicode normal form C, which every string, map key and attribute name is in.
pub fn normalize(text: impl Into<Name>) -> Name {
    let text = text.into();
    if text.is_ascii() || is_nfc(&text) { text } else { text.nfc().collect::<String>().into() }
}

/// The part of `text` that is sure to start any string made by appending to it: what comes next may combine with
/// the last character, unless that is common punctuation.
pub fn safe_prefix(text: &str) -> String {
    let text = normalize(text);
    match characters(&text).last() {
        Some(last) if last.len() > 1 || !"-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'".contains(last) => {
            text[..text.len() - last.len()].into()
        }
        _ => text.to_string(),
    }
}

/// Appends the text as Go's `%q` writes it. The order of sets depends on these bytes.
pub fn go_quote(text: &str, out: &mut String) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            ' '..='~' => out.push(c),
            '\x07'..='\r' => out.extend(['\\', char::from(b"abtnvfr"[c as usize - 7])]),
            '\0'..='\x7f' => _ = write!(out, "\\x{:02x}", u32::from(c)),
            c if is_printable(c) => out.push(c),
            '\0'..='\u{ffff}' => _ = write!(out, "\\u{:04x}", u32::from(c)),
            c => _ = write!(out, "\\U{:08x}", u32::from(c)),
        }
    }
    out.push('"');
}

/// Rust and Go agree on what is printable, but Rust also escapes a combining character that starts a string.
fn is_printable(c: char) -> bool {
    String::from_iter([' ', c]).escape_debug().count() == 2
}
