//! The value itself: how it is built and read.
//!
//! Invariants: text is in normal form C; the elements of a collection have its element type; a set is sorted, holds
//! no known value twice, and bears its elements' marks itself; a value's type has no optional attributes.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use terrane_base::Name;

use crate::entries::{Entries, sorted};
use crate::{Marks, Number, Origins, Type, Unknown, normalize, set};

/// What each part of a value adds to its [size](Value::size), beside its text.
const PART_BYTES: usize = 32;

/// Clones in constant time. Accessors ignore marks, and a borrowed child does not show its parent's: code that
/// derives a value from a part adds them with [`Value::with_marks`].
///
/// `==` is exact sameness, of types, marks and refinements too. `Display` and `Debug` hide marked parts.
#[derive(Clone)]
pub struct Value {
    repr: Repr,
    marks: Marks,
}

#[derive(Clone)]
enum Repr {
    Null(Type),
    Unknown(Arc<Unknown>),
    Bool(bool),
    Number(Number),
    String(Name),
    Nested(Arc<Nested>),
}

struct Nested {
    ty: Type,
    /// Only for a map: an object's names are in its type.
    keys: Option<Arc<[Name]>>,
    children: Box<[Value]>,
    depth: usize,
    size: usize,
    has_unknown: bool,
    inner_marks: Marks,
    origins: OnceLock<Origins>,
}

