//! Conversion of a value to a type constraint. The types are checked first, and then the value is rebuilt.

mod check;
mod defaults;
mod unify;

use std::borrow::Cow;

use check::{Safety, check, element_target};
pub use defaults::Defaults;
pub use unify::unify;
use unify::unify_with;

use crate::{Kind, PathError, PathStep, Refinements, Type, Unknown, Value};

/// Marks and origins stay where they were. An error's path stops at the first marked value, whose keys are secret.
pub fn convert(value: &Value, to: &Type) -> Result<Value, PathError> {
    if needs_no_change(value, to) {
        return Ok(value.clone());
    }
    check(value.ty(), to, Safety::Unsafe).and_then(|()| rebuild(value, to)).map_err(|mut error| {
        let hidden = |length: &usize| value.at(&error.path[..*length]).is_some_and(|part| !part.marks().is_empty());
        let shown = (0..error.path.len()).find(hidden);
        error.path.truncate(shown.unwrap_or(usize::MAX));
        error
    })
}

/// Whether some values of one type convert to the other: strings count as convertible to numbers.
pub fn can_convert(from: &Type, to: &Type) -> bool {
    check(from, to, Safety::Unsafe).is_ok()
}

/// The value as an encoder needs it: of the type, and converted only if it is not.
pub(crate) fn conformed<'a>(value: &'a Value, ty: &Type) -> Result<Cow<'a, Value>, PathError> {
    if value.has_marks() {
        return Err(PathError::new("a sensitive or ephemeral value cannot be written here"));
    }
    if value.ty().conforms_to(ty) { Ok(Cow::Borrowed(value)) } else { convert(value, ty).map(Cow::Owned) }
}

impl Value {
    /// A decoded value, unless its elements had such different types that they did not make the collection `ty`.
    pub(crate) fn of_kind(self, ty: &Type) -> Result<Value, PathError> {
        if ty.is_collection() && !self.ty().is_collection() { Err(check::mixed_elements(ty)) } else { Ok(self) }
    }
}

/// The peers take the marks off a null that goes into an object or a set, or from one collection into a list.
fn bare_if_null(part: Value) -> Value {
    if part.is_null() { part.unmarked() } else { part }
}

fn needs_no_change(value: &Value, to: &Type) -> bool {
    let from = value.ty();
    let keeps_elements = to.element().is_some_and(Type::is_dynamic) && value.inner_marks().is_empty();
    to.is_dynamic() || from == to || ((!to.has_dynamic() || keeps_elements) && from.conforms_to(to))
}

fn rebuild(value: &Value, to: &Type) -> Result<Value, PathError> {
    if needs_no_change(value, to) {
        return Ok(value.clone());
    }
    let converted = match (value.kind(), to) {
        (Kind::Null, _) => Value::null(resolve_dynamic(value.ty(), to)),
        (Kind::Unknown(unknown), _) => convert_unknown(unknown, to),
        (Kind::Bool(value), Type::String) => value.to_string().into(),
        (Kind::Number(number), Type::String) => number.to_string().into(),
        (Kind::String(text), Type::Number) => {
            Value::number(text.parse::<crate::Number>().map_err(|error| PathError::new(error.to_string()))?)
        }
        (Kind::String(text), Type::Bool) => match &**text {
            "true" | "1" => true.into(),
            "false" | "0" => false.into(),
            _ => return Err(PathError::new("a bool is required: only \"true\" and \"false\" convert to one")),
        },
        // Its unknown elements may turn out equal, so neither the length nor the order is known.
        (Kind::Set([_, _, ..]), Type::List(_)) if value.has_unknown() => {
            Value::unknown_from(resolve_dynamic(value.ty(), to), value.origins())
        }
        (_, Type::List(element) | Type::Set(element) | Type::Map(element)) => to_collection(value, to, element)?,
        (Kind::Tuple(_), Type::Tuple(types)) => {
            Value::structure(to, value.try_map_children(|index, item| rebuild(item, &types[index]))?)
        }
        (Kind::Object(entries) | Kind::Map(entries), Type::Object(object)) => {
            let attributes = object.iter().map(|(name, ty)| match entries.get(name) {
                // A map's elements were not checked against optional attributes, which it might not have had.
                Some(item) if value.ty().is_collection() => {
                    convert(item, ty).map_err(|error| error.within(PathStep::Key(name.clone())))
                }
                Some(item) => rebuild(item, ty).map_err(|error| error.within(PathStep::Attribute(name.clone()))),
                None if object.is_optional(name) => Ok(Value::null(ty.clone())),
                None => Err(PathError::new(format!("attribute {name:?} is required"))),
            });
            Value::structure(to, attributes.map(|attribute| attribute.map(bare_if_null)).collect::<Result<_, _>>()?)
        }
        _ => return Err(check::mismatch(value.ty(), to)),
    };
    Ok(converted.with_marks(value.marks()))
}

