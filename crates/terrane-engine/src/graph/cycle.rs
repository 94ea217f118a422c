//! Sorting the graph, and explaining a cycle by one shortest loop.

use std::fmt::Write;

use terrane_base::{Diagnostic, Diagnostics, Span};
use terrane_config::Config;
use terrane_provider::Providers;
use terrane_state::State;

use super::{Edge, Graph, Kind, Link, NodeId};
use crate::dag::Dag;

impl Graph<'_> {
    pub fn looped_references(config: &Config, providers: &dyn Providers) -> Result<Vec<Span>, Diagnostics> {
        let (mut graph, found) = Graph::unsorted(config, providers, &State::default());
        let errors = found.into_iter().filter(Diagnostic::is_error);
        let (own, others): (Vec<_>, Vec<_>) = errors.partition(|error| error.code == "self-reference");
        if !others.is_empty() {
            return Err(others.into_iter().collect());
        }
        graph.sort(&mut Diagnostics::new());
        let component = graph.dag.components();
        let edges =
            graph.resources().flat_map(|(node, _)| graph.nodes[node].edges.iter().map(move |edge| (node, edge)));
        let looped =
            edges.filter(|(node, edge)| edge.link == Link::Reference && component[*node] == component[edge.to]);
        Ok(looped
            .filter_map(|(_, edge)| edge.span.clone())
            .chain(own.iter().filter_map(|it| it.span.clone()))
            .collect())
    }

    pub(super) fn sort(&mut self, diagnostics: &mut Diagnostics) {
        if self.try_sort() {
            return;
        }
        // `module.m[k].out` waits for the whole module, as in the peers, unless that alone closes a loop.
        let component = self.dag.components();
        for (node, edge) in
            self.nodes.iter_mut().enumerate().flat_map(|(id, node)| node.edges.iter_mut().map(move |edge| (id, edge)))
        {
            if component[node] == component[edge.to] {
                edge.to = edge.narrower.take().unwrap_or(edge.to);
            }
        }
        if !self.try_sort() {
            diagnostics.extend(self.dag.shortest_cycles().into_iter().map(|cycle| self.explain(cycle)));
        }
    }

    fn try_sort(&mut self) -> bool {
        let edges =
            self.nodes.iter().enumerate().flat_map(|(id, node)| node.edges.iter().map(move |edge| (edge.to, id)));
        self.dag = Dag::new(self.nodes.len(), edges);
        self.dag.sorted().map(|sorted| self.sorted = sorted).is_some()
    }

    fn explain(&self, mut cycle: Vec<NodeId>) -> Diagnostic {
        cycle[1..].reverse();
        let hops = cycle.iter().zip(cycle.iter().cycle().skip(1));
        let hops: Vec<(NodeId, &Edge)> = hops
            .filter_map(|(&from, &to)| Some((from, self.nodes[from].edges.iter().find(|edge| edge.to == to)?)))
            .collect();
        let mut names: Vec<_> = cycle.iter().map(|&node| self.name(node)).collect();
        names.dedup();
        let mut error = Diagnostic::error("cycle", format!("Cycle: {}", names.join(", ")));
        let mut detail = String::from("Each of these waits for the next, so none can come first:");
        for (from, edge) in &hops {
            let hop = format!("{} {} {}", self.name(*from), self.verb(*from, edge), self.name(edge.to));
            _ = write!(detail, "\n  {hop}");
            if let Some(span) = &edge.span {
                _ = write!(detail, " ({span})");
                error = error.or_at(span).label(span, hop);
            }
        }
        let is_group = |node: NodeId| self.resource(node).is_some_and(|it| &**it.type_name() == "aws_security_group");
        let help = if hops.iter().filter(|(node, _)| is_group(*node)).count() > 1 {
            "Move the rules that name another group into `aws_vpc_security_group_ingress_rule` and `_egress_rule` resources. To have that written:\n  terrane fix cycle"
        } else if hops
            .iter()
            .any(|(node, edge)| edge.link == Link::DependsOn && matches!(self.nodes[*node].kind, Kind::Entry))
        {
            "`depends_on` on a module call holds back all that is in the module. Refer to the values that it needs instead."
        } else if hops
            .iter()
            .any(|(_, edge)| matches!(self.nodes[edge.to].kind, Kind::Exit) && edge.link != Link::Containment)
        {
            "A reference to a whole module waits for all that is in it. Name the one output that is needed instead."
        } else {
            "Remove one of these references, or move what both sides need into a block or local of its own."
        };
        error.detail(detail).help(help)
    }

    pub fn verb(&self, from: NodeId, edge: &Edge) -> &'static str {
        match (edge.link, &self.nodes[from].kind) {
            (Link::Reference, Kind::Entry) => "takes its instances from",
            (Link::Reference, _) => "refers to",
            (Link::DependsOn, _) => "has depends_on",
            (Link::Provider, _) => "is served by",
            (Link::Import, _) => "waits for",
            (Link::Containment, Kind::Exit | Kind::Check(_)) => "holds",
            (Link::Containment, _) => "is inside",
        }
    }
}
