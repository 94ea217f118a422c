//! `for` expressions.

use std::collections::BTreeMap;

use terrane_base::{Code, Diagnostic, Name, quote};
use terrane_syntax::{Expr, For};
use terrane_value::{Kind, Marks, Type, Value};

use super::explain::with_article;
use super::{Evaluator, Influence, Role, unknown_like};
use crate::References;
use crate::shared::SiteId;

const KEY: Role = Role { name: "A key", null_summary: "Invalid object key", type_summary: "Invalid object key" };
const CONDITION: Role =
    Role { name: "A condition", null_summary: "Condition is null", type_summary: "Invalid 'for' condition" };

/// What a `for` has made so far.
#[derive(Default)]
struct Results {
    influence: Influence,
    items: Vec<Value>,
    /// The positions in `items` of each key's values.
    keys: BTreeMap<Name, Vec<usize>>,
}

/// The key of a collection's element, as `for` and `dynamic` see it.
pub fn element_key(collection: &Value, position: usize) -> Value {
    match collection.kind() {
        Kind::Map(entries) | Kind::Object(entries) => Value::string(entries.keys()[position].clone()),
        Kind::Set(items) => items[position].clone(),
        _ => Value::number(position),
    }
}

impl Evaluator<'_> {
    pub(super) fn for_expression(&mut self, each: &For) -> Value {
        let collection = self.value(&each.collection);
        let ty = collection.ty();
        if collection.is_null() || ty.is_primitive() {
            return self.fail(|this| this.not_iterable(&collection, &each.collection));
        }
        if ty.is_dynamic() {
            return collection.unmarked();
        }
        let refer = |found: &mut References| {
            let mut bound = each.key_name.iter().chain([&each.value_name]).cloned().collect();
            each.key.iter().chain([&each.value]).chain(&each.condition).for_each(|part| found.add(part, &mut bound));
        };
        self.once_referring(SiteId::of(each), [collection], refer, |this, [collection]| this.iterate(each, collection))
    }

    fn iterate(&mut self, each: &For, collection: Value) -> Value {
        let start = self.checkpoint();
        let outer_locals = self.locals.len();
        let was_quiet = self.quiet;
        let was_hidden = self.hidden;
        self.hidden |= !collection.marks().is_empty();
        let mut results = Results::default();
        for (position, element) in collection.children().iter().enumerate() {
            self.bind(each, || element_key(&collection, position), element.clone());
            let held = self.elements;
            let made = results.items.len();
            self.element(each, &mut results);
            // What inner loops made is gone, unless the new element can hold it.
            let kept = results.items.get(made);
            self.elements = match kept {
                None => held,
                Some(item) if item.children().is_empty() => held + 1,
                Some(_) => self.elements + 1,
            };
            if self.elements > self.limits.elements {
                self.exceed(format!("{} elements with `for`", self.limits.elements), &each.value);
            }
            if self.past_limit.is_some() {
                break;
            }
            self.locals.truncate(outer_locals);
            // One element's errors speak for the rest.
            self.quiet |= self.failed_since(start);
        }
        // A condition that no element has decided is still checked.
        let mut condition_marks = Marks::NONE;
        let before_check = self.checkpoint();
        let undecided = collection.children().is_empty() || results.influence.unknown.is_some();
        if undecided
            && !self.failed_since(start)
            && let Some(condition) = &each.condition
        {
            self.bind(each, Value::dynamic, Value::dynamic());
            let value = self.value(condition);
            condition_marks = self.condition(value, condition).marks();
        }
        let checked = !self.failed_since(before_check);
        self.locals.truncate(outer_locals);
        self.quiet = was_quiet;
        self.hidden = was_hidden;
        if collection.is_unknown() || !checked {
            return unknown_like(Type::Dynamic, &collection).with_marks(condition_marks);
        }
        let Results { influence, items, keys } = results;
        let result = influence.finish(|| match each.key {
            None => Value::tuple(items),
            Some(_) => Value::object(keys.into_iter().map(|(key, at)| {
                if each.group {
                    (key, Value::tuple(at.iter().map(|at| items[*at].clone())))
                } else {
                    (key, items[at[0]].clone())
                }
            })),
        });
        result.with_marks(collection.marks())
    }

    fn bind(&mut self, each: &For, key: impl FnOnce() -> Value, value: Value) {
        if let Some(name) = &each.key_name {
            self.locals.push((name.clone(), key()));
        }
        self.locals.push((each.value_name.clone(), value));
    }

    /// An element's condition or key. As in the peers, its type is checked only while the result is still known.
    fn condition_or_key(
        &mut self,
        expr: &Expr,
        influence: &mut Influence,
        check: fn(&mut Self, Value, &Expr) -> Value,
    ) -> Value {
        let value = self.value(expr);
        influence.note(&value);
        if value.is_unknown() {
            return value;
        }
        let value = if influence.unknown.is_some() {
            self.ignoring_errors(|this| check(this, value, expr))
        } else {
            check(self, value, expr)
        };
        influence.note(&value);
        value
    }

    fn condition(&mut self, value: Value, expr: &Expr) -> Value {
        self.primitive(value, &Type::Bool, expr, &CONDITION)
    }

    fn element(&mut self, each: &For, results: &mut Results) {
        if let Some(condition) = &each.condition {
            let include = self.condition_or_key(condition, &mut results.influence, Self::condition);
            if include.as_bool() != Some(true) {
                return;
            }
        }
        if let Some(expr) = &each.key {
            let key = self.condition_or_key(expr, &mut results.influence, |this, key, expr| {
                this.primitive(key, &Type::String, expr, &KEY)
            });
            let Some(name) = key.as_name() else { return };
            let positions = results.keys.entry(name.clone()).or_default();
            positions.push(results.items.len());
            if positions.len() > 1 && !each.group {
                let marks = results.influence.marks;
                self.fail(|this| this.duplicate_key(name, marks, expr));
            }
        }
        results.items.push(self.value(&each.value));
    }

    fn duplicate_key(&mut self, key: &str, marks: Marks, expr: &Expr) -> Diagnostic {
        let error = Diagnostic::error(Code::DuplicateKey, "Duplicate object key")
            .help("Make the keys unique or, to group the values of each key in a list, put `...` after the value.");
        if !marks.is_empty() || self.hidden {
            return error.detail("Two elements give the same key.").at(expr.span());
        }
        self.explained(error.detail(format!("Two elements give the key {}.", quote(key))), expr)
    }

    fn not_iterable(&mut self, value: &Value, expr: &Expr) -> Diagnostic {
        let error = if value.is_null() {
            Diagnostic::error(Code::NullValue, "Iteration over null value")
                .detail("`for` needs a collection, and this is null.")
                .help("Give an empty one in its place, as in `coalesce(VALUE, [])`.")
        } else {
            Diagnostic::error(Code::WrongType, "Iteration over non-iterable value")
                .detail(format!("`for` needs a collection, and this is {}.", with_article(value.ty())))
                .help("For one element, write `[VALUE]`; to repeat a number of times, `range(VALUE)`.")
        };
        self.explained(error, expr)
    }
}
