//! Why a block is left for a later round.

use terrane_base::addr::InstanceKey;
use terrane_engine::{Cause, Deferred, Owner, Plan};

use crate::view::style::inert;

/// How many instances one reason names.
const NAMED: usize = 8;

/// The block's address, with `[*]` wherever its instances have keys.
pub fn name(deferred: &Deferred) -> String {
    match (&deferred.instances[..], &deferred.cause) {
        ([only], _) => inert(&only.address).into_owned(),
        ([], Cause::Unknown { owner: Owner::Resource, argument, .. }) if argument == "enabled" => {
            deferred.block.to_string()
        }
        ([], Cause::Unknown { owner: Owner::Resource, .. }) | ([_, _, ..], _) => format!("{}[*]", deferred.block),
        ([], _) => deferred.block.to_string(),
    }
}

pub fn reasons(deferred: &Deferred, plan: &Plan) -> Vec<String> {
    let mut lines = deferred.cause.explanation();
    let is_here = |addr: &&terrane_base::addr::InstanceAddr| {
        addr.resource == deferred.block.resource && addr.block() == deferred.block
    };
    let owed: Vec<_> = plan.round.owed_replacements.keys().filter(is_here).collect();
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
