//! Planning a resource block: expanding it into jobs, one an object, and gathering what they found.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_base::Diagnostics;
use terrane_base::addr::{InstanceAddr, InstanceKey, ModuleInstance, ObjectAddr, ResourceAddr, ResourceMode};
use terrane_config::Repetition;
use terrane_state::{Object, ProviderInstance};
use terrane_value::{Marks, Origin, Origins, Type, Value};

use super::sharing::may_take_fleeting;
use super::{Goal, Planner};
use crate::graph::{NodeId, ResourceNode};
use crate::scheduler::Progress;
use crate::walk::{At, Deferral, Each, Keys, Missing, UnknownKeys};
use crate::{Action, Change, Mode, Owner};

pub(crate) struct Batch {
    node: NodeId,
    /// For each instance of the module. Empty if the block is not evaluated.
    keys: Vec<Keys>,
    /// The declared instances, in the order of `keys`, then the other stored objects.
    jobs: Vec<(Job, Mutex<Outcome>)>,
    /// For a data source, the blocks with changes that may delay it.
    delaying: Vec<NodeId>,
}

enum Job {
    Declared { frame: usize, position: usize },
    Undeclared(ObjectAddr),
}

/// What planning one object found. A block holds one for each instance, so the large parts are boxed.
#[derive(Default)]
pub(super) struct Outcome {
    /// What references to the instance give.
    pub value: Option<Value>,
    pub change: Option<Box<Change>>,
    pub drift: Option<Box<Change>>,
    pub stored: Option<Box<Update>>,
    pub diagnostics: Diagnostics,
    pub provider_failed: bool,
    /// Whether its change was left out, because an earlier command of the run made it.
    pub is_repeat: bool,
    /// Whether its change may use a value that cannot be had again.
    pub takes_fleeting: bool,
}

/// How the state before the apply differs from the stored one. No object means that it is gone.
pub(super) type Update = (ObjectAddr, Option<(Arc<Object>, ProviderInstance)>);

#[derive(Default)]
pub(super) struct BlockPlan {
    pub keys: Vec<Keys>,
    /// In order of address.
    #[expect(clippy::vec_box, reason = "they are sorted, and moving a change costs more than following a pointer")]
    pub changes: Vec<Box<Change>>,
    pub drift: Vec<Change>,
    pub updates: Vec<Update>,
    /// The module instances in which something is about to change, each with whether that is an update or replacement.
    pub pending: FxHashMap<ModuleInstance, bool>,
    /// If the block is deferred and has anything to plan, what is known of its instances.
    pub deferred: Option<Vec<(String, Value)>>,
    /// The instances whose outcome has `is_repeat`, and those with `takes_fleeting`.
    pub repeats: Vec<InstanceAddr>,
    pub fleeting_takers: Vec<InstanceAddr>,
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn expand(&self, node: NodeId, resource: &ResourceNode<'a>) -> Progress<Batch> {
        let mut found = Diagnostics::new();
        let mut deferral = self.walk.inherited_deferral(node).or_else(|| self.moves.waiting_for(&resource.addr));
        let keys = self.keys(node, resource, &mut deferral, &mut found);
        if let Some(cause) = self.waiting_together.get(&resource.addr) {
            deferral.get_or_insert_with(|| Deferral { cause: cause.clone(), source: String::new(), withholds: true });
        }
        let (true, Some(keys)) = (self.walk.report(found), keys) else {
            return Progress::Done(matches!(self.goal, Goal::Look));
        };
        if let Some(deferral) = deferral {
            return Progress::Done(self.defer_block(node, resource, keys, deferral));
        }
        if self.continuation.is_settled(&resource.addr) && self.must_reopen(node, resource, &keys) {
            self.reopened[node].store(true, Ordering::Relaxed);
        }
        let declared = keys
            .iter()
            .enumerate()
            .flat_map(|(frame, keys)| (0..keys.len()).map(move |position| Job::Declared { frame, position }));
        let undeclared = self.undeclared(node, &keys).chain(self.undeclared_imports(node, resource, &keys));
        let jobs: Vec<_> = declared.chain(undeclared.map(Job::Undeclared)).map(|job| (job, Mutex::default())).collect();
        let is_pending = |node: &NodeId| self.blocks[*node].get().is_some_and(|block| !block.pending.is_empty());
        let delaying = match resource.mode() {
            ResourceMode::Data if !jobs.is_empty() => {
                self.walk.graph.delaying(node).into_iter().filter(is_pending).collect()
            }
            _ => Vec::new(),
        };
        let parts = jobs.len();
        Progress::Parts(Batch { node, keys, jobs, delaying }, parts)
    }

