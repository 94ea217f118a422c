//! Finding the expressions in a body that give one part of its object.

use terrane_base::Diagnostics;
use terrane_provider::Block as Schema;
use terrane_syntax::{Body, Expr};

use super::focus::Step;
use super::slice::{Bound, Role};
use terrane_engine::decode::{Dynamic, Layout};

pub(super) struct Argument {
    pub expr: Expr,
    /// What is in focus of the expression's own value.
    pub focus: Vec<Step>,
    /// The iterators of the `dynamic` blocks around it.
    pub bound: Vec<Bound>,
}

pub(super) fn arguments(body: &Body, schema: &Schema, focus: &[Step]) -> Vec<Argument> {
    let mut found = Vec::new();
    gather(body, Layout::Schema(schema), focus, &[], &mut found);
    found
}

fn gather(body: &Body, layout: Layout<'_>, focus: &[Step], bound: &[Bound], found: &mut Vec<Argument>) {
    let ignored = &mut Diagnostics::new();
    let (content, _) = body.partial_content(&layout, ignored);
    let (only, rest) = match focus {
        [Step::Name(name), rest @ ..] => (Some(name), rest),
        _ => (None, &[][..]),
    };
    for attribute in content.attributes.iter().filter(|it| only.is_none_or(|name| it.name == *name)) {
        found.push(Argument { expr: attribute.value.clone(), focus: rest.to_vec(), bound: bound.to_vec() });
    }
    let mut is_counted = true;
    for (position, block) in
        content.blocks.iter().filter(|it| only.is_none_or(|name| it.made_kind() == name)).enumerate()
    {
        let Some(children) = layout.children_named(block.made_kind()) else { continue };
        let (key, inner) = rest.split_at(usize::from(children.nesting.is_collection()).min(rest.len()));
        if block.kind == *block.made_kind() {
            if !matches!(key, [Step::Index(index)] if is_counted && *index != position) {
                gather(&block.body, children.layout, inner, bound, found);
            }
        } else if let Some(dynamic) = Dynamic::read(block, children.nesting, ignored) {
            // From here on, a block's position says nothing of its index.
            is_counted = false;
            found.push(Argument { expr: dynamic.for_each.clone(), focus: vec![Step::Shape], bound: bound.to_vec() });
            let iterator = Bound { name: dynamic.iterator, role: Role::Iterator, collection: dynamic.for_each };
            gather(&dynamic.content, children.layout, inner, &[bound, &[iterator]].concat(), found);
        }
    }
}
