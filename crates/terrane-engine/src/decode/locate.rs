//! Finding the text that a path into a decoded body came from, to place a provider's diagnostic.

use terrane_base::{Diagnostics, Span};
use terrane_provider::Block as Schema;
use terrane_syntax::{Block, Body, Expr};
use terrane_value::{Path, PathStep};

use super::Layout;
use super::dynamic::{self, Dynamic};

/// The value at `path`, or the innermost nested block on the way to it. `None` if the body sets nothing along it.
pub fn span_of(body: &Body, schema: &Schema, path: &Path) -> Option<Span> {
    locate(body, Layout::Schema(schema), path)
}

fn locate(body: &Body, layout: Layout<'_>, path: &[PathStep]) -> Option<Span> {
    let (step, rest) = path.split_first()?;
    let name = step.name()?;
    let ignored = &mut Diagnostics::new();
    let (content, _) = body.partial_content(&layout, ignored);
    if let Some(value) = content.expr(name) {
        return Some(element(value, rest).unwrap_or(value).span().clone());
    }
    let children = layout.children_named(name)?;
    let blocks: Vec<&Block> = content.blocks.iter().filter(|block| **block.made_kind() == **name).collect();
    let (key, rest) = rest.split_at(usize::from(children.nesting.is_collection()).min(rest.len()));
    let Some(block) = choose(&blocks, key.first()) else { return blocks.first().map(|block| block.header.clone()) };
    let inner = match is_dynamic(block) {
        true => Dynamic::read(block, children.nesting, ignored).map(|dynamic| dynamic.content),
        false => Some(block.body.clone()),
    };
    inner.and_then(|inner| locate(&inner, children.layout, rest)).or_else(|| Some(block.header.clone()))
}

fn is_dynamic(block: &Block) -> bool {
    &*block.kind == dynamic::KEYWORD
}

/// The block that made an element, where that is certain without evaluating anything.
fn choose<'a>(blocks: &[&'a Block], key: Option<&PathStep>) -> Option<&'a Block> {
    let fixed = blocks.iter().take_while(|block| !is_dynamic(block)).count();
    match key {
        Some(PathStep::Index(index)) if *index < fixed => Some(blocks[*index]),
        Some(PathStep::Index(_)) if fixed + 1 == blocks.len() => Some(blocks[fixed]),
        Some(PathStep::Key(key) | PathStep::Attribute(key)) if blocks.len() > 1 => {
            let labelled = |block: &&Block| !is_dynamic(block) && block.labels.iter().any(|label| label.text == *key);
            blocks.iter().copied().find(labelled)
        }
        _ if let [only] = blocks[..] => Some(only),
        _ => None,
    }
}

/// One element of a list or map that is written out.
fn element<'a>(value: &'a Expr, path: &[PathStep]) -> Option<&'a Expr> {
    match path {
        [PathStep::Index(index)] => value.as_list()?.get(*index),
        [PathStep::Key(key)] => {
            value.as_map()?.iter().rfind(|item| item.key.as_string() == Some(key)).map(|item| &item.value)
        }
        _ => None,
    }
}