    /// Whether an earlier round of this command has dealt with the block, and this one leaves it as it is stored.
    pub(super) fn skips(&self, node: NodeId, resource: &ResourceNode<'_>) -> bool {
        self.continuation.is_settled(&resource.addr) && !self.reopened[node].load(Ordering::Relaxed)
    }

    /// A settled block may no longer be as it was left: a provisioner can rewrite the file that gives its keys. Making
    /// only the instances that are missing could make one object twice, so all of it is planned, with its dependents.
    fn must_reopen(&self, node: NodeId, resource: &ResourceNode<'a>, keys: &[Keys]) -> bool {
        let graph = self.walk.graph;
        if graph.upstream(node).any(|other| self.reopened[other].load(Ordering::Relaxed)) {
            return true;
        } else if resource.mode() != ResourceMode::Managed {
            return false;
        }
        let frames = self.walk.frames(graph.nodes[node].module).into_iter().flat_map(|frames| &frames.all);
        let mut declared = frames.zip(keys).flat_map(|(frame, keys)| {
            let addr = ResourceAddr { module: frame.addr.clone(), resource: resource.addr.resource.clone() };
            (0..keys.len()).map(move |position| addr.instance(keys.key(position)))
        });
        let is_unsound = |addr: InstanceAddr| {
            self.selection.has_instance(node, &addr) && self.state.current(&addr).is_none_or(|object| object.tainted)
        };
        declared.any(is_unsound)
            || self.stored_objects(node).any(|(addr, _)| self.moves.origin(&addr.instance).is_some())
    }

    fn keys(
        &self,
        node: NodeId,
        resource: &ResourceNode<'a>,
        deferral: &mut Option<Deferral>,
        found: &mut Diagnostics,
    ) -> Option<Vec<Keys>> {
        let walk = self.walk;
        let Some(block) = resource.config.filter(|_| self.evaluated[node]) else { return Some(Vec::new()) };
        let frames = &walk.frames(walk.graph.nodes[node].module)?.all;
        let keys = frames.iter().enumerate().map(|(index, frame)| {
            let evaluate = |at: At<'_, '_>| at.keys(&block.repetition, found);
            match walk.remembering(node, Some(frame), walk.at(node, index), evaluate)? {
                Keys::Unknown(origins) if walk.settings.unknown_keys == UnknownKeys::UseStored => {
                    walk.note_borrowed_keys(node);
                    Some(walk.stored_keys(&frame.addr, block, origins))
                }
                Keys::Unknown(origins) => {
                    found.keep(walk.unknown_keys(node, Owner::Resource, &block.repetition, &origins, deferral))?;
                    Some(Keys::Unknown(origins))
                }
                known => Some(known),
            }
        });
        keys.collect()
    }

    /// Where an instance stands among the declared ones of its block.
    pub(super) fn position(&self, node: NodeId, keys: &[Keys], addr: &InstanceAddr) -> Option<usize> {
        let frame = self.walk.frames(self.walk.graph.nodes[node].module)?.find(&addr.module)?;
        keys.get(frame)?.position(&addr.key)
    }

    /// Every stored object of a block.
    pub(super) fn stored_objects(&self, node: NodeId) -> impl Iterator<Item = (ObjectAddr, &Arc<Object>)> {
        let resources = self.stored.get(&node).into_iter().flatten();
        let instances = resources
            .flat_map(|(addr, stored)| stored.instances.iter().map(move |(key, instance)| (*addr, key, instance)));
        instances.flat_map(|(addr, key, instance): (&ResourceAddr, _, _)| {
            instance.objects().map(move |(deposed, object)| {
                (ObjectAddr { instance: addr.instance(key.clone()), deposed: deposed.cloned() }, object)
            })
        })
    }

