//! Keeping the stored objects of deferred blocks safe until their round comes: what they depend on is not destroyed
//! under them.
//!
//! Say `a` is to be destroyed, and the stored object of the deferred block `b` depends on it. The destroy of `a` is then
//! *held*: the plan shows it, and a later round makes it, after `b` has had its change. Only a destroy that stands by
//! itself or comes last can be held. `risks` deals with the others.

use std::collections::{BTreeMap, BTreeSet};

use terrane_base::addr::{BlockAddr, ObjectAddr};
use terrane_state::State;
use terrane_value::Value;

use super::{owed, risks};
use crate::graph::Graph;
use crate::names::given_name;
use crate::planning::planner::Planner;
use crate::{Action, Change, Deferred, Plan, Reason};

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

pub(super) fn protect_deferred(planner: &Planner<'_>, plan: &mut Plan) {
    let mut needs = Needs { state: planner.stored.state, new_names: BTreeMap::new() };
    for (to, from) in planner.moves.all() {
        needs.new_names.entry(from.block()).or_default().insert(to.block());
    }
    let mut dependents = Dependents::new();
    for addr in owed::note_replacements(planner, plan, &needs) {
        needs.note(&addr, &mut dependents);
    }
    hold_lookalikes(planner.walk.graph, plan, &needs, &mut dependents);
    hold_destroys(&mut plan.changes, &needs, &mut dependents);
    risks::refuse_destroys_beneath_guards(planner, plan, &needs);
    risks::refuse_early_destroys(planner, plan, &dependents);
    risks::warn_of_replacements(planner, plan, &dependents, &needs);
    if !needs.new_names.is_empty() {
        pass_on_new_names(planner, plan, &needs);
    }
}

/// A later round no longer sees this one's moves, so what waits for it has to know the new names.
fn pass_on_new_names(planner: &Planner<'_>, plan: &mut Plan, needs: &Needs<'_>) {
    let deferred = plan.deferred.iter().flat_map(|it| planner.stored.objects_of(planner.walk.graph.blocks[&it.block]));
    let held = plan.changes.iter().filter(|change| change.is_held()).map(|change| change.addr.clone());
    for addr in deferred.map(|(addr, _)| addr).chain(held) {
        plan.prior_state.edit_object(&addr, |object| {
            let all = object.dependencies.iter().flat_map(|block| needs.names(block));
            object.dependencies = all.cloned().collect::<BTreeSet<_>>().into_iter().collect();
        });
    }
}

/// An orphan may be what a deferred block asks for, under its old name. Only a plan that has both can tell, and say so
/// before the object is gone. One that is in the way of this round's creates or replacements cannot wait.
fn hold_lookalikes(graph: &Graph<'_>, plan: &mut Plan, needs: &Needs<'_>, dependents: &mut Dependents) {
    let mut deferred_by_type = BTreeMap::<_, Vec<&Deferred>>::new();
    for deferred in plan.deferred.iter().filter(|it| it.block.resource.is_managed()) {
        deferred_by_type.entry(deferred.block.resource.type_name.clone()).or_default().push(deferred);
    }
    let mut replaced = BTreeSet::new();
    for change in plan.changes.iter().filter(|change| change.action == Action::DeleteThenCreate) {
        replaced.insert(change.addr.instance.block());
    }
    let made = plan.changes.iter().filter(|change| change.action.creates());
    let wanted_names: BTreeSet<_> = made.filter_map(|change| given_name(&change.after)).collect();
    for change in plan.changes.iter_mut().filter(|it| it.action == Action::Delete && it.addr.deposed.is_none()) {
        let Some(candidates) = deferred_by_type.get(&change.addr.instance.resource.type_name) else { continue };
        let is_in_the_way = goes_first(change)
            || needs.of(&change.addr).any(|block| replaced.contains(block))
            || given_name(&change.before).is_some_and(|name| wanted_names.contains(&name));
        if is_in_the_way || !has_arguments(graph, change) {
            continue;
        }
        change.held_by =
            candidates.iter().filter(|it| may_ask_for(it, &change.before)).map(|it| it.block.clone()).collect();
        if change.is_held() {
            needs.note(&change.addr, dependents);
        }
    }
}

/// An object with nothing to tell it by is nobody's equal.
fn has_arguments(graph: &Graph<'_>, change: &Change) -> bool {
    let resource = graph.block(&change.addr.instance.block());
    let Some(schema) = resource.map(|resource| &resource.schema.block) else { return false };
    change.before.as_entries().into_iter().flatten().any(|(name, value)| {
        let is_argument = schema.attributes().get(name).is_none_or(|it| it.is_configurable() && &**name != "id");
        let is_set = if value.ty().is_primitive() { !value.is_null() } else { !value.children().is_empty() };
        is_argument && is_set
    })
}

/// Whether nothing that is known of a deferred block rules out that one of its instances is this object.
fn may_ask_for(deferred: &Deferred, object: &Value) -> bool {
    // Past this many, comparing each instance with each orphan would cost more than waiting a round.
    const MOST_COMPARED: usize = 20;
    let is_scalar = |value: &Value| value.is_known() && !value.is_null() && value.ty().is_primitive();
    let agrees = |arguments: &Value| {
        let mut known = arguments.as_entries().into_iter().flatten().filter(|(_, it)| is_scalar(it));
        known.all(|(name, wanted)| {
            object.get(name).is_none_or(|it| !is_scalar(it) || it.unmarked() == wanted.unmarked())
        })
    };
    deferred.instances.len() > MOST_COMPARED || deferred.instances.iter().any(|it| agrees(&it.arguments))
}

/// A held object holds what it depends on in turn. The state's lists are transitive, so few passes are needed.
fn hold_destroys(changes: &mut [Change], needs: &Needs<'_>, dependents: &mut Dependents) {
    let can_wait = |change: &Change| {
        matches!(change.action, Action::Delete | Action::CreateThenDelete)
            && change.addr.instance.resource.is_managed()
            && !goes_first(change)
    };
    let mut grew = true;
    while grew {
        grew = false;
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
