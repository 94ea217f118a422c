//! Questions about how one node of the graph comes to wait for another.

use rustc_hash::FxHashSet;
use terrane_engine::graph::{Edge, Graph, Kind, Link, NodeId};

/// The edge by which `other` delays a data source, and whose edge it is: its own, or that of a module call.
pub(crate) fn delaying_edge<'g>(graph: &'g Graph<'_>, node: NodeId, other: NodeId) -> Option<(NodeId, &'g Edge)> {
    let modules = graph.outwards(graph.nodes[node].module);
    let holders = std::iter::once(node).chain(modules.map(|module| module.entry));
    let mut edges = holders.flat_map(|holder| graph.nodes[holder].edges.iter().map(move |edge| (holder, edge)));
    edges.find(|(holder, edge)| match edge.link {
        Link::DependsOn if graph.resource(edge.to).is_none() => graph.upstream(edge.to).any(|node| node == other),
        Link::DependsOn => edge.to == other,
        _ => edge.to == other && *holder == node,
    })
}

/// The first step from a node towards a resource that it depends on. A reference says most, so it is preferred.
pub(crate) fn edge_towards<'g>(graph: &'g Graph<'_>, node: NodeId, resource: NodeId) -> Option<&'g Edge> {
    let leads_there = |edge: &&Edge| edge.to == resource || graph.upstream(edge.to).any(|it| it == resource);
    let edges = graph.nodes[node].edges.iter().filter(leads_there);
    edges.min_by_key(|edge| (edge.to != resource, edge.link != Link::Reference, edge.link == Link::Containment))
}

/// All that a node's values may come from.
pub(crate) fn referred_to(graph: &Graph<'_>, node: NodeId) -> FxHashSet<NodeId> {
    let mut found = FxHashSet::default();
    let mut unvisited = vec![node];
    while let Some(node) = unvisited.pop() {
        let is_exit = matches!(graph.nodes[node].kind, Kind::Exit);
        let onward = graph.nodes[node].edges.iter().filter(|edge| is_exit || edge.link == Link::Reference);
        unvisited.extend(onward.map(|edge| edge.to).filter(|&to| found.insert(to)));
    }
    found
}