    fn undeclared(&self, node: NodeId, keys: &[Keys]) -> impl Iterator<Item = ObjectAddr> {
        let stored = self.stored_objects(node).map(|(addr, _)| addr);
        stored.filter(move |addr| addr.deposed.is_some() || self.position(node, keys, &addr.instance).is_none())
    }

    pub(super) fn plan_job(&self, batch: &Batch, index: usize) {
        let (walk, node, (job, slot)) = (self.walk, batch.node, &batch.jobs[index]);
        let Some(resource) = walk.graph.resource(node).filter(|_| !walk.engine.stop.is_requested()) else { return };
        let (frame, addr, each) = match job {
            Job::Undeclared(addr) => (None, addr.clone(), Each::of_key(&addr.instance.key)),
            &Job::Declared { frame, position } => {
                let Some(module) =
                    walk.frame(walk.graph.nodes[node].module, frame).filter(|frame| frame.pattern.is_none())
                else {
                    return;
                };
                let keys = &batch.keys[frame];
                let addr = InstanceAddr {
                    module: module.addr.clone(),
                    resource: resource.addr.resource.clone(),
                    key: keys.key(position),
                };
                (Some(frame), addr.current(), keys.each(position))
            }
        };
        let subject = walk.subject((node, resource), frame, &addr, &each);
        let mut outcome = Outcome::default();
        match (job, resource.mode()) {
            (Job::Undeclared(_), _) => self.plan_undeclared(&subject, &batch.keys, &mut outcome),
            (_, ResourceMode::Managed) => self.plan_managed(&subject, &mut outcome),
            (_, ResourceMode::Data) => self.plan_data(&subject, &batch.delaying, &mut outcome),
            (_, ResourceMode::Ephemeral) if matches!(self.goal, Goal::Look) => {
                outcome.value = Some(Value::dynamic().with_marks(Marks::EPHEMERAL));
                Some(())
            }
            (_, ResourceMode::Ephemeral) => subject.open().map(|value| outcome.value = Some(value)),
        };
        outcome.diagnostics = subject.diagnostics.take();
        outcome.provider_failed = subject.provider_failed.get();
        *slot.lock() = outcome;
    }

    pub(super) fn conclude_block(&self, batch: &Batch) -> bool {
        let (walk, node) = (self.walk, batch.node);
        let Some(resource) = walk.graph.resource(node) else { return false };
        let mut outcomes: Vec<_> = batch.jobs.iter().map(|(_, slot)| std::mem::take(&mut *slot.lock())).collect();
        let failed = || outcomes.iter().filter(|outcome| outcome.diagnostics.has_errors());
        if failed().all(|outcome| outcome.provider_failed)
            && let Some(error) = failed().flat_map(|outcome| outcome.diagnostics.iter()).find(|found| found.is_error())
            && let Some(cause) = walk.provider_excuse(resource.provider, error)
        {
            let deferral = Deferral { cause, source: String::new(), withholds: true };
            return self.defer_block(node, resource, batch.keys.clone(), deferral);
        }

        let missing = if matches!(self.goal, Goal::Plan(Mode::Normal | Mode::RefreshOnly)) {
            Missing::Omitted
        } else {
            Missing::Unknown
        };
        let mut values = outcomes.iter_mut().map(|outcome| outcome.value.take());
        for (frame, keys) in batch.keys.iter().enumerate() {
            walk.set(node, frame, keys.collect(missing, |_| values.next().flatten()));
        }
        let mut block = BlockPlan { keys: batch.keys.clone(), ..BlockPlan::default() };
        let mut found = Diagnostics::new();
        for outcome in outcomes {
            let addr = || outcome.change.as_ref().map(|change| change.addr.instance.clone());
            if outcome.is_repeat {
                block.repeats.extend(addr());
            }
            if outcome.takes_fleeting {
                block.fleeting_takers.extend(addr());
            }
            block.changes.extend(outcome.change);
            block.drift.extend(outcome.drift.map(|drift| *drift));
            block.updates.extend(outcome.stored.map(|update| *update));
            found.extend(outcome.diagnostics);
        }
        block.changes.sort_by(|a, b| a.addr.cmp(&b.addr));
        for change in block.changes.iter().filter(|change| change.action != Action::NoOp && self.goal.is(Mode::Normal))
        {
            let triggers = change.action == Action::Update || change.action.is_replace();
            *block.pending.entry(change.addr.instance.module.clone()).or_default() |= triggers;
        }
        walk.set_pending(node, block.pending.keys().cloned());
        _ = self.blocks[node].set(block);
        if !self.skips(node, resource) {
            walk.checks.visited(walk.graph, node);
        }
        (walk.report(found) && !walk.engine.stop.is_requested()) || matches!(self.goal, Goal::Look)
    }

