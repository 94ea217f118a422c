//! The proof that a rewrite costs no object: whatever its plan destroys, the plan without it destroys too.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};

use terrane_base::addr::{BlockAddr, ObjectAddr};
use terrane_base::{Code, Diagnostic, Diagnostics};
use terrane_engine::{Action, Change, Plan, Reason, Tally};
use terrane_value::arguments_of;

use super::workbench::stored_addr;
use super::{Proposal, Trial, Workbench, declined, listed};

impl Workbench<'_> {
    /// Declines a trial whose plan destroys or replaces anything that the user did not remove.
    pub fn prove(&self, trial: Trial) -> Result<Proposal, Diagnostics> {
        self.check_losses(&trial.plan, |_| false)?;
        let notes = self.unproved(&trial.plan).into_iter().collect();
        Ok(Proposal { tally: tally(&trial.plan), rewrite: trial.rewrite, notes, ..Proposal::default() })
    }

    /// `is_meant` picks destroys that the caller has shown to be the user's own doing.
    pub(super) fn check_losses(&self, plan: &Plan, is_meant: impl Fn(&Change) -> bool) -> Result<(), Diagnostics> {
        let earlier = LazyCell::new(|| by_stored_addr(&self.baseline().plan));
        let is_lost_anyway = |change: &Change| match earlier.get(&stored_addr(change)).map(|it| it.action) {
            Some(action) => action == Action::Delete || (action.is_replace() && change.action.is_replace()),
            // The plan without the rewrite failed or deferred before it came to this object.
            None => {
                change.addr.deposed.is_some()
                    || change.reason == Some(Reason::ReplaceBecauseTainted)
                    || (change.action == Action::Delete
                        && change.reason != Some(Reason::DeleteBecauseNoMoveTarget)
                        && self.engine.config.resource(&change.addr.instance.block()).is_none())
            }
        };
        let destroyed = plan.changes.iter().filter(|it| it.action.destroys());
        let lost: Vec<_> = destroyed.filter(|it| !is_meant(it) && !is_lost_anyway(it)).collect();
        if let Some(first) = lost.first() {
            let reason = format!("After the rewrite, a plan would do this:{}", listed(lost.iter().map(|it| fate(it))));
            return Err(declined("The fix would destroy objects", reason)
                .or_at(self.engine.config.resource(&first.addr.instance.block()).map(|block| &block.span))
                .help("If that comes of another edit, apply or undo that one first. Otherwise make the change by hand.")
                .into());
        }
        self.check_deferrals(plan)
    }

    /// Nothing is proved of the objects of a block that the rewrite leaves for a later round.
    fn check_deferrals(&self, plan: &Plan) -> Result<(), Diagnostics> {
        let is_newly_deferred =
            |block: &BlockAddr| !self.baseline().plan.has_failed() && !self.baseline().plan.defers(block);
        let Some(block) = deferred_with_objects(plan).into_iter().find(is_newly_deferred) else { return Ok(()) };
        let reason = format!("After the rewrite, {block} would wait for a later round, so its fate is not known.");
        Err(declined("The fix cannot be proved", reason)
            .or_at(self.engine.config.resource(&block).map(|block| &block.span))
            .help("Apply the other changes first, or make this one by hand.")
            .into())
    }

    /// Where no plan could be made before the rewrite, it is not known whether the rewrite is what defers a block.
    fn unproved(&self, plan: &Plan) -> Option<Diagnostic> {
        let blocks = deferred_with_objects(plan);
        if blocks.is_empty() || !self.baseline().plan.has_failed() {
            return None;
        }
        let blocks = listed(blocks.iter().map(ToString::to_string));
        let warning = Diagnostic::warning(Code::FixUnproved, "Some objects are left out of the proof")
            .detail(format!("These wait for a later round, so the plan does not say what becomes of them:{blocks}"));
        Some(warning.help("Review that round's plan before you approve it."))
    }
}

fn deferred_with_objects(plan: &Plan) -> BTreeSet<BlockAddr> {
    let stored = plan.prior_state.resources().filter(|(addr, _)| addr.resource.is_managed());
    stored.map(|(addr, _)| addr.block()).filter(|block| plan.defers(block)).collect()
}

/// A destroy that is held for a later round counts too.
pub(super) fn tally(plan: &Plan) -> Tally {
    Tally { destroyed: plan.changes.iter().filter(|it| it.action.destroys()).count(), ..plan.tally() }
}

/// The changes to objects that exist, by where the stored state has them.
pub(super) fn by_stored_addr(plan: &Plan) -> HashMap<ObjectAddr, &Change> {
    let existing = plan.changes.iter().filter(|it| it.addr.instance.resource.is_managed() && !it.before.is_null());
    existing.map(|change| (stored_addr(change), change)).collect()
}

/// `replace ADDRESS, because of name`.
pub(super) fn fate(change: &Change) -> String {
    let addr = stored_addr(change);
    let causes = arguments_of(&change.replace_paths);
    match change.action {
        Action::Delete => format!("destroy {addr}"),
        Action::Update => format!("change {addr}"),
        _ if causes.is_empty() => format!("replace {addr}"),
        _ => format!("replace {addr}, because of {}", causes.join(", ")),
    }
}
