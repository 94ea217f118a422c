//! The check that `moved` blocks learnt from one state harm no other workspace.
//!
//! The other workspace is planned with this run's variables, which may not be its own. So it is not enough that the
//! rewrite makes its plan no worse: each of its objects that moves must be just what is asked for where it arrives.

use std::collections::BTreeSet;

use terrane_base::addr::{BlockAddr, InstanceAddr};
use terrane_base::{Diagnostic, Name};
use terrane_engine::{Action, Change, Engine, PlanOptions};
use terrane_state::State;

use crate::fix::proof::{by_stored_addr, fate};
use crate::fix::workbench::{plan_unguarded, stored_addr};
use crate::fix::{Trial, Workbench, declined, listed};
use crate::pairing::likeness::Mask;

/// `sources` are the blocks that objects move out of.
pub(super) fn check(
    bench: &Workbench<'_>,
    trial: &Trial,
    name: &Name,
    state: &State,
    sources: &BTreeSet<BlockAddr>,
    is_rekeyed: &dyn Fn(&InstanceAddr) -> bool,
) -> Result<(), Diagnostic> {
    let options = PlanOptions { refresh: false, ..bench.options.clone() };
    let plan = |engine: &Engine| plan_unguarded(&Engine { workspace: name.clone(), ..engine.clone() }, state, &options);
    let without = plan(bench.engine);
    let with = plan(&trial.engine);
    let harm = |reason: String| {
        declined("The moves could harm another workspace", reason)
            .or_at(sources.iter().find_map(|it| bench.engine.config.resource(it)).map(|block| &block.span))
            .help("Make the moves in each state instead. Add -in-state here, and then in each other workspace run:\n  terrane fix moves -in-state -write")
    };
    let is_concerned = |addr: &InstanceAddr| sources.contains(&addr.block()) || is_rekeyed(addr);
    if let Some(error) = with.diagnostics.iter().find(|it| it.is_error()) {
        let is_harmless = without.plan.has_failed() && !state.instances().any(|(addr, _)| is_concerned(&addr));
        let reason =
            format!("Every workspace sees `moved` blocks, and a plan of {name:?} fails with them: {}.", error.summary);
        return if is_harmless { Ok(()) } else { Err(harm(reason)) };
    }
    let earlier = by_stored_addr(&without.plan);
    let here = by_stored_addr(&trial.plan);
    let is_harmed = |change: &&Change| {
        let addr = stored_addr(change);
        let earlier = earlier.get(&addr);
        if is_rekeyed(&addr.instance) || earlier.is_none_or(|it| it.addr != change.addr) {
            !here.get(&addr).is_some_and(|twin| shares_fate(bench.engine, change, twin))
        } else {
            change.action.destroys() && !earlier.is_some_and(|it| it.action.destroys())
        }
    };
    let changed = with.plan.changes.iter().filter(|it| it.action == Action::Update || it.action.destroys());
    let unknown = with
        .plan
        .prior_state
        .instances()
        .filter(|(addr, _)| addr.resource.is_managed() && is_concerned(addr) && with.plan.defers(&addr.block()));
    let lines = listed(changed.filter(is_harmed).map(fate).chain(unknown.map(|(addr, _)| format!("defer {addr}"))));
    if lines.is_empty() {
        return Ok(());
    }
    Err(harm(format!(
        "Every workspace sees `moved` blocks. With them and this run's variables, a plan of {name:?} would:{lines}"
    )))
}

/// Whether the same happens, for the same reason, to an equal object in the workspace that the fix is for.
fn shares_fate(engine: &Engine, change: &Change, twin: &Change) -> bool {
    let are_equal = || {
        let resource = &change.addr.instance.resource;
        let catalog = engine.providers.schema(&change.provider.config.source).ok()?;
        let schema = &catalog.resource(resource.mode, &resource.type_name).ok()?.block;
        let mask = engine.config.resource(&change.addr.instance.block()).map(Mask::of_written).unwrap_or_default();
        Some(mask.spell(schema, &change.before) == mask.spell(schema, &twin.before))
    };
    change.action == twin.action && change.addr == twin.addr && are_equal() == Some(true)
}
