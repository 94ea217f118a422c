//! Reading values and types from JSON, one level at a time, so that numbers keep every digit.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use terrane_base::Name;

use crate::{Number, PathError, PathStep, Type, Value, convert, deeper, normalize};

/// An attribute that the JSON leaves out is null; one that the type lacks is an error.
pub fn decode(json: &str, ty: &Type) -> Result<Value, PathError> {
    typed(json, &ty.without_optional(), 0)
}

pub fn decode_plain(json: &str) -> Result<Value, PathError> {
    // Reading by levels alone would let a control character through in a key of the outermost object.
    plain(serde_json::from_str::<&RawValue>(json).map_err(invalid_json)?.get(), 0)
}

fn invalid_json(error: serde_json::Error) -> PathError {
    PathError::new(format!("invalid JSON: {error}"))
}

pub fn decode_type(json: &str) -> Result<Type, PathError> {
    read_type(json, 0)
}

/// One level of JSON, with the text of the levels below it.
enum Level<'a> {
    Null,
    Bool(bool),
    Number(&'a str),
    String(Text<'a>),
    Array(Vec<&'a RawValue>),
    Object(Vec<(Text<'a>, &'a RawValue)>),
}

impl<'a> Level<'a> {
    fn read(json: &'a str) -> Result<Self, PathError> {
        let level = match json.trim_start().bytes().next() {
            Some(b'[') => serde_json::from_str(json).map(Self::Array),
            Some(b'{') => serde_json::from_str(json).map(|Members(members)| Self::Object(members)),
            _ if json == "null" => Ok(Self::Null),
            _ if let Some(text) = plain_string(json) => Ok(Self::String(Text(text.into()))),
            _ => serde_json::from_str(json).and_then(|raw: &RawValue| match raw.get() {
                "null" => Ok(Self::Null),
                word @ ("true" | "false") => Ok(Self::Bool(word == "true")),
                quoted if quoted.starts_with('"') => serde_json::from_str(quoted).map(Self::String),
                digits => Ok(Self::Number(digits)),
            }),
        };
        level.map_err(invalid_json)
    }
}

/// The text of a string that has no escapes.
fn plain_string(json: &str) -> Option<&str> {
    let text = json.strip_prefix('"')?.strip_suffix('"')?;
    let is_plain = text.bytes().all(|byte| !matches!(byte, ..b' ' | b'"' | b'\\'));
    if is_plain { Some(text) } else { None }
}

/// A string in which half a surrogate pair reads as U+FFFD, as it does in Go.
struct Text<'a>(Cow<'a, str>);

impl<'de> Deserialize<'de> for Text<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl<'de> Visitor<'de> for Bytes {
            type Value = Text<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_bytes<E: serde::de::Error>(self, bytes: &'de [u8]) -> Result<Text<'de>, E> {
                str::from_utf8(bytes).map_or_else(|_| self.visit_bytes(bytes), |text| Ok(Text(text.into())))
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text<'de>, E> {
                // A lone surrogate arrives as three invalid bytes, of which the first is 0xED.
                let parts = bytes
                    .utf8_chunks()
                    .flat_map(|chunk| [chunk.valid(), if chunk.invalid() == [0xed] { "\u{fffd}" } else { "" }]);
                Ok(Text(parts.collect::<String>().into()))
            }
        }
        deserializer.deserialize_bytes(Bytes)
    }
}

/// An object's members in order, repeats included.
struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Pairs;
        impl<'de> Visitor<'de> for Pairs {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Members<'de>, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Members)
            }
        }
        deserializer.deserialize_map(Pairs)
    }
}

fn number(digits: &str) -> Result<Value, PathError> {
    digits.parse::<Number>().map(Value::number).map_err(|error| PathError::new(error.to_string()))
}

fn items(raw: &[&RawValue], read: impl Fn(usize, &str) -> Result<Value, PathError>) -> Result<Vec<Value>, PathError> {
    let item = |(index, raw): (usize, &&RawValue)| {
        read(index, raw.get()).map_err(|error| error.within(PathStep::Index(index)))
    };
    raw.iter().enumerate().map(item).collect()
}

