//! What it means for a stored object to be the one that a block asks for: equal text, once both are spelt alike.
//!
//! The text may hold secrets. It is only ever compared.

use std::collections::BTreeSet;
use std::fmt::Write;

use terrane_base::{Diagnostics, Name};
use terrane_config::{IgnoreChanges, ResourceBlock};
use terrane_engine::{Action, Change};
use terrane_provider::{Attribute, Block, Nested, rules};
use terrane_value::{Kind, Type, Value, json};

/// The parts of an object that are compared.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Mask {
    /// If set, no other argument or block counts.
    only: Option<BTreeSet<Name>>,
    /// What the provider will choose, by names alone: every element of a list is masked alike.
    open: BTreeSet<Vec<Name>>,
}

/// An object that a block asks for, with no marks.
pub(crate) struct Wanted {
    pub value: Value,
    pub mask: Mask,
    /// The arguments and blocks that are not known.
    unknown: BTreeSet<Name>,
}

impl Wanted {
    /// `arguments` fill in what the plan did not know.
    pub fn new(schema: &Block, block: &ResourceBlock, change: &Change, arguments: Option<&Value>) -> Self {
        let (mut value, mut mask, mut unknown) = (change.after.unmarked_deep(), Mask::default(), BTreeSet::new());
        let mut filled = Vec::new();
        for (name, planned) in value.as_entries().into_iter().flatten() {
            let attribute = schema.attributes().get(name);
            // An update keeps what the provider chose for the object that is there now.
            let is_kept = change.action == Action::Update && attribute.is_some_and(|it| it.computed);
            if attribute.is_some_and(|it| !is_argument(name, it)) || !(planned.has_unknown() || is_kept) {
                continue;
            } else if !written(block).contains(name) {
                mask.open.insert(vec![name.clone()]);
                continue;
            }
            let given = arguments.and_then(|it| it.get(name)).map(Value::unmarked_deep);
            let (member, is_given) = (given.as_ref().unwrap_or(planned), given.is_some());
            let is_known = match schema.nested(name) {
                _ if is_given && member.is_null() => mask.open.insert(vec![name.clone()]),
                Some(nested) => mask.open_up(nested, member, &mut vec![name.clone()], is_given),
                None => member.is_wholly_known(),
            };
            unknown.extend((!is_known).then(|| name.clone()));
            filled.extend(given.map(|given| (&**name, given)));
        }
        if !filled.is_empty() {
            value = rules::with_members(&value, &filled);
        }
        Self { value, mask, unknown }
    }

    pub fn is_known(&self) -> bool {
        self.unknown.is_empty()
    }

    /// Compares these members alone, if there are any and all are known.
    pub fn only(&self, names: impl IntoIterator<Item = Name>) -> Option<Mask> {
        let only: BTreeSet<_> = names.into_iter().collect();
        (!only.is_empty() && only.is_disjoint(&self.unknown)).then(|| Mask { only: Some(only), ..self.mask.clone() })
    }
}

impl Mask {
    pub fn of_written(block: &ResourceBlock) -> Self {
        Self { only: Some(written(block)), ..Self::default() }
    }

    /// Masks what the provider will choose within nested blocks, and says whether the rest is known. In arguments as
    /// they are `given`, that is all that is null, since the provider has not put its defaults in.
    fn open_up(&mut self, nested: &Nested, value: &Value, path: &mut Vec<Name>, given: bool) -> bool {
        let mut is_known = value.is_known();
        for (name, member) in objects(nested, value).iter().filter_map(Value::as_entries).flatten() {
            let is_computed = nested.block.attributes().get(name).is_some_and(|it| it.computed);
            path.push(name.clone());
            if if given { member.is_null() } else { member.is_unknown() && is_computed } {
                self.open.insert(path.clone());
            } else if let Some(inner) = nested.block.nested(name) {
                is_known &= self.open_up(inner, member, path, given);
            } else {
                is_known &= member.is_wholly_known();
            }
            path.pop();
        }
        is_known
    }

    /// The text of an object. Marks play no part.
    pub fn spell(&self, schema: &Block, object: &Value) -> String {
        self.spell_at(schema, object, &mut Vec::new())
    }

