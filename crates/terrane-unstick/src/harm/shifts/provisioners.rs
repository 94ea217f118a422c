//! Provisioners that tie an object to its position, so that equal arguments at another position are no reason to move
//! it.
//!
//! A deployment with `triggers_replace = var.versions[count.index]` may run on `var.hosts[count.index]`. When a version
//! goes from the first host to the second, the object has not changed position: its provisioner has to run there.
//! What a provisioner was given is not stored, so this goes by what is written.

use terrane_base::addr::ModulePath;
use terrane_config::{Config, ModuleCall, ProvisionerWhen, Repetition, ResourceBlock};
use terrane_engine::decode::expressions;
use terrane_engine::{Change, lives_in_state};
use terrane_syntax::{Expr, ExprKind};

/// Something that an expression takes by its position, as in `var.servers[count.index].name`.
struct Pick<'a> {
    /// `var.servers`. Empty for a bare `count.index`.
    collection: String,
    /// `.name`
    part: &'a str,
    /// Whether it is another counted object, whose moves this one follows.
    is_object: bool,
}

/// Such a provisioner would clean up for another position than the one that its object was made at.
pub(in crate::harm) fn is_destroyed_by_position(block: &ResourceBlock) -> bool {
    provisioner_expressions(block, ProvisionerWhen::Destroy).iter().any(|it| it.span().text().contains("count.index"))
}

/// Whether a create-time provisioner takes something by position that the arguments do not.
pub(in crate::harm) fn is_made_by_position(config: &Config, change: &Change) -> bool {
    let addr = change.addr.instance.block();
    let Some(block) = config.resource(&addr) else { return false };
    let provisioned = provisioner_expressions(block, ProvisionerWhen::Create);
    if provisioned.is_empty() {
        return false;
    }
    // A real object is what its arguments say. One that lives in the state is nothing but its provisioners.
    let is_strict = lives_in_state(&change.provider.config.source);
    let call = if is_strict { counted_call(config, &addr.module) } else { None };
    let arguments = expressions(&block.body);
    let by_arguments = picks(&arguments, call);
    if by_arguments.iter().any(|pick| pick.is_object) {
        return false;
    }
    let is_covered = |pick: &Pick<'_>| {
        let covers = |it: &Pick<'_>| it.collection == pick.collection && (!is_strict || pick.part.starts_with(it.part));
        by_arguments.iter().any(covers)
    };
    !picks(&provisioned, call).iter().all(is_covered)
}

fn counted_call<'c>(config: &'c Config, module: &ModulePath) -> Option<&'c ModuleCall> {
    config.call(module).filter(|call| matches!(call.repetition, Repetition::Count(_)))
}

fn provisioner_expressions(block: &ResourceBlock, when: ProvisionerWhen) -> Vec<Expr> {
    let mut found = Vec::new();
    for provisioner in block.provisioners.iter().filter(|it| it.when == when) {
        let connections = provisioner.connection.iter().chain(&block.connection).map(|it| &it.body);
        found.extend(connections.chain([&provisioner.body]).flat_map(expressions));
    }
    found
}

/// `call` is the counted call of the block's module, whose arguments may go by position too.
fn picks<'a>(exprs: &'a [Expr], call: Option<&ModuleCall>) -> Vec<Pick<'a>> {
    let mut found = Vec::new();
    let mut unvisited: Vec<_> = exprs.iter().collect();
    while let Some(expr) = unvisited.pop() {
        match pick(expr, call) {
            Some(pick) => found.push(pick),
            None => expr.each_child(&mut |child| unvisited.push(child)),
        }
    }
    found
}

fn pick<'a>(expr: &'a Expr, call: Option<&ModuleCall>) -> Option<Pick<'a>> {
    let text = expr.span().text();
    let (collection, part) = match expr.kind() {
        ExprKind::Reference(reference) if &*reference.root == "count" => ("", ""),
        ExprKind::Reference(_) | ExprKind::Access(..) if let Some(halves) = text.split_once("[count.index]") => halves,
        ExprKind::Reference(reference) if &*reference.root == "var" => {
            let name = reference.attribute(0)?;
            if !call?.arguments.get(name)?.value.span().text().contains("count.index") {
                return None;
            }
            text.split_at_checked("var.".len() + name.len())?
        }
        ExprKind::Call(function) if &*function.name == "element" => match &function.arguments[..] {
            [list, index] if index.span().text() == "count.index" => (list.span().text(), ""),
            _ => return None,
        },
        _ => return None,
    };
    let is_name = collection.starts_with(|first: char| first.is_alphabetic()) && !collection.contains('(');
    let is_object = is_name && !["var.", "local.", "data."].iter().any(|root| collection.starts_with(root));
    Some(Pick { collection: collection.split_whitespace().collect(), part, is_object })
}
