//! `in-doubt`: a create that an earlier run began, with no outcome on record, would be made again.
//!
//! It is no hazard where a twin is impossible, or where a lookup shows that the first create left nothing. Both
//! go by the arguments of today, so neither holds once those have been edited.

use std::collections::{BTreeMap, BTreeSet};

use terrane_analysis::{ImportKey, Lookup};
use terrane_base::addr::InstanceAddr;
use terrane_engine::{
    Change, Effort, Engine, Hazard, HazardCode, ObjectName, Plan, PlanOptions, fingerprint, given_name, lives_in_state,
};
use terrane_state::Action as Started;

use super::{hazard, place_of};
use crate::pairing::schema_of;
use crate::shell;

/// A planned create, and the doubt that it may repeat.
struct Suspect<'p> {
    change: &'p Change,
    began: String,
    has_other_arguments: bool,
    has_other_name: bool,
    /// The address of the doubt, if that is no longer planned, as after a rename.
    earlier_address: Option<InstanceAddr>,
}

impl Suspect<'_> {
    fn doubted(&self) -> &InstanceAddr {
        self.earlier_address.as_ref().unwrap_or(&self.change.addr.instance)
    }
}

/// Also drops from the plan's state each doubt that has turned out to be nothing.
pub(super) fn hazards(engine: &Engine, plan: &mut Plan, options: &PlanOptions) -> Vec<Hazard> {
    let mut suspects = Vec::new();
    let mut cleared = Vec::new();
    for suspect in find_suspects(engine, plan) {
        if lives_in_state(&suspect.change.provider.config.source) {
            if suspect.earlier_address.is_none() {
                cleared.push(suspect.change.addr.clone());
            }
            continue;
        }
        let can_have_twin = suspect.has_other_name || !has_unique_name(engine, suspect.change);
        if can_have_twin {
            suspects.push(suspect);
        }
    }
    let lookups = look_up(engine, plan, options, &suspects);
    let mut hazards = Vec::new();
    for suspect in &suspects {
        match lookups.get(&suspect.change.addr.instance) {
            Some(Lookup::Adopted(found) | Lookup::Differs(found)) => {
                hazards.push(found_object(engine, suspect, &found.key));
            }
            Some(Lookup::Contested { key, .. }) => hazards.push(found_object(engine, suspect, key)),
            // A unique name of its own makes it another object than the one at the earlier address.
            _ if suspect.earlier_address.is_some() && has_unique_name(engine, suspect.change) => {}
            Some(Lookup::Absent | Lookup::Managed { .. }) if suspect.has_other_arguments => {
                hazards.push(unanswered(engine, suspect, "its arguments have been edited since"));
            }
            Some(Lookup::Absent | Lookup::Managed { .. }) => cleared.push(suspect.doubted().current()),
            Some(Lookup::Impossible(obstacle)) => hazards.push(unanswered(engine, suspect, &obstacle.to_string())),
            None => hazards.push(unanswered(engine, suspect, "the object that it replaces would be found too")),
        }
    }
    for addr in cleared {
        plan.prior_state.notes.in_doubt.remove(&addr);
    }
    hazards
}