    fn spell_at(&self, schema: &Block, object: &Value, path: &mut Vec<Name>) -> String {
        let mut text = String::new();
        for (name, member) in object.as_entries().into_iter().flatten() {
            let attribute = schema.attributes().get(name);
            let is_left_out = path.is_empty() && self.only.as_ref().is_some_and(|only| !only.contains(name));
            // Providers store what is unset as null, empty, zero or false, as they please.
            let is_unset = member.is_null() || (attribute.is_none_or(|it| it.ty != Type::Dynamic) && is_blank(member));
            let counts = |it: &Attribute| is_argument(name, it) || (!path.is_empty() && it.is_configurable());
            if is_left_out || is_unset || !attribute.is_none_or(counts) {
                continue;
            }
            path.push(name.clone());
            match schema.nested(name) {
                _ if self.open.contains(path) => {}
                Some(nested) => {
                    let mut parts: Vec<_> =
                        objects(nested, member).iter().map(|it| self.spell_at(&nested.block, it, path)).collect();
                    if matches!(member.kind(), Kind::Set(_)) {
                        parts.sort_unstable();
                    }
                    let keys = member.as_entries().filter(|_| nested.nesting.is_collection()).map(|it| it.keys());
                    _ = write!(text, "{name}{keys:?}{{{}}}", parts.join("|"));
                }
                None => {
                    text.extend([name, "="]);
                    spell_value(member, attribute.is_some_and(|it| it.ty == Type::String), &mut text);
                }
            }
            path.pop();
        }
        text
    }
}

/// `may_be_json`: services hand documents back with spacing of their own.
fn spell_value(value: &Value, may_be_json: bool, text: &mut String) {
    match value.kind() {
        Kind::String(string) => match may_be_json.then(|| json_document(string)).flatten() {
            Some(document) => spell_value(&document, false, text),
            None => _ = write!(text, "{}\"{string}", string.len()),
        },
        Kind::Map(entries) | Kind::Object(entries) => {
            text.push('{');
            for (key, item) in entries {
                _ = write!(text, "{}\"{key}", key.len());
                spell_value(item, false, text);
            }
        }
        Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => {
            text.push('[');
            items.iter().for_each(|item| spell_value(item, false, text));
        }
        _ => _ = write!(text, "{}", value.unmarked()),
    }
    text.push(';');
}

fn json_document(text: &str) -> Option<Value> {
    text.trim_start().starts_with(['{', '[']).then(|| json::decode_plain(text).ok())?
}

fn objects<'v>(nested: &Nested, value: &'v Value) -> &'v [Value] {
    if nested.nesting.is_collection() { value.children() } else { std::slice::from_ref(value) }
}

/// Older providers declare every `id` as optional, although none may be set.
fn is_argument(name: &str, attribute: &Attribute) -> bool {
    attribute.is_configurable() && !attribute.write_only && !(name == "id" && attribute.computed)
}

pub(crate) fn is_blank(value: &Value) -> bool {
    match value.kind() {
        Kind::Unknown(_) => false,
        Kind::Bool(flag) => !flag,
        Kind::Number(_) => value.as_i64() == Some(0),
        Kind::String(text) => text.is_empty(),
        _ => value.children().is_empty(),
    }
}

/// The arguments and nested blocks that a block sets.
fn written(block: &ResourceBlock) -> BTreeSet<Name> {
    let Some(content) = block.body.as_native() else {
        return block.body.just_attributes(&mut Diagnostics::new()).into_iter().map(|it| it.name).collect();
    };
    content
        .attributes
        .iter()
        .map(|it| &it.name)
        .chain(content.blocks.iter().map(|it| it.made_kind()))
        .cloned()
        .collect()
}

/// Of those and `more`, the ones whose changes are not ignored.
pub(crate) fn heeded(block: &ResourceBlock, more: impl IntoIterator<Item = Name>) -> BTreeSet<Name> {
    let IgnoreChanges::Paths(paths) = &block.lifecycle.ignore_changes else { return BTreeSet::new() };
    let mut names = written(block);
    names.extend(more);
    paths.iter().filter_map(|path| path.value.first()?.name()).for_each(|name| _ = names.remove(name));
    names
}

/// Those that give the object its own name, such as `name`, or `function_name` in a type that ends in `function`.
pub(crate) fn naming(block: &ResourceBlock) -> BTreeSet<Name> {
    let names_type = |name: &str| {
        let stem = name.strip_suffix("_name").or_else(|| name.strip_suffix("_identifier"));
        stem.is_some_and(|stem| block.addr.type_name.ends_with(stem))
    };
    let mut names = heeded(block, []);
    names.retain(|name| matches!(&**name, "name" | "bucket" | "identifier" | "filename") || names_type(name));
    names
}
