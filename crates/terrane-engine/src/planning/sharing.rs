//! One-off values, which cannot be had again, and their users in different rounds.
//!
//! An ephemeral resource, or a local that calls `uuid()`, gives each command a new value. If one user takes it in this
//! round and another is deferred, a command that ends in between would give them two. So the early users wait for the
//! later ones. Where the later round needs them first, the plan lists the value as shared: a command that goes on keeps
//! it, and one that would end refuses to begin.

use std::collections::{BTreeMap, BTreeSet};

use index_vec::IndexVec;
use terrane_base::addr::{BlockAddr, InstanceAddr, ResourceMode};
use terrane_base::{Code, Diagnostic, Span};
use terrane_config::{ProvisionerWhen, Repetition};
use terrane_syntax::{Expr, ExprKind};
use terrane_value::{Origin, Value};

use super::blocks::Blocks;
use super::continuation::Continuation;
use super::deferring::needed_by_deferrals;
use crate::graph::{Graph, Kind, Link, NodeId, NodeSet};
use crate::walk::{Subject, Walk, draws_key, provisioning};
use crate::{Cause, SharedValue};

/// The results of `timestamp()` are no secret, so the state's note carries them to the next command.
const ONE_OFF_FUNCTIONS: [&str; 2] = ["uuid", "bcrypt"];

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
pub(super) fn may_use_one_off(subject: &Subject<'_>, config: &Value, creates: bool) -> bool {
    let holds_one = |value: &Value| value.deep_marks().is_ephemeral() || is_one_off(value);
    if holds_one(config) {
        return true;
    }
    let uses_one = |provisioner| {
        let this = Value::unknown(subject.schema().ty().clone());
        match subject.quietly(|| provisioning::arguments(subject, provisioner, &this)) {
            Ok(arguments) => arguments.all().any(holds_one),
            Err(_) => true,
        }
    };
    creates && subject.resource.provisioners(ProvisionerWhen::Create).any(uses_one)
}

fn is_one_off(value: &Value) -> bool {
    let origins = value.origins();
    origins.iter().any(|it| matches!(it, Origin::Impure { function, .. } if ONE_OFF_FUNCTIONS.contains(&&**function)))
}

pub(super) fn find(walk: &Walk<'_>, blocks: &Blocks, continuation: &Continuation<'_>) -> Sharing {
    Search { walk, blocks, continuation }.sharing()
}

/// The nodes at which an apply cannot stop and leave the rest for later, since that could part the users of one value.
pub(super) fn inseparable(walk: &Walk<'_>, blocks: &Blocks, continuation: &Continuation<'_>) -> NodeSet {
    let graph = walk.graph;
    if blocks.all().all(|block| block.one_off_users.is_empty()) {
        return graph.per_node();
    }
    let search = Search { walk, blocks, continuation };
    let takers = takers(graph);
    let values = graph.nodes.indices().filter(|&node| search.one_off_at(node).is_some());
    let shared = values.map(|node| search.users(node, &takers)).filter(|users| users.given_to.len() > 1);
    graph.with_ancestors(shared.flat_map(|users| users.early))
}

struct Search<'a> {
    walk: &'a Walk<'a>,
    blocks: &'a Blocks,
    continuation: &'a Continuation<'a>,
}

