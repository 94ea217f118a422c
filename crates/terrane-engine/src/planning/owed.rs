//! Replacements that are due to the stored objects of deferred blocks: noted for a later round, or begun in this one.

use std::collections::BTreeSet;

use terrane_base::Diagnostic;
use terrane_base::addr::{InstanceKey, ObjectAddr};
use terrane_state::Object;

use super::Planner;
use super::block::Outcome;
use super::holds::Needs;
use super::managed::refuse_destroy;
use crate::graph::NodeId;
use crate::walk::Each;
use crate::{Action, Change, Plan, Reason};

impl Planner<'_, '_> {
    /// Gives the objects of deferred blocks that outlast this round.
    pub(super) fn note_replacements(&self, plan: &mut Plan, needs: &Needs<'_>) -> Vec<ObjectAddr> {
        let replacements = plan.changes.iter().filter(|change| change.action == Action::DeleteThenCreate);
        let replaced: BTreeSet<_> = replacements.map(|change| change.addr.instance.block()).collect();
        let mut staying = Vec::new();
        for deferred in plan.deferred.iter().filter(|deferred| deferred.block.resource.is_managed()) {
            let node = self.walk.graph.blocks[&deferred.block];
            for (addr, object) in
                self.stored_objects(node).filter(|(addr, _)| self.selection.has_instance(node, &addr.instance))
            {
                let whole = addr.instance.resource_addr().instance(InstanceKey::None);
                let is_requested = self.replace.contains(&addr.instance) || self.replace.contains(&whole);
                if is_requested && needs.of(&addr).any(|block| replaced.contains(block)) {
                    plan.changes.extend(self.destroy_first(node, &addr, object));
                    continue;
                }
                if addr.deposed.is_none() {
                    let by_trigger = self.is_triggered_while_deferred(node, &addr);
                    if by_trigger || is_requested {
                        self.refuse_debt(node, &addr);
                        plan.owed_replacements.insert(addr.instance.clone(), by_trigger);
                    }
                }
                staying.push(addr);
            }
        }
        // The debt of a move's target is noted where the object still is, and moves with it.
        for (from, to) in &self.moves.postponed {
            let Some(&node) = self.walk.graph.blocks.get(&to.block()) else { continue };
            let by_trigger = self.is_triggered_while_deferred(node, &to.current());
            if by_trigger || self.replace.contains(to) {
                plan.owed_replacements.insert(from.clone(), by_trigger);
            }
        }
        plan.changes.sort_by(|a, b| a.addr.cmp(&b.addr));
        staying
    }

    /// `prevent_destroy` refuses a replacement when it is asked for, not a round later.
    fn refuse_debt(&self, node: NodeId, addr: &ObjectAddr) -> Option<()> {
        let subject = self.walk.subject((node, self.walk.graph.resource(node)?), None, addr, &Each::None);
        let (provider, null) = (self.state.provider(&addr.instance)?, subject.schema().null_value());
        let replacement = Change::new(addr.clone(), provider, Action::DeleteThenCreate, null.clone(), null);
        refuse_destroy(&subject, &replacement, self.options.guards);
        self.walk.report(subject.diagnostics.take()).then_some(())
    }

    fn is_triggered_while_deferred(&self, node: NodeId, addr: &ObjectAddr) -> bool {
        let Some(resource) = self.walk.graph.resource(node) else { return false };
        let each = match Each::of_key(&addr.instance.key) {
            Each::Entry(key, _) => Each::Entry(key.clone(), Some(key)),
            each => each,
        };
        self.is_triggered(&self.walk.subject((node, resource), None, addr, &each))
    }

    /// Destroys a deferred object that `-replace` names, ahead of the replacement of what it depends on.
    fn destroy_first(&self, node: NodeId, addr: &ObjectAddr, object: &Object) -> Option<Change> {
        let each = Each::of_key(&addr.instance.key);
        let subject = self.walk.subject((node, self.walk.graph.resource(node)?), None, addr, &each);
        let plan = || {
            let instance = subject.provider_instance(self.state.instance(&addr.instance)?.provider_key.clone())?;
            if self.walk.deferral(subject.resource.provider).is_some() {
                let error = Diagnostic::error("risky-replacement", "Deferred object cannot be destroyed first")
                    .detail(format!("The provider of {addr} is itself deferred, so it cannot be used in this round."))
                    .help(format!("Destroy it in a run of its own:\n  terrane destroy -target='{}'", addr.instance));
                return subject.fail(error);
            }
            let provider = subject.provider(&instance)?;
            let prior = self.refreshed(&subject, (&*provider, &instance), object, &mut Outcome::default())?;
            let change = Change {
                reason: Some(Reason::ReplaceByRequest),
                ..self.removal(&subject, (&*provider, instance), prior)?
            };
            refuse_destroy(&subject, &change, self.options.guards).map(|()| change)
        };
        let change = plan();
        self.walk.report(subject.diagnostics.take());
        change
    }
}
