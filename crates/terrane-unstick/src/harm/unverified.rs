//! `unverified`: the round destroys something while an error is taken to be one that the round will mend.
//!
//! If it is a real mistake, the next round fails, and what was destroyed stays so.

use terrane_engine::{Action, Cause, Change, Engine, Hazard, HazardCode, Plan};

use super::{hazard, place_of};

pub(super) fn hazards(engine: &Engine, plan: &Plan) -> Vec<Hazard> {
    let Some(doubt) = first_doubt(plan) else { return Vec::new() };
    let is_lost = |change: &&Change| {
        change.addr.instance.resource.is_managed() && (change.destroys_now() || change.action.is_replace())
    };
    let explain = |change: &Change| {
        let addr = &change.addr.instance;
        let fate = if change.action == Action::Delete { "destroyed" } else { "replaced" };
        let explanation =
            format!("{addr} would be {fate}, while {doubt}. Only applying can show whether that is a mistake.");
        Hazard {
            ways_out: vec!["If the name or path there is wrong, correct it and plan again.".to_owned()],
            ..hazard(HazardCode::Unverified, addr, explanation, place_of(engine, addr))
        }
    };
    plan.changes.iter().filter(is_lost).map(explain).collect()
}

fn first_doubt(plan: &Plan) -> Option<String> {
    for deferred in &plan.deferred {
        if let Cause::Error { error, .. } = &deferred.cause {
            return Some(format!(
                "{} waits with an error ({})",
                deferred.block,
                error.lines().next().unwrap_or_default()
            ));
        }
    }
    let file = plan.evaluated.missing_files.first()?;
    Some(format!("{}() at {} waits for a file that does not exist", file.function, file.span))
}
