//! Types, and type constraints: types that may hold `Dynamic` or optional attributes.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use terrane_base::{Name, is_identifier, quote};

use crate::entries::{Entries, sorted};
use crate::normalize;

/// Clones in constant time. `Display` gives the type as it is written in a `variable` block, and serde gives the
/// JSON form of state files and provider schemas.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Type {
    /// `any` in a constraint. As the type of a value: not decided, so the value is null or unknown.
    Dynamic,
    Bool,
    Number,
    String,
    List(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>),
    Tuple(Arc<TupleType>),
    Object(Arc<ObjectType>),
}

/// Dereferences to the types of the elements.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct TupleType {
    has_dynamic: bool,
    has_optional: bool,
    size: usize,
    elements: Box<[Type]>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct ObjectType {
    has_dynamic: bool,
    has_optional: bool,
    size: usize,
    /// Sorted, and shared by the objects of this type and by types derived from it.
    names: Arc<[Name]>,
    types: Box<[Type]>,
    /// Sorted.
    optional: Box<[Name]>,
}

impl Deref for TupleType {
    type Target = [Type];

    fn deref(&self) -> &[Type] {
        &self.elements
    }
}

impl ObjectType {
    pub fn attributes(&self) -> Entries<'_, Type> {
        Entries { names: &self.names, items: &self.types }
    }

    pub fn get(&self, name: &str) -> Option<&Type> {
        self.attributes().get(name)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, &Type)> {
        self.attributes().iter()
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn is_optional(&self, name: &str) -> bool {
        self.optional.binary_search_by(|candidate| (**candidate).cmp(name)).is_ok()
    }

    /// The object type with the same names, none optional, and one of these types for each.
    pub(crate) fn with_types(&self, types: impl IntoIterator<Item = Type>) -> Type {
        Type::sorted_object(self.names.clone(), types.into_iter().collect(), Box::default())
    }
}

impl Type {
    pub fn list(element: Type) -> Self {
        Self::List(Arc::new(element))
    }

    pub fn set(element: Type) -> Self {
        Self::Set(Arc::new(element))
    }

    pub fn map(element: Type) -> Self {
        Self::Map(Arc::new(element))
    }

    pub fn tuple(elements: impl IntoIterator<Item = Type>) -> Self {
        let elements: Box<[Type]> = elements.into_iter().collect();
        Self::Tuple(Arc::new(TupleType {
            has_dynamic: elements.iter().any(Type::has_dynamic),
            has_optional: elements.iter().any(Type::has_optional),
            size: size_of_all(&elements),
            elements,
        }))
    }

    pub fn object<K: Into<Name>>(attributes: impl IntoIterator<Item = (K, Type)>) -> Self {
        Self::object_with_optional(attributes, [])
    }

    /// An object constraint from which the `optional` attributes may be left out.
    pub fn object_with_optional<K: Into<Name>>(
        attributes: impl IntoIterator<Item = (K, Type)>,
        optional: impl IntoIterator<Item = Name>,
    ) -> Self {
        let (names, types) = sorted(attributes);
        let mut optional: Vec<Name> = optional.into_iter().map(normalize).collect();
        optional.sort();
        optional.dedup();
        Self::sorted_object(names.into(), types.into(), optional.into())
    }

    pub(crate) fn sorted_object(names: Arc<[Name]>, types: Box<[Type]>, optional: Box<[Name]>) -> Self {
        Self::Object(Arc::new(ObjectType {
            has_dynamic: types.iter().any(Type::has_dynamic),
            has_optional: !optional.is_empty() || types.iter().any(Type::has_optional),
            size: size_of_all(&types),
            names,
            types,
            optional,
        }))
    }

    pub fn is_dynamic(&self) -> bool {
        matches!(self, Self::Dynamic)
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }

    /// Whether this is a list, set or map type.
    pub fn is_collection(&self) -> bool {
        self.element().is_some()
    }

    /// Whether this is a list, set or tuple type.
    pub fn is_sequence(&self) -> bool {
        matches!(self, Self::List(_) | Self::Set(_) | Self::Tuple(_))
    }

    /// Whether this is a map or object type.
    pub fn is_mapping(&self) -> bool {
        matches!(self, Self::Map(_) | Self::Object(_))
    }

