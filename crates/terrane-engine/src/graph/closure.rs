//! Which resource blocks each node depends on, directly or through anything else.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use index_vec::IndexVec;
use terrane_base::addr::BlockAddr;

use super::{Graph, Link, NodeId, ResourceNode};

/// A resource's place in the order in which the state lists dependencies.
type Rank = u32;

pub(super) struct Closure {
    /// The resource nodes, by rank.
    ranked: Vec<NodeId>,
    /// For each node, the sorted ranks of the resources that it depends on. Nodes that only pass a list on share it.
    ranks: IndexVec<NodeId, Arc<[Rank]>>,
    addresses: IndexVec<NodeId, OnceLock<Arc<[BlockAddr]>>>,
}

impl Closure {
    pub fn new(graph: &Graph<'_>) -> Self {
        let mut ranked: Vec<_> = graph.resources().map(|resource| resource.node).collect();
        ranked.sort_by_cached_key(|&node| graph.name(node));
        let mut rank_of = graph.per_node::<Option<Rank>>();
        for (rank, &node) in (0..).zip(&ranked) {
            rank_of[node] = Some(rank);
        }
        let mut ranks = graph.per_node::<Arc<[Rank]>>();
        let mut last_user = vec![None; ranked.len()];
        for &node in &graph.sorted {
            let mut awaited: Vec<_> =
                graph.awaited(node).filter(|&to| rank_of[to].is_some() || !ranks[to].is_empty()).collect();
            awaited.sort_unstable();
            awaited.dedup();
            ranks[node] = match awaited[..] {
                [] => continue,
                [only] if rank_of[only].is_none() => ranks[only].clone(),
                _ => {
                    let mut merged = Vec::new();
                    for rank in awaited.iter().flat_map(|&to| ranks[to].iter().copied().chain(rank_of[to])) {
                        if last_user[rank as usize] != Some(node) {
                            last_user[rank as usize] = Some(node);
                            merged.push(rank);
                        }
                    }
                    merged.sort();
                    merged.into()
                }
            };
        }
        Self { ranked, ranks, addresses: graph.per_node() }
    }

    pub fn upstream(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.ranks[node].iter().map(|&rank| self.ranked[rank as usize])
    }

    pub fn addresses(&self, graph: &Graph<'_>, node: NodeId) -> &Arc<[BlockAddr]> {
        self.addresses[node]
            .get_or_init(|| self.upstream(node).filter_map(|node| Some(graph.resource(node)?.addr.clone())).collect())
    }
}

/// As in the peers, a read is delayed by the resources that it names, and by all behind its own or its modules'
/// `depends_on`. With conditions, which could fail on stale values, it is delayed by all that it depends on.
pub(super) fn delaying(graph: &Graph<'_>, node: NodeId) -> Vec<NodeId> {
    let lifecycle = graph.resource(node).and_then(|resource| resource.config).map(|block| &block.lifecycle);
    let mut found = Vec::new();
    if lifecycle.is_some_and(|it| !it.preconditions.is_empty() || !it.postconditions.is_empty()) {
        found.extend(graph.upstream(node));
    }
    let entries = graph.outwards(graph.nodes[node].module).map(|module| module.entry);
    for holder in std::iter::once(node).chain(entries) {
        for edge in &graph.nodes[holder].edges {
            match (edge.link, graph.resource(edge.to)) {
                (Link::DependsOn, None) => found.extend(graph.upstream(edge.to)),
                (Link::DependsOn, Some(_)) => found.push(edge.to),
                (Link::Reference, Some(_)) if holder == node => found.push(edge.to),
                _ => {}
            }
        }
    }
    found.retain(|&node| graph.resource(node).is_some_and(ResourceNode::is_managed));
    found.sort_unstable();
    found.dedup();
    found
}

/// Every resource block, with those that it depends on through no other.
pub(crate) fn nearest_resources(graph: &Graph<'_>) -> BTreeMap<BlockAddr, Vec<BlockAddr>> {
    let mut nearest = graph.per_node::<BTreeSet<&BlockAddr>>();
    for &node in &graph.sorted {
        let mut found = BTreeSet::new();
        for to in graph.awaited(node) {
            match graph.resource(to) {
                Some(resource) => found.extend([&resource.addr]),
                None => found.extend(nearest[to].iter().copied()),
            }
        }
        nearest[node] = found;
    }
    graph.resources().map(|it| (it.addr.clone(), nearest[it.node].iter().copied().cloned().collect())).collect()
}
