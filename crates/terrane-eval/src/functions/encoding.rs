//! JSON, Base64 and URL encoding.

use std::fmt::Write;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use terrane_value::json;

use super::prelude::*;

pub(super) fn functions() -> Vec<Function> {
    let unary = |name, body| function(name, [string("str")], Type::String, body);
    vec![
        unary("base64decode", |call| utf8(from_base64(call)?)).about("Decodes Base64 that holds UTF-8 text."),
        unary("base64encode", |call| Ok(base64(call.str(0)))).about("Encodes a string's UTF-8 bytes as Base64."),
        unary("urldecode", urldecode).about("Decodes the `%` escapes and `+` signs of a URL's query."),
        unary("urlencode", urlencode).about("Escapes a string for use in a URL's query."),
        function("jsondecode", [string("str")], Type::Dynamic, jsondecode)
            .typed_by(jsondecode_type)
            .maybe_null()
            .about("Reads a value from JSON."),
        function("jsonencode", [any("val").or_null().or_unknown()], Type::String, jsonencode)
            .about("Writes a value as compact JSON."),
    ]
}

/// Go does not mind if the bits that fill out the last character are set.
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

pub(super) fn base64(bytes: impl AsRef<[u8]>) -> Value {
    BASE64.encode(bytes).into()
}

/// The bytes in the first argument, which may be broken into lines.
pub(super) fn from_base64(call: &Call) -> Outcome<Vec<u8>> {
    decode_base64(call.str(0)).ok_or_else(|| bad(0, "it is not standard, padded Base64"))
}

pub(super) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.replace(['\r', '\n'], "")).ok()
}

fn utf8(bytes: Vec<u8>) -> Outcome {
    String::from_utf8(bytes).map(Value::from).map_err(|_| failed("the decoded bytes are not UTF-8 text"))
}

fn urlencode(call: &Call) -> Outcome {
    let mut out = String::new();
    for byte in call.str(0).bytes() {
        match byte {
            b' ' => out.push('+'),
            _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => out.push(byte.into()),
            _ => _ = write!(out, "%{byte:02X}"),
        }
    }
    Ok(out.into())
}

fn urldecode(call: &Call) -> Outcome {
    let text = call.str(0).replace('+', " ");
    let mut parts = text.split('%').map(str::as_bytes);
    let mut bytes = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        let escaped = part.get(..2).and_then(|digits| hex::decode(digits).ok());
        bytes.extend(escaped.ok_or_else(|| bad(0, "each `%` must be followed by two hexadecimal digits"))?);
        bytes.extend(&part[2..]);
    }
    Ok(Value::string(String::from_utf8_lossy(&bytes)))
}

fn jsonencode(call: &Call) -> Outcome {
    let value = &call[0];
    if value.is_wholly_known() {
        return Ok(json::encode_plain(value)?.into());
    }
    let opening = match value.ty() {
        _ if !value.is_never_null() => "",
        Type::String => "\"",
        ty if ty.is_mapping() => "{",
        ty if ty.is_sequence() => "[",
        _ => "",
    };
    Ok(call.waiting_for([value]).refine(|known| known.prefix = opening.to_owned()))
}

/// The known start of an unknown string may already tell the type.
fn jsondecode_type(call: &Call) -> Outcome<Type> {
    match call[0].as_unknown().and_then(|unknown| unknown.refinements.prefix.trim_start().chars().next()) {
        None | Some('{' | '[' | 'n') => Ok(Type::Dynamic),
        Some('"') => Ok(Type::String),
        Some('t' | 'f') => Ok(Type::Bool),
        Some('-' | '.' | '0'..='9') => Ok(Type::Number),
        Some(_) => Err(bad(0, "JSON cannot start as this string does")),
    }
}

fn jsondecode(call: &Call) -> Outcome {
    refuse_byte_order_mark(call)?;
    Ok(json::decode_plain(call.str(0))?)
}

fn refuse_byte_order_mark(call: &Call) -> Outcome<()> {
    if call.str(0).starts_with('\u{feff}') {
        Err(bad(
            0,
            "it starts with a byte order mark; save the file as UTF-8 without one, or use `trimprefix(..., \"\\uFEFF\")`",
        ))
    } else {
        Ok(())
    }
}
