//! From a file on disk to source text.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use terrane_base::{Code, Diagnostic, Diagnostics, SourceFile, Span};

use crate::{Body, parse_json, parse_native};

/// The largest configuration or variables file that is read.
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// Reads a UTF-8 file, which messages will call `name`.
pub fn read_source(path: &Path, name: &str) -> Result<Arc<SourceFile>, Diagnostic> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)).map_err(
        |error| {
            Diagnostic::error(Code::UnreadableFile, "Failed to read file")
                .detail(format!("{name} could not be read: {error}."))
                .help("Check the path and the file's permissions.")
        },
    )?;
    decode_source(name, bytes)
}

/// Checks a file's size and encoding, and drops a byte-order mark. Line endings stay: the parser takes both kinds,
/// and a heredoc keeps its own, as it does in the peers, where changing them would change what is deployed.
pub fn decode_source(name: &str, mut bytes: Vec<u8>) -> Result<Arc<SourceFile>, Diagnostic> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Diagnostic::error(Code::FileTooLarge, "File too large")
            .detail(format!("{name} is larger than the limit of {} MiB.", MAX_FILE_BYTES >> 20))
            .help("Split it into several files."));
    }
    if bytes.starts_with("\u{feff}".as_bytes()) {
        bytes.drain(..3);
    }
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, _, ..] | [_, 0, ..] = bytes[..] {
        return Err(wrong_encoding(name, "", "It appears to be UTF-16 or UTF-32."));
    }
    match String::from_utf8(bytes) {
        Ok(text) => Ok(SourceFile::new(name, text)),
        Err(error) => {
            let (valid, rest) = error.as_bytes().split_at(error.utf8_error().valid_up_to());
            let cause = format!("It has the byte {:#04x} here, as Latin-1 or Windows-1252 text might.", rest[0]);
            Err(wrong_encoding(name, &String::from_utf8_lossy(valid), &cause))
        }
    }
}

fn wrong_encoding(name: &str, before: &str, cause: &str) -> Diagnostic {
    let file = SourceFile::new(name, format!("{before}{}", char::REPLACEMENT_CHARACTER));
    Diagnostic::error(Code::InvalidEncoding, "Invalid character encoding")
        .detail(format!("{name} is not UTF-8. {cause}"))
        .at(&Span::new(&file, before.len()..file.text().len()))
        .help("Save the file again with UTF-8 as its encoding.")
}

/// Parses as JSON if the file's name ends in `.json`, and as native syntax otherwise.
pub fn parse_file(file: &Arc<SourceFile>, diagnostics: &mut Diagnostics) -> Body {
    if file.name().ends_with(".json") { parse_json(file, diagnostics) } else { parse_native(file, diagnostics) }
}
