//! What a body depends on. Faults in the body are left for decoding to report.

use terrane_base::{Diagnostics, Name, Span};
use terrane_eval::{References, references};
use terrane_provider::Block as Schema;
use terrane_syntax::{Block, Body, Expr};

use super::Layout;
use super::dynamic::{self, Dynamic};

/// The references and provider function calls of each argument and nested block, less the iterators of `dynamic` blocks.
pub fn body_references(body: &Body, schema: &Schema) -> Vec<(Name, References)> {
    let layout = Layout::Schema(schema);
    let (content, _) = body.partial_content(&layout, &mut Diagnostics::new());
    let attributes = content.attributes.iter().map(|attribute| (attribute.name.clone(), references(&attribute.value)));
    let blocks = content.blocks.iter().map(|block| {
        let mut found = References::default();
        add_block(block, layout, &mut Vec::new(), &mut found);
        (block.made_kind().clone(), found)
    });
    attributes.chain(blocks).collect()
}

/// Where the body has what is evaluated only for each element of a `dynamic` block.
pub fn dynamic_contents(body: &Body, schema: &Schema) -> Vec<Span> {
    let mut found = Vec::new();
    add_contents(body, Layout::Schema(schema), &mut found);
    found
}

fn add_contents(body: &Body, layout: Layout<'_>, found: &mut Vec<Span>) {
    for block in &body.partial_content(&layout, &mut Diagnostics::new()).0.blocks {
        let Some(children) = layout.children_named(block.made_kind()) else { continue };
        if &*block.kind != dynamic::KEYWORD {
            add_contents(&block.body, children.layout, found);
        } else if let Some(dynamic) = Dynamic::read(block, children.nesting, &mut Diagnostics::new()) {
            found.push(dynamic.content.span().clone());
            found.extend(dynamic.label.map(|label| label.span().clone()));
        }
    }
}

fn add_body(body: &Body, layout: Layout<'_>, iterators: &mut Vec<Name>, found: &mut References) {
    let (content, _) = body.partial_content(&layout, &mut Diagnostics::new());
    content.attributes.iter().for_each(|attribute| found.add(&attribute.value, iterators));
    content.blocks.iter().for_each(|block| add_block(block, layout, iterators, found));
}

fn add_block(block: &Block, outer: Layout<'_>, iterators: &mut Vec<Name>, found: &mut References) {
    let Some(children) = outer.children_named(block.made_kind()) else { return };
    if &*block.kind != dynamic::KEYWORD {
        add_body(&block.body, children.layout, iterators, found);
    } else if let Some(dynamic) = Dynamic::read(block, children.nesting, &mut Diagnostics::new()) {
        found.add(&dynamic.for_each, iterators);
        iterators.push(dynamic.iterator);
        dynamic.label.iter().for_each(|label| found.add(label, iterators));
        add_body(&dynamic.content, children.layout, iterators, found);
        iterators.pop();
    }
}

/// The arguments of a body and of all the blocks in it. With no schema, a JSON body's nested blocks are arguments.
pub fn expressions(body: &Body) -> Vec<Expr> {
    let own = body.just_attributes(&mut Diagnostics::new()).into_iter().map(|attribute| attribute.value);
    let nested = body.as_native().into_iter().flat_map(|content| &content.blocks);
    own.chain(nested.flat_map(|block| expressions(&block.body))).collect()
}
