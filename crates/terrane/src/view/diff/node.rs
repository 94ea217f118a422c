//! Values as a diff sees them: without types, so that a value and the JSON inside a string are compared alike.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};

use terrane_project::secrets;
use terrane_value::{Kind, Value};

/// Equality looks at the data alone, so an element that only became sensitive is still paired with its old self.
#[derive(Debug)]
pub struct Node<'a> {
    pub sensitive: bool,
    /// It has no mark, but repeats a secret.
    pub copies_secret: bool,
    pub data: Data<'a>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Data<'a> {
    Null,
    Unknown,
    Bool(bool),
    Number(Cow<'a, str>),
    Text(&'a str),
    List(Vec<Node<'a>>),
    /// Sorted by key.
    Map(Vec<(&'a str, Node<'a>)>),
}

impl<'a> Node<'a> {
    pub fn of_value(value: &'a Value) -> Self {
        let data = match value.kind() {
            Kind::Null => Data::Null,
            Kind::Unknown(_) => Data::Unknown,
            Kind::Bool(value) => Data::Bool(value),
            Kind::Number(number) => Data::Number(number.to_string().into()),
            Kind::String(text) => Data::Text(text),
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => {
                Data::List(items.iter().map(Self::of_value).collect())
            }
            Kind::Map(entries) | Kind::Object(entries) => {
                Data::Map(entries.iter().map(|(key, value)| (&**key, Self::of_value(value))).collect())
            }
        };
        let sensitive = value.marks().is_sensitive() || value.marks().is_ephemeral();
        Self { sensitive, copies_secret: !sensitive && secrets::for_values().is_in_outline(value), data }
    }

    pub fn of_json(json: &'a serde_json::Value) -> Self {
        use serde_json::Value as Json;
        let data = match json {
            Json::Null => Data::Null,
            Json::Bool(value) => Data::Bool(*value),
            Json::Number(number) => Data::Number(number.as_str().into()),
            Json::String(text) => Data::Text(text),
            Json::Array(items) => Data::List(items.iter().map(Self::of_json).collect()),
            Json::Object(entries) => {
                let mut entries: Vec<_> = entries.iter().map(|(key, value)| (&**key, Self::of_json(value))).collect();
                entries.sort_by_key(|(key, _)| *key);
                Data::Map(entries)
            }
        };
        Self { sensitive: false, copies_secret: false, data }
    }

    pub fn is_null(&self) -> bool {
        self.data == Data::Null
    }

    pub fn is_unknown(&self) -> bool {
        self.data == Data::Unknown
    }

    pub fn is_map(&self) -> bool {
        matches!(self.data, Data::Map(_))
    }

    pub fn items(&self) -> &[Node<'a>] {
        if let Data::List(items) = &self.data { items } else { &[] }
    }

    pub fn entries(&self) -> &[(&'a str, Node<'a>)] {
        if let Data::Map(entries) = &self.data { entries } else { &[] }
    }

    /// Every attribute of an unknown object is unknown.
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        if self.is_unknown() {
            return Some(self);
        }
        let entries = self.entries();
        entries.binary_search_by_key(&key, |(key, _)| key).ok().map(|at| &entries[at].1)
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.data == other.data
    }
}

impl Eq for Node<'_> {}

impl Hash for Node<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.data.hash(state);
    }
}
