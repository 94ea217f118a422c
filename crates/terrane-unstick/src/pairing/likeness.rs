//! What it means for a stored object to be the one that a block asks for: equal text, once both are spelt alike.
//!
//! To *spell* an object is to write the parts that a [`Mask`] selects in one fixed form, so that a hash map finds its
//! equals. What is unset is left out, whether it is null, empty, zero or false, and the blocks of a set are sorted.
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
    left_to_provider: BTreeSet<Vec<Name>>,
}

/// An object that a block asks for, with no marks.
pub(crate) struct Wanted {
    pub value: Value,
    pub mask: Mask,
    /// The arguments and blocks that are not known.
    unknown: BTreeSet<Name>,
}

/// Where the value of an argument or nested block was read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// What the provider will choose is unknown here.
    Plan,
    /// What the provider will choose is null here, since it has not put its defaults in.
    Arguments,
}

impl Wanted {
    /// `arguments` fill in what the plan did not know.
    pub fn new(schema: &Block, block: &ResourceBlock, change: &Change, arguments: Option<&Value>) -> Self {
        let mut value = change.after.unmarked_deep();
        let mut mask = Mask::default();
        let mut unknown = BTreeSet::new();
        let mut filled = Vec::new();
        for (name, planned) in value.as_entries().into_iter().flatten() {
            let attribute = schema.attributes().get(name);
            // An update keeps what the provider chose for the object that is there now.
            let is_kept = change.action == Action::Update && attribute.is_some_and(|it| it.computed);
            if attribute.is_some_and(|it| !is_argument(name, it)) || !(planned.has_unknown() || is_kept) {
                continue;
            }
            if !written(block).contains(name) {
                mask.left_to_provider.insert(vec![name.clone()]);
                continue;
            }
            let given = arguments.and_then(|it| it.get(name)).map(Value::unmarked_deep);
            let member = given.as_ref().unwrap_or(planned);
            let source = if given.is_some() { Source::Arguments } else { Source::Plan };
            let is_known = if source == Source::Arguments && member.is_null() {
                mask.left_to_provider.insert(vec![name.clone()]);
                true
            } else if let Some(nested) = schema.nested(name) {
                mask.leave_out_provider_choices(nested, member, &mut vec![name.clone()], source)
            } else {
                member.is_wholly_known()
            };
            if !is_known {
                unknown.insert(name.clone());
            }
            if let Some(given) = given {
                filled.push((&**name, given));
            }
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
        if only.is_empty() || !only.is_disjoint(&self.unknown) {
            return None;
        }
        Some(Mask { only: Some(only), ..self.mask.clone() })
    }
}

impl Mask {
    pub fn of_written(block: &ResourceBlock) -> Self {
        Self { only: Some(written(block)), ..Self::default() }
    }

    /// Masks what the provider will choose within nested blocks, and says whether the rest is known.
    fn leave_out_provider_choices(
        &mut self,
        nested: &Nested,
        value: &Value,
        path: &mut Vec<Name>,
        source: Source,
    ) -> bool {
        let mut is_known = value.is_known();
        for (name, member) in objects(nested, value).iter().filter_map(Value::as_entries).flatten() {
            let is_computed = nested.block.attributes().get(name).is_some_and(|it| it.computed);
            path.push(name.clone());
            let is_left_to_provider = match source {
                Source::Arguments => member.is_null(),
                Source::Plan => member.is_unknown() && is_computed,
            };
            if is_left_to_provider {
                self.left_to_provider.insert(path.clone());
            } else if let Some(inner) = nested.block.nested(name) {
                is_known &= self.leave_out_provider_choices(inner, member, path, source);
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
                _ if self.left_to_provider.contains(path) => {}
                Some(nested) => {
                    let mut parts: Vec<_> =
                        objects(nested, member).iter().map(|it| self.spell_at(&nested.block, it, path)).collect();
                    if matches!(member.kind(), Kind::Set(_)) {
                        parts.sort_unstable();
                    }
                    let keys =
                        if nested.nesting.is_collection() { member.as_entries().map(|it| it.keys()) } else { None };
                    _ = write!(text, "{name}{keys:?}{{{}}}", parts.join("|"));
                }
                None => {
                    text.extend([name, "="]);
                    // Services hand JSON documents back with spacing of their own.
                    let is_text = attribute.is_some_and(|it| it.ty == Type::String);
                    let document = if is_text { member.as_str().and_then(json_document) } else { None };
                    spell_value(document.as_ref().unwrap_or(member), &mut text);
                }
            }
            path.pop();
        }
        text
    }
}

fn spell_value(value: &Value, text: &mut String) {
    match value.kind() {
        Kind::String(string) => _ = write!(text, "{}\"{string}", string.len()),
        Kind::Map(entries) | Kind::Object(entries) => {
            text.push('{');
            for (key, item) in entries {
                _ = write!(text, "{}\"{key}", key.len());
                spell_value(item, text);
            }
        }
        Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => {
            text.push('[');
            items.iter().for_each(|item| spell_value(item, text));
        }
        _ => _ = write!(text, "{}", value.unmarked()),
    }
    text.push(';');
}

fn json_document(text: &str) -> Option<Value> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    json::decode_plain(text).ok()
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

/// The names that a block sets, and `more`, less those in its `ignore_changes`.
pub(crate) fn not_ignored(block: &ResourceBlock, more: impl IntoIterator<Item = Name>) -> BTreeSet<Name> {
    let IgnoreChanges::Paths(paths) = &block.lifecycle.ignore_changes else { return BTreeSet::new() };
    let mut names = written(block);
    names.extend(more);
    for name in paths.iter().filter_map(|path| path.value.first()?.name()) {
        names.remove(name);
    }
    names
}

/// The arguments that give the object its own name, such as `name`, or `function_name` in a type that ends in
/// `function`.
pub(crate) fn naming(block: &ResourceBlock) -> BTreeSet<Name> {
    let names_type = |name: &str| {
        let stem = name.strip_suffix("_name").or_else(|| name.strip_suffix("_identifier"));
        stem.is_some_and(|stem| block.addr.type_name.ends_with(stem))
    };
    let mut names = not_ignored(block, []);
    names.retain(|name| matches!(&**name, "name" | "bucket" | "identifier" | "filename") || names_type(name));
    names
}