impl Search<'_> {
    fn sharing(&self) -> Sharing {
        let graph = self.walk.graph;
        let mut sharing = Sharing::default();
        let no_users = BTreeMap::new();
        let given = self.continuation.run.map_or(&no_users, |run| &run.given);
        let has_deferred = self.blocks.all().any(|block| block.deferred.is_some());
        if !has_deferred && given.is_empty() {
            return sharing;
        }
        let needed_first = needed_by_deferrals(self.walk);
        let takers = takers(graph);
        for node in graph.nodes.indices() {
            let Some(span) = self.one_off_at(node) else { continue };
            let name = graph.name(node);
            let mut users = self.users(node, &takers);
            if let Some(earlier) = given.get(&name) {
                if self.continuation.is_of_same_command() || self.is_remembered(node) {
                    users.given_to.extend(earlier.iter().cloned());
                } else {
                    sharing.errors.extend(self.lost(&name, earlier, &users).map(|error| error.at(span)));
                }
            }
            let Some(later) = users.deferred.first() else { continue };
            if users.given_to.is_empty() {
                continue;
            }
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
    fn one_off_at(&self, node: NodeId) -> Option<&Span> {
        let (walk, graph) = (self.walk, self.walk.graph);
        let caller = graph.module_of(node).caller.map(|caller| caller.call);
        let expr = match &graph.nodes[node].kind {
            Kind::Resource(resource) if resource.mode() == ResourceMode::Ephemeral => return resource.span(),
            Kind::Local(local) => &local.expr,
            Kind::Output(output) => &output.expr,
            Kind::Variable(variable) => &caller?.arguments.get(&variable.name)?.value,
            Kind::Entry if let Repetition::ForEach(expr) = &caller?.repetition => expr,
            _ => return None,
        };
        // A template's calls show only in the value that it gives.
        let frames = walk.each_frame(graph.nodes[node].module);
        let renders_one = calls(expr, &["templatefile", "templatestring"])
            && frames.filter_map(|(frame, _)| walk.value(node, frame)).any(is_one_off);
        if renders_one || calls(expr, &ONE_OFF_FUNCTIONS) { Some(expr.span()) } else { None }
    }

    /// Whether the state's note has what the node drew, as it does where an object shows that anyway.
    fn is_remembered(&self, node: NodeId) -> bool {
        let Some(run) = self.continuation.run else { return false };
        let graph = self.walk.graph;
        let mut frames = self.walk.each_frame(graph.nodes[node].module);
        frames.all(|(_, frame)| run.drawn.contains_key(&draws_key(graph, node, &frame.addr)))
    }

    fn users(&self, value: NodeId, takers: &IndexVec<NodeId, Vec<NodeId>>) -> Users {
        let graph = self.walk.graph;
        let passes_on = |node: NodeId| graph.resource(node).is_none_or(|it| it.mode() != ResourceMode::Managed);
        let is_ephemeral = graph.resource(value).is_some();
        let mut users = Users::default();
        let mut seen = BTreeSet::new();
        let mut unvisited = takers[value].clone();
        while let Some(node) = unvisited.pop() {
            if !seen.insert(node) {
                continue;
            }
            if passes_on(node) {
                unvisited.extend(&takers[node]);
                continue;
            }
            let (Some(resource), Some(block)) = (graph.resource(node), self.blocks.get(node)) else { continue };
            // An ephemeral value keeps its mark while it is unknown, but an unknown can hide a call.
            if block.deferred.is_some() && (!is_ephemeral || !block.one_off_users.is_empty()) {
                users.deferred.insert(resource.addr.clone());
            } else if block.deferred.is_none() && !block.one_off_users.is_empty() {
                users.early.push(node);
                users.given_to.extend(block.one_off_users.iter().cloned());
            }
        }
        users
    }

    /// The error for a value that went with the command that held it, unless all its users get the new one.
    fn lost(&self, name: &str, earlier: &BTreeSet<InstanceAddr>, users: &Users) -> Option<Diagnostic> {
        let keeps_it =
            |addr: &&InstanceAddr| self.walk.start.state.current(addr).is_some() && !users.given_to.contains(addr);
        let keeping: Vec<_> = earlier.iter().filter(keeps_it).collect();
        let first = keeping.first()?;
        let newcomer = users.given_to.difference(earlier).next().map(ToString::to_string);
        let newcomer = newcomer.or_else(|| users.deferred.first().map(ToString::to_string))?;
        let flags: String =
            keeping.iter().map(|addr| format!(" -replace={}", terrane_base::shell_quoted(addr))).collect();
        Some(
            Diagnostic::error(Code::SharedValue, "A value would differ between its users")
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
fn takers(graph: &Graph<'_>) -> IndexVec<NodeId, Vec<NodeId>> {
    let mut takers = graph.per_node::<Vec<_>>();
    for (node, it) in graph.nodes.iter_enumerated() {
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