fn find_suspects<'p>(engine: &Engine, plan: &'p Plan) -> Vec<Suspect<'p>> {
    let mut doubts = plan.prior_state.notes.in_doubt.clone();
    doubts.retain(|_, intent| intent.action == Started::Create);
    if doubts.is_empty() {
        return Vec::new();
    }
    // A doubt that no create repeats may have moved: to a create with its arguments, or from its block to a new one.
    let mut by_arguments = BTreeMap::new();
    let mut of_removed_blocks = BTreeMap::new();
    for doubt @ (addr, intent) in &doubts {
        if plan.change(addr).is_some_and(|change| change.action.creates()) {
            continue;
        }
        let type_name = &addr.instance.resource.type_name;
        if let Some(asked) = &intent.asked {
            by_arguments.insert((type_name, &*asked.arguments), doubt);
        }
        if engine.config.resource(&addr.instance.block()).is_none() {
            of_removed_blocks.insert(type_name, doubt);
        }
    }
    let stored_blocks: BTreeSet<_> = plan.prior_state.resources().map(|(addr, _)| addr.block()).collect();
    let mut suspects = Vec::new();
    for change in plan.changes.iter().filter(|change| change.action.creates()) {
        let Some(schema) = schema_of(engine, change) else { continue };
        let type_name = &change.addr.instance.resource.type_name;
        let now = fingerprint(type_name, &change.provider, &schema, &change.after);
        let mut doubt = doubts.get_key_value(&change.addr);
        doubt = doubt.or_else(|| by_arguments.get(&(type_name, &*now.arguments)).copied());
        if doubt.is_none() && !stored_blocks.contains(&change.addr.instance.block()) {
            doubt = of_removed_blocks.get(type_name).copied();
        }
        let Some((addr, intent)) = doubt else { continue };
        // Some doubts do not say what was asked for. Their address is then all that there is to go by.
        let is_elsewhere = *addr != change.addr;
        let asked = intent.asked.as_ref();
        suspects.push(Suspect {
            change,
            began: intent.when.clone(),
            has_other_arguments: asked.map_or(is_elsewhere, |asked| asked.arguments != now.arguments),
            has_other_name: asked.is_some_and(|asked| asked.name != now.name),
            earlier_address: if is_elsewhere { Some(addr.instance.clone()) } else { None },
        });
    }
    suspects
}

/// A second create under such a name fails, or comes to the same object.
fn has_unique_name(engine: &Engine, change: &Change) -> bool {
    let type_name = &change.addr.instance.resource.type_name;
    // These services address an object by its name, and keep any other label in a `display_name`.
    let names_are_keys = matches!(
        &*change.provider.config.source.type_name,
        "azurerm" | "google" | "google-beta" | "kubernetes" | "helm"
    );
    let name = schema_of(engine, change).and_then(|it| ObjectName::of(type_name, &change.provider, &it, &change.after));
    name.is_some_and(|name| name.is_unique) || (names_are_keys && given_name(&change.after).is_some())
}

fn look_up(
    engine: &Engine,
    plan: &Plan,
    options: &PlanOptions,
    suspects: &[Suspect<'_>],
) -> BTreeMap<InstanceAddr, Lookup> {
    if suspects.is_empty() {
        return BTreeMap::new();
    }
    let sought: BTreeSet<_> = suspects.iter().map(|suspect| suspect.change.addr.instance.clone()).collect();
    let effort = move |addr: &InstanceAddr| if sought.contains(addr) { Effort::Likely } else { Effort::Skip };
    let options = PlanOptions { refresh: false, shifts: Vec::new(), ..options.clone() };
    terrane_analysis::search(engine, &plan.prior_state, &options, true, effort).lookups
}

fn found_object(engine: &Engine, suspect: &Suspect<'_>, key: &ImportKey) -> Hazard {
    let addr = &suspect.change.addr.instance;
    let explanation = format!("{} It exists, as {key}, and this plan would make a second.", opening(suspect));
    let ways_out =
        vec![format!("To take the one that exists into the state:\n  terrane adopt -in-state {}", shell::word(addr))];
    Hazard { ways_out, ..hazard(HazardCode::InDoubt, addr, explanation, place_of(engine, addr)) }
}

fn unanswered(engine: &Engine, suspect: &Suspect<'_>, reason: &str) -> Hazard {
    let addr = &suspect.change.addr.instance;
    let explanation =
        format!("{} It could not be looked up, because {reason}. This plan may make a second.", opening(suspect));
    let take = if suspect.change.before.is_null() {
        format!("Look for it. If it exists, take it into the state:\n  terrane import {} ID", shell::word(addr))
    } else {
        "Look for it. If it exists, delete it by hand.".to_owned()
    };
    let dismiss =
        format!("Once you know that there is none:\n  terrane state rm -doubts {}", shell::word(suspect.doubted()));
    Hazard { ways_out: vec![take, dismiss], ..hazard(HazardCode::InDoubt, addr, explanation, place_of(engine, addr)) }
}

fn opening(suspect: &Suspect<'_>) -> String {
    let addr = suspect.doubted();
    format!("A run began to create {addr} at {}, and ended before it learnt the outcome.", suspect.began)
}
