//! The outputs that `nonsensitive` makes public, for commands that show outputs without evaluating them.

use std::collections::HashSet;

use terrane_base::Name;
use terrane_config::Module;
use terrane_eval::{SECRETS, references};
use terrane_syntax::{Expr, ExprKind, Step};
use terrane_value::Value;

pub fn release_outputs<'v>(root: &Module, outputs: impl IntoIterator<Item = (&'v Name, &'v Value)>) {
    for (name, value) in outputs {
        if root.outputs.get(name).is_some_and(|output| !output.sensitive && is_released(root, &output.expr)) {
            SECRETS.release(value);
        }
    }
}

/// Whether the expression calls `nonsensitive`, itself or through locals.
fn is_released(root: &Module, expr: &Expr) -> bool {
    let (mut waiting, mut seen) = (vec![expr], HashSet::new());
    while let Some(expr) = waiting.pop() {
        if calls_nonsensitive(expr) {
            return true;
        }
        for reference in references(expr).traversals.iter().filter(|reference| &*reference.root == "local") {
            let local = reference.steps.first().and_then(Step::attribute).and_then(|name| root.locals.get(name));
            let Some(local) = local else { continue };
            if seen.insert(&local.name) {
                waiting.push(&local.expr);
            }
        }
    }
    false
}

fn calls_nonsensitive(expr: &Expr) -> bool {
    let mut calls =
        matches!(expr.kind(), ExprKind::Call(call) if call.name.trim_start_matches("core::") == "nonsensitive");
    expr.each_child(&mut |child| calls |= calls_nonsensitive(child));
    calls
}
