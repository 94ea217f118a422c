//! Planning: apply the moves to a copy of the state, walk the graph, then settle what waits for a later round.

mod block;
mod connections;
mod continuation;
mod data;
mod finding;
mod holds;
mod imports;
mod managed;
mod moves;
mod options;
mod orphan;
mod outputs;
mod owed;
mod relevant;
mod repeated;
mod report;
mod requests;
mod risks;
mod sharing;
mod skipped;
mod triggers;

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::Diagnostics;
use terrane_base::addr::{BlockAddr, InstanceAddr, ResourceAddr};
use terrane_state::{ResourceState, State};

use crate::graph::{Graph, Kind, NodeId, Selection};
use crate::scheduler::{self, Progress, Work};
use crate::walk::{Settings, Stage, UnknownKeys, Walk, deprecation, root_inputs};
use crate::{Cause, Engine, Event, Mode, Peer, Phase, Plan, Planned};
use block::{Batch, BlockPlan};
use continuation::Continuation;
pub use continuation::Leftover;
pub(crate) use finding::{Adoption, Create, Finder, Trial};
use moves::{Moves, Moving};
pub use options::{Guards, ImportRequest, PlanOptions};

/// What a walk with providers is for.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'a> {
    Plan(Mode),
    /// Bringing one object into the state, and leaving the others as they are.
    Import(&'a ImportRequest),
    /// Evaluating the configuration against the state, with no provider configured.
    Look,
}

impl Goal<'_> {
    fn is(self, mode: Mode) -> bool {
        matches!(self, Self::Plan(own) if own == mode)
    }
}

pub(crate) struct Planner<'w, 'a> {
    pub walk: &'w Walk<'a>,
    goal: Goal<'w>,
    options: &'w PlanOptions,
    finder: Option<&'w dyn Finder>,
    /// The state after the moves.
    state: &'w State,
    moves: &'w Moves<'a>,
    continuation: &'w Continuation<'w>,
    /// The blocks that wait only to be in one round with another.
    waiting_together: &'w BTreeMap<BlockAddr, Cause>,
    /// The blocks that an earlier round of this command settled, and that are planned all the same.
    reopened: Vec<AtomicBool>,
    selection: Selection,
    /// For a destroy, the instances that it takes.
    doomed: FxHashSet<InstanceAddr>,
    /// For a targeted destroy, the targets and what they depend on. As in the peers, those that stay are refreshed.
    spared: Option<Selection>,
    /// The nodes whose expressions are evaluated. A destroy needs only those that its providers wait for.
    evaluated: Vec<bool>,
    /// The providers that some block will certainly call.
    in_demand: Vec<bool>,
    /// Where each shifted object now is, by the address that it had.
    shifted: FxHashMap<&'w InstanceAddr, &'w InstanceAddr>,
    /// The instances to replace. A `-replace` names an object as the state has it, so it follows a shift.
    replace: FxHashSet<&'w InstanceAddr>,
    stored: FxHashMap<NodeId, Vec<(&'w ResourceAddr, &'w ResourceState)>>,
    /// For each block, all that its stored objects depend on.
    stored_needs: Vec<OnceLock<FxHashSet<BlockAddr>>>,
    imports: Mutex<FxHashMap<NodeId, BTreeMap<InstanceAddr, imports::Request>>>,
    blocks: Vec<OnceLock<BlockPlan>>,
    peer: OnceLock<Option<Peer>>,
}