/// A view of a value to match on.
#[derive(Clone, Copy, Debug)]
pub enum Kind<'a> {
    Null,
    Unknown(&'a Unknown),
    Bool(bool),
    Number(&'a Number),
    String(&'a Name),
    List(&'a [Value]),
    Set(&'a [Value]),
    Tuple(&'a [Value]),
    Map(Entries<'a>),
    Object(Entries<'a>),
}

impl Value {
    fn new(repr: Repr) -> Self {
        Self { repr, marks: Marks::NONE }
    }

    pub fn null(ty: Type) -> Self {
        Self::new(Repr::Null(if ty.has_optional() { ty.without_optional() } else { ty }))
    }

    pub fn bool(value: bool) -> Self {
        Self::new(Repr::Bool(value))
    }

    pub fn number(value: impl Into<Number>) -> Self {
        Self::new(Repr::Number(value.into()))
    }

    pub fn string(text: impl Into<Name>) -> Self {
        Self::new(Repr::String(normalize(text)))
    }

    /// A list of the items' type, or of `element` if they have none. Items of mixed types give a tuple.
    pub fn list(element: Type, items: impl IntoIterator<Item = Value>) -> Self {
        Self::collection(&Type::list(element), items.into_iter().collect())
    }

    /// As [`Value::list`], but sorted and without repeats. The items' marks move to the set.
    pub fn set(element: Type, items: impl IntoIterator<Item = Value>) -> Self {
        Self::collection(&Type::set(element), items.into_iter().collect())
    }

    /// As [`Value::list`]; mixed types give an object. Of two entries with one key, the later is kept.
    pub fn map<K: Into<Name>>(element: Type, entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        let (keys, values) = sorted(entries);
        Self::sorted_map(&Type::map(element), keys.into(), values)
    }

    pub fn tuple(items: impl IntoIterator<Item = Value>) -> Self {
        let items: Vec<Value> = items.into_iter().collect();
        Self::nested(Type::tuple(types_of(&items)), None, items)
    }

    /// Of two attributes with one name, the later is kept.
    pub fn object<K: Into<Name>>(attributes: impl IntoIterator<Item = (K, Value)>) -> Self {
        let (names, values) = sorted(attributes);
        Self::sorted_object(names.into(), values)
    }

    /// An object with the attributes of `ty`. It shares that type's storage where the values have exactly its types,
    /// so this is the cheap way to build many objects of one schema. Gives null if `ty` is not an object type.
    pub fn object_of(ty: &Type, mut attribute: impl FnMut(&Name, &Type) -> Value) -> Self {
        match ty.as_object() {
            Some(object) => Self::structure(ty, object.iter().map(|(name, ty)| attribute(name, ty)).collect()),
            None => Self::null(ty.clone()),
        }
    }

    /// An empty collection; an object or tuple of nulls; for other types, null.
    pub fn empty(ty: &Type) -> Self {
        match ty {
            Type::List(_) | Type::Set(_) => Self::collection(ty, Vec::new()),
            Type::Map(_) => Self::sorted_map(ty, Arc::default(), Vec::new()),
            Type::Tuple(types) => Self::tuple(types.iter().cloned().map(Self::null)),
            _ => Self::object_of(ty, |_, ty| Self::null(ty.clone())),
        }
    }

    pub(crate) fn from_unknown(unknown: Unknown) -> Self {
        Self::new(Repr::Unknown(Arc::new(unknown)))
    }

    /// A list or set, as `like` is.
    pub(crate) fn collection(like: &Type, mut items: Vec<Value>) -> Self {
        let Some(ty) = settle_type(like, &mut items) else { return Self::tuple(items) };
        if !matches!(ty, Type::Set(_)) {
            return Self::nested(ty, None, items);
        }
        let marks: Marks = items.iter().map(Value::deep_marks).collect();
        if !marks.is_empty() {
            items = items.iter().map(Value::unmarked_deep).collect();
        }
        Self::nested(ty, None, set::arrange(items)).with_marks(marks)
    }

    pub(crate) fn sorted_map(like: &Type, keys: Arc<[Name]>, mut values: Vec<Value>) -> Self {
        match settle_type(like, &mut values) {
            Some(ty) => Self::nested(ty, Some(keys), values),
            None => Self::sorted_object(keys, values),
        }
    }

    fn sorted_object(names: Arc<[Name]>, values: Vec<Value>) -> Self {
        Self::nested(Type::sorted_object(names, types_of(&values).collect(), Box::default()), None, values)
    }

    /// An object with the names of `like` and one value for each, or else a tuple.
    pub(crate) fn structure(like: &Type, values: Vec<Value>) -> Self {
        let fits = |types: &[Type]| !like.has_optional() && types.iter().eq(values.iter().map(Value::ty));
        let ty = match like {
            Type::Object(object) if fits(object.attributes().values()) => like.clone(),
            Type::Object(object) => object.with_types(types_of(&values)),
            Type::Tuple(types) if fits(types) => like.clone(),
            _ => Type::tuple(types_of(&values)),
        };
        Self::nested(ty, None, values)
    }

    fn nested(ty: Type, keys: Option<Arc<[Name]>>, children: Vec<Value>) -> Self {
        let names = keys.as_deref().or(ty.as_object().map(|object| object.attributes().keys())).unwrap_or_default();
        let parts = children.iter().map(Value::size).chain(names.iter().map(|name| name.len()));
        Self::new(Repr::Nested(Arc::new(Nested {
            size: parts.fold(PART_BYTES, usize::saturating_add),
            ty,
            keys,
            depth: 1 + children.iter().map(Value::depth).max().unwrap_or(0),
            has_unknown: children.iter().any(Value::has_unknown),
            inner_marks: children.iter().map(Value::deep_marks).collect(),
            children: children.into(),
            origins: OnceLock::new(),
        })))
    }

    /// The same kind of value, with the same keys and marks, and other children. A map or object takes one for
    /// each key; given another number, or a value with no children to replace, the value is returned as it is.
    #[must_use]
    pub fn with_children(&self, children: Vec<Value>) -> Self {
        let Repr::Nested(nested) = &self.repr else { return self.clone() };
        let rebuilt = match (&nested.ty, &nested.keys) {
            (ty, _) if ty.is_mapping() && children.len() != nested.children.len() => self.clone(),
            (ty, Some(keys)) => Self::sorted_map(ty, keys.clone(), children),
            (ty @ (Type::List(_) | Type::Set(_)), _) => Self::collection(ty, children),
            (ty, _) => Self::structure(ty, children),
        };
        rebuilt.with_marks(self.marks)
    }

    pub fn kind(&self) -> Kind<'_> {
        match &self.repr {
            Repr::Null(_) => Kind::Null,
            Repr::Unknown(unknown) => Kind::Unknown(unknown),
            Repr::Bool(value) => Kind::Bool(*value),
            Repr::Number(number) => Kind::Number(number),
            Repr::String(text) => Kind::String(text),
            Repr::Nested(nested) => {
                let items = &*nested.children;
                match (&nested.ty, &nested.keys) {
                    (_, Some(names)) => Kind::Map(Entries { names, items }),
                    (Type::Object(object), _) => Kind::Object(Entries { names: object.attributes().keys(), items }),
                    (Type::List(_), _) => Kind::List(items),
                    (Type::Set(_), _) => Kind::Set(items),
                    _ => Kind::Tuple(items),
                }
            }
        }
    }

    pub fn ty(&self) -> &Type {
        match &self.repr {
            Repr::Null(ty) => ty,
            Repr::Unknown(unknown) => &unknown.ty,
            Repr::Bool(_) => &Type::Bool,
            Repr::Number(_) => &Type::Number,
            Repr::String(_) => &Type::String,
            Repr::Nested(nested) => &nested.ty,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.repr, Repr::Null(_))
    }

    /// Whether the value itself is unknown. A known collection may still hold unknowns.
    pub fn is_unknown(&self) -> bool {
        matches!(self.repr, Repr::Unknown(_))
    }

    pub fn is_known(&self) -> bool {
        !self.is_unknown()
    }

    /// Whether the value or any part of it is unknown, in constant time.
    pub fn has_unknown(&self) -> bool {
        match &self.repr {
            Repr::Nested(nested) => nested.has_unknown,
            _ => self.is_unknown(),
        }
    }

    /// How many collections deep the value goes, in constant time.
    pub fn depth(&self) -> usize {
        if let Repr::Nested(nested) = &self.repr { nested.depth } else { 0 }
    }

    /// Roughly the bytes that the value would take if it shared no part, as when it is written out. In constant time.
    pub fn size(&self) -> usize {
        match &self.repr {
            Repr::Nested(nested) => nested.size,
            Repr::String(text) => PART_BYTES + text.len(),
            _ => PART_BYTES,
        }
    }

    pub fn is_wholly_known(&self) -> bool {
        !self.has_unknown()
    }

    pub fn as_unknown(&self) -> Option<&Unknown> {
        if let Repr::Unknown(unknown) = &self.repr { Some(unknown) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Repr::Bool(value) = self.repr { Some(value) } else { None }
    }

    pub fn as_number(&self) -> Option<&Number> {
        if let Repr::Number(number) = &self.repr { Some(number) } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.as_number()?.to_i64()
    }

    pub fn as_name(&self) -> Option<&Name> {
        if let Repr::String(text) = &self.repr { Some(text) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_name().map(|text| &**text)
    }

    /// The elements of a list, set or tuple.
    pub fn as_slice(&self) -> Option<&[Value]> {
        if let Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) = self.kind() { Some(items) } else { None }
    }

    /// The entries of a map or object.
    pub fn as_entries(&self) -> Option<Entries<'_>> {
        if let Kind::Map(entries) | Kind::Object(entries) = self.kind() { Some(entries) } else { None }
    }

    /// An attribute of an object, or an element of a map.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.as_entries()?.get(name)
    }

    /// The elements or attribute values, in order. Other values have none.
    pub fn children(&self) -> &[Value] {
        if let Repr::Nested(nested) = &self.repr { &nested.children } else { &[] }
    }

    pub(crate) fn nested_origins(&self) -> Origins {
        match &self.repr {
            Repr::Nested(nested) if nested.has_unknown => {
                nested.origins.get_or_init(|| Origins::of(&nested.children)).clone()
            }
            _ => Origins::none(),
        }
    }

    /// The marks on the value itself.
    pub fn marks(&self) -> Marks {
        self.marks
    }

    /// The marks on the value and on all its parts, in constant time.
    pub fn deep_marks(&self) -> Marks {
        self.marks | self.inner_marks()
    }

    pub(crate) fn inner_marks(&self) -> Marks {
        if let Repr::Nested(nested) = &self.repr { nested.inner_marks } else { Marks::NONE }
    }

    /// Whether the value or any part of it is marked.
    pub fn has_marks(&self) -> bool {
        !self.deep_marks().is_empty()
    }

    /// Whether the value itself is marked sensitive.
    pub fn is_sensitive(&self) -> bool {
        self.marks.is_sensitive()
    }

    /// Adds marks to the value itself.
    #[must_use]
    pub fn with_marks(mut self, marks: Marks) -> Self {
        self.marks |= marks;
        self
    }

    /// Takes the marks off the value itself. Its parts keep theirs.
    #[must_use]
    pub fn unmarked(&self) -> Value {
        Self::new(self.repr.clone())
    }

    /// A null or unknown of no type takes on the type of the collection that it joins.
    fn adopt_type(&mut self, ty: &Type) {
        let adopted = match &self.repr {
            Repr::Unknown(unknown) => Self::unknown_from(ty.clone(), unknown.origins.clone()),
            _ => Self::null(ty.clone()),
        };
        self.repr = adopted.repr;
    }
}

fn types_of(values: &[Value]) -> impl Iterator<Item = Type> {
    values.iter().map(|value| value.ty().clone())
}

/// The type of a collection like `like` that holds the items, unless their types differ.
fn settle_type(like: &Type, items: &mut [Value]) -> Option<Type> {
    let mut typed = items.iter().map(Value::ty).filter(|ty| !ty.is_dynamic());
    let ty = match typed.next() {
        Some(first) if typed.all(|other| other == first) => like.with_element(first.clone()),
        Some(_) => return None,
        None => like.without_optional(),
    };
    let element = ty.element()?;
    items.iter_mut().filter(|item| item.ty().is_dynamic()).for_each(|item| item.adopt_type(element));
    Some(ty)
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.marks == other.marks
            && match (&self.repr, &other.repr) {
                (Repr::Null(a), Repr::Null(b)) => a == b,
                (Repr::Unknown(a), Repr::Unknown(b)) => a.ty == b.ty && a.refinements == b.refinements,
                (Repr::Bool(a), Repr::Bool(b)) => a == b,
                (Repr::Number(a), Repr::Number(b)) => a == b,
                (Repr::String(a), Repr::String(b)) => a == b,
                (Repr::Nested(a), Repr::Nested(b)) => {
                    Arc::ptr_eq(a, b) || (a.keys == b.keys && a.children == b.children && a.ty == b.ty)
                }
                _ => false,
            }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.repr {
            Repr::Null(_) => 2u8.hash(state),
            Repr::Unknown(_) => 3u8.hash(state),
            Repr::Bool(value) => value.hash(state),
            Repr::Number(number) => number.hash(state),
            Repr::String(text) => text.hash(state),
            Repr::Nested(nested) => (self.as_entries().map(Entries::keys), &nested.children).hash(state),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $constructor:ident),*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$constructor(source)
            }
        }
    )*};
}

value_from!(bool => bool, i64 => number, usize => number, Number => number);
value_from!(&str => string, String => string, Name => string);
