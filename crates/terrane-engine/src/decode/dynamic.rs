//! `dynamic` blocks, which make one block for each element of a collection.

use terrane_base::{Code, Diagnostic, Diagnostics, Name};
use terrane_eval::{describe, element_key};
use terrane_provider::Nesting;
use terrane_syntax::{Block, Body, Content, Expr, Schema, Shape};
use terrane_value::{Origins, Type, Value, convert};

use super::{Children, Decoded, Decoder, Item, Layout};

pub(super) const KEYWORD: &str = "dynamic";

const UNLABELLED: Schema<'_> = Schema { required: &["for_each"], optional: &["iterator"], blocks: &[("content", &[])] };
const LABELLED: Schema<'_> = Schema { required: &["for_each", "labels"], ..UNLABELLED };

pub struct Dynamic {
    pub for_each: Expr,
    pub iterator: Name,
    pub label: Option<Expr>,
    pub content: Body,
}

impl Dynamic {
    /// `None` if the block is malformed, which is then reported.
    pub fn read(block: &Block, nesting: Nesting, diagnostics: &mut Diagnostics) -> Option<Self> {
        let parts = block.body.content(if nesting == Nesting::Map { &LABELLED } else { &UNLABELLED }, diagnostics);
        let content = diagnostics.keep(only_content(block, &parts));
        let iterator = parts.expr("iterator").map_or_else(|| Ok(block.made_kind().clone()), iterator_name);
        let iterator = diagnostics.keep(iterator);
        let label = diagnostics.keep(parts.expr("labels").map(only_label).transpose())?;
        if nesting == Nesting::Map && label.is_none() {
            return None;
        }
        Some(Self { for_each: parts.expr("for_each")?.clone(), iterator: iterator?, label, content: content? })
    }
}

fn only_content(block: &Block, parts: &Content) -> Result<Body, Diagnostic> {
    let (summary, span) = match &parts.blocks[..] {
        [content] => return Ok(content.body.clone()),
        [] => ("Missing dynamic content block", block.body.missing_item_span()),
        [_, extra, ..] => ("Extraneous dynamic content block", extra.header.clone()),
    };
    Err(Diagnostic::error(Code::InvalidDynamic, summary)
        .detail("A dynamic block has exactly one `content` block.")
        .at(&span)
        .help("Put the body of the blocks to be made in one `content { ... }`."))
}

fn iterator_name(expr: &Expr) -> Result<Name, Diagnostic> {
    expr.as_keyword().map(Name::from).ok_or_else(|| {
        Diagnostic::error(Code::InvalidDynamic, "Invalid dynamic iterator name")
            .detail("The iterator is a single name, with no quotes.")
            .at(expr.span())
            .help("Write it as `iterator = item`.")
    })
}

fn only_label(expr: &Expr) -> Result<Expr, Diagnostic> {
    let summary = match expr.static_list()? {
        [label] => return Ok(label.clone()),
        [] => "Insufficient dynamic block labels",
        _ => "Extraneous dynamic block label",
    };
    Err(Diagnostic::error(Code::InvalidDynamic, summary).detail("Blocks of this type have one label.").at(expr.span()))
}

impl Decoder<'_> {
    pub(super) fn check_dynamic_types(&mut self, content: &Content, layout: Layout<'_>) {
        for label in content.blocks_of(KEYWORD).flat_map(|block| &block.labels) {
            let name = &label.text;
            if layout.children_named(name).is_some() {
                continue;
            }
            let error = Diagnostic::error(Code::UnsupportedBlock, "Unsupported block type")
                .detail(format!("Blocks of type \"{name}\" are not expected here."))
                .at(&label.span);
            self.diagnostics.push(match &**name {
                _ if layout.has_attribute(name) => {
                    error.help(format!("It is an argument: write `{name} = [for ...]`."))
                }
                "lifecycle" | "provisioner" | "connection" => {
                    error.help("`dynamic` makes only the blocks that the provider defines; write this one out.")
                }
                _ => error.suggest(name, layout.names()),
            });
        }
    }

    pub(super) fn expand<'b>(&mut self, block: &'b Block, children: Children<'_>, decoded: &mut Decoded<'b>) {
        let mut wait_for = |origins: &Origins| {
            decoded.undecided = Some(decoded.undecided.take().unwrap_or_default().union(origins));
        };
        // After an error the number of blocks is left open, so that it is not reported too.
        let Some(dynamic) = Dynamic::read(block, children.nesting, self.diagnostics) else {
            return wait_for(&Origins::none());
        };
        let collection = match &self.undecided {
            Some(origins) => Value::unknown_from(Type::Dynamic, origins.clone()),
            None => self.evaluate(&dynamic.for_each),
        };
        if collection.is_null() || collection.ty().is_primitive() {
            self.diagnostics.push(not_iterable(&collection, &dynamic.for_each));
            return wait_for(&Origins::none());
        }
        let outer = (self.marks, self.undecided.clone(), self.checks_references);
        self.marks |= collection.marks();
        if let Some(unknown) = collection.as_unknown() {
            wait_for(&unknown.origins);
            self.undecided = Some(unknown.origins.clone());
            decoded.items.push(Item { block, label: None, value: self.object(&dynamic.content, children.layout) });
        }
        for (position, element) in collection.children().iter().enumerate() {
            let iterator = Value::object([("key", element_key(&collection, position)), ("value", element.clone())]);
            self.iterators.push((dynamic.iterator.clone(), iterator.with_marks(collection.marks())));
            self.checks_references = position == 0;
            let reported = self.diagnostics.len();
            let label = dynamic.label.as_ref().and_then(|label| self.label(label));
            decoded.items.push(Item { block, label, value: self.object(&dynamic.content, children.layout) });
            self.iterators.pop();
            // One element's errors speak for the rest.
            if self.diagnostics.len() > reported {
                decoded.undecided.get_or_insert_default();
                break;
            }
        }
        (self.marks, self.undecided, self.checks_references) = outer;
    }

    fn label(&mut self, expr: &Expr) -> Option<Name> {
        let reported = self.diagnostics.len();
        let value = self.evaluate(expr);
        let label = convert(&value, &Type::String).ok().filter(|label| !label.has_marks());
        let label = label.and_then(|label| label.as_name().cloned());
        if label.is_none() && self.diagnostics.len() == reported {
            self.diagnostics.push(
                Diagnostic::error(Code::InvalidDynamic, "Invalid dynamic block label")
                    .detail(format!(
                        "A label must be a known string that is not sensitive, and this {}.",
                        describe(&value)
                    ))
                    .at(expr.span())
                    .help("Take the label from the keys of a map that is written in the configuration."),
            );
        }
        label
    }
}

fn not_iterable(value: &Value, expr: &Expr) -> Diagnostic {
    let help = match value.ty() {
        _ if value.is_null() => "For no blocks, give an empty collection, as in `VALUE == null ? [] : VALUE`.",
        Type::Bool => "For one block or none, write `CONDITION ? [1] : []`.",
        Type::Number => "For that many blocks, use `range()`.",
        _ => "For one block, put the value in brackets.",
    };
    Diagnostic::error(Code::InvalidDynamic, "Invalid dynamic for_each value")
        .detail(format!("`for_each` needs a list, set or map, and this {}.", describe(value)))
        .at(expr.span())
        .help(help)
}