impl Engine {
    /// Walks towards a goal, and hands the finished walk and its plan to `conclude`.
    pub(crate) fn walk_towards<T>(
        &self,
        goal: Goal<'_>,
        state: &State,
        options: &PlanOptions,
        finder: Option<&dyn Finder>,
        conclude: impl FnOnce(Option<&Planner<'_, '_>>, Planned) -> T,
    ) -> T {
        self.events.emit(&Event::Phase(Phase::Graph));
        let conclude = |planner: Option<&Planner<'_, '_>>, mut plan: Plan, mut diagnostics: Diagnostics| {
            self.events.emit(&Event::Phase(Phase::Idle));
            diagnostics.tidy();
            plan.errored = diagnostics.has_errors();
            conclude(planner, Planned { plan, diagnostics })
        };
        let is_look = matches!(goal, Goal::Look);
        let mut diagnostics: Diagnostics = options.conflict().into_iter().collect();
        let inputs = root_inputs(&self.config, &options.variables, !is_look, &mut diagnostics);
        let given =
            options.variables.iter().filter_map(|(name, input)| Some((self.config.root().variables.get(name)?, input)));
        let deprecations: Vec<_> =
            given.filter_map(|(variable, input)| deprecation(variable, &input.value, input.span.as_ref())).collect();
        let continuation = Continuation::new(goal, state, options);
        let mut plan = self.empty_plan(state, options, &continuation);
        if !is_look {
            diagnostics.extend(deprecations.into_iter().filter(|_| !plan.round.skips_settled));
            self.config.requirements().keys().for_each(|source| self.providers.warm(source, 1));
        }

        // Whether a move out of a block must wait shows only in the walk, which then starts again without it.
        // So does whether a block must wait for another with which it shares a value.
        let mut waiting = Vec::new();
        let mut waiting_together = BTreeMap::new();
        loop {
            let mut found = diagnostics.clone();
            let (mut moved, mut moves) = Moves::apply(self, state, Moving::new(goal, options), &waiting, &mut found);
            moves.shift(&mut moved, &options.shifts);
            let build = if is_look { Graph::build_despite_references } else { Graph::build };
            let graph = build(&self.config, &*self.providers, &moved, &mut found);
            let graph = graph.map(|graph| graph.limited_to(&plan.targets, &plan.excludes));
            let checked = graph
                .as_ref()
                .filter(|_| !is_look && !plan.round.skips_settled)
                .map(|graph| self.validate_graph(graph));
            let checked = checked.unwrap_or_default();
            let Some(graph) = graph.filter(|_| !found.has_errors() && !checked.has_errors()) else {
                found.extend(checked);
                return conclude(None, plan, found);
            };

            self.events.emit(&Event::Phase(Phase::Plan));
            let settings = Settings {
                stage: Stage::Plan,
                unknown_keys: match goal {
                    Goal::Plan(Mode::Normal) if options.defer => UnknownKeys::Defer,
                    Goal::Plan(Mode::Normal) => UnknownKeys::Refuse,
                    _ => UnknownKeys::UseStored,
                },
                inputs: &inputs,
                state: &moved,
                timestamp: &plan.timestamp.clone(),
                impure_unknown: !is_look,
                conditions_warn: !goal.is(Mode::Normal),
            };
            let mut walk = Walk::new(self, &graph, settings);
            walk.classic = options.classic;
            walk.memory = continuation.memory(state);
            let planner =
                Planner { finder, ..Planner::new(&walk, goal, options, &moves, &continuation, &waiting_together) };
            walk.with_leases(|| scheduler::run(&graph.dag, self.parallelism, &planner));
            let more = moves.that_must_wait(&planner);
            if !more.is_empty() {
                waiting.extend(more);
                continue;
            }
            let sharing = planner.sharing();
            if !sharing.waiting.is_empty() && !walk.has_errors() {
                waiting_together.extend(sharing.waiting);
                continue;
            }
            plan.round.shared = sharing.shared;
            found.extend(sharing.errors);
            planner.report(&mut plan, state);
            found.extend(walk.take_diagnostics());
            // Each instance is validated again, so most warnings would come twice.
            let repeated: FxHashSet<_> =
                found.iter().map(|found| (found.summary.clone(), found.span.clone())).collect();
            found.extend(checked.into_iter().filter(|it| !repeated.contains(&(it.summary.clone(), it.span.clone()))));
            return conclude(Some(&planner), plan, found);
        }
    }

    fn empty_plan(&self, state: &State, options: &PlanOptions, continuation: &Continuation<'_>) -> Plan {
        let (ephemeral, kept): (Vec<_>, Vec<_>) =
            self.config.root().variables.values().partition(|variable| variable.ephemeral);
        let given = |name| options.variables.get(name).map(|input| &input.value);
        let variables = kept.into_iter().filter_map(|variable| {
            let value = given(&variable.name).or(variable.default.as_ref().map(|default| &default.value))?;
            Some((variable.name.clone(), value.unmarked_deep()))
        });
        let ephemeral = ephemeral.into_iter().map(|variable| &variable.name);
        Plan {
            mode: options.mode,
            classic: options.classic,
            accepted: options.accept.clone(),
            timestamp: continuation.timestamp(),
            variables: variables.collect(),
            ephemeral_variables: ephemeral
                .filter(|name| given(name).is_some_and(|value| !value.is_null()))
                .cloned()
                .collect(),
            targets: options.targets.clone(),
            excludes: options.excludes.clone(),
            round: continuation.round(),
            prior_state: state.clone(),
            ..Plan::default()
        }
    }
}

