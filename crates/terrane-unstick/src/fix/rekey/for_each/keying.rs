//! The ways in which a counted collection can give keys, as text for the rewritten block and for what refers to it.

use terrane_config::Module;
use terrane_value::{Kind, Type, Value};

use crate::fix::rekey::ModuleScopes;
use crate::fix::rekey::elements::distinguishing_fields;
use crate::fix::rekey::keys::keyed_values;
use crate::fix::rekey::sites::{fresh_name, operand};
use crate::names::{self, CountCondition, Counted, bare, spelling};

pub(super) struct Keying {
    pub for_each: String,
    /// The keys in the order of the old instances, and the same where the block may be switched off.
    pub keys: String,
    pub guarded_keys: String,
    pub key_at: KeyAt,
    /// Whether the instances keep their order, so that `values()` gives the old list.
    pub is_sorted: bool,
    pub sequences: Vec<Sequence>,
    /// How the rewritten block spells what its key is made from.
    pub key_parts: Vec<String>,
}

/// The text that goes around a position to give its key.
pub(super) struct KeyAt {
    pub before: String,
    pub after: String,
}

/// A sequence whose element at `count.index` is now a part of `each`.
pub(super) struct Sequence {
    pub spelling: String,
    /// `each.key` or `each.value`.
    pub element: &'static str,
}

/// Best first. `block` is the text of the block.
pub(super) fn keyings(module: &Module, counted: &Counted<'_>, scopes: &ModuleScopes<'_>, block: &str) -> Vec<Keying> {
    let list = bare(counted.list);
    let list = names::call(list, &["keys", "values"]).and_then(<[_]>::first).map_or(list, bare);
    let text = list.span().text();
    let spelt = spelling(list);
    let guard = |value: &str, empty: &str| guarded(&counted.conditions, value, empty);
    let guard_list = |value: &str| {
        if counted.conditions.is_empty() { value.to_owned() } else { format!("({})", guard(value, "[]")) }
    };
    let values = scopes.values(text);
    let Some(sample) = values.iter().map(|(_, it)| it).filter(|it| !it.is_null()).max_by_key(|it| it.children().len())
    else {
        return Vec::new();
    };
    // In the form of a sequence, `X` stands for the collection.
    let keying = |for_each: String, keys: String, sequences: &[(&str, &'static str)]| Keying {
        for_each,
        guarded_keys: guard_list(&keys),
        key_at: KeyAt { before: format!("{keys}["), after: "]".to_owned() },
        keys,
        is_sorted: false,
        sequences: sequences
            .iter()
            .map(|(form, element)| Sequence { spelling: form.replace('X', &spelt), element })
            .collect(),
        key_parts: vec!["each.key".to_owned()],
    };
    if sample.as_entries().is_some() {
        let sequences = [("keys(X)", "each.key"), ("sort(keys(X))", "each.key"), ("values(X)", "each.value")];
        return vec![Keying { is_sorted: true, ..keying(guard(text, "{}"), format!("keys({text})"), &sequences) }];
    }
    let is_set = matches!(sample.kind(), Kind::Set(_));
    let ordered = if is_set { format!("tolist({text})") } else { operand(list) };
    let element = sample.children().first().map(Value::ty).or(sample.ty().element()).unwrap_or(&Type::String);
    let forms = |each| [("X", each), ("tolist(X)", each)];
    if matches!(element, Type::String | Type::Dynamic) {
        let for_each = if is_set && counted.conditions.is_empty() {
            text.to_owned()
        } else {
            format!("toset({})", guard(text, "[]"))
        };
        let mut sequences = forms("each.key").to_vec();
        if is_set {
            sequences.extend([("sort(X)", "each.key"), ("sort(tolist(X))", "each.key")]);
        }
        let by_text = Keying { is_sorted: is_set, ..keying(for_each, ordered.clone(), &sequences) };
        // Text that only an apply gives cannot be a key, but what it is taken from may have one.
        let by_source = keyed_values(module, list, scopes, block).into_iter().map(|map| {
            let keys = format!("[for value in {ordered} : keys({map})[index(values({map}), value)]]");
            Keying { key_parts: vec!["each.value".to_owned()], ..keying(guard(&map, "{}"), keys, &forms("each.value")) }
        });
        return [by_text].into_iter().chain(by_source).collect();
    }
    let item = fresh_name("item", text);
    let by_key = |key: String| {
        let for_each = format!("{{ for {item} in {} : {key} => {item} }}", guard_list(text));
        keying(for_each, format!("[for {item} in {text} : {key}]"), &forms("each.value"))
    };
    if matches!(element, Type::Number | Type::Bool) {
        let key_at = KeyAt { before: format!("tostring({ordered}["), after: "])".to_owned() };
        return vec![Keying {
            key_at,
            key_parts: vec!["each.value".to_owned()],
            ..by_key(format!("tostring({item})"))
        }];
    }
    let collections: Vec<_> = values.iter().map(|(_, it)| it.children()).collect();
    let by_fields = distinguishing_fields(&collections, block).into_iter().map(|fields| {
        let key_parts = fields.steps.iter().map(|steps| format!("each.value{steps}")).collect();
        let mut keying = Keying { key_parts, ..by_key(fields.key_of(&item)) };
        if let Some(steps) = fields.plain() {
            keying.key_at = KeyAt { before: format!("{ordered}["), after: format!("]{steps}") };
            keying.keys = format!("{ordered}[*]{steps}");
            keying.guarded_keys = guard_list(&keying.keys);
        }
        keying
    });
    by_fields.collect()
}

/// `value` under the conditions, and otherwise `empty`.
fn guarded(conditions: &[CountCondition<'_>], value: &str, empty: &str) -> String {
    let mut text = value.to_owned();
    for (depth, condition) in conditions.iter().enumerate() {
        if depth > 0 {
            text = format!("({text})");
        }
        let test = condition.expr.span().text();
        text = if condition.required {
            format!("{test} ? {text} : {empty}")
        } else {
            format!("{test} ? {empty} : {text}")
        };
    }
    text
}