fn entries(
    raw: &[(Text<'_>, &RawValue)],
    read: impl Fn(&str) -> Result<Value, PathError>,
) -> Result<Vec<(Name, Value)>, PathError> {
    let entry = |(Text(key), raw): &(Text<'_>, &RawValue)| {
        let key = normalize(&**key);
        read(raw.get()).map_err(|error| error.within(PathStep::Key(key.clone()))).map(|value| (key, value))
    };
    raw.iter().map(entry).collect()
}

fn plain(json: &str, depth: usize) -> Result<Value, PathError> {
    Ok(match Level::read(json)? {
        Level::Null => Value::null(Type::Dynamic),
        Level::Bool(value) => value.into(),
        Level::Number(digits) => number(digits)?,
        Level::String(Text(text)) => Value::string(text),
        Level::Array(raw) => Value::tuple(items(&raw, |_, json| plain(json, deeper(depth)?))?),
        Level::Object(raw) => {
            let all = entries(&raw, |json| plain(json, deeper(depth)?))?;
            let object = Value::object(all.iter().cloned());
            let changes_type = |(key, value): &(Name, Value)| object.ty().attribute(key) != Some(value.ty());
            if object.children().len() < all.len() && all.iter().any(changes_type) {
                return Err(PathError::new("an object has two properties of one name, with different types"));
            }
            object
        }
    })
}

fn typed(json: &str, ty: &Type, depth: usize) -> Result<Value, PathError> {
    let inner = |json: &str, ty: &Type| typed(json, ty, deeper(depth)?);
    let value = match (Level::read(json)?, ty) {
        (Level::Null, _) => Value::null(ty.clone()),
        (Level::Bool(value), Type::Bool | Type::String) => convert(&value.into(), ty)?,
        (Level::Number(digits), Type::Number) => number(digits)?,
        (Level::Number(digits), Type::String) => digits.into(),
        (Level::String(Text(text)), _) if ty.is_primitive() => convert(&Value::string(text), ty)?,
        (Level::Array(raw), Type::List(element) | Type::Set(element)) => {
            Value::collection(ty, items(&raw, |_, json| inner(json, element))?)
        }
        (Level::Array(raw), Type::Tuple(types)) if raw.len() == types.len() => {
            Value::structure(ty, items(&raw, |index, json| inner(json, &types[index]))?)
        }
        (Level::Object(raw), Type::Map(element)) => {
            Value::map((**element).clone(), entries(&raw, |json| inner(json, element))?)
        }
        (Level::Object(raw), Type::Object(object)) => {
            let attributes = object.attributes();
            let mut values: Vec<Value> = attributes.values().iter().cloned().map(Value::null).collect();
            for (Text(name), raw) in raw {
                let index = attributes
                    .position(&name)
                    .ok_or_else(|| PathError::new(format!("unsupported attribute {name:?}")))?;
                values[index] = inner(raw.get(), &attributes.values()[index])
                    .map_err(|error| error.within(PathStep::Attribute(name.into())))?;
            }
            Value::structure(ty, values)
        }
        (Level::Object(raw), Type::Dynamic) => {
            let member = |name: &str| raw.iter().find(|(Text(key), _)| key == name).map(|(_, raw)| raw.get());
            let (Some(json), Some(ty), 2) = (member("value"), member("type"), raw.len()) else {
                return Err(PathError::new("an object with just \"value\" and \"type\" is required"));
            };
            let ty = wrapped_type(ty)?;
            return if ty.is_dynamic() { inner(json, &ty) } else { typed(json, &ty, depth) };
        }
        (_, Type::Dynamic) => return Err(PathError::new("an object with just \"value\" and \"type\" is required")),
        _ => return Err(PathError::new(format!("{} required", ty.friendly_name()))),
    };
    value.of_kind(ty)
}

/// The type in a wrapper. The instances of a block repeat a few, so the latest are kept and shared.
fn wrapped_type(json: &str) -> Result<Type, PathError> {
    const KEPT: usize = 8;
    thread_local!(static LATEST: RefCell<VecDeque<(String, Type)>> = RefCell::default());
    LATEST.with_borrow_mut(|latest| {
        if let Some((_, ty)) = latest.iter().find(|(text, _)| text == json) {
            return Ok(ty.clone());
        }
        let ty = decode_type(json)?.without_optional();
        latest.truncate(KEPT - 1);
        latest.push_front((json.to_owned(), ty.clone()));
        Ok(ty)
    })
}

fn read_type(json: &str, depth: usize) -> Result<Type, PathError> {
    let invalid = || PathError::new("invalid type");
    let inner = |raw: &RawValue| read_type(raw.get(), deeper(depth)?);
    let parts = match Level::read(json)? {
        Level::String(Text(word)) => {
            let simple = [Type::Dynamic, Type::Bool, Type::Number, Type::String];
            return simple.into_iter().find(|ty| ty.keyword() == word).ok_or_else(invalid);
        }
        Level::Array(parts) => parts,
        _ => return Err(invalid()),
    };
    let [keyword, content, rest @ ..] = parts.as_slice() else { return Err(invalid()) };
    Ok(match (keyword.get(), Level::read(content.get())?, rest) {
        ("\"list\"", _, []) => Type::list(inner(content)?),
        ("\"set\"", _, []) => Type::set(inner(content)?),
        ("\"map\"", _, []) => Type::map(inner(content)?),
        ("\"tuple\"", Level::Array(raw), []) => Type::tuple(raw.into_iter().map(inner).collect::<Result<Vec<_>, _>>()?),
        ("\"object\"", Level::Object(raw), [] | [_]) => {
            let attributes = raw.into_iter().map(|(Text(name), raw)| Ok((name, inner(raw)?)));
            let optional: Vec<Name> =
                serde_json::from_str(rest.first().map_or("[]", |raw| raw.get())).map_err(|_| invalid())?;
            Type::object_with_optional(attributes.collect::<Result<Vec<_>, PathError>>()?, optional)
        }
        _ => return Err(invalid()),
    })
}