    /// The element type of a list, set or map.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => Some(element),
            _ => None,
        }
    }

    /// The type of the child at an index, which a tuple or object type has.
    pub(crate) fn part(&self, index: usize) -> &Type {
        match self {
            Self::Tuple(tuple) => &tuple[index],
            Self::Object(object) => &object.types[index],
            other => other.element().unwrap_or(other),
        }
    }

    /// The type of an object's attribute.
    pub fn attribute(&self, name: &str) -> Option<&Type> {
        self.as_object()?.get(name)
    }

    pub fn as_object(&self) -> Option<&ObjectType> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn as_tuple(&self) -> Option<&[Type]> {
        if let Self::Tuple(elements) = self { Some(elements) } else { None }
    }

    /// Whether `Dynamic` occurs anywhere in the type.
    pub fn has_dynamic(&self) -> bool {
        match self {
            Self::Dynamic => true,
            Self::Tuple(tuple) => tuple.has_dynamic,
            Self::Object(object) => object.has_dynamic,
            other => other.element().is_some_and(Type::has_dynamic),
        }
    }

    pub fn has_optional(&self) -> bool {
        match self {
            Self::Tuple(tuple) => tuple.has_optional,
            Self::Object(object) => object.has_optional,
            other => other.element().is_some_and(Type::has_optional),
        }
    }

    /// Roughly the bytes that the type takes when it is written out. A null or an empty list can have a vast one.
    pub fn size(&self) -> usize {
        match self {
            Self::Tuple(tuple) => tuple.size,
            Self::Object(object) => object.size,
            other => other.element().map_or(0, Type::size).saturating_add(KEYWORD_BYTES),
        }
    }

    /// The type with every attribute required, as the type of a value always is.
    #[must_use]
    pub fn without_optional(&self) -> Type {
        match self {
            _ if !self.has_optional() => self.clone(),
            Self::Tuple(tuple) => Self::tuple(tuple.iter().map(Type::without_optional)),
            Self::Object(object) => object.with_types(object.types.iter().map(Type::without_optional)),
            other => other.with_element(other.element().map_or(Self::Dynamic, Type::without_optional)),
        }
    }

    /// The same kind of collection, of another element type. Other types are returned as they are.
    #[must_use]
    pub fn with_element(&self, element: Type) -> Type {
        match self {
            _ if self.element() == Some(&element) => self.clone(),
            Self::List(_) => Self::list(element),
            Self::Set(_) => Self::set(element),
            Self::Map(_) => Self::map(element),
            other => other.clone(),
        }
    }

    /// Whether a value of this type meets the constraint with no conversion.
    pub fn conforms_to(&self, constraint: &Type) -> bool {
        let all_conform = |a: &[Type], b: &[Type]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.conforms_to(b));
        match (self, constraint) {
            (_, Self::Dynamic) => true,
            (Self::List(a), Self::List(b)) | (Self::Set(a), Self::Set(b)) | (Self::Map(a), Self::Map(b)) => {
                a.conforms_to(b)
            }
            (Self::Tuple(a), Self::Tuple(b)) => Arc::ptr_eq(a, b) || all_conform(a, b),
            (Self::Object(a), Self::Object(b)) => {
                Arc::ptr_eq(a, b) || (a.names == b.names && all_conform(&a.types, &b.types))
            }
            (a, b) => a == b,
        }
    }

    /// One word for the kind of type: `string`, `list`, `object`.
    pub fn keyword(&self) -> &'static str {
        match self {
            Self::Dynamic => "dynamic",
            Self::Bool => "bool",
            Self::Number => "number",
            Self::String => "string",
            Self::List(_) => "list",
            Self::Set(_) => "set",
            Self::Map(_) => "map",
            Self::Tuple(_) => "tuple",
            Self::Object(_) => "object",
        }
    }

    /// A short name for use in a sentence: `list of string`, `object`.
    pub fn friendly_name(&self) -> String {
        match self.element() {
            Some(Self::Dynamic) => format!("{} of any single type", self.keyword()),
            Some(element) => format!("{} of {}", self.keyword(), element.friendly_name()),
            None => self.keyword().to_owned(),
        }
    }
}

const KEYWORD_BYTES: usize = 8;

fn size_of_all(types: &[Type]) -> usize {
    types.iter().map(Type::size).fold(KEYWORD_BYTES, usize::saturating_add)
}

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Attributes<'a>(&'a ObjectType);
        impl Serialize for Attributes<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter())
            }
        }
        let keyword = self.keyword();
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => (keyword, element).serialize(serializer),
            Self::Tuple(tuple) => (keyword, &tuple.elements).serialize(serializer),
            Self::Object(object) if object.optional.is_empty() => (keyword, Attributes(object)).serialize(serializer),
            Self::Object(object) => (keyword, Attributes(object), &object.optional).serialize(serializer),
            _ => keyword.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::json::decode_type(Box::<RawValue>::deserialize(deserializer)?.get()).map_err(D::Error::custom)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |index: usize| if index == 0 { "" } else { ", " };
        match self {
            Self::Dynamic => f.write_str("any"),
            Self::List(element) | Self::Set(element) | Self::Map(element) => write!(f, "{}({element})", self.keyword()),
            Self::Tuple(tuple) => {
                f.write_str("tuple([")?;
                tuple.iter().enumerate().try_for_each(|(index, ty)| write!(f, "{}{ty}", comma(index)))?;
                f.write_str("])")
            }
            Self::Object(object) => {
                f.write_str("object({")?;
                for (index, (name, ty)) in object.iter().enumerate() {
                    let key = if is_identifier(name) { name.to_string() } else { quote(name) };
                    if object.is_optional(name) {
                        write!(f, "{}{key} = optional({ty})", comma(index))?
                    } else {
                        write!(f, "{}{key} = {ty}", comma(index))?
                    }
                }
                f.write_str("})")
            }
            _ => f.write_str(self.keyword()),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
