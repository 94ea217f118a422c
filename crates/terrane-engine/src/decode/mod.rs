//! From a block's body to the object that its provider's schema describes.
//!
//! This reports what the schema alone rules out: unsupported and missing arguments, wrong types and numbers of blocks.
//! Setting a computed attribute, or a required one to null, is for the provider's validation to judge, as in the peers.

mod dynamic;
mod layout;
mod locate;
mod references;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use terrane_base::{Code, Diagnostic, Diagnostics, Name, plural, quote};
use terrane_eval::{Bindings, Scope, describe, evaluate, references};
use terrane_provider::{Block as Schema, Nested, Nesting};
use terrane_syntax::{Attribute, Block, Body, Content};
use terrane_value::{Marks, Origins, Type, Value, convert};

pub use dynamic::Dynamic;
pub use layout::{Children, Layout};
pub use locate::span_of;
pub use references::expressions;
pub use references::{body_references, dynamic_contents};

/// An object of the schema's type. After an error, the parts at fault are unknown.
pub fn decode_body(body: &Body, schema: &Schema, scope: &dyn Scope, diagnostics: &mut Diagnostics) -> Value {
    let mut decoder = Decoder {
        scope,
        diagnostics,
        iterators: Vec::new(),
        marks: Marks::NONE,
        undecided: None,
        checks_references: false,
    };
    decoder.object(body, Layout::Schema(schema))
}

struct Decoder<'a> {
    scope: &'a dyn Scope,
    diagnostics: &'a mut Diagnostics,
    /// Of the `dynamic` blocks around the body being decoded.
    iterators: Vec<(Name, Value)>,
    /// Of those blocks' collections. Each argument inside them takes these.
    marks: Marks,
    /// What such a collection waits for, if it is unknown. Arguments inside it are then unknown, and not evaluated.
    undecided: Option<Origins>,
    /// Whether the body is the first that a `dynamic` block makes. The graph only warns of a bad reference in one, so it
    /// is refused here, even where `try` or a conditional would pass over it.
    checks_references: bool,
}

/// The blocks of one type in one body.
#[derive(Default)]
struct Decoded<'a> {
    items: Vec<Item<'a>>,
    /// What their number waits for.
    undecided: Option<Origins>,
}

struct Item<'a> {
    block: &'a Block,
    label: Option<Name>,
    value: Value,
}

impl Decoder<'_> {
    fn object(&mut self, body: &Body, layout: Layout<'_>) -> Value {
        let content = body.content(&layout, self.diagnostics);
        self.check_dynamic_types(&content, layout);
        Value::object_of(layout.ty(), |name, ty| self.member(name, ty, body, &content, layout))
    }

    fn member(&mut self, name: &Name, ty: &Type, body: &Body, content: &Content, layout: Layout<'_>) -> Value {
        let mut blocks = content.blocks.iter().filter(|block| block.made_kind() == name).peekable();
        match (content.attribute(name), blocks.peek(), layout.children(name, ty)) {
            (Some(attribute), block, _) => {
                self.diagnostics.extend(block.map(|block| set_both_ways(attribute, block)));
                self.attribute(attribute, layout.constraint(name).unwrap_or(ty))
            }
            (None, Some(_), Some(children)) | (None, None, Some(children @ Children { schema: Some(_), .. })) => {
                let mut decoded = Decoded::default();
                blocks.for_each(|block| self.block(block, children, &mut decoded));
                self.gather(name, ty, decoded, children, body)
            }
            _ => {
                self.diagnostics.extend(layout.requires(name).then(|| body.missing_argument(name)));
                Value::null(ty.clone())
            }
        }
    }

    fn evaluate(&mut self, expr: &terrane_syntax::Expr) -> Value {
        let scope = Bindings { outer: self.scope, names: &self.iterators };
        if self.checks_references {
            let reported = self.diagnostics.len();
            for used in references(expr).traversals {
                self.diagnostics.keep(scope.lookup(&used.root, &used.root_span, used.static_steps()));
            }
            if self.diagnostics.len() > reported {
                return Value::dynamic();
            }
        }
        evaluate(expr, &scope, self.diagnostics)
    }

    fn attribute(&mut self, attribute: &Attribute, ty: &Type) -> Value {
        if let Some(origins) = &self.undecided {
            return Value::unknown_from(ty.clone(), origins.clone()).with_marks(self.marks);
        }
        let value = self.evaluate(&attribute.value).with_marks(self.marks);
        convert(&value, ty).unwrap_or_else(|cause| {
            // The path to the fault may hold the keys of a sensitive map.
            let cause =
                if value.has_marks() { format!("it must be {}", ty.friendly_name()) } else { cause.to_string() };
            let mut error = Diagnostic::error(Code::WrongType, "Incorrect attribute value type")
                .detail(format!("The value of \"{}\" does not fit: {cause}.", attribute.name))
                .at(attribute.value.span());
            if let Some(reference) = attribute.value.as_traversal()
                && !attribute.value.is_json_string()
            {
                error = error.value(reference.to_string(), describe(&value));
            }
            self.diagnostics.push(error.help(type_advice(&value, ty)));
            Value::unknown(ty.clone())
        })
    }

    fn block<'b>(&mut self, block: &'b Block, children: Children<'_>, decoded: &mut Decoded<'b>) {
        if &*block.kind == dynamic::KEYWORD {
            return self.expand(block, children, decoded);
        }
        let label = block.labels.first().map(|label| label.text.clone());
        decoded.items.push(Item { block, label, value: self.object(&block.body, children.layout) });
    }

    fn gather(&mut self, name: &str, ty: &Type, decoded: Decoded<'_>, children: Children<'_>, body: &Body) -> Value {
        let Decoded { mut items, undecided } = decoded;
        match undecided {
            // For an attribute written as blocks, the peers plan one element of unknowns in place of them all.
            Some(origins) if items.is_empty() || children.schema.is_some_and(|it| it.nesting.is_collection()) => {
                return Value::unknown_from(ty.clone(), origins);
            }
            Some(_) => {}
            None => self.diagnostics.extend(count_error(name, &items, children, body)),
        }
        let element = children.layout.ty().clone();
        match (children.nesting, children.schema) {
            // Such an attribute is then null, not empty: to a provider, empty means that all its elements must go.
            (_, schema) if items.is_empty() => schema.map_or_else(|| Value::null(ty.clone()), Nested::empty_value),
            (Nesting::Single | Nesting::Group, _) => items.swap_remove(0).value,
            (Nesting::List, _) if ty.is_dynamic() => Value::tuple(items.into_iter().map(|item| item.value)),
            (Nesting::List, _) => Value::list(element, items.into_iter().map(|item| item.value)),
            (Nesting::Set, _) => Value::set(element, items.into_iter().map(|item| item.value)),
            (Nesting::Map, _) => {
                let mut entries = BTreeMap::new();
                for Item { block, label, value } in items {
                    let label = label.unwrap_or_default();
                    if entries.insert(label.clone(), value).is_some() {
                        self.diagnostics.push(
                            Diagnostic::error(Code::DuplicateBlock, format!("Duplicate {name} block"))
                                .detail(format!("Another {name} block has the label {}.", quote(&label)))
                                .at(&block.header)
                                .help("Give each its own label."),
                        );
                    }
                }
                if ty.is_dynamic() { Value::object(entries) } else { Value::map(element, entries) }
            }
        }
    }
}

