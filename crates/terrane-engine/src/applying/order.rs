//! The order of an apply: a pure function of the graph and the plan.
//!
//! Creates and updates follow the configuration's edges, within each module instance. `destroys.rs` adds the rest.
//! Edges between blocks go through shared steps, so they do not multiply by instances.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::Diagnostic;
use terrane_base::addr::{InstanceKey, ModuleInstance, ResourceMode};

use crate::dag::Dag;
use crate::graph::{Edge, Graph, NodeId};
use crate::{Action, Change, Plan};

pub(crate) type StepId = usize;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    /// A node of the graph, under the same number. That of a resource follows all its groups.
    Block(NodeId),
    /// Works out a group's keys.
    Open(usize),
    /// Builds a group's value.
    Close(usize),
    /// Creates, updates or reads an instance, or checks the conditions of one that stays as it is.
    Make { group: usize, change: usize },
    /// Destroys or forgets an object.
    Destroy { change: usize },
    /// Only joins edges.
    Join,
}

impl Step {
    /// Nothing for a step that only serves the others.
    pub fn describe(self, graph: &Graph<'_>, plan: &Plan) -> Option<String> {
        match self {
            Self::Make { change, .. } => Some(format!("make {}", plan.changes[change].addr)),
            Self::Destroy { change } => Some(format!("destroy {}", plan.changes[change].addr)),
            Self::Block(node) if graph.resource(node).is_none() => Some(format!("evaluate {}", graph.name(node))),
            _ => None,
        }
    }
}

/// A resource block in one instance of its module.
pub(crate) struct Group {
    pub node: NodeId,
    pub module: ModuleInstance,
    /// Its part of the plan's changes.
    pub changes: Range<usize>,
    open: StepId,
    close: StepId,
}

/// How readily an edge is given up to break a cycle, the weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    /// A destroy comes before a create that may name the same object.
    LikelySameName,
    /// A late destroy waits for changes to what it depended on.
    AfterDependencyChanges,
    /// An early destroy and a change on either side of a stored dependency.
    DestroyBeforeChange,
    /// A late destroy waits for the changes that stop using it.
    AfterDependentChanges,
    /// Between two destroys, where the providers differ or the state and the configuration disagree.
    DoubtfulDestroy,
    /// A destroy comes before a create that does name the same object.
    SameName,
    Firm,
}

pub(crate) struct Order {
    pub steps: Vec<Step>,
    pub groups: Vec<Group>,
    pub dag: Dag,
    /// The instances that some reference names, and waits for without the rest of their block.
    pub read_early: FxHashSet<(NodeId, InstanceKey)>,
    /// The changes whose destroy could not be put before a create of the same name, each with that create's change.
    pub clashes: Vec<(usize, usize)>,
}

pub(super) struct Builder<'b, 'c> {
    pub graph: &'b Graph<'c>,
    pub plan: &'b Plan,
    pub steps: Vec<Step>,
    edges: Vec<(StepId, StepId, Strength)>,
    pub groups: Vec<Group>,
    /// The groups of each node. Those of one module come in the same order.
    groups_of: Vec<Range<usize>>,
    /// The step that makes each change's instance.
    pub makes: Vec<Option<StepId>>,
    /// The step that destroys each change's old object.
    pub destroys: Vec<Option<StepId>>,
    read_early: FxHashSet<(NodeId, InstanceKey)>,
}

impl Order {
    pub fn new(graph: &Graph<'_>, plan: &Plan) -> Result<Self, Diagnostic> {
        let mut builder = Builder {
            graph,
            plan,
            steps: (0..graph.nodes.len()).map(Step::Block).collect(),
            edges: Vec::new(),
            groups: Vec::new(),
            groups_of: vec![0..0; graph.nodes.len()],
            makes: vec![None; plan.changes.len()],
            destroys: vec![None; plan.changes.len()],
            read_early: FxHashSet::default(),
        };
        builder.add_groups();
        builder.follow_configuration();
        builder.add_destroys();
        let namesakes = builder.order_namesakes();
        builder.check_last();
        let dag = builder.without_cycles()?;
        let clashes = builder.clashes(&namesakes, &dag);
        Ok(Self { steps: builder.steps, groups: builder.groups, dag, read_early: builder.read_early, clashes })
    }
}

impl Builder<'_, '_> {
    pub fn step(&mut self, step: Step) -> StepId {
        self.steps.push(step);
        self.steps.len() - 1
    }

    pub fn edge(&mut self, first: StepId, then: StepId, strength: Strength) {
        self.edges.push((first, then, strength));
    }

    fn add_groups(&mut self) {
        let (graph, plan) = (self.graph, self.plan);
        let mut instances = vec![Vec::new(); graph.modules.len()];
        for module in plan.modules.iter().filter(|_| plan.mode == crate::Mode::Normal) {
            if let Some(&id) = graph.module_ids.get(&module.path()) {
                instances[id].push(module);
            }
        }
        for (node, resource) in graph.resources().filter(|(_, resource)| resource.mode() != ResourceMode::Ephemeral) {
            let Some(block) = resource.config else { continue };
            let has_conditions =
                !block.lifecycle.preconditions.is_empty() || !block.lifecycle.postconditions.is_empty();
            let first = self.groups.len();
            for &module in &instances[graph.nodes[node].module] {
                let own = (module, &block.addr);
                let start =
                    plan.changes.partition_point(|it| (&it.addr.instance.module, &it.addr.instance.resource) < own);
                let end =
                    plan.changes.partition_point(|it| (&it.addr.instance.module, &it.addr.instance.resource) <= own);
                let group = self.groups.len();
                let (open, close) = (self.step(Step::Open(group)), self.step(Step::Close(group)));
                self.edge(open, close, Strength::Firm);
                self.edge(close, node, Strength::Firm);
                for change in (start..end).filter(|&change| is_made(&plan.changes[change], has_conditions)) {
                    let make = self.step(Step::Make { group, change });
                    self.edge(open, make, Strength::Firm);
                    self.edge(make, close, Strength::Firm);
                    self.makes[change] = Some(make);
                }
                self.groups.push(Group { node, module: module.clone(), changes: start..end, open, close });
            }
            self.groups_of[node] = first..self.groups.len();
        }
    }