    /// Plans nothing, but evaluates the body and its preconditions, so that a mistake in it shows before anything is applied.
    fn defer_block(&self, node: NodeId, resource: &ResourceNode<'a>, keys: Vec<Keys>, mut deferral: Deferral) -> bool {
        let walk = self.walk;
        let name = walk.graph.name(node);
        let origins = Origins::from(Origin::Deferred { what: name.as_str().into() });
        let marks = if resource.mode() == ResourceMode::Ephemeral { Marks::EPHEMERAL } else { Marks::NONE };
        let repetition = resource.config.map_or(&Repetition::Single, |block| &block.repetition);
        // With their types, these show a wrong use downstream now rather than a round later.
        let ty = resource.schema.block.ty();
        let unknown = |ty| Value::unknown_from(ty, origins.clone());
        let instance = unknown(ty.clone()).with_marks(marks);
        let all = match repetition {
            Repetition::Count(_) => unknown(Type::list(ty.clone())),
            Repetition::ForEach(_) => unknown(Type::map(ty.clone())),
            Repetition::Single | Repetition::Enabled(_) => instance.clone(),
        };
        let mut instances = Vec::new();
        let mut fleeting_takers = Vec::new();
        let mut sound = true;
        for (index, keys) in keys.iter().enumerate() {
            let Some(frame) = walk.frame(walk.graph.nodes[node].module, index) else { continue };
            let placeholder = keys.is_unknown().then(|| (InstanceKey::None, Each::placeholder(repetition, &origins)));
            let wildcard = if keys.is_unknown() && !matches!(repetition, Repetition::Enabled(_)) { "[*]" } else { "" };
            for (key, each) in
                (0..keys.len()).map(|position| (keys.key(position), keys.each(position))).chain(placeholder)
            {
                let address = format!("{}{}{key}{wildcard}", frame.prefix(), resource.addr.resource);
                let addr = InstanceAddr { module: frame.addr.clone(), resource: resource.addr.resource.clone(), key }
                    .current();
                let subject = walk.subject((node, resource), Some(index), &addr, &each);
                if sound
                    && subject.conditions(None).is_some()
                    && let Some(config) = subject.config()
                {
                    if may_take_fleeting(&subject, &config, true) {
                        fleeting_takers.push(addr.instance.clone());
                    }
                    let plain = config.unmarked_deep();
                    _ = walk
                        .engine
                        .providers
                        .shared(&subject.source())
                        .map(|provider| subject.validate(&*provider, &plain));
                    instances.push((address, subject.unread(&config)));
                }
                sound &= walk.report(subject.diagnostics.take());
            }
            let whole = if keys.is_unknown() {
                all.clone()
            } else {
                keys.collect(Missing::Unknown, |_| Some(instance.clone()))
            };
            walk.set(node, index, whole);
        }
        // A block with no instances, now or stored, only hands the deferral on. An ephemeral one is opened in any round.
        let has_work = !instances.is_empty() || self.stored.contains_key(&node) || !resource.imports.is_empty();
        if has_work {
            (deferral.source, deferral.withholds) = (name, true);
        }
        if resource.mode() == ResourceMode::Ephemeral {
            instances.iter_mut().for_each(|(_, value)| *value = Value::null(Type::Dynamic));
        }
        walk.defer(node, Some(deferral));
        let deferred = has_work.then_some(instances);
        _ = self.blocks[node].set(BlockPlan { keys, deferred, fleeting_takers, ..BlockPlan::default() });
        sound
    }
}