impl<'w, 'a> Planner<'w, 'a> {
    fn new(
        walk: &'w Walk<'a>,
        goal: Goal<'w>,
        options: &'w PlanOptions,
        moves: &'w Moves<'a>,
        continuation: &'w Continuation<'w>,
        waiting_together: &'w BTreeMap<BlockAddr, Cause>,
    ) -> Self {
        let (graph, state) = (walk.graph, walk.settings.state);
        let mut stored = FxHashMap::<_, Vec<_>>::default();
        for (addr, resource) in state.resources() {
            if let Some(&node) = graph.blocks.get(&addr.block()) {
                stored.entry(node).or_default().push((addr, resource));
            }
        }
        let (targets, excludes) = (&options.targets, &options.excludes);
        let mut doomed = FxHashSet::default();
        let selection = if goal.is(Mode::Destroy) {
            doomed = graph.doomed(state, targets, excludes);
            Selection::for_destroy(graph, targets, excludes, doomed.iter().filter(|addr| addr.resource.is_managed()))
        } else {
            Selection::new(graph, targets, excludes)
        };
        let spared = (goal.is(Mode::Destroy) && options.refresh && !targets.is_empty())
            .then(|| Selection::new(graph, targets, &[]));
        let selected = || graph.resources().filter(|(node, _)| selection.has_node(*node));
        let evaluated = match goal {
            Goal::Plan(Mode::Destroy) => {
                let spared = (0..graph.nodes.len()).filter(|&node| spared.as_ref().is_some_and(|it| it.has_node(node)));
                graph.with_ancestors(selected().map(|(_, resource)| resource.provider).chain(spared))
            }
            _ => vec![true; graph.nodes.len()],
        };
        let mut in_demand = vec![false; graph.nodes.len()];
        for (_, resource) in
            selected().filter(|(_, it)| matches!(goal, Goal::Plan(_)) && !continuation.is_settled(&it.addr))
        {
            in_demand[resource.provider] = true;
        }
        let shifted: FxHashMap<_, _> = options.shifts.iter().map(|(from, to)| (from, to)).collect();
        let arrivals: FxHashSet<_> = shifted.values().copied().collect();
        let follow = |addr| match shifted.get(addr) {
            Some(&to) => Some(to),
            None if arrivals.contains(addr) => None,
            None => Some(addr),
        };
        let replace =
            options.replace.iter().filter(|addr| !continuation.has_replaced(addr)).filter_map(follow).collect();
        Self {
            walk,
            goal,
            options,
            state,
            moves,
            continuation,
            waiting_together,
            reopened: graph.nodes.iter().map(|_| AtomicBool::new(false)).collect(),
            selection,
            doomed,
            spared,
            evaluated,
            in_demand,
            finder: None,
            shifted,
            replace,
            stored,
            stored_needs: graph.nodes.iter().map(|_| OnceLock::new()).collect(),
            imports: Mutex::default(),
            peer: OnceLock::new(),
            blocks: graph.nodes.iter().map(|_| OnceLock::new()).collect(),
        }
    }
}

impl Work for Planner<'_, '_> {
    type Batch = Batch;

    fn calls_provider(&self, node: NodeId) -> bool {
        self.walk.graph.resource(node).is_some()
    }

    fn start(&self, node: NodeId) -> Progress<Batch> {
        let walk = self.walk;
        if walk.engine.stop.is_requested() {
            return Progress::Done(false);
        }
        let sound = match &walk.graph.nodes[node].kind {
            _ if !self.selection.has_node(node) && !self.spared.as_ref().is_some_and(|it| it.has_node(node)) => true,
            Kind::Resource(resource) => return self.expand(node, resource),
            _ if !self.evaluated[node] => true,
            Kind::Import(import) => !self.goal.is(Mode::Normal) || self.import_block(node, import),
            Kind::Provider(_) if self.in_demand[node] => {
                walk.visit(node) && {
                    walk.start_provider(node);
                    true
                }
            }
            _ => walk.visit(node),
        };
        Progress::Done(sound || matches!(self.goal, Goal::Look))
    }

    fn part(&self, batch: &Batch, index: usize) {
        self.plan_job(batch, index);
    }

    fn finish(&self, batch: &Batch) -> bool {
        self.conclude_block(batch)
    }
}
