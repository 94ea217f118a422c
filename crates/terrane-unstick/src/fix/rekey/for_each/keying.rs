//! The ways in which a counted collection can give keys, as text for the rewritten block and for what refers to it.

use terrane_config::Module;
use terrane_syntax::Expr;
use terrane_value::{Kind, Type, Value};

use crate::fix::rekey::Places;
use crate::fix::rekey::elements::telling_fields;
use crate::fix::rekey::keys::keyed_values;
use crate::fix::rekey::sites::{fresh_name, operand};
use crate::names::{self, Counted, bare, spelling};

pub(super) struct Keying {
    pub for_each: String,
    /// The keys in the order of the old instances, and the same where the block may be switched off.
    pub keys: String,
    pub guarded_keys: String,
    /// What goes before and after a position to give its key.
    pub key_at: (String, String),
    /// Whether the instances keep their order, so that `values()` gives the old list.
    pub is_sorted: bool,
    /// The spelling of each sequence whose element at `count.index` is now part of `each`.
    pub sequences: Vec<(String, &'static str)>,
    /// How the rewritten block spells what its key is made from.
    pub key_parts: Vec<String>,
}

/// Best first. `block` is the text of the block.
pub(super) fn keyings(module: &Module, counted: &Counted<'_>, places: &Places<'_, '_, '_>, block: &str) -> Vec<Keying> {
    let list = bare(counted.list);
    let list = names::call(list, &["keys", "values"]).and_then(<[_]>::first).map_or(list, bare);
    let (text, tight, spelt) = (list.span().text(), operand(list), spelling(list));
    let guard = |value: &str, empty: &str| guarded(&counted.conditions, value, empty);
    let values = places.values(text);
    let Some(sample) = values.iter().map(|(_, it)| it).filter(|it| !it.is_null()).max_by_key(|it| it.children().len())
    else {
        return Vec::new();
    };
    let keying = |for_each: String, keys: String, sequences: &[(&str, &'static str)]| Keying {
        for_each,
        guarded_keys: if counted.conditions.is_empty() { keys.clone() } else { format!("({})", guard(&keys, "[]")) },
        key_at: (format!("{keys}["), "]".to_owned()),
        keys,
        is_sorted: false,
        sequences: sequences.iter().map(|(form, each)| (form.replace('X', &spelt), *each)).collect(),
        key_parts: vec!["each.key".to_owned()],
    };
    if sample.as_entries().is_some() {
        let sequences = [("keys(X)", "each.key"), ("sort(keys(X))", "each.key"), ("values(X)", "each.value")];
        return vec![Keying { is_sorted: true, ..keying(guard(text, "{}"), format!("keys({text})"), &sequences) }];
    }
    let is_set = matches!(sample.kind(), Kind::Set(_));
    let ordered = if is_set { format!("tolist({text})") } else { tight };
    let element = sample.children().first().map(Value::ty).or(sample.ty().element()).unwrap_or(&Type::String);
    let forms = |each| [("X", each), ("tolist(X)", each)];
    if matches!(element, Type::String | Type::Dynamic) {
        let for_each = if is_set && counted.conditions.is_empty() {
            text.to_owned()
        } else {
            format!("toset({})", guard(text, "[]"))
        };
        let mut sequences = forms("each.key").to_vec();
        sequences
            .extend(is_set.then_some([("sort(X)", "each.key"), ("sort(tolist(X))", "each.key")]).into_iter().flatten());
        let by_text = Keying { is_sorted: is_set, ..keying(for_each, ordered.clone(), &sequences) };
        // Text that only an apply gives cannot be a key, but what it is taken from may have one.
        let by_source = keyed_values(module, list, places, block).into_iter().map(|map| {
            let keys = format!("[for value in {ordered} : keys({map})[index(values({map}), value)]]");
            Keying { key_parts: vec!["each.value".to_owned()], ..keying(guard(&map, "{}"), keys, &forms("each.value")) }
        });
        return [by_text].into_iter().chain(by_source).collect();
    }
    let item = fresh_name("item", text);
    let by_key = |key: String| {
        let for_each = format!(
            "{{ for {item} in {} : {key} => {item} }}",
            if counted.conditions.is_empty() { text.to_owned() } else { format!("({})", guard(text, "[]")) }
        );
        keying(for_each, format!("[for {item} in {text} : {key}]"), &forms("each.value"))
    };
    if matches!(element, Type::Number | Type::Bool) {
        let key_at = (format!("tostring({ordered}["), "])".to_owned());
        return vec![Keying {
            key_at,
            key_parts: vec!["each.value".to_owned()],
            ..by_key(format!("tostring({item})"))
        }];
    }
    let collections: Vec<_> = values.iter().map(|(_, it)| it.children()).collect();
    let by_fields = telling_fields(&collections, block).into_iter().map(|fields| {
        let key_parts = fields.steps.iter().map(|steps| format!("each.value{steps}")).collect();
        let mut keying = Keying { key_parts, ..by_key(fields.key_of(&item)) };
        if let Some(steps) = fields.plain() {
            keying.key_at = (format!("{ordered}["), format!("]{steps}"));
            keying.keys = format!("{ordered}[*]{steps}");
            keying.guarded_keys = if counted.conditions.is_empty() {
                keying.keys.clone()
            } else {
                format!("({})", guard(&keying.keys, "[]"))
            };
        }
        keying
    });
    by_fields.collect()
}

/// `value` under the conditions, and otherwise `empty`.
fn guarded(conditions: &[(&Expr, bool)], value: &str, empty: &str) -> String {
    conditions.iter().enumerate().fold(value.to_owned(), |inner, (depth, (condition, holds))| {
        let (condition, inner) = (condition.span().text(), if depth > 0 { format!("({inner})") } else { inner });
        if *holds { format!("{condition} ? {inner} : {empty}") } else { format!("{condition} ? {empty} : {inner}") }
    })
}
