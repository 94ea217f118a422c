//! Values as JSON, guided by a type, as in state files.
//!
//! Where the type is `Dynamic`, the value is wrapped as `{"value": ..., "type": ...}`. The plain form has no type to
//! go by: it has no wrappers, and reads arrays as tuples and objects as objects.

mod decode;

use std::borrow::Cow;
use std::fmt::Write;

pub use decode::{decode, decode_plain, decode_type};

use crate::convert::conformed;
use crate::{Kind, PathError, Type, Value, deeper};

/// Gives the same bytes as the peers. The value must be wholly known and unmarked.
pub fn encode(value: &Value, ty: &Type) -> Result<String, PathError> {
    let mut out = String::with_capacity(256);
    write(&*conformed(value, ty)?, ty, 0, &mut out)?;
    Ok(out)
}

pub fn encode_plain(value: &Value) -> Result<String, PathError> {
    encode(value, value.ty())
}

/// Escapes in JSON text the characters that Go escapes for the sake of HTML.
pub fn go_escape(json: &str) -> Cow<'_, str> {
    const ESCAPED: [char; 5] = ['<', '>', '&', '\u{2028}', '\u{2029}'];
    if !json.bytes().any(|byte| matches!(byte, b'<' | b'>' | b'&' | 0xe2)) {
        return json.into();
    }
    let mut out = String::with_capacity(json.len() + 16);
    for c in json.chars() {
        if ESCAPED.contains(&c) { _ = write!(out, "\\u{:04x}", u32::from(c)) } else { out.push(c) }
    }
    out.into()
}

fn write_serialized(item: &(impl serde::Serialize + ?Sized), out: &mut String) -> Result<(), PathError> {
    out.push_str(&go_escape(&serde_json::to_string(item).map_err(|error| PathError::new(error.to_string()))?));
    Ok(())
}

fn write_string(text: &str, out: &mut String) -> Result<(), PathError> {
    if text.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\' | b'<' | b'>' | b'&' | 0xe2)) {
        return write_serialized(text, out);
    }
    out.extend(["\"", text, "\""]);
    Ok(())
}

fn write(value: &Value, ty: &Type, depth: usize, out: &mut String) -> Result<(), PathError> {
    if ty.is_dynamic() && !value.ty().is_dynamic() {
        out.push_str("{\"value\":");
        write(value, value.ty(), depth, out)?;
        out.push_str(",\"type\":");
        write_serialized(value.ty(), out)?;
        out.push('}');
        return Ok(());
    }
    match value.kind() {
        Kind::Unknown(_) => return Err(PathError::new("an unknown value cannot be written as JSON")),
        Kind::Number(number) if number.is_infinite() => return Err(PathError::new("JSON has no infinite numbers")),
        Kind::Null | Kind::Bool(_) | Kind::Number(_) => _ = write!(out, "{value}"),
        Kind::String(text) => write_string(text, out)?,
        _ => {
            let depth = deeper(depth)?;
            let entries = value.as_entries();
            out.push(if entries.is_some() { '{' } else { '[' });
            value.try_map_children(|index, child| {
                if index > 0 {
                    out.push(',');
                }
                if let Some(entries) = entries {
                    write_string(&entries.keys()[index], out)?;
                    out.push(':');
                }
                write(child, ty.part(index), depth, out)
            })?;
            out.push(if entries.is_some() { '}' } else { ']' });
        }
    }
    Ok(())
}
