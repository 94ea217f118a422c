//! Applying a plan: its operations in their order, each recorded as it ends.

mod destroys;
mod inconsistent;
mod namesakes;
mod notes;
mod operations;
mod order;
mod outputs;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use terrane_base::addr::{InstanceAddr, InstanceKey, ResourceMode};
use terrane_base::{Diagnostic, Diagnostics};
use terrane_state::{Output, Record, Recorder};
use terrane_value::{Marks, Value};

use crate::graph::{Graph, Kind, NodeId, ROOT, ResourceNode, Selection};
use crate::scheduler::{self, Progress, Work};
use crate::walk::{At, Keys, Memory, Missing, Settings, Stage, UnknownKeys, Walk, root_inputs};
use crate::{Action, Applied, Engine, Event, Inputs, Mode, Phase, Plan, Tally};
pub use namesakes::Clash;
pub(crate) use order::Order;
use order::{Group, Step};

struct Applier<'w, 'a> {
    walk: &'w Walk<'a>,
    plan: &'w Plan,
    order: &'w Order,
    recorder: &'w dyn Recorder,
    /// The nodes that are evaluated: the selected ones, less all that is deferred.
    active: Vec<bool>,
    /// The providers and ephemeral resources that some operation, output or check uses.
    in_demand: Vec<bool>,
    creates_first: FxHashSet<(NodeId, Option<InstanceKey>)>,
    /// The frame and keys of each group.
    opened: Vec<OnceLock<(usize, Keys)>>,
    /// The new value of each change's instance.
    made: Vec<OnceLock<Value>>,
    /// Whether each step has run and succeeded.
    succeeded: Vec<AtomicBool>,
    trail: notes::Trail,
    tally: Mutex<Tally>,
    /// How many final plans have departed from the reviewed ones.
    inconsistencies: AtomicUsize,
}