    fn follow_configuration(&mut self) {
        let graph = self.graph;
        for (node, edge) in
            graph.nodes.iter().enumerate().flat_map(|(node, it)| it.edges.iter().map(move |edge| (node, edge)))
        {
            let (own, theirs) = (self.groups_of[node].clone(), self.groups_of[edge.to].clone());
            if own.is_empty() && edge.key.is_some() && !theirs.is_empty() {
                theirs.for_each(|group| self.wait_in_group(group, edge, node));
            } else if own.is_empty() {
                self.edge(edge.to, node, Strength::Firm);
            } else if graph.nodes[node].module == graph.nodes[edge.to].module && !theirs.is_empty() {
                own.zip(theirs).for_each(|(own, theirs)| self.wait_in_group(theirs, edge, self.groups[own].open));
            } else {
                own.for_each(|own| self.edge(edge.to, self.groups[own].open, Strength::Firm));
            }
        }
    }

    /// A reference with a literal key waits for that instance alone, if it changes.
    fn wait_in_group(&mut self, group: usize, edge: &Edge, waiting: StepId) {
        let Group { changes, close, .. } = &self.groups[group];
        let named = edge.key.as_ref().and_then(|key| {
            let found = self.plan.changes[changes.clone()]
                .binary_search_by(|it| (&it.addr.instance.key, &it.addr.deposed).cmp(&(key, &None)));
            self.makes[changes.start + found.ok()?]
        });
        let awaited = named.unwrap_or(*close);
        self.read_early.extend(named.and(edge.key.clone()).map(|key| (edge.to, key)));
        self.edge(awaited, waiting, Strength::Firm);
    }

    /// The data sources of `check` blocks look at the result of everything else.
    fn check_last(&mut self) {
        let graph = self.graph;
        let (scoped, others): (Vec<_>, Vec<_>) = graph.resources().partition(|(_, resource)| resource.is_scoped());
        if scoped.is_empty() {
            return;
        }
        let settled = self.step(Step::Join);
        let destroys: Vec<_> = self.destroys.iter().flatten().copied().collect();
        others
            .into_iter()
            .map(|(node, _)| node)
            .chain(destroys)
            .for_each(|step| self.edge(step, settled, Strength::Firm));
        for group in scoped.into_iter().flat_map(|(node, _)| self.groups_of[node].clone()).collect::<Vec<_>>() {
            self.edge(settled, self.groups[group].open, Strength::Firm);
        }
    }

    fn dag(&self) -> Dag {
        Dag::new(self.steps.len(), self.edges.iter().map(|&(first, then, _)| (first, then)))
    }

    /// Takes the weak edges out of each tangle, then puts back, strongest first, each that closes no cycle.
    fn without_cycles(&mut self) -> Result<Dag, Diagnostic> {
        let dag = self.dag();
        if dag.sorted().is_some() {
            return Ok(dag);
        }
        let component = dag.components();
        let is_tangled = |&(first, then, _): &(StepId, StepId, Strength)| component[first] == component[then];
        let mut weak: Vec<_> = self.edges.extract_if(.., |edge| is_tangled(edge) && edge.2 != Strength::Firm).collect();
        if let Some(cycle) = self.dag().shortest_cycles().first() {
            return Err(self.explain(cycle));
        }
        let mut followers = FxHashMap::<StepId, Vec<StepId>>::default();
        for &(first, then, _) in self.edges.iter().filter(|edge| is_tangled(edge)) {
            followers.entry(first).or_default().push(then);
        }
        weak.sort_by_key(|&(first, then, strength)| (std::cmp::Reverse(strength), first, then));
        for edge @ (first, then, _) in weak {
            if !crate::dag::leads(then, first, |step| followers.get(&step).into_iter().flatten().copied()) {
                followers.entry(first).or_default().push(then);
                self.edges.push(edge);
            }
        }
        Ok(self.dag())
    }

    fn explain(&self, cycle: &[StepId]) -> Diagnostic {
        let line = |&step: &StepId| Some(format!("\n  {}", self.steps[step].describe(self.graph, self.plan)?));
        Diagnostic::error("apply-cycle", "Cycle")
            .detail(format!(
                "Each of these must come before the next, and the last before the first:{}",
                cycle.iter().filter_map(line).collect::<String>()
            ))
            .help("Split the change in two applies, leaving one of these objects out of the first with -exclude.")
    }
}

fn is_made(change: &Change, has_conditions: bool) -> bool {
    match change.action {
        Action::Delete | Action::Forget => false,
        Action::NoOp => has_conditions && !change.after.is_null(),
        _ => true,
    }
}
