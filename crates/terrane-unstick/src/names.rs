//! Reading references and expressions for their form.

use terrane_base::addr::{Resource, ResourceMode};
use terrane_config::{Local, Module, Repetition};
use terrane_syntax::{Call, Expr, ExprKind, Traversal};

/// A resource or a module call, and how many steps of a reference name it.
pub(crate) struct Named<'m> {
    pub repetition: &'m Repetition,
    pub steps: usize,
}

pub(crate) fn block<'m>(module: &'m Module, reference: &Traversal) -> Option<Named<'m>> {
    let (mode, type_name, steps) = match &*reference.root {
        "module" => {
            return module
                .calls
                .get(reference.attribute(0)?)
                .map(|call| Named { repetition: &call.repetition, steps: 1 });
        }
        "data" => (ResourceMode::Data, reference.attribute(0)?, 2),
        "ephemeral" => (ResourceMode::Ephemeral, reference.attribute(0)?, 2),
        "resource" => (ResourceMode::Managed, reference.attribute(0)?, 2),
        _ => (ResourceMode::Managed, &reference.root, 1),
    };
    let block =
        module.resources.get(&Resource::new(mode, type_name.clone(), reference.attribute(steps - 1)?.clone()))?;
    Some(Named { repetition: &block.repetition, steps })
}

pub(crate) fn local<'m>(module: &'m Module, reference: &Traversal) -> Option<&'m Local> {
    if &*reference.root != "local" {
        return None;
    }
    module.locals.get(reference.attribute(0)?)
}

/// Without parentheses, or a `"${ }"` around it.
pub(crate) fn bare(expr: &Expr) -> &Expr {
    let mut inner = None;
    if matches!(expr.kind(), ExprKind::Parentheses(_) | ExprKind::Interpolation(_) | ExprKind::JsonString(_)) {
        expr.each_child(&mut |child| inner = Some(child));
    }
    inner.map_or(expr, bare)
}

pub(crate) fn reference(expr: &Expr) -> Option<&Traversal> {
    if let ExprKind::Reference(traversal) = bare(expr).kind() { Some(traversal) } else { None }
}

/// The arguments, if the expression calls one of these functions.
pub(crate) fn call<'e>(expr: &'e Expr, names: &[&str]) -> Option<&'e [Expr]> {
    match bare(expr).kind() {
        ExprKind::Call(Call { name, arguments, expand_last: false, .. }) if names.contains(&&**name) => Some(arguments),
        _ => None,
    }
}

/// The text by which two expressions count as the same.
pub(crate) fn spelling(expr: &Expr) -> String {
    reference(expr).map_or_else(|| bare(expr).span().text().split_whitespace().collect(), Traversal::to_string)
}

/// How many locals are looked through.
pub(crate) const DEPTH: usize = 8;

/// A `count` that is `length(list)`, or zero unless each condition, innermost first, has its value.
pub(crate) struct Counted<'e> {
    pub list: &'e Expr,
    pub conditions: Vec<CountCondition<'e>>,
}

pub(crate) struct CountCondition<'e> {
    pub expr: &'e Expr,
    /// The value for which the block has instances.
    pub required: bool,
}

pub(crate) fn counted<'e>(module: &'e Module, mut count: &'e Expr) -> Option<Counted<'e>> {
    let is_zero = |expr| matches!(bare(expr).kind(), ExprKind::Integer(0));
    let mut conditions = Vec::new();
    let mut depth = DEPTH;
    loop {
        count = match bare(count).kind() {
            ExprKind::Conditional(it) if is_zero(&it.then) || is_zero(&it.otherwise) => {
                conditions.insert(0, CountCondition { expr: &it.condition, required: is_zero(&it.otherwise) });
                if is_zero(&it.otherwise) { &it.then } else { &it.otherwise }
            }
            ExprKind::Reference(it) if it.steps.len() == 1 => {
                depth = depth.checked_sub(1)?;
                &local(module, it)?.expr
            }
            _ => return Some(Counted { list: call(count, &["length"])?.first()?, conditions }),
        };
    }
}
