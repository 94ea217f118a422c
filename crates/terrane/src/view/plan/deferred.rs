//! Why a block is left for a later round.

use terrane_base::addr::InstanceKey;
use terrane_engine::{Cause, Deferred, Owner, Plan};

use crate::view::style::inert;

/// How many attributes, or instances, one reason names.
const NAMED: usize = 8;

/// The block's address, with `[*]` wherever its instances have keys.
pub fn name(deferred: &Deferred) -> String {
    match (&deferred.instances[..], &deferred.cause) {
        ([(only, _)], _) => inert(only).into_owned(),
        ([], Cause::Unknown { owner: Owner::Resource, argument, .. }) if argument == "enabled" => {
            deferred.block.to_string()
        }
        ([], Cause::Unknown { owner: Owner::Resource, .. }) | ([_, _, ..], _) => format!("{}[*]", deferred.block),
        ([], _) => deferred.block.to_string(),
    }
}

pub fn reasons(deferred: &Deferred, plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    match &deferred.cause {
        Cause::Unknown { argument, owner, at, waits_for } => {
            let subject = match owner {
                Owner::Resource => format!("its {argument}"),
                Owner::Module(call) => format!("the {argument} of {call}"),
                Owner::Import => format!("the {argument} of its import block"),
                Owner::Provider(name) => format!("the {argument} of provider {name}"),
            };
            let verb = if waits_for.is_empty() { "is not known yet" } else { "waits for" };
            lines.push(format!("{subject} ({at}) {verb}"));
            lines.extend(some(waits_for.iter().cloned()));
        }
        Cause::Provider { error, at, waits_for } => {
            let place = at.as_ref().map(|at| format!(" ({at})")).unwrap_or_default();
            lines.push(format!("the configuration of its provider{place} waits for"));
            lines.extend(some(waits_for.iter().cloned()));
            lines.push("and without that the provider fails:".to_owned());
            lines.extend(error.lines().map(|line| format!("  {line}")));
        }
        Cause::Upstream { on } => lines.push(format!("it depends on {on}, which is deferred")),
        Cause::Sharing { value, with } => {
            lines.push(format!("it shares {value} with {with}, which is deferred,"));
            lines.push("and that value cannot be had again".to_owned());
        }
        Cause::Move { from, at } => {
            lines.push(format!("a moved block ({at}) leads here from {from}, which is deferred"))
        }
    }
    let is_here = |addr: &&terrane_base::addr::InstanceAddr| {
        addr.resource == deferred.block.resource && addr.block() == deferred.block
    };
    let owed: Vec<_> = plan.owed_replacements.keys().filter(is_here).collect();
    match &owed[..] {
        [] => {}
        [only] if only.key == InstanceKey::None && only.module.is_root() => {
            lines.push("it will then be replaced".to_owned())
        }
        _ => {
            lines.push("these will then be replaced:".to_owned());
            lines.extend(some(owed.iter().map(ToString::to_string)));
        }
    }
    lines.iter().map(|line| inert(line).into_owned()).collect()
}

fn some(all: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    let more = all.len().saturating_sub(NAMED);
    let rest = if more > 0 { Some(format!("and {more} more")) } else { None };
    all.take(NAMED).chain(rest)
}
