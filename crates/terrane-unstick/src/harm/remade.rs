//! `remade`: an object is destroyed, and its equal made at another address.
//!
//! Two things look so and are meant: an object with no arguments, which any other of its type equals, and a new key in
//! the same block for an object with no name, which is how people rotate a password.

use std::collections::HashMap;

use terrane_engine::{Action, Change, Engine, Hazard, HazardCode, Inputs, Plan, Reason, given_name};
use terrane_value::Value;

use super::{hazard, place_of};
use crate::pairing::likeness::{Mask, naming};
use crate::pairing::{Ground, Pair, Pairing, Position, Tie, schema_of};

/// A plan that destroys nothing costs one look at each action. No provider is asked.
pub(super) fn hazards(engine: &Engine, plan: &Plan, variables: &Inputs) -> Vec<Hazard> {
    if !plan.changes.iter().any(is_lost) {
        return Vec::new();
    }
    let mut types = HashMap::<_, Stakes>::new();
    for change in plan.changes.iter().filter(|it| it.action != Action::NoOp) {
        let stakes = types.entry(&change.addr.instance.resource.type_name).or_default();
        stakes.loses |= is_lost(change);
        stakes.asks |= !change.after.is_null();
        stakes.changes += 1;
    }
    let is_at_stake = |change: &Change| {
        types.get(&change.addr.instance.resource.type_name).is_some_and(|it| it.loses && it.asks && it.changes > 1)
    };
    let mut pairing = Pairing::new(engine, plan, |change| is_at_stake(change).then_some(()));
    pairing.is_renewal = is_renewal;
    pairing.glance(variables);
    let pairs = pairing.pairs().into_iter().filter(|pair| is_remade(engine, pair));
    let mut hazards: Vec<_> = pairs.map(|pair| explain(engine, &pair)).collect();
    hazards.extend(pairing.ties.iter().flat_map(|tie| of_tie(engine, tie)));
    hazards
}

/// A pair takes two changes of one type: one that loses an object, and one that asks for one.
#[derive(Default)]
struct Stakes {
    loses: bool,
    asks: bool,
    changes: usize,
}

/// Whether it destroys an object that nobody asked to have replaced.
fn is_lost(change: &Change) -> bool {
    if !change.addr.instance.resource.is_managed() || change.addr.deposed.is_some() {
        return false;
    }
    match change.action {
        Action::Delete => change.reason != Some(Reason::ReplaceByRequest),
        action => action.is_replace() && change.reason == Some(Reason::ReplaceBecauseCannotUpdate),
    }
}

fn is_remade(engine: &Engine, pair: &Pair<'_>) -> bool {
    let Pair { from, to, .. } = pair;
    if !is_lost(from) || is_renewal(engine, pair) || !has_arguments(engine, pair) {
        return false;
    }
    if Position::of_pair(pair).is_some() {
        return true;
    }
    // A block that is edited to what another had before is an edit, unless a name says that it is the same object.
    let is_in_one_block = from.addr.instance.block() == to.addr.instance.block();
    to.action.creates() && (from.action == Action::Delete || is_in_one_block || has_name(engine, to))
}

fn is_renewal(engine: &Engine, Pair { from, to, .. }: &Pair<'_>) -> bool {
    let is_new_key = from.action == Action::Delete
        && to.action == Action::Create
        && from.addr.instance.block() == to.addr.instance.block();
    is_new_key && !has_name(engine, to)
}

fn has_arguments(engine: &Engine, Pair { from, to, .. }: &Pair<'_>) -> bool {
    let (Some(block), Some(schema)) = (engine.config.resource(&to.addr.instance.block()), schema_of(engine, to)) else {
        return false;
    };
    // An argument that is written as null is left to the provider, and planned as unknown.
    let is_left_open = |name: &str| {
        let is_computed = schema.block.attributes().get(name).is_some_and(|attribute| attribute.computed);
        is_computed && to.after.get(name).is_some_and(Value::is_unknown)
    };
    let given = from.before.as_entries().into_iter().flatten().filter(|(name, _)| !is_left_open(name));
    let given = Value::object(given.map(|(name, value)| (name.clone(), value.clone())));
    !Mask::of_written(block).spell(&schema.block, &given).is_empty()
}

fn has_name(engine: &Engine, change: &Change) -> bool {
    let is_set = |value: Option<&Value>| value.is_some_and(|value| !value.is_null());
    let Some(block) = engine.config.resource(&change.addr.instance.block()) else { return false };
    let is_in_metadata = change.after.get("metadata").is_some() && given_name(&change.after).is_some();
    naming(block).iter().any(|name| is_set(change.after.get(name)))
        || is_set(change.after.get("tags").and_then(|tags| tags.get("Name")))
        || is_in_metadata
}

fn explain(engine: &Engine, pair: &Pair<'_>) -> Hazard {
    let (from, to) = (&pair.from.addr.instance, &pair.to.addr.instance);
    let explanation = format!("{from} would be destroyed, and an object with the same arguments made at {to}.");
    let way_out = match Position::of_pair(pair).and_then(|(position, _)| position.owner(&engine.config)) {
        Some((owner, _)) => {
            format!("To key the instances by what they are, and keep them:\n  terrane fix for-each {owner}")
        }
        None => {
            let needs_state = pair.from.action != Action::Delete || pair.to.action != Action::Create;
            let flag = if needs_state { " -in-state" } else { "" };
            format!("To keep it, and what depends on it:\n  terrane fix moves{flag}")
        }
    };
    Hazard { ways_out: vec![way_out], ..hazard(HazardCode::Remade, from, explanation, place_of(engine, to)) }
}

/// Equal candidates are not paired, but whichever goes where, each that is lost has its equal made elsewhere.
fn of_tie(engine: &Engine, tie: &Tie<'_>) -> Vec<Hazard> {
    let made: Vec<_> = tie.new.iter().filter(|change| change.action.creates()).collect();
    // Changes are in order of address, so if there is any in another block, one of these two is.
    let ends = [made.iter().min_by_key(|it| &it.addr), made.iter().max_by_key(|it| &it.addr)];
    let mut hazards = Vec::new();
    for &from in &tie.old {
        let mut pairs = ends.iter().flatten().map(|&&&to| Pair { from, to, ground: Ground::Everything });
        let Some(pair) = pairs.find(|pair| pair.from.addr != pair.to.addr && is_remade(engine, pair)) else { continue };
        let mut hazard = explain(engine, &pair);
        hazard.explanation += " Others have those arguments too, so only you can tell which is which.";
        hazard.ways_out = vec![
            "To see the candidates, and keep each with a `moved` block or `state mv`:\n  terrane fix moves".into(),
        ];
        hazards.push(hazard);
    }
    hazards
}
