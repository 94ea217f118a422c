//! Sorting the graph, and explaining a cycle by one shortest loop.

use terrane_base::{Code, Diagnostic, Diagnostics, Span};
use terrane_config::Config;
use terrane_provider::Providers;
use terrane_state::State;

use super::{Edge, Graph, Kind, Link, NodeId, build, link};
use crate::dag::Dag;

pub(super) fn sort(graph: &mut Graph<'_>, diagnostics: &mut Diagnostics) {
    graph.dag = dag_of(graph);
    let mut sorted = graph.dag.sorted();
    if sorted.is_none() {
        narrow_looped_edges(graph);
        graph.dag = dag_of(graph);
        sorted = graph.dag.sorted();
    }
    match sorted {
        Some(sorted) => graph.sorted = sorted,
        None => diagnostics.extend(graph.dag.shortest_cycles().into_iter().map(|cycle| explain(graph, cycle))),
    }
}

/// Every reference in a resource block that is part of a loop, one to the block itself included.
pub(crate) fn looped_references(config: &Config, providers: &dyn Providers) -> Result<Vec<Span>, Diagnostics> {
    let mut found = Diagnostics::new();
    let mut graph = build::nodes(config, providers, &State::default(), &mut found);
    if !found.has_errors() {
        found.extend(link::link(&mut graph, providers));
    }
    let errors = found.into_iter().filter(Diagnostic::is_error);
    let (to_itself, others): (Vec<_>, Vec<_>) = errors.partition(|error| error.code == Code::SelfReference);
    if !others.is_empty() {
        return Err(others.into_iter().collect());
    }
    sort(&mut graph, &mut Diagnostics::new());
    let component = graph.dag.components();
    let mut spans = Vec::new();
    for resource in graph.resources() {
        let is_looped = |edge: &&Edge| edge.link == Link::Reference && component[resource.node] == component[edge.to];
        spans.extend(graph.nodes[resource.node].edges.iter().filter(is_looped).filter_map(|edge| edge.span.clone()));
    }
    spans.extend(to_itself.iter().filter_map(|error| error.span.clone()));
    Ok(spans)
}

fn dag_of(graph: &Graph<'_>) -> Dag<NodeId> {
    let nodes = graph.nodes.iter().enumerate();
    let edges = nodes.flat_map(|(id, node)| node.edges.iter().map(move |edge| (edge.to, NodeId::new(id))));
    Dag::new(graph.nodes.len(), edges)
}

/// `module.m[k].out` waits for the whole module, as in the peers, unless that alone closes a loop.
fn narrow_looped_edges(graph: &mut Graph<'_>) {
    let component = graph.dag.components();
    for (id, node) in graph.nodes.iter_mut_enumerated() {
        for edge in node.edges.iter_mut().filter(|edge| component[id] == component[edge.to]) {
            edge.to = edge.narrower.take().unwrap_or(edge.to);
        }
    }
}

struct Hop<'g> {
    from: NodeId,
    edge: &'g Edge,
}

fn explain(graph: &Graph<'_>, mut cycle: Vec<NodeId>) -> Diagnostic {
    cycle[1..].reverse();
    let mut hops = Vec::new();
    for (&from, &to) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
        hops.extend(graph.nodes[from].edges.iter().find(|edge| edge.to == to).map(|edge| Hop { from, edge }));
    }
    let mut names: Vec<_> = cycle.iter().map(|&node| graph.name(node)).collect();
    names.dedup();
    let mut error = Diagnostic::error(Code::Cycle, format!("Cycle: {}", names.join(", ")));
    let mut detail = String::from("Each of these waits for the next, so none can come first:");
    for &Hop { from, edge } in &hops {
        let hop = format!("{} {} {}", graph.name(from), graph.verb(from, edge), graph.name(edge.to));
        detail += &format!("\n  {hop}");
        if let Some(span) = &edge.span {
            detail += &format!(" ({span})");
            error = error.or_at(span).label(span, hop);
        }
    }
    error.detail(detail).help(advice(graph, &hops))
}

fn advice(graph: &Graph<'_>, hops: &[Hop<'_>]) -> &'static str {
    let is_group =
        |hop: &&Hop<'_>| graph.resource(hop.from).is_some_and(|it| &**it.type_name() == "aws_security_group");
    if hops.iter().filter(is_group).count() > 1 {
        return "Move the rules that name another group into `aws_vpc_security_group_ingress_rule` and `_egress_rule` \
                resources. To have that written:\n  terrane fix cycle";
    }
    if hops.iter().any(|hop| hop.edge.link == Link::DependsOn && matches!(graph.nodes[hop.from].kind, Kind::Entry)) {
        return "`depends_on` on a module call holds back all that is in the module. Refer to the values that it needs \
                instead.";
    }
    if hops.iter().any(|hop| hop.edge.link != Link::Containment && matches!(graph.nodes[hop.edge.to].kind, Kind::Exit))
    {
        return "A reference to a whole module waits for all that is in it. Name the one output that is needed instead.";
    }
    "Remove one of these references, or move what both sides need into a block or local of its own."
}
