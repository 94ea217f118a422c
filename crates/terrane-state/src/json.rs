//! JSON that is kept as text, and the forms that the peers give to some fields.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use terrane_value::{PathError, Type, Value};

use crate::layout::Layout;

/// One JSON value with no white space and with the peers' escapes, so that equal values have equal text.
#[derive(Clone)]
pub struct RawJson(Box<RawValue>);

impl RawJson {
    pub fn new(text: impl Into<String>) -> serde_json::Result<Self> {
        Self::normalised(RawValue::from_string(text.into())?)
    }

    /// The value must be wholly known and unmarked.
    pub fn encode(value: &Value, ty: &Type) -> Result<Self, PathError> {
        let text = terrane_value::json::encode(value, ty)?;
        RawValue::from_string(text).map(Self).map_err(|error| PathError::new(error.to_string()))
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    fn normalised(raw: Box<RawValue>) -> serde_json::Result<Self> {
        let compact = Layout::compact(raw.get());
        if compact == raw.get().as_bytes() { Ok(Self(raw)) } else { serde_json::from_slice(&compact).map(Self) }
    }
}

impl PartialEq for RawJson {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for RawJson {}

/// The text may hold secrets, so only its size is shown.
impl fmt::Debug for RawJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} bytes of JSON>", self.as_str().len())
    }
}

impl Serialize for RawJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for RawJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::normalised(Box::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// A list that the peers write as `null` when it is empty.
pub(crate) mod null_when_empty {
    use super::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<T: Serialize, S: Serializer>(items: &[T], serializer: S) -> Result<S::Ok, S::Error> {
        if items.is_empty() { serializer.serialize_none() } else { serializer.serialize_some(items) }
    }

    pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
        Ok(Option::deserialize(deserializer)?.unwrap_or_default())
    }
}

/// Bytes in standard base64.
pub(crate) mod base64_bytes {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, T: From<Vec<u8>>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        let text = Option::<String>::deserialize(deserializer)?.unwrap_or_default();
        BASE64_STANDARD.decode(text).map(T::from).map_err(|_| serde::de::Error::custom("expected base64"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spacing_and_escapes_take_no_part_in_equality() {
        let spaced = RawJson::new("{ \"a b\" : [ 1,\n \"<é\\\"\u{2028}\\\\\" ] }").unwrap();
        assert_eq!(spaced.as_str(), r#"{"a b":[1,"\u003cé\"\u2028\\"]}"#);
        assert!(RawJson::new("1 2").is_err());
    }
}
