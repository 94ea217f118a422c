//! The forms in which providers and messages repeat a text, and from which anybody can read it back.

use std::fmt::Write;
use std::io::Read;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::read::GzDecoder;
use terrane_base::quote;
use terrane_value::{Value, go_quote, json};

use super::shape;

/// How much of a compressed value is searched. No cloud takes this much user data.
const MOST_INFLATED: u64 = 16 << 20;

/// The text as it is, trimmed, inside the quotes of HCL, Go and JSON, in a URL, and in one case.
pub(super) fn spellings(text: &str) -> Vec<String> {
    let mut all = vec![text.to_owned()];
    let text = text.trim();
    all.push(text.to_owned());
    if !text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        let mut in_go = String::new();
        go_quote(text, &mut in_go);
        let in_json = json::encode_plain(&Value::string(text)).unwrap_or_default();
        for quoted in [quote(text), in_go, in_json] {
            all.extend(quoted.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map(str::to_owned));
        }
        let in_url = percent_encoded(text);
        all.extend([in_url.replace("%20", "+"), in_url]);
    }
    if shape::is_distinctive(text) {
        all.extend([text.to_lowercase(), text.to_uppercase()]);
    }
    all
}

fn percent_encoded(text: &str) -> String {
    let mut encoded = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            encoded.push(byte.into());
        } else {
            _ = write!(encoded, "%{byte:02X}");
        }
    }
    encoded
}

/// The stretches of a message that could be base64, each with its padding.
pub(super) fn base64_runs(message: &str) -> impl Iterator<Item = Range<usize>> {
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    let bytes = message.as_bytes();
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(is_digit)?;
        end = start + bytes[start..].iter().take_while(|byte| is_digit(byte)).count();
        end += bytes[end..].iter().take_while(|byte| **byte == b'=').count();
        Some(start..end)
    })
}

/// What a text holds if it is base64, compressed or not, as user data often is.
pub(super) fn decoded(text: &str) -> Option<String> {
    let bytes = BASE64_STANDARD.decode(text.trim()).ok()?;
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return String::from_utf8(bytes).ok();
    }
    let mut inflated = Vec::new();
    // What was read before a fault is searched all the same.
    _ = GzDecoder::new(&bytes[..]).take(MOST_INFLATED).read_to_end(&mut inflated);
    Some(String::from_utf8_lossy(&inflated).into_owned())
}
