//! `positional-count`: `count = length(X)` whose instances take their identity from `X[count.index]`.
//!
//! No schema says which arguments force a replacement. One counts as identity if it is required or reads as a name.

use terrane_analysis::ModuleView;
use terrane_base::{Diagnostics, Span};
use terrane_config::{Module, Repetition};
use terrane_eval::references;
use terrane_syntax::{Attribute, Expr, ExprKind};

use super::{Finding, Rule};
use crate::names::{self, spelling};

const NAMING: [&str; 11] =
    ["name", "bucket", "key", "id", "identifier", "filename", "path", "prefix", "block", "triggers", "keepers"];

pub(super) fn findings(view: ModuleView<'_>) -> Vec<Finding> {
    let module = view.module();
    let prefix = view.path().prefix();
    let mut found = Vec::new();
    for block in module
        .resources
        .values()
        .filter(|block| block.addr.is_managed() && matches!(block.repetition, Repetition::Count(_)))
    {
        let is_required = |name: &str| {
            view.schema(&block.addr).and_then(|it| it.attributes().get(name)).is_some_and(|it| it.required)
        };
        let arguments = block.body.just_attributes(&mut Diagnostics::new());
        let identity = arguments.iter().filter(|it| is_naming(&it.name) || is_required(&it.name));
        found.extend(finding(view, &format!("{prefix}{}", block.addr), &block.repetition, identity));
    }
    for call in module.calls.values() {
        let identity = call.arguments.values().filter(|it| is_naming(&it.name));
        found.extend(finding(view, &format!("{prefix}module.{}", call.name), &call.repetition, identity));
    }
    found
}

fn is_naming(argument: &str) -> bool {
    argument == "triggers_replace" || argument.rsplit('_').next().is_some_and(|last| NAMING.contains(&last))
}

fn finding<'e>(
    view: ModuleView<'_>,
    addr: &str,
    repetition: &Repetition,
    identity: impl Iterator<Item = &'e Attribute>,
) -> Option<Finding> {
    let Repetition::Count(count) = repetition else { return None };
    let list = names::counted(view.module(), count)?.list;
    // Instances that follow another block's have that block's identity, and unknown elements cannot be keys.
    let follows_block =
        references(list).traversals.iter().any(|it| &*it.root != "data" && names::block(view.module(), it).is_some());
    if follows_block || is_range(view.module(), list) || !view.value(list)?.origins().is_empty() {
        return None;
    }
    // A module is judged by how it is called, and one element has nowhere to shift to.
    if !view.path().is_root() && view.value(count).and_then(|it| it.as_i64()).is_some_and(|count| count < 2) {
        return None;
    }
    let text = spelling(list);
    let (argument, span) = identity.into_iter().find_map(|it| Some((&it.name, indexing(&it.value, &text)?)))?;
    let list = names::reference(list).map_or("the list".to_owned(), ToString::to_string);
    let diagnostic = Rule::PositionalCount
        .diagnostic("Instances are told apart only by their position")
        .detail(format!(
            "Each instance of {addr} takes its `{argument}` from its position in {list}. Removing or inserting an element \
             shifts all that follow it, and their objects are changed or replaced."
        ))
        .at(count.span())
        .label(&span, "taken by position")
        .about(addr)
        .help(format!("Key the instances with for_each. This keeps the objects that exist:\n  terrane fix for-each {addr}"));
    Some(Finding::new(Rule::PositionalCount, diagnostic))
}

/// In a range, the position is the identity.
fn is_range(module: &Module, list: &Expr) -> bool {
    let definition = names::reference(list).and_then(|it| names::local(module, it)).map_or(list, |local| &local.expr);
    names::call(definition, &["range"]).is_some()
}

/// Where the expression has `LIST[count.index]` or `element(LIST, count.index)`.
fn indexing(expr: &Expr, list: &str) -> Option<Span> {
    let is_index = |expr: &Expr| spelling(expr) == "count.index";
    let is_match = match (expr.kind(), names::call(expr, &["element"])) {
        (_, Some([from, index])) => spelling(from) == list && is_index(index),
        (ExprKind::Reference(it), _) => {
            it.to_string().strip_prefix(list).is_some_and(|rest| rest.starts_with("[count.index]"))
        }
        (ExprKind::Access(from, steps), _) => {
            spelling(from) == list && steps.first().and_then(|step| step.index()).is_some_and(is_index)
        }
        _ => false,
    };
    if is_match {
        return Some(expr.span().clone());
    }
    let mut found = None;
    expr.each_child(&mut |child| {
        if found.is_none() {
            found = indexing(child, list);
        }
    });
    found
}
