//! The rules of a resource's life that bind a provider and the engine, as pure functions of unmarked values.

mod compatible;
mod counterparts;
mod finding;
mod normalize;
mod plan_validity;
mod proposed;
mod replace;
mod secrets;
#[cfg(test)]
mod tests;

use terrane_value::Value;

pub use compatible::{check_compatible, unknown_paths};
pub use finding::{Fault, Finding};
pub use normalize::{drop_undeclared, normalize_blocks};
pub use plan_validity::check_plan;
pub use proposed::{planned_data, proposed_new};
pub use replace::replace_paths;
pub use secrets::{mark_sensitive, null_write_only, sensitive_paths, write_only_paths};

use crate::Nested;

/// Sameness of values that went through a provider, which drops refinements and the types of dynamic nulls.
pub fn same(a: &Value, b: &Value) -> bool {
    let unrefined = |value: &Value| value.map_unknowns(&mut |unknown| Value::unknown(unknown.ty.clone()));
    a == b
        || (a.is_null() && b.is_null())
        || (a.is_unknown() && b.is_unknown())
        || (a.has_unknown() && b.has_unknown() && unrefined(a) == unrefined(b))
}

/// An object's attribute; that of a null object is null, and that of an unknown one unknown.
pub(crate) fn member(object: &Value, name: &str) -> Value {
    object.get(name).cloned().unwrap_or_else(|| {
        let ty = object.ty().attribute(name).cloned().unwrap_or(terrane_value::Type::Dynamic);
        if object.is_unknown() { Value::unknown(ty) } else { Value::null(ty) }
    })
}

/// Rebuilds an object member by member. A null or unknown one is left alone.
fn map_members(object: &Value, mut change: impl FnMut(&str, &Value) -> Value) -> Value {
    match object.as_entries() {
        Some(members) => object.with_children(members.iter().map(|(name, value)| change(name, value)).collect()),
        None => object.clone(),
    }
}

/// The object with some attributes replaced.
pub fn with_members(object: &Value, changes: &[(&str, Value)]) -> Value {
    map_members(object, |name, value| {
        changes.iter().find(|(changed, _)| *changed == name).map_or(value, |(_, new)| new).clone()
    })
}

/// Rebuilds each of the objects in the value of a nested type.
fn map_objects(nested: &Nested, value: &Value, mut change: impl FnMut(&Value) -> Value) -> Value {
    match nested.nesting.is_collection() {
        true => value.with_children(value.children().iter().map(change).collect()),
        false => change(value),
    }
}
