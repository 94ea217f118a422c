//! The default plan: the engine's, less the harm that can be avoided, and with the rest of it named.
//!
//! Objects that only changed position in a `count` are moved (`shifts`). Each other file finds one kind of hazard in
//! the finished plan. To add a hazard, give it a code in the engine's `hazard.rs`, and a file here that [`plan`] calls.
//!
//! A hazard stops an unattended apply, so a false one is as bad as a missed one: people would accept them all.

mod guarded;
mod imported;
mod in_doubt;
mod remade;
mod same_object;
mod shifts;

use std::sync::Arc;

use terrane_base::addr::{InstanceAddr, ProviderSource};
use terrane_engine::{Engine, Hazard, HazardCode, Mode, Place, PlanOptions, Planned};
use terrane_state::State;

pub fn plan(engine: &Engine, state: &State, options: &PlanOptions) -> Planned {
    let mut planned = engine.plan(state, options);
    if options.classic || options.mode == Mode::RefreshOnly || engine.stop.is_requested() {
        return planned;
    }
    // The user has seen the progress of one plan.
    let engine = &Engine { events: Arc::new(()), ..engine.clone() };
    if options.mode == Mode::Normal {
        planned = shifts::keep(engine, state, options, planned);
    }
    if planned.plan.errored {
        return planned;
    }
    let plan = &mut planned.plan;
    let mut hazards = in_doubt::hazards(engine, plan, options);
    hazards.extend(remade::hazards(engine, plan, &options.variables));
    hazards.extend(remade::split_by_targets(engine, state, plan, options));
    hazards.extend(guarded::hazards(&engine.config, plan));
    hazards.extend(same_object::hazards(engine, plan));
    hazards.extend(imported::hazards(engine, plan));
    hazards.sort_by(|a, b| (a.code, &a.address).cmp(&(b.code, &b.address)));
    hazards.dedup_by(|a, b| (a.code, &a.address) == (b.code, &b.address));
    plan.hazards = hazards;
    planned
}

/// A hazard with no ways out yet.
fn hazard(code: HazardCode, address: &InstanceAddr, explanation: String, at: Option<Place>) -> Hazard {
    Hazard { code, address: address.clone(), explanation, ways_out: Vec::new(), at }
}

/// Where an instance's block is written.
fn place_of(engine: &Engine, addr: &InstanceAddr) -> Option<Place> {
    engine.config.resource(&addr.block()).map(|block| (&block.span).into())
}

/// Whether the provider's objects exist nowhere but in the state.
fn lives_in_state(source: &ProviderSource) -> bool {
    source.is_builtin() || matches!(&*source.type_name, "random" | "null" | "time" | "tls" | "cloudinit")
}

/// An address as one word of a shell command.
fn word(addr: &InstanceAddr) -> String {
    let text = addr.to_string();
    if text.contains('[') { format!("'{}'", text.replace('\'', "'\\''")) } else { text }
}
