//! What a destroy has to evaluate.

use super::{Edge, Graph, Kind, Link, NodeId, NodeSet, Role};

/// The seeds and all that their values need, where each managed object is taken from the state. Its arguments are then
/// never looked at, so a file or variable that only they use may be missing.
pub(crate) fn needed_with_stored_objects(graph: &Graph<'_>, seeds: impl IntoIterator<Item = NodeId>) -> NodeSet {
    crate::dag::reach(graph.nodes.len(), seeds, |node| {
        let edges = graph.nodes[node].edges.iter();
        edges.filter(move |edge| is_needed(graph, node, edge)).map(|edge| edge.to)
    })
}

fn is_needed(graph: &Graph<'_>, from: NodeId, edge: &Edge) -> bool {
    match (edge.link, &graph.nodes[from].kind) {
        (Link::DependsOn | Link::Import, _) => false,
        (Link::Reference, Kind::Resource(resource)) if resource.is_managed() => {
            edge.role == Role::Repetition || (edge.role == Role::Other && resource.provider_key.is_some())
        }
        (Link::Containment, Kind::Exit) => matches!(graph.nodes[edge.to].kind, Kind::Entry | Kind::Output(_)),
        _ => true,
    }
}
