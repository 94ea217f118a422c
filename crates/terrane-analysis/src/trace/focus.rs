//! Which part of a value a trace is about.

use terrane_base::Name;
use terrane_base::addr::InstanceKey;
use terrane_value::{Kind, PathStep, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// An attribute, or a key of a map.
    Name(Name),
    Index(usize),
    /// Any element.
    Each,
    /// Any element of a sequence, and anything else as it is: `[*]`.
    Splat,
    /// The keys or the length alone. It is always the last step.
    Shape,
}

impl Step {
    /// The step that a computed key takes. A secret key is not kept, since a focus is shown.
    pub fn of_key(key: Option<Value>) -> Self {
        let Some(key) = key.filter(|key| !key.has_marks()) else { return Self::Each };
        let index = || key.as_number()?.to_usize().map(Self::Index);
        key.as_name().cloned().map(Self::Name).or_else(index).unwrap_or(Self::Each)
    }

    pub fn admits(&self, key: &InstanceKey) -> bool {
        match (self, key) {
            (Self::Name(name), InstanceKey::Str(key)) => name == key,
            (Self::Index(index), InstanceKey::Int(key)) => i64::try_from(*index) == Ok(*key),
            _ => true,
        }
    }

    fn as_path_step(&self) -> Option<PathStep> {
        match self {
            Self::Name(name) => Some(PathStep::Attribute(name.clone())),
            Self::Index(index) => Some(PathStep::Index(*index)),
            _ => None,
        }
    }
}

impl From<&PathStep> for Step {
    fn from(step: &PathStep) -> Self {
        match step {
            PathStep::Attribute(name) | PathStep::Key(name) => Self::Name(name.clone()),
            PathStep::Index(index) => Self::Index(*index),
            PathStep::Element(_) => Self::Each,
        }
    }
}

/// The part in focus, with the marks of what it is in. An unknown stands for all its parts.
pub(super) fn pick(value: &Value, focus: &[Step]) -> Option<Value> {
    let Some((step, rest)) = focus.split_first() else { return Some(value.clone()) };
    if !value.is_known() {
        return Some(value.clone());
    }
    let part = match (step, value.kind()) {
        (Step::Shape, Kind::Map(entries) | Kind::Object(entries)) => {
            Value::tuple(entries.keys().iter().cloned().map(Value::string))
        }
        (Step::Shape, Kind::List(items) | Kind::Tuple(items)) => Value::number(items.len()),
        (Step::Shape, _) => value.clone(),
        (Step::Splat, _) if !value.ty().is_sequence() => pick(value, rest)?,
        (Step::Each | Step::Splat, _) => Value::tuple(value.children().iter().filter_map(|child| pick(child, rest))),
        (step, _) => pick(value.at(&[step.as_path_step()?])?, rest)?,
    };
    Some(part.with_marks(value.marks()))
}

/// The steps up to the first that names no single part.
pub(super) fn path_of(focus: &[Step]) -> terrane_value::Path {
    focus.iter().map_while(Step::as_path_step).collect()
}

/// `name`, followed by the focus as a user would write it.
pub(super) fn spell(name: impl std::fmt::Display, focus: &[Step]) -> String {
    let steps = focus.iter().filter(|step| **step != Step::Shape);
    steps.fold(name.to_string(), |text, step| {
        text + &step.as_path_step().map_or("[*]".to_owned(), |step| step.to_string())
    })
}
