//! Keeping the stored objects of deferred blocks safe until their round comes: what they depend on is not destroyed
//! under them.

use std::collections::{BTreeMap, BTreeSet};

use terrane_base::addr::{BlockAddr, ObjectAddr};
use terrane_state::State;

use super::Planner;
use crate::{Action, Change, Plan, Reason};

/// For each block, some blocks whose stored objects depend on it.
pub(super) type Dependents = BTreeMap<BlockAddr, BTreeSet<BlockAddr>>;

/// What stored objects depend on. The state may still know a dependency by the name that it had before a move.
pub(super) struct Needs<'s> {
    state: &'s State,
    new_names: BTreeMap<BlockAddr, BTreeSet<BlockAddr>>,
}

impl Needs<'_> {
    pub fn of(&self, addr: &ObjectAddr) -> impl Iterator<Item = &BlockAddr> {
        let stored = self.state.object(addr).into_iter().flat_map(|object| object.dependencies.iter());
        stored.flat_map(|block| self.names(block))
    }

    fn names<'b>(&'b self, block: &'b BlockAddr) -> impl Iterator<Item = &'b BlockAddr> {
        self.new_names.get(block).into_iter().flatten().chain([block])
    }

    /// Notes the object's block under each that it depends on, and says whether any of that is new.
    pub fn note(&self, addr: &ObjectAddr, dependents: &mut Dependents) -> bool {
        let mut grew = false;
        for needed in self.of(addr) {
            grew |= dependents.entry(needed.clone()).or_default().insert(addr.instance.block());
        }
        grew
    }
}

impl Planner<'_, '_> {
    pub(super) fn protect_deferred(&self, plan: &mut Plan) {
        let mut needs = Needs { state: self.state, new_names: BTreeMap::new() };
        for (to, from) in self.moves.all() {
            needs.new_names.entry(from.block()).or_default().insert(to.block());
        }
        let mut dependents = Dependents::new();
        for addr in self.note_replacements(plan, &needs) {
            needs.note(&addr, &mut dependents);
        }
        hold_destroys(&mut plan.changes, &needs, &mut dependents);
        self.refuse_early_destroys(plan, &dependents);
        self.warn_of_risks(plan, &dependents, &needs);
        if !needs.new_names.is_empty() {
            self.pass_on_new_names(plan, &needs);
        }
    }

    /// A later round no longer sees this one's moves, so what waits for it has to know the new names.
    fn pass_on_new_names(&self, plan: &mut Plan, needs: &Needs<'_>) {
        let deferred = plan.deferred.iter().flat_map(|it| self.stored_objects(self.walk.graph.blocks[&it.block]));
        let held = plan.changes.iter().filter(|change| change.is_held()).map(|change| change.addr.clone());
        for addr in deferred.map(|(addr, _)| addr).chain(held) {
            plan.prior_state.edit_object(&addr, |object| {
                let all = object.dependencies.iter().flat_map(|block| needs.names(block));
                object.dependencies = all.cloned().collect::<BTreeSet<_>>().into_iter().collect();
            });
        }
    }
}

/// A held object holds what it depends on in turn. The state's lists are transitive, so few passes are needed.
fn hold_destroys(changes: &mut [Change], needs: &Needs<'_>, dependents: &mut Dependents) {
    let can_wait = |change: &Change| {
        matches!(change.action, Action::Delete | Action::CreateThenDelete)
            && change.addr.instance.resource.is_managed()
            && !goes_first(change)
    };
    let mut grew = true;
    while std::mem::take(&mut grew) {
        for change in changes.iter_mut().filter(|change| can_wait(change)) {
            let Some(holders) = dependents.get(&change.addr.instance.block()) else { continue };
            change.held_by = holders.iter().cloned().collect();
            grew |= needs.note(&change.addr, dependents);
        }
    }
}

/// Whether this destroys a deferred object ahead of its round, as `-replace` can ask.
pub(super) fn goes_first(change: &Change) -> bool {
    change.action == Action::Delete && change.reason == Some(Reason::ReplaceByRequest)
}