fn count_error(name: &str, items: &[Item<'_>], children: Children<'_>, body: &Body) -> Option<Diagnostic> {
    let schema = children.schema?;
    let ([too_few, too_many], max) = match schema.nesting {
        Nesting::Map => return None,
        Nesting::Single | Nesting::Group => (["Missing", "Duplicate"], 1),
        Nesting::List | Nesting::Set => (["Insufficient", "Too many"], schema.max_items),
    };
    let noun = if schema.nesting.is_collection() { "blocks" } else { "block" };
    let error = |summary: &str, bound: &str, count: usize| {
        Diagnostic::error(Code::BlockCount, format!("{summary} {name} {noun}")).detail(format!(
            "There must be {bound} {}, not {}.",
            plural(count, &format!("\"{name}\" block")),
            items.len()
        ))
    };
    if items.len() < schema.min_items && schema.nesting != Nesting::Group {
        let error = error(too_few, "at least", schema.min_items).at(&body.missing_item_span());
        return Some(error.help(format!("Add `{name} {{ ... }}` to this block.")));
    }
    if max == 0 {
        return None;
    }
    let extra = items.get(max)?;
    Some(error(too_many, "at most", max).at(&extra.block.header).help("Remove the extra blocks, or merge them."))
}

fn set_both_ways(attribute: &Attribute, block: &Block) -> Diagnostic {
    Diagnostic::error(Code::UnsupportedArgument, "Unsupported argument")
        .detail(format!("\"{}\" is given both as an argument and as blocks.", attribute.name))
        .at(&attribute.name_span)
        .label(&block.header, "given as a block here")
        .help("Use one form or the other.")
}

fn type_advice(value: &Value, wanted: &Type) -> String {
    match (value.ty(), wanted) {
        (found, _) if wanted.is_sequence() && !found.is_sequence() => "For one element, put it in brackets.".to_owned(),
        (found, Type::String) if found.is_sequence() => {
            "Pick one element with an index or `one()`, or use `join()`.".into()
        }
        (found, Type::String) if found.is_mapping() => {
            "Pick one attribute, such as `.id`, or use `jsonencode()`.".into()
        }
        (found, Type::List(element) | Type::Set(element))
            if element.is_primitive() && found.as_tuple().is_some_and(|types| types.iter().any(Type::is_sequence)) =>
        {
            "Remove the brackets around the inner list, or use `flatten()`.".to_owned()
        }
        _ => format!("Give it a value of type {}.", wanted.friendly_name()),
    }
}
