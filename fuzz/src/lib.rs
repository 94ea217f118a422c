//! What the targets share. An input is a line that names a decoder, then the bytes for it.
#![cfg(feature = "targets")]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use libfuzzer_sys::Corpus;
use terrane_base::Diagnostic;

pub enum Decoder {
    Bytes(fn(&[u8])),
    Text(fn(&str)),
}

pub fn dispatch(input: &[u8], decoders: &[(&str, Decoder)]) -> Corpus {
    let (name, rest) = split_line(input);
    match (decoders.iter().find(|(known, _)| known.as_bytes() == name), str::from_utf8(rest)) {
        (Some((_, Decoder::Bytes(decode))), _) => decode(rest),
        (Some((_, Decoder::Text(decode))), Ok(text)) => decode(text),
        _ => return Corpus::Reject,
    }
    Corpus::Keep
}

pub fn split_line(bytes: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

/// Whether the text can be evaluated without reading this machine's files or hashing slowly on purpose.
pub fn is_safe_to_evaluate(text: &str) -> bool {
    let calls = |(at, _): (usize, &str)| {
        text[at..].trim_start_matches(|c: char| c.is_ascii_alphanumeric()).trim_start().starts_with(['(', '/'])
    };
    !["file", "bcrypt"].iter().any(|name| text.match_indices(name).any(calls))
}

/// Every place that a message points at can be quoted and given a line.
pub fn check_places<'a>(diagnostics: impl IntoIterator<Item = &'a Diagnostic>) {
    for diagnostic in diagnostics {
        for span in diagnostic.span.iter().chain(diagnostic.labels.iter().map(|label| &label.span)) {
            assert!(span.file().text().get(span.range()).is_some(), "{}", diagnostic.summary);
            assert!(span.start().line <= span.end().line);
        }
    }
}

/// Whatever is read is written in a form that reads as the same.
pub fn reads_back<T: FromStr<Err: Debug> + Display + PartialEq + Debug>(text: &str) -> Option<T> {
    let parsed: T = text.parse().ok()?;
    assert_eq!(parsed.to_string().parse::<T>().expect("its own form"), parsed);
    Some(parsed)
}
