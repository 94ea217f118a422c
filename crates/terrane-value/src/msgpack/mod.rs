//! Values as msgpack, guided by a type: the form that providers exchange. Unlike JSON, it carries unknowns.

mod decode;

pub use decode::decode;
use rmp::encode::{self as write, ByteBuf};

use crate::convert::conformed;
use crate::{Bound, Kind, Number, PathError, Refinements, Type, Value, deeper, safe_prefix};

/// The extension that holds a refined unknown, and the keys of the map in it.
const REFINED: i8 = 12;
const IS_NULL: u8 = 1;
const PREFIX: u8 = 2;
const LOWER: u8 = 3;
const UPPER: u8 = 4;
const MIN_LENGTH: u8 = 5;
const MAX_LENGTH: u8 = 6;
/// Providers refuse longer refinements.
const LONGEST_REFINEMENTS: usize = 1024;
const LONGEST_PREFIX: usize = 256;

/// The value must be unmarked. Origins are left out.
pub fn encode(value: &Value, ty: &Type) -> Result<Vec<u8>, PathError> {
    let mut out = Writer::default();
    out.value(&*conformed(value, ty)?, ty, 0)?;
    Ok(out.0.into_vec())
}

/// Writing to memory cannot fail, so the results of `rmp`'s calls are dropped.
#[derive(Default)]
struct Writer(ByteBuf);

impl Writer {
    fn value(&mut self, value: &Value, ty: &Type, depth: usize) -> Result<(), PathError> {
        if ty.is_dynamic() && !value.ty().is_dynamic() {
            let json = serde_json::to_vec(value.ty()).map_err(|error| PathError::new(error.to_string()))?;
            _ = write::write_array_len(&mut self.0, 2);
            _ = write::write_bin(&mut self.0, &json);
            return self.value(value, value.ty(), depth);
        }
        match value.kind() {
            Kind::Null => _ = write::write_nil(&mut self.0),
            Kind::Unknown(unknown) => self.unknown(&unknown.refinements),
            Kind::Bool(value) => _ = write::write_bool(&mut self.0, value),
            Kind::Number(number) => self.number(number),
            Kind::String(text) => _ = write::write_str(&mut self.0, text),
            _ => {
                let depth = deeper(depth)?;
                let entries = value.as_entries();
                let header = if entries.is_some() { write::write_map_len } else { write::write_array_len };
                _ = header(&mut self.0, value.children().len() as u32);
                value.try_map_children(|index, child| {
                    if let Some(entries) = entries {
                        _ = write::write_str(&mut self.0, &entries.keys()[index]);
                    }
                    self.value(child, ty.part(index), depth)
                })?;
            }
        }
        Ok(())
    }

    fn number(&mut self, number: &Number) {
        let is_exact = |float: f64| Number::from_f64(float).is_some_and(|back| back.compare(number).is_eq());
        match number.to_i64() {
            Some(integer) => _ = write::write_sint(&mut self.0, integer),
            None if !number.is_integer() && is_exact(number.to_f64()) => {
                _ = write::write_f64(&mut self.0, number.to_f64())
            }
            None => _ = write::write_str(&mut self.0, &number.to_string()),
        }
    }

    fn unknown(&mut self, refinements: &Refinements) {
        let Refinements { not_null, prefix, lower, upper, min_length, max_length } = refinements;
        let mut body = Writer::default();
        let mut count = 0;
        let mut entry = |key: u8, content: &dyn Fn(&mut Writer)| {
            count += 1;
            _ = write::write_pfix(&mut body.0, key);
            content(&mut body);
        };
        if *not_null {
            entry(IS_NULL, &|out| _ = write::write_bool(&mut out.0, false));
        }
        if prefix.len() > LONGEST_PREFIX {
            let shorter = safe_prefix(&prefix[..prefix.floor_char_boundary(LONGEST_PREFIX - 1)]);
            entry(PREFIX, &|out| _ = write::write_str(&mut out.0, &shorter));
        } else if !prefix.is_empty() {
            entry(PREFIX, &|out| _ = write::write_str(&mut out.0, prefix));
        }
        if let Some(lower) = lower {
            entry(LOWER, &|out| out.bound(lower));
        }
        if let Some(upper) = upper {
            entry(UPPER, &|out| out.bound(upper));
        }
        if *min_length > 0 {
            entry(MIN_LENGTH, &|out| out.number(&(*min_length).into()));
        }
        if let Some(max_length) = *max_length {
            entry(MAX_LENGTH, &|out| out.number(&max_length.into()));
        }
        let body = body.0.as_slice();
        if count == 0 || body.len() >= LONGEST_REFINEMENTS {
            return self.0.as_mut_vec().extend([0xd4, 0, 0]);
        }
        // So few entries need a header of only one byte.
        _ = write::write_ext_meta(&mut self.0, body.len() as u32 + 1, REFINED);
        _ = write::write_map_len(&mut self.0, count);
        self.0.as_mut_vec().extend(body);
    }

    fn bound(&mut self, bound: &Bound) {
        _ = write::write_array_len(&mut self.0, 2);
        self.number(&bound.value);
        _ = write::write_bool(&mut self.0, bound.inclusive);
    }
}