fn to_collection(value: &Value, to: &Type, element: &Type) -> Result<Value, PathError> {
    let element = element_target(value.ty(), to, element, Safety::Unsafe)?;
    let mut items = value.try_map_children(|_, item| rebuild(item, &element))?;
    if let (_, Type::Set(_)) | (Type::List(_), Type::List(_)) = (value.ty(), to) {
        items = items.into_iter().map(bare_if_null).collect();
    }
    // Where `any` stands inside the element type, each element has settled it in its own way.
    let settles = match (value.ty(), to) {
        (Type::Tuple(_), Type::List(_)) => Some(Safety::Unsafe),
        (_, Type::Map(_)) if !element.is_collection() && element.as_object().is_none() => None,
        (Type::Object(_), _) => Some(Safety::Unsafe),
        (Type::Map(_), _) => Some(Safety::Safe),
        _ => None,
    };
    if let Some(safety) = settles
        && element.has_dynamic()
        && !items.is_empty()
    {
        let common = unify_with(items.iter().map(Value::ty), safety).ok_or_else(|| check::mixed_elements(to))?;
        items = items.iter().map(|item| rebuild(item, &common)).collect::<Result<_, _>>()?;
    }
    let like = to.with_element(element);
    let collection = match value.as_entries() {
        Some(entries) => Value::sorted_map(&like, entries.keys().into(), items),
        None => Value::collection(&like, items),
    };
    collection.of_kind(to)
}

fn convert_unknown(unknown: &Unknown, to: &Type) -> Value {
    let known = &unknown.refinements;
    let (min_length, max_length) = match &unknown.ty {
        Type::Object(object) => (object.len(), Some(object.len())),
        Type::Tuple(tuple) => (tuple.len(), Some(tuple.len())),
        _ => (known.min_length, known.max_length),
    };
    let min_length = if matches!(to, Type::Set(_)) { min_length.min(1) } else { min_length };
    let refinements = Refinements { not_null: known.not_null, min_length, max_length, ..Refinements::default() };
    Value::refined(resolve_dynamic(&unknown.ty, to), refinements, unknown.origins.clone())
}

/// The constraint, with each `any` replaced by what stands in that place in `from`.
fn resolve_dynamic(from: &Type, to: &Type) -> Type {
    match (from, to) {
        (_, Type::Dynamic) => from.clone(),
        _ if from.is_dynamic() || !to.has_dynamic() => to.clone(),
        (_, Type::Object(object)) => object.with_types(object.iter().map(|(name, to)| {
            from.attribute(name).or(from.element()).map_or_else(|| to.clone(), |from| resolve_dynamic(from, to))
        })),
        (Type::Tuple(from), Type::Tuple(to)) => {
            Type::tuple(from.iter().zip(to.iter()).map(|(a, b)| resolve_dynamic(a, b)))
        }
        _ => match (unify(check::part_types(from)), to.element()) {
            (Some(from), Some(element)) => to.with_element(resolve_dynamic(&from, element)),
            _ => to.clone(),
        },
    }
}