impl Engine {
    /// Applies one plan, and shows the finished walk to `inspect`, if there was one. `variables` gives the ephemeral
    /// ones again; the rest come from the plan.
    pub(crate) fn apply(
        &self,
        plan: &Plan,
        variables: &Inputs,
        memory: &Arc<Memory>,
        recorder: &dyn Recorder,
        inspect: &mut dyn FnMut(&Walk<'_>),
    ) -> Applied {
        self.events.emit(&Event::Phase(Phase::Apply));
        let mut diagnostics = self.refuse_plan(plan, variables);
        let tally = if diagnostics.has_errors() {
            None
        } else {
            self.carry_out(plan, variables, memory, recorder, inspect, &mut diagnostics)
        };
        self.events.emit(&Event::Phase(Phase::Idle));
        diagnostics.tidy();
        Applied { tally: tally.unwrap_or_default(), diagnostics }
    }

    fn refuse_plan(&self, plan: &Plan, variables: &Inputs) -> Diagnostics {
        let errored = plan.errored.then(|| {
            Diagnostic::error("errored-plan", "Cannot apply incomplete plan")
                .detail("Planning failed, so this plan holds only a part of the changes.")
                .help("Correct the errors, and plan again.")
        });
        let missing = plan.ephemeral_variables.iter().filter(|name| !variables.contains_key(*name)).map(|name| {
            Diagnostic::error("missing-variable", "No value for required variable")
                .detail(format!("The ephemeral variable \"{name}\" was set for the plan, which does not store it."))
                .or_at(self.config.root().variables.get(name).map(|variable| &variable.span))
                .help(format!("Set it again for the apply, with -var '{name}=VALUE' or TF_VAR_{name}."))
        });
        errored.into_iter().chain(missing).chain(plan.refusals_for_hazards()).collect()
    }

    fn carry_out(
        &self,
        plan: &Plan,
        variables: &Inputs,
        memory: &Arc<Memory>,
        recorder: &dyn Recorder,
        inspect: &mut dyn FnMut(&Walk<'_>),
        diagnostics: &mut Diagnostics,
    ) -> Option<Tally> {
        let start = notes::starting_state(&self.config, plan);
        if plan.mode == Mode::RefreshOnly {
            return diagnostics.keep(recorder.replace(start)).map(|()| Tally::default());
        }

        let inputs = root_inputs(&self.config, &plan.inputs(variables), true, diagnostics);
        // The plan has given the graph's warnings.
        let mut found = Diagnostics::new();
        let graph = Graph::build(&self.config, &*self.providers, &plan.prior_state, &mut found);
        diagnostics.extend(found.into_iter().filter(Diagnostic::is_error));
        let graph = graph.filter(|_| !diagnostics.has_errors())?.limited_to(&plan.targets, &plan.excludes);
        let order = diagnostics.keep(Order::new(&graph, plan))?;
        let settings = Settings {
            stage: Stage::Apply,
            unknown_keys: if plan.mode == Mode::Destroy { UnknownKeys::UseStored } else { UnknownKeys::Defer },
            inputs: &inputs,
            state: &plan.prior_state,
            timestamp: &plan.timestamp,
            impure_unknown: false,
            conditions_warn: plan.mode == Mode::Destroy,
        };
        let mut walk = Walk::new(self, &graph, settings);
        if plan.round.earlier > 0 || !plan.deferred.is_empty() {
            walk.memory = Some(memory.clone());
            let is_shared = |node: &NodeId| plan.round.shared.contains_key(&graph.name(*node));
            walk.kept_open = graph.resources().map(|(node, _)| node).filter(is_shared).collect();
        }
        let applier = Applier::new(&walk, plan, &order, recorder);
        diagnostics.keep(recorder.replace(start))?;

        walk.with_leases(|| scheduler::run(&order.dag, self.parallelism, &applier));
        walk.report(walk.interruption().into_iter().collect::<Diagnostics>());
        applier.require_every_step();
        applier.conclude();
        inspect(&walk);
        diagnostics.extend(walk.take_diagnostics());
        diagnostics.keep(recorder.checkpoint());
        Some(Tally { imported: plan.tally().imported, ..*applier.tally.lock() })
    }
}

impl<'w, 'a> Applier<'w, 'a> {
    fn new(walk: &'w Walk<'a>, plan: &'w Plan, order: &'w Order, recorder: &'w dyn Recorder) -> Self {
        let graph = walk.graph;
        let busy = order.steps.iter().filter_map(|step| match *step {
            Step::Make { group, change } if plan.changes[change].action != Action::NoOp => {
                Some(order.groups[group].node)
            }
            Step::Destroy { change } if plan.changes[change].action != Action::Forget => {
                let addr = &plan.changes[change].addr.instance;
                graph.blocks.get(&addr.block()).copied().filter(|_| addr.resource.is_managed())
            }
            _ => None,
        });
        let busy: std::collections::BTreeSet<_> = busy.collect();
        let providers = || busy.iter().filter_map(|&node| Some(graph.resource(node)?.provider));
        let active = if plan.mode == Mode::Destroy {
            graph.with_ancestors(providers())
        } else {
            let selection = Selection::new(graph, &plan.targets, &plan.excludes);
            let deferred = graph.with_descendants(
                plan.deferred.iter().filter_map(|deferred| graph.blocks.get(&deferred.block).copied()),
            );
            (0..graph.nodes.len()).map(|node| selection.has_node(node) && !deferred[node]).collect()
        };
        let is_result = |&node: &NodeId| matches!(graph.nodes[node].kind, Kind::Check(_) | Kind::Output(_) if graph.nodes[node].module == ROOT);
        let users = busy.iter().copied().chain((0..graph.nodes.len()).filter(is_result)).filter(|&node| active[node]);
        // The value of any other resource is in the plan, whatever it was worked out from.
        let is_passed_through = |node: &NodeId| {
            busy.contains(node) || graph.resource(*node).is_none_or(|it| it.mode() == ResourceMode::Ephemeral)
        };
        let in_demand = crate::dag::reach(graph.nodes.len(), users.chain(providers()), |node| {
            graph.awaited(node).filter(is_passed_through)
        });
        for provider in (0..graph.nodes.len()).filter(|&node| in_demand[node]).filter_map(|node| graph.provider(node)) {
            walk.engine.providers.warm(&provider.addr.source, 1);
        }
        Self {
            walk,
            plan,
            order,
            recorder,
            active,
            in_demand,
            creates_first: creating_first(graph, order),
            opened: order.groups.iter().map(|_| OnceLock::new()).collect(),
            made: plan.changes.iter().map(|_| OnceLock::new()).collect(),
            succeeded: order.steps.iter().map(|_| AtomicBool::new(false)).collect(),
            trail: notes::Trail::default(),
            tally: Mutex::default(),
            inconsistencies: AtomicUsize::new(0),
        }
    }

    fn block(&self, node: NodeId) -> bool {
        let walk = self.walk;
        if let Kind::Output(output) = walk.graph.nodes[node].kind {
            outputs::keep_planned(walk, self.plan, node, output);
        }
        match &walk.graph.nodes[node].kind {
            Kind::Resource(resource) => self.fill(node, resource),
            Kind::Import(_) => true,
            _ if !walk.visit(node) => false,
            Kind::Provider(_) if self.in_demand[node] && !walk.engine.stop.is_requested() => {
                walk.start_provider(node);
                true
            }
            Kind::Output(output) if walk.graph.nodes[node].module == ROOT => {
                let value = walk
                    .value(node, 0)
                    .map(|value| value.unmarked_deep().unknown_as_null())
                    .filter(|value| !value.is_null());
                self.recorder.append(Record::Output {
                    name: output.name.clone(),
                    output: value.map(|value| Output::new(value, output.sensitive)),
                });
                true
            }
            _ => true,
        }
    }

    /// Gives a value to each instance of the block's module that has no group.
    fn fill(&self, node: NodeId, resource: &ResourceNode<'a>) -> bool {
        let frames = self.walk.frames(self.walk.graph.nodes[node].module).map_or(0, |frames| frames.all.len());
        let mut unset =
            (0..frames).filter(|&frame| resource.config.is_some() && self.walk.value(node, frame).is_none());
        unset.all(|frame| self.keys(node, frame).is_some_and(|keys| self.gather(node, frame, &keys, 0..0)))
    }

    fn keys(&self, node: NodeId, frame: usize) -> Option<Keys> {
        let (walk, mut found) = (self.walk, Diagnostics::new());
        let block = walk.graph.resource(node)?.config?;
        let module = walk.frame(walk.graph.nodes[node].module, frame);
        let evaluate = |at: At<'_, '_>| at.keys(&block.repetition, &mut found);
        let keys = walk.remembering(node, module, walk.at(node, frame), evaluate);
        walk.report(found);
        match keys? {
            Keys::Unknown(origins) => Some(walk.stored_keys(&module?.addr, block, origins)),
            keys => Some(keys),
        }
    }

    fn open(&self, index: usize, group: &Group) -> Option<()> {
        let Some(frame) = self.walk.frames(self.walk.graph.nodes[group.node].module)?.find(&group.module) else {
            self.walk.report(
                changed_keys(&group.module)
                    .or_at(self.walk.graph.module_of(group.node).caller.map(|(_, call)| &call.span)),
            );
            return None;
        };
        self.opened[index].set((frame, self.keys(group.node, frame)?)).ok()
    }

    /// Sets a block's value in one module instance, from what was just made, what was planned, or what is stored.
    fn gather(&self, node: NodeId, frame: usize, keys: &Keys, changes: std::ops::Range<usize>) -> bool {
        let walk = self.walk;
        let (Some(resource), Some(module)) =
            (walk.graph.resource(node), walk.frame(walk.graph.nodes[node].module, frame))
        else {
            return false;
        };
        let own = &self.plan.changes[changes.clone()];
        let mut sound = true;
        let missing = if self.plan.mode == Mode::Destroy { Missing::Unknown } else { Missing::Omitted };
        let value = keys.collect(missing, |position| {
            let key = keys.key(position);
            if let Ok(found) =
                own.binary_search_by(|change| (&change.addr.instance.key, &change.addr.deposed).cmp(&(&key, &None)))
            {
                return Some(self.made[changes.start + found].get().unwrap_or(&own[found].after).clone());
            }
            let addr =
                InstanceAddr { module: module.addr.clone(), resource: resource.addr.resource.clone(), key }.current();
            let each = keys.each(position);
            let subject = walk.subject((node, resource), Some(frame), &addr, &each);
            let value = match resource.mode() {
                ResourceMode::Ephemeral if self.in_demand[node] && module.pattern.is_none() => subject.open(),
                ResourceMode::Ephemeral => Some(Value::dynamic().with_marks(Marks::EPHEMERAL)),
                _ => self.plan.prior_state.object(&addr).and_then(|object| subject.stored_value(object)),
            };
            // A data source that was read in the plan has no step of its own, but its conditions may be known by now.
            if let Some(value) =
                value.as_ref().filter(|_| resource.mode() == ResourceMode::Data && self.plan.mode == Mode::Normal)
            {
                subject.conditions(None).and_then(|()| subject.conditions(Some(value)));
            }
            sound &= walk.report(subject.diagnostics.take());
            value
        });
        walk.set(node, frame, value);
        sound
    }

    /// A step that fails with no word would leave all behind it undone, and the apply would pass for complete.
    fn require_every_step(&self) {
        const NAMED: usize = 10;
        let steps = self.order.steps.iter().zip(&self.succeeded);
        let undone: Vec<_> =
            steps.filter(|(_, succeeded)| !succeeded.load(Ordering::Relaxed)).map(|(step, _)| step).collect();
        if undone.is_empty() || self.walk.has_errors() {
            return;
        }
        let names = undone.iter().filter_map(|step| step.describe(self.walk.graph, self.plan));
        let list: String = names.take(NAMED).map(|name| format!("\n  {name}")).collect();
        self.walk.report(
            Diagnostic::error("apply-incomplete", "The plan was not applied in full")
                .detail(format!("A step ended with no result and no reason, so these were not done:{list}"))
                .help("The state has all that was done. Plan again to see the rest. This is a bug in terrane."),
        );
    }

    fn conclude(&self) {
        let (plan, walk) = (self.plan, self.walk);
        let succeeded = !walk.has_errors();
        for (name, _) in plan.outputs.iter().filter(|(_, output)| output.action == Action::Delete) {
            self.recorder.append(Record::Output { name: name.clone(), output: None });
        }
        walk.observe(|observer| observer.apply_ended(plan, self.recorder));
        let is_emptied = plan.mode == Mode::Destroy && plan.is_complete();
        self.recorder.append(Record::CheckResults(if is_emptied {
            Vec::new()
        } else {
            walk.checks.results(walk.graph, &plan.checks)
        }));
        if let Some(memory) = &walk.memory {
            let selection = Selection::new(walk.graph, &plan.targets, &plan.excludes);
            let is_left_out = |block: &_| walk.graph.blocks.get(block).is_some_and(|&node| !selection.has_node(node));
            let note = self.trail.note(plan, succeeded, memory, &self.recorder.state(), is_left_out);
            self.recorder.append(Record::Unfinished(note));
        }
        if !succeeded && plan.owed_replacements != plan.prior_state.notes.owed_replacements {
            let owed = notes::replacements_still_owed(&walk.engine.config, plan, &self.recorder.state());
            self.recorder.append(Record::OwedReplacements(owed));
        }
    }
}

impl Work for Applier<'_, '_> {
    type Batch = ();

    fn calls_provider(&self, step: usize) -> bool {
        match self.order.steps[step] {
            Step::Make { change, .. } | Step::Destroy { change } => self.plan.changes[change].action != Action::NoOp,
            _ => false,
        }
    }

    fn start(&self, step: usize) -> Progress<()> {
        let groups = &self.order.groups;
        let succeeded = match self.order.steps[step] {
            Step::Join => true,
            Step::Block(node) => !self.active[node] || self.block(node),
            Step::Open(group) | Step::Close(group) if !self.active[groups[group].node] => true,
            Step::Open(group) => self.open(group, &groups[group]).is_some(),
            Step::Close(group) => {
                let Group { node, changes, .. } = &groups[group];
                self.opened[group].get().is_some_and(|(frame, keys)| self.gather(*node, *frame, keys, changes.clone()))
            }
            Step::Make { group, change } => self.may_start() && self.make(group, change),
            Step::Destroy { change } => self.may_start() && self.destroy(change),
        };
        self.succeeded[step].store(succeeded, Ordering::Relaxed);
        Progress::Done(succeeded)
    }
}

/// The blocks, or single instances, that an apply stores with `create_before_destroy`. As in the peers, a reference
/// with a literal key passes it to that instance alone; the next plan gives it to the others.
fn creating_first(graph: &Graph<'_>, order: &Order) -> FxHashSet<(NodeId, Option<InstanceKey>)> {
    let is_declared = |resource: &ResourceNode<'_>| resource.create_before_destroy && resource.declares_create_first();
    let declared = || graph.resources().filter(|(_, resource)| is_declared(resource)).map(|(node, _)| node);
    let spread = graph.with_ancestors(declared());
    let edges = graph.nodes.iter().zip(spread).filter(|(_, spread)| *spread).flat_map(|(node, _)| &node.edges);
    let inherited = edges.filter(|edge| graph.resource(edge.to).is_some_and(|resource| resource.create_before_destroy));
    let inherited = inherited
        .map(|edge| (edge.to, edge.key.clone().filter(|key| order.read_early.contains(&(edge.to, key.clone())))));
    inherited.chain(declared().map(|node| (node, None))).collect()
}

fn changed_keys(addr: &dyn std::fmt::Display) -> Diagnostic {
    Diagnostic::error("input-changed", "Instances changed since the plan")
        .detail(format!("The plan has {addr}, but its `count` or `for_each` no longer gives that key. A file or an ephemeral value that it reads has changed."))
        .help("Plan again.")
}
