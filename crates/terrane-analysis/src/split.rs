//! Groups of resources that could live in separate states, and the references that would cross between them.
//!
//! Each top-level resource or module call starts as a group, and a group that is not worth a state joins a neighbour.
//! Groups are kept in an order in which each comes after all that it needs. One joins only its sole user or the last
//! of those that it needs, which keeps that order, so the states can always be applied one after another.

use std::collections::{BTreeMap, BTreeSet};

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;
use terrane_base::addr::{BlockAddr, ResourceMode};
use terrane_base::{Diagnostics, Span};
use terrane_state::State;

use terrane_engine::Engine;
use terrane_engine::dag::Dag;
use terrane_engine::graph::{Graph, Link, NodeId};

/// A group is worth a state if it has this many instances, a twentieth of all, and two for each value that would cross.
const FEWEST_INSTANCES: usize = 3;
const SMALLEST_SHARE: usize = 20;
const INSTANCES_PER_CROSSING: usize = 2;
/// Each pass can make more joins possible, and few configurations need more than two.
const PASSES: usize = 4;

pub struct Split {
    /// Each after all that it refers to.
    pub groups: Vec<StateGroup>,
    pub crossings: Vec<Crossing>,
}

#[derive(Default)]
pub struct StateGroup {
    /// Its managed resource blocks, each with how many instances the state holds.
    pub blocks: Vec<(BlockAddr, usize)>,
}

/// A value or an order that one group needs of another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Crossing {
    /// Positions among the groups.
    pub from: usize,
    pub to: usize,
    /// The block that is needed, with the attribute if a reference names one.
    pub needed: String,
    pub user: BlockAddr,
    /// Whether it is only an order, as from `depends_on`.
    pub is_order: bool,
    pub span: Option<Span>,
}

/// An edge of the graph that ends at a managed resource: its node, and its position among that node's edges.
type Need = (NodeId, usize);

/// Data sources belong to no group, since each state can have a copy. `state` gives the sizes.
pub fn split(engine: &Engine, state: &State) -> Result<Split, Diagnostics> {
    let mut diagnostics = Diagnostics::new();
    let Ok(graph) = engine.graph(&State::default(), &mut diagnostics) else { return Err(diagnostics) };
    let mut sizes = FxHashMap::<BlockAddr, usize>::default();
    state.resources().for_each(|(addr, resource)| *sizes.entry(addr.block()).or_default() += resource.instances.len());
    let managed = graph.resources().filter(|resource| resource.is_managed());
    let blocks: BTreeMap<&BlockAddr, NodeId> = managed.map(|resource| (&resource.addr, resource.node)).collect();
    let size = |block: &BlockAddr| sizes.get(block).copied().unwrap_or(0);

    let needs = needs(&graph);
    let edge = |&(holder, position): &Need| &graph.nodes[holder].edges[position];
    let needed = |need: &Need| {
        let edge = edge(need);
        let dot = if edge.path.first().is_some_and(|it| it.name().is_some()) { "." } else { "" };
        format!("{}{dot}{}", graph.name(edge.to), edge.path)
    };
    let uses = || blocks.values().flat_map(|&node| needs[node].iter().map(move |need| (node, need)));
    let units = units(&blocks, uses().map(|(node, need)| (edge(need).to, node)));
    let mut joiner = Joiner { leaders: (0..blocks.len()).collect(), weights: vec![0; blocks.len()] };
    blocks.iter().for_each(|(block, node)| joiner.weights[units[node]] += size(block).max(1));
    let links: Vec<_> = uses().map(|(node, need)| (units[&node], units[&edge(need).to], needed(need))).collect();
    joiner.join_all(&links);

    let mut groups = BTreeMap::<usize, StateGroup>::new();
    for (&block, node) in &blocks {
        groups.entry(joiner.leader(units[node])).or_default().blocks.push((block.clone(), size(block)));
    }
    let leaders: Vec<_> = groups.keys().copied().collect();
    let mut position = |node| {
        let leader = joiner.leader(units[&node]);
        leaders.partition_point(|other| *other < leader)
    };
    let crossings = uses().filter_map(|(node, need)| {
        let (from, to, user) = (position(node), position(edge(need).to), graph.resource(node)?.addr.clone());
        let (is_order, span) = (edge(need).link != Link::Reference, edge(need).span.clone());
        (from != to).then(|| Crossing { from, to, needed: needed(need), user, is_order, span })
    });
    let mut crossings: Vec<_> = crossings.collect();
    crossings.sort();
    crossings.dedup_by(|a, b| (&a.needed, &a.user) == (&b.needed, &b.user));
    Ok(Split { groups: groups.into_values().collect(), crossings })
}

