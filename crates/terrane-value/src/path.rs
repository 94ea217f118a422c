//! Paths from a value to one of its parts, and errors that point along one.

use std::fmt;
use std::ops::{Deref, DerefMut};

use terrane_base::{Name, is_identifier, quote};

use crate::{Kind, Value};

/// Dereferences to its steps. Displays as `rule[0].tags["a"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(pub Vec<PathStep>);

/// When a path is followed, `Attribute` and `Key` each serve for both objects and maps.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PathStep {
    /// Into an object.
    Attribute(Name),
    /// Into a map.
    Key(Name),
    /// Into a list or tuple.
    Index(usize),
    /// Into a set, whose elements are their own keys.
    Element(Value),
}

impl Path {
    pub fn root() -> Self {
        Self::default()
    }

    #[must_use]
    pub fn child(&self, step: PathStep) -> Self {
        self.iter().cloned().chain([step]).collect()
    }

    #[must_use]
    pub fn attribute(&self, name: impl Into<Name>) -> Self {
        self.child(PathStep::Attribute(name.into()))
    }

    #[must_use]
    pub fn key(&self, key: impl Into<Name>) -> Self {
        self.child(PathStep::Key(key.into()))
    }

    #[must_use]
    pub fn index(&self, index: usize) -> Self {
        self.child(PathStep::Index(index))
    }
}

/// The distinct names that the paths start with, sorted. A message gives only these, since a key further down may be
/// sensitive.
pub fn arguments_of(paths: &[Path]) -> Vec<&str> {
    let mut names: Vec<&str> = paths.iter().filter_map(|path| Some(&**path.first()?.name()?)).collect();
    names.sort_unstable();
    names.dedup();
    names
}

impl PathStep {
    /// The name of an attribute or the key of a map's element.
    pub fn name(&self) -> Option<&Name> {
        if let Self::Attribute(name) | Self::Key(name) = self { Some(name) } else { None }
    }

    /// Where the step leads among the value's children.
    pub(crate) fn position_in(&self, value: &Value) -> Option<usize> {
        match (self, value.kind()) {
            (Self::Index(index), Kind::List(items) | Kind::Tuple(items)) if *index < items.len() => Some(*index),
            (Self::Element(element), Kind::Set(items)) => items.iter().position(|item| item == element),
            _ => value.as_entries()?.position(self.name()?),
        }
    }
}

impl Value {
    /// The part that the steps lead to, if there is one. Null and unknown values have no parts.
    pub fn at(&self, path: &[PathStep]) -> Option<&Value> {
        path.iter().try_fold(self, |value, step| value.children().get(step.position_in(value)?))
    }

    /// The children, each with the step that leads to it.
    pub fn steps(&self) -> impl Iterator<Item = (PathStep, &Value)> {
        self.children().iter().enumerate().map(|(index, child)| (self.step_to(index), child))
    }

    pub(crate) fn step_to(&self, index: usize) -> PathStep {
        match self.kind() {
            Kind::Object(entries) => PathStep::Attribute(entries.keys()[index].clone()),
            Kind::Map(entries) => PathStep::Key(entries.keys()[index].clone()),
            Kind::Set(items) => PathStep::Element(items[index].clone()),
            _ => PathStep::Index(index),
        }
    }
}

impl Deref for Path {
    type Target = Vec<PathStep>;

    fn deref(&self) -> &Vec<PathStep> {
        &self.0
    }
}

impl DerefMut for Path {
    fn deref_mut(&mut self) -> &mut Vec<PathStep> {
        &mut self.0
    }
}

impl From<Vec<PathStep>> for Path {
    fn from(steps: Vec<PathStep>) -> Self {
        Self(steps)
    }
}

impl FromIterator<PathStep> for Path {
    fn from_iter<I: IntoIterator<Item = PathStep>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

/// A set's element is not shown: it may come from a sensitive set.
impl fmt::Display for PathStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Attribute(name) if is_identifier(name) => write!(f, ".{name}"),
            Self::Attribute(key) | Self::Key(key) => write!(f, "[{}]", quote(key)),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Element(_) => f.write_str("[...]"),
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text: String = self.iter().map(PathStep::to_string).collect();
        f.write_str(text.strip_prefix('.').unwrap_or(&text))
    }
}

/// Why a value could not be converted, encoded or decoded. The message is a clause, such as `a number is required`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathError {
    pub path: Path,
    pub message: String,
}

const LONGEST_PATH: usize = 32;

impl PathError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { path: Path::root(), message: message.into() }
    }

    /// The same error, as seen from one level further out.
    #[must_use]
    pub fn within(mut self, step: PathStep) -> Self {
        // An error that deep is about the depth, and a longer path would only bury the message.
        self.path.truncate(LONGEST_PATH);
        self.path.insert(0, step);
        self
    }
}

impl fmt::Display for PathError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() { f.write_str(&self.message) } else { write!(f, "at {}: {}", self.path, self.message) }
    }
}

impl std::error::Error for PathError {}
