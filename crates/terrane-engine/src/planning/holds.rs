//! Keeping the stored objects of deferred blocks safe until their round comes.
//!
//! What they depend on is not destroyed under them, and a replacement that they are due is not forgotten.

use std::collections::{BTreeMap, BTreeSet};

use terrane_base::Diagnostic;
use terrane_base::addr::{BlockAddr, InstanceKey, ObjectAddr};
use terrane_state::Object;

use super::Planner;
use super::block::Outcome;
use super::managed::refuse_destroy;
use crate::graph::NodeId;
use crate::walk::Each;
use crate::{Action, Cause, Change, Owner, Plan, Reason};

/// For each block, the deferred or held blocks whose stored objects depend on it.
type Dependents = BTreeMap<BlockAddr, BTreeSet<BlockAddr>>;

impl Planner<'_, '_> {
    pub(super) fn settle_deferred(&self, plan: &mut Plan) {
        let mut renamed = Dependents::new();
        for (to, from) in self.moves.all() {
            renamed.entry(from.block()).or_default().insert(to.block());
        }
        // The state may still know a dependency by the name that it had before a move.
        let needs = |object: &Object| -> Vec<BlockAddr> {
            object
                .dependencies
                .iter()
                .flat_map(|block| renamed.get(block).into_iter().flatten().chain([block]))
                .cloned()
                .collect()
        };
        let replaced: BTreeSet<_> = plan
            .changes
            .iter()
            .filter(|it| it.action == Action::DeleteThenCreate)
            .map(|it| it.addr.instance.block())
            .collect();

        let mut dependents = Dependents::new();
        for block in plan
            .deferred
            .iter()
            .map(|deferred| deferred.block.clone())
            .filter(|block| block.resource.is_managed())
            .collect::<Vec<_>>()
        {
            let node = self.walk.graph.blocks[&block];
            for (addr, object) in
                self.stored_objects(node).filter(|(addr, _)| self.selection.has_instance(node, &addr.instance))
            {
                let needs = needs(object);
                let whole = addr.instance.resource_addr().instance(InstanceKey::None);
                let is_requested = self.replace.contains(&addr.instance) || self.replace.contains(&whole);
                if is_requested && needs.iter().any(|block| replaced.contains(block)) {
                    plan.changes.extend(self.destroy_first(node, &addr, object));
                    continue;
                }
                if addr.deposed.is_none()
                    && let Some(by_trigger) =
                        self.is_triggered_while_deferred(node, &addr).then_some(true).or(is_requested.then_some(false))
                {
                    self.refuse_debt(node, &addr);
                    plan.owed_replacements.insert(addr.instance, by_trigger);
                }
                needs.into_iter().for_each(|needed| _ = dependents.entry(needed).or_default().insert(block.clone()));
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

        // A held object holds what it depends on in turn. The state's lists are transitive, so few passes are needed.
        let can_wait = |change: &Change| {
            matches!(change.action, Action::Delete | Action::CreateThenDelete)
                && change.addr.instance.resource.is_managed()
        };
        let goes_first =
            |change: &Change| change.action == Action::Delete && change.reason == Some(Reason::ReplaceByRequest);
        let mut grew = true;
        while std::mem::take(&mut grew) {
            for change in plan.changes.iter_mut().filter(|change| can_wait(change) && !goes_first(change)) {
                let block = change.addr.instance.block();
                let Some(holders) = dependents.get(&block) else { continue };
                change.held_by = holders.iter().cloned().collect();
                for needed in self.state.object(&change.addr).map(|object| needs(object)).unwrap_or_default() {
                    grew |= dependents.entry(needed).or_default().insert(block.clone());
                }
            }
        }
        let early: BTreeSet<_> =
            plan.changes.iter().filter(|it| goes_first(it)).map(|it| it.addr.instance.block()).collect();
        for (block, users) in early.iter().filter_map(|block| Some((block, dependents.get(block)?))) {
            let error = Diagnostic::error("risky-replacement", "Deferred object cannot be destroyed first")
                .detail(format!("-replace would destroy {block} while other deferred objects still depend on it."))
                .help(format!("To destroy those first too, add:\n {}", self.replace_flags(users)));
            self.walk.report(error.about(block));
        }
        self.warn_of_risks(plan, &dependents, &needs);

        // A later round no longer sees these moves, so what waits for it has to know the new names.
        let deferred = plan
            .deferred
            .iter()
            .flat_map(|it| self.stored_objects(self.walk.graph.blocks[&it.block]))
            .map(|(addr, _)| addr);
        let held = plan.changes.iter().filter(|change| change.is_held()).map(|change| change.addr.clone());
        for addr in deferred.chain(held).take_while(|_| !renamed.is_empty()) {
            plan.prior_state.edit_object(&addr, |object| {
                object.dependencies = needs(object).into_iter().collect::<BTreeSet<_>>().into_iter().collect();
            });
        }
    }

    /// The flags that name every stored instance of the blocks.
    fn replace_flags(&self, blocks: &BTreeSet<BlockAddr>) -> String {
        let stored = blocks.iter().filter_map(|block| self.stored.get(self.walk.graph.blocks.get(block)?)).flatten();
        stored.map(|(addr, _)| format!(" -replace='{addr}'")).collect()
    }

    /// `prevent_destroy` refuses a replacement when it is asked for, not a round later.
    fn refuse_debt(&self, node: NodeId, addr: &ObjectAddr) -> Option<()> {
        let subject = self.walk.subject((node, self.walk.graph.resource(node)?), None, addr, &Each::None);
        let (provider, null) = (self.state.provider(&addr.instance)?, subject.schema().null_value());
        refuse_destroy(&subject, &Change::new(addr.clone(), provider, Action::DeleteThenCreate, null.clone(), null));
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
            refuse_destroy(&subject, &change).map(|()| change)
        };
        let change = plan();
        self.walk.report(subject.diagnostics.take());
        change
    }

    /// A destroy-then-create replacement cannot wait, and its destroy may fail on the objects that still use it.
    fn warn_of_risks(&self, plan: &Plan, dependents: &Dependents, needs: &dyn Fn(&Object) -> Vec<BlockAddr>) {
        let mut replaced = BTreeMap::<BlockAddr, Vec<&Change>>::new();
        let mut destroyed_for = Dependents::new();
        for change in plan.changes.iter().filter(|change| change.action == Action::DeleteThenCreate) {
            let block = change.addr.instance.block();
            for needed in self.state.object(&change.addr).map(|object| needs(object)).unwrap_or_default() {
                destroyed_for.entry(needed).or_default().insert(block.clone());
            }
            replaced.entry(block).or_default().push(change);
        }
        let list =
            |blocks: &BTreeSet<BlockAddr>| blocks.iter().map(BlockAddr::to_string).collect::<Vec<_>>().join(", ");
        for (block, changes) in &replaced {
            let Some(users) = dependents.get(block) else { continue };
            let risk = format!(
                "{block} is to be destroyed and made again, while objects of {} still depend on it and wait for a later round. The destroy may fail because of them.",
                list(users)
            );
            let unaccepted: Vec<_> =
                changes.iter().filter(|change| !self.replace.contains(&change.addr.instance)).collect();
            let accepting: String = unaccepted.iter().map(|it| format!(" -replace='{}'", it.addr.instance)).collect();
            let dependents_first = format!(
                "To destroy those objects first, and make them again in a later round, add:\n {}",
                self.replace_flags(users)
            );
            let diagnostic = match destroyed_for.get(block).filter(|_| !unaccepted.is_empty()) {
                None => Diagnostic::warning("risky-replacement", "Replacement under deferred objects")
                    .detail(risk)
                    .help(dependents_first),
                Some(others) => {
                    Diagnostic::error("risky-replacement", "Replacement may be blocked by deferred objects")
                        .detail(format!(
                            "{risk} {} would be destroyed first for its sake, and would then stay destroyed.",
                            list(others)
                        ))
                        .help(format!(
                            "Add `create_before_destroy = true` to {block}, so that the old object goes last."
                        ))
                        .help(rekeying(plan))
                        .help(dependents_first)
                        .help(format!("To accept the risk, add:\n {accepting}"))
                }
            };
            let span = self.walk.graph.blocks.get(block).and_then(|&node| self.walk.graph.resource(node)?.span());
            self.walk.report(diagnostic.or_at(span).about(block));
        }
    }
}

/// The advice to re-key the blocks and module calls whose own keys are not known.
fn rekeying(plan: &Plan) -> String {
    let owners = plan.deferred.iter().filter_map(|it| match &it.cause {
        Cause::Unknown { owner: Owner::Resource, .. } => Some(it.block.to_string()),
        Cause::Unknown { owner: Owner::Module(call), .. } => Some(call.clone()),
        _ => None,
    });
    let commands: BTreeSet<_> = owners.map(|addr| format!("\n  terrane fix keys {addr}")).collect();
    let end = if commands.is_empty() { "." } else { ":" };
    format!("Or make the keys of the deferred blocks known at plan time{end}{}", String::from_iter(commands))
}
