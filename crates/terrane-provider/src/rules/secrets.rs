//! The attributes that a schema calls sensitive or write-only. Each function is O(1) if the schema has none.

use terrane_value::{Marks, Path, PathStep, Value};

use super::{map_members, map_objects};
use crate::{Attribute, Block, Nesting};

/// The sensitive attributes in a value, null ones included. A set stands for all that is in it.
pub fn sensitive_paths(block: &Block, value: &Value) -> Vec<Path> {
    Search { may_hold: Block::has_sensitive, wanted: |attribute, _| attribute.sensitive }.run(block, value)
}

/// Adds the schema's sensitive marks to a value, which may have marks already.
pub fn mark_sensitive(block: &Block, value: &Value) -> Value {
    let paths: Vec<_> = sensitive_paths(block, value).into_iter().map(|path| (path, Marks::SENSITIVE)).collect();
    if paths.is_empty() { value.clone() } else { value.mark_paths(&paths) }
}

/// The write-only attributes that are not null. In a provider's reply there must be none.
pub fn write_only_paths(block: &Block, value: &Value) -> Vec<Path> {
    let wanted = |attribute: &Attribute, value: &Value| attribute.write_only && !value.is_null();
    Search { may_hold: Block::has_write_only, wanted }.run(block, value)
}

/// Replaces each write-only attribute by a null with no marks. Other marks stay.
pub fn null_write_only(block: &Block, value: &Value) -> Value {
    if !block.has_write_only() {
        return value.clone();
    }
    map_members(value, |name, member| match (block.attributes().get(name), block.nested(name)) {
        (Some(attribute), _) if attribute.write_only => Value::null(attribute.ty.clone()),
        (_, Some(nested)) => map_objects(nested, member, |object| null_write_only(&nested.block, object)),
        _ => member.clone(),
    })
}

struct Search {
    may_hold: fn(&Block) -> bool,
    wanted: fn(&Attribute, &Value) -> bool,
}

impl Search {
    fn run(&self, block: &Block, value: &Value) -> Vec<Path> {
        let mut found = Vec::new();
        self.object(block, value, &Path::root(), &mut found);
        found
    }

    fn object(&self, block: &Block, object: &Value, path: &Path, found: &mut Vec<Path>) {
        if !(self.may_hold)(block) {
            return;
        }
        for (name, value) in object.as_entries().into_iter().flatten() {
            let here = || path.child(PathStep::Attribute(name.clone()));
            if block.attributes().get(name).is_some_and(|attribute| (self.wanted)(attribute, value)) {
                found.push(here());
                continue;
            }
            let Some(nested) = block.nested(name).filter(|nested| (self.may_hold)(&nested.block)) else { continue };
            let (block, here) = (&nested.block, here());
            match nested.nesting {
                Nesting::Single | Nesting::Group => self.object(block, value, &here, found),
                Nesting::List | Nesting::Map => {
                    value.steps().for_each(|(step, element)| self.object(block, element, &here.child(step), found));
                }
                Nesting::Set => {
                    let holds_one = value.children().iter().any(|element| !self.run(block, element).is_empty());
                    if holds_one {
                        found.push(here);
                    }
                }
            }
        }
    }
}