/// For each node, the edges by which it reaches the nearest managed resources.
fn needs(graph: &Graph<'_>) -> IndexVec<NodeId, BTreeSet<Need>> {
    let mut needs: IndexVec<NodeId, _> = index_vec![BTreeSet::new(); graph.nodes.len()];
    for &node in &graph.sorted {
        let mut found = BTreeSet::new();
        for (position, edge) in graph.nodes[node].edges.iter().enumerate() {
            match graph.resource(edge.to) {
                Some(resource) if resource.mode() == ResourceMode::Managed => _ = found.insert((node, position)),
                _ => found.extend(&needs[edge.to]),
            }
        }
        needs[node] = found;
    }
    needs
}

/// The first group of each block, numbered so that each comes after all that it needs. A module call is never cut,
/// unless it holds everything, and calls that need each other stay together.
fn units(
    blocks: &BTreeMap<&BlockAddr, NodeId>,
    edges: impl Iterator<Item = (NodeId, NodeId)>,
) -> FxHashMap<NodeId, usize> {
    let Some(first) = blocks.keys().next().map(|block| block.module.calls()) else { return FxHashMap::default() };
    let shared = |block: &&BlockAddr| block.module.calls().iter().zip(first).take_while(|(a, b)| a == b).count();
    let depth = blocks.keys().map(shared).min().unwrap_or(0);
    let mut calls = FxHashMap::default();
    let start = blocks.iter().enumerate().map(|(position, (block, &node))| {
        (node, block.module.calls().get(depth).map_or(position, |call| *calls.entry(call).or_insert(position)))
    });
    let start: FxHashMap<NodeId, usize> = start.collect();
    let edges: Vec<_> = edges.map(|(first, then)| (start[&first], start[&then])).collect();
    let components = Dag::of_positions(blocks.len(), edges.iter().copied()).components();
    let tangle: Vec<_> = components.iter().map(|component| component.index()).collect();
    let between =
        edges.iter().map(|&(first, then)| (tangle[first], tangle[then])).filter(|(first, then)| first != then);
    let mut rank = vec![0; blocks.len()];
    for (position, unit) in Dag::of_positions(blocks.len(), between).sorted().into_iter().flatten().enumerate() {
        rank[unit.index()] = position;
    }
    start.into_iter().map(|(node, unit)| (node, rank[tangle[unit]])).collect()
}

/// Groups by their place in the order. One that joins another takes that one's place.
struct Joiner {
    leaders: Vec<usize>,
    weights: Vec<usize>,
}

impl Joiner {
    fn leader(&mut self, mut group: usize) -> usize {
        while self.leaders[group] != group {
            self.leaders[group] = self.leaders[self.leaders[group]];
            group = self.leaders[group];
        }
        group
    }

    /// Each link is a user, the group that it needs, and the value.
    fn join_all(&mut self, links: &[(usize, usize, String)]) {
        let fewest = FEWEST_INSTANCES.max(self.weights.iter().sum::<usize>() / SMALLEST_SHARE);
        for backwards in [false, true].repeat(PASSES) {
            let count = self.leaders.len();
            let (mut users, mut needs) = (vec![Vec::new(); count], vec![Vec::new(); count]);
            for (user, needed, value) in links {
                users[self.leader(*needed)].push((*user, &**value));
                needs[self.leader(*user)].push((*needed, &**value));
            }
            for group in (0..count).map(|turn| if backwards { count - 1 - turn } else { turn }) {
                let [own_users, own_needs] = [&users, &needs].map(|all| self.others(group, &all[group]));
                let has_sole_user = own_users.first().is_some_and(|first| own_users.iter().all(|it| it.0 == first.0));
                let sides = [has_sole_user.then_some(&own_users), backwards.then_some(&own_needs)];
                let joined = sides.into_iter().flatten().find_map(|side| {
                    let last = side.last()?.0;
                    let crossing = side.iter().filter(|(other, _)| *other == last).count();
                    (self.weights[group] < fewest.max(INSTANCES_PER_CROSSING * crossing)).then_some(last)
                });
                if let Some(leader) = joined {
                    self.leaders[group] = leader;
                    self.weights[leader] += self.weights[group];
                    users[leader].extend(own_users);
                    needs[leader].extend(own_needs);
                }
            }
        }
    }

    /// A group's links to other groups, in their order, and each value once.
    fn others<'v>(&mut self, group: usize, links: &[(usize, &'v str)]) -> BTreeSet<(usize, &'v str)> {
        links.iter().map(|&(other, value)| (self.leader(other), value)).filter(|(other, _)| *other != group).collect()
    }
}
