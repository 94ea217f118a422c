//! Values that cannot be had again, and their users in different rounds.
//!
//! An ephemeral resource, or a local that calls `uuid()`, gives each command a new value. If one user takes it in this
//! round and another is deferred, a command that ends in between would give them two. So the early users wait for the
//! later ones. Where the later round needs them first, the plan lists the value as shared: a command that goes on keeps
//! it, and one that would end refuses to begin.

use std::collections::{BTreeMap, BTreeSet};

use terrane_base::addr::{BlockAddr, InstanceAddr, ResourceMode};
use terrane_base::{Diagnostic, Span};
use terrane_config::{ProvisionerWhen, Repetition};
use terrane_syntax::{Expr, ExprKind};
use terrane_value::{Origin, Value};

use super::Planner;
use crate::graph::{Edge, Graph, Kind, Link, NodeId, Role};
use crate::walk::Subject;
use crate::{Cause, SharedValue};

/// The results of `timestamp()` are no secret, so the state's note carries them to the next command.
const FLEETING_FUNCTIONS: [&str; 2] = ["uuid", "bcrypt"];

#[derive(Default)]
pub(super) struct Sharing {
    /// The blocks that have to wait too, so that planning starts again.
    pub waiting: BTreeMap<BlockAddr, Cause>,
    pub shared: BTreeMap<String, SharedValue>,
    pub errors: Vec<Diagnostic>,
}

#[derive(Default)]
struct Users {
    /// The blocks that take the value in this round, and their instances that do.
    early: Vec<NodeId>,
    given_to: BTreeSet<InstanceAddr>,
    deferred: BTreeSet<BlockAddr>,
}

/// Whether creating or updating the instance may use a value that cannot be had again.
pub(super) fn may_take_fleeting(subject: &Subject<'_, '_>, config: &Value, creates: bool) -> bool {
    let holds_one = |value: &Value| value.deep_marks().is_ephemeral() || is_fleeting(value);
    if holds_one(config) {
        return true;
    }
    let uses_one = |provisioner| {
        let this = Value::unknown(subject.schema().ty().clone());
        match subject.quietly(|| subject.provisioner_arguments(provisioner, subject.shared_connection(), &this)) {
            Ok((arguments, connection)) => holds_one(&arguments) || connection.as_ref().is_some_and(holds_one),
            Err(_) => true,
        }
    };
    creates && subject.provisioners(ProvisionerWhen::Create).any(uses_one)
}

fn is_fleeting(value: &Value) -> bool {
    let origins = value.origins();
    origins.iter().any(|it| matches!(it, Origin::Impure { function, .. } if FLEETING_FUNCTIONS.contains(&&**function)))
}

impl Planner<'_, '_> {
    pub(super) fn sharing(&self) -> Sharing {
        let (graph, mut sharing) = (self.walk.graph, Sharing::default());
        let no_users = BTreeMap::new();
        let given = self.continuation.run.map_or(&no_users, |run| &run.given);
        let has_deferred = self.blocks.iter().any(|block| block.get().is_some_and(|it| it.deferred.is_some()));
        if !has_deferred && given.is_empty() {
            return sharing;
        }
        let needed_first = self.needed_by_deferrals();
        let takers = takers(graph);
        for node in 0..graph.nodes.len() {
            let Some(span) = self.fleeting_at(node) else { continue };
            let (name, mut users) = (graph.name(node), self.users(node, &takers));
            if let Some(earlier) = given.get(&name) {
                if self.options.leftover.is_some() || self.is_remembered(node) {
                    users.given_to.extend(earlier.iter().cloned());
                } else {
                    sharing.errors.extend(self.lost(&name, earlier, &users).map(|error| error.at(span)));
                }
            }
            let Some(later) = users.deferred.first().filter(|_| !users.given_to.is_empty()) else { continue };
            let has_been_given = given.contains_key(&name);
            if has_been_given || users.early.iter().any(|&user| needed_first[user]) {
                let value = SharedValue { given_to: users.given_to, awaited_by: users.deferred, at: Some(span.into()) };
                sharing.shared.insert(name, value);
                continue;
            }
            for user in users.early.iter().filter_map(|&user| graph.resource(user)) {
                let cause = Cause::Sharing { value: name.clone(), with: later.to_string() };
                sharing.waiting.insert(user.addr.clone(), cause);
            }
        }
        sharing
    }

    /// Where a node gets a value that cannot be had again, if it does.
    fn fleeting_at(&self, node: NodeId) -> Option<&Span> {
        let (walk, graph) = (self.walk, self.walk.graph);
        let caller = graph.module_of(node).caller.map(|(_, call)| call);
        let expr = match &graph.nodes[node].kind {
            Kind::Resource(resource) if resource.mode() == ResourceMode::Ephemeral => return resource.span(),
            Kind::Local(local) => &local.expr,
            Kind::Output(output) => &output.expr,
            Kind::Variable(variable) => &caller?.arguments.get(&variable.name)?.value,
            Kind::Entry if let Repetition::ForEach(expr) = &caller?.repetition => expr,
            _ => return None,
        };
        // A template's calls show only in the value that it gives.
        let frames = walk.frames(graph.nodes[node].module).map_or(0, |frames| frames.all.len());
        let renders_one = calls(expr, &["templatefile", "templatestring"])
            && (0..frames).filter_map(|frame| walk.value(node, frame)).any(is_fleeting);
        (calls(expr, &FLEETING_FUNCTIONS) || renders_one).then(|| expr.span())
    }

