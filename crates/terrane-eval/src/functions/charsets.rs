//! Text in encodings other than UTF-8, which are named as in the IANA registry.

use encoding_rs::Encoding;
use oem_cp::code_table::DECODING_TABLE_CP_MAP;

use super::encoding::{base64, from_base64};
use super::prelude::*;

pub(super) fn functions() -> Vec<Function> {
    vec![
        function("textdecodebase64", [string("source"), string("encoding")], Type::String, |call| {
            let text = Charset::argument(call)?.decode(&from_base64(call)?).filter(|text| !text.contains('\u{fffd}'));
            text.map(Value::from).ok_or_else(|| bad(0, "the decoded bytes are not text in that encoding"))
        })
        .about("Decodes Base64 that holds text in a given encoding."),
        function("textencodebase64", [string("string"), string("encoding")], Type::String, |call| {
            let bytes = Charset::argument(call)?.encode(call.str(0));
            bytes.map(base64).ok_or_else(|| bad(0, "it has a character that the encoding lacks"))
        })
        .about("Encodes a string in a given encoding, and the bytes as Base64."),
    ]
}

enum Charset {
    /// The character of each byte.
    Table(Vec<char>),
    Utf16 {
        big_endian: bool,
        with_mark: bool,
    },
    Web(&'static Encoding),
}

impl Charset {
    fn argument(call: &Call) -> Outcome<Self> {
        Self::named(&call.str(1).trim().to_ascii_lowercase()).ok_or_else(|| {
            bad(1, "it is not the IANA name of a supported encoding, such as `UTF-16LE` or `windows-1252`")
        })
    }

    /// The web's encodings give some names another meaning, so those are settled first.
    fn named(name: &str) -> Option<Self> {
        let first_code_points = |last: u8| Self::Table((0..=last).map(char::from).collect());
        Some(match name {
            "utf-8" | "csutf8" => Self::Web(encoding_rs::UTF_8),
            "utf-16" | "csutf16" => Self::Utf16 { big_endian: true, with_mark: true },
            "utf-16be" | "csutf16be" => Self::Utf16 { big_endian: true, with_mark: false },
            "utf-16le" | "csutf16le" => Self::Utf16 { big_endian: false, with_mark: false },
            "us-ascii" | "us" | "ansi_x3.4-1968" | "iso646-us" | "ibm367" | "cp367" | "csascii" => {
                first_code_points(0x7f)
            }
            "iso-8859-1" | "iso_8859-1" | "iso_8859-1:1987" | "latin1" | "l1" | "iso-ir-100" | "ibm819" | "cp819"
            | "csisolatin1" => first_code_points(0xff),
            _ => {
                let is_legacy = |encoding: &&'static Encoding| {
                    encoding.output_encoding() != encoding_rs::UTF_8
                        && (*encoding != encoding_rs::WINDOWS_1252 || name.contains("windows"))
                };
                return Encoding::for_label(name.as_bytes())
                    .filter(is_legacy)
                    .map(Self::Web)
                    .or_else(|| Self::code_page(name));
            }
        })
    }

    fn code_page(name: &str) -> Option<Self> {
        let table =
            DECODING_TABLE_CP_MAP.get(&name.trim_start_matches("ibm").trim_start_matches("cp").parse().ok()?)?;
        Some(Self::Table(table.decode_string_lossy(&(0..=255).collect::<Vec<u8>>()).chars().collect()))
    }

    fn encode(&self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Table(table) => {
                text.chars().map(|c| table.iter().position(|own| *own == c).map(|byte| byte as u8)).collect()
            }
            Self::Utf16 { big_endian, with_mark } => {
                let mark = if *with_mark { Some(0xfeff) } else { None };
                let units = mark.into_iter().chain(text.encode_utf16());
                Some(units.flat_map(if *big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect())
            }
            Self::Web(encoding) => {
                let (bytes, _, lacking) = encoding.encode(text);
                if lacking { None } else { Some(bytes.into_owned()) }
            }
        }
    }

    fn decode(&self, bytes: &[u8]) -> Option<String> {
        let (encoding, mark_length) = match self {
            Self::Table(table) => return bytes.iter().map(|byte| table.get(usize::from(*byte))).collect(),
            Self::Utf16 { with_mark: true, .. } => {
                Encoding::for_bom(bytes).filter(|(_, length)| *length == 2).unwrap_or((encoding_rs::UTF_16BE, 0))
            }
            Self::Utf16 { big_endian, .. } => {
                (if *big_endian { encoding_rs::UTF_16BE } else { encoding_rs::UTF_16LE }, 0)
            }
            // The web reads the gaps in these as control characters.
            Self::Web(encoding) if encoding.name().starts_with("windows-") => {
                return Some(
                    encoding
                        .decode_without_bom_handling(bytes)
                        .0
                        .replace(|c| matches!(c, '\u{80}'..='\u{9f}'), "\u{fffd}"),
                );
            }
            Self::Web(encoding) => (*encoding, 0),
        };
        Some(encoding.decode_without_bom_handling(&bytes[mark_length..]).0.into_owned())
    }
}