    /// Whether the state's note has what the node drew, as it does where an object shows that anyway.
    fn is_remembered(&self, node: NodeId) -> bool {
        let (Some(run), walk) = (self.continuation.run, self.walk) else { return false };
        let mut frames = walk.frames(walk.graph.nodes[node].module).into_iter().flat_map(|frames| &frames.all);
        frames.all(|frame| run.drawn.contains_key(&walk.drawer(node, &frame.addr)))
    }

    fn users(&self, value: NodeId, takers: &[Vec<NodeId>]) -> Users {
        let graph = self.walk.graph;
        let passes_on = |node: NodeId| graph.resource(node).is_none_or(|it| it.mode() != ResourceMode::Managed);
        let is_ephemeral = graph.resource(value).is_some();
        let (mut users, mut seen, mut unvisited) = (Users::default(), BTreeSet::new(), takers[value].clone());
        while let Some(node) = unvisited.pop() {
            if !seen.insert(node) {
                continue;
            } else if passes_on(node) {
                unvisited.extend(&takers[node]);
                continue;
            }
            let (Some(resource), Some(block)) = (graph.resource(node), self.blocks[node].get()) else { continue };
            // An ephemeral value keeps its mark while it is unknown, but an unknown can hide a call.
            if block.deferred.is_some() && (!is_ephemeral || !block.fleeting_takers.is_empty()) {
                users.deferred.insert(resource.addr.clone());
            } else if block.deferred.is_none() && !block.fleeting_takers.is_empty() {
                users.early.push(node);
                users.given_to.extend(block.fleeting_takers.iter().cloned());
            }
        }
        users
    }

    /// Marks all that the unknown keys and settings wait for, which therefore cannot wait itself.
    fn needed_by_deferrals(&self) -> Vec<bool> {
        let (walk, graph) = (self.walk, self.walk.graph);
        let mut awaited = Vec::new();
        for (node, it) in graph.nodes.iter().enumerate() {
            let Some(deferral) = walk.deferral(node) else { continue };
            if graph.awaited(node).any(|other| walk.deferral(other).is_some()) {
                continue;
            }
            let decides = |edge: &&Edge| match (&deferral.cause, &it.kind) {
                (Cause::Unknown { .. }, Kind::Resource(_)) => edge.role == Role::Repetition,
                (Cause::Unknown { .. }, _) => edge.link == Link::Reference,
                (Cause::Provider { .. }, _) => edge.link == Link::Provider,
                _ => false,
            };
            awaited.extend(it.edges.iter().filter(decides).map(|edge| edge.to));
        }
        graph.with_ancestors(awaited)
    }

    /// The error for a value that went with the command that held it, unless all its users get the new one.
    fn lost(&self, name: &str, earlier: &BTreeSet<InstanceAddr>, users: &Users) -> Option<Diagnostic> {
        let keeps_it = |addr: &&InstanceAddr| self.state.current(addr).is_some() && !users.given_to.contains(addr);
        let keeping: Vec<_> = earlier.iter().filter(keeps_it).collect();
        let first = keeping.first()?;
        let newcomer = users.given_to.difference(earlier).next().map(ToString::to_string);
        let newcomer = newcomer.or_else(|| users.deferred.first().map(ToString::to_string))?;
        let flags: String = keeping.iter().map(|addr| format!(" -replace='{addr}'")).collect();
        Some(
            Diagnostic::error("shared-value", "A value would differ between its users")
                .detail(format!(
                    "An earlier command gave {name} to {first}, and ended before {newcomer} had it. That value cannot \
                     be had again, so the two would differ."
                ))
                .help(format!(
                    "To make the earlier ones again, with the same new value:\n  terrane apply -restart{flags}"
                ))
                .help("If the value is the same each time, or may differ:\n  terrane apply -restart"),
        )
    }
}

/// For each node, the nodes that take its value. A provider's settings and `depends_on` hand nothing to a resource.
fn takers(graph: &Graph<'_>) -> Vec<Vec<NodeId>> {
    let mut takers = vec![Vec::new(); graph.nodes.len()];
    for (node, it) in graph.nodes.iter().enumerate() {
        for edge in &it.edges {
            let is_handed_over = matches!(
                (&it.kind, &graph.nodes[edge.to].kind),
                (Kind::Exit, Kind::Output(_)) | (Kind::Variable(_), Kind::Entry)
            );
            if edge.link == Link::Reference || is_handed_over {
                takers[edge.to].push(node);
            }
        }
    }
    takers
}

fn calls(expr: &Expr, functions: &[&str]) -> bool {
    let mut found = match expr.kind() {
        ExprKind::Call(call) => functions.contains(&call.name.trim_start_matches("core::")),
        _ => false,
    };
    expr.each_child(&mut |child| found = found || calls(child, functions));
    found
}
