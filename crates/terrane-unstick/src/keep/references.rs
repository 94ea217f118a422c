//! The resource blocks that a block refers to through no other, with the keys that the way there spells out.

use std::collections::HashSet;

use terrane_base::addr::{InstanceAddr, InstanceKey, ModuleInstance};
use terrane_engine::graph::{Edge, Graph, Kind, Link, NodeId, ResourceNode, Role};

use super::inventory::Inventory;

pub(super) struct Reference<'g> {
    pub to: &'g ResourceNode<'g>,
    /// What the block that makes it uses it for.
    pub role: Role,
    /// Whether a value comes this way. If not, it only orders the two.
    pub carries_value: bool,
    /// Whether it takes the instance with the same key as the one that makes it.
    pub by_own_key: bool,
    calls: Vec<CallKey>,
    key: Option<InstanceKey>,
}

/// Which instances of one module call a reference can reach.
#[derive(Clone, PartialEq, Eq, Hash)]
enum CallKey {
    /// The one that it started in, and has never left.
    Own,
    Literal(InstanceKey),
    Any,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Position {
    node: NodeId,
    /// One for each call on the way to the node's module.
    calls: Vec<CallKey>,
    key: Option<InstanceKey>,
    carries_value: bool,
}

impl Reference<'_> {
    /// Whether, made in the module instance `from`, it can reach the module instance of `addr`.
    pub fn reaches_module(&self, from: &ModuleInstance, addr: &InstanceAddr) -> bool {
        self.calls.iter().zip(addr.module.steps()).enumerate().all(|(depth, (call, step))| match call {
            CallKey::Own => from.steps().get(depth) == Some(step),
            CallKey::Literal(key) => is_same_key(key, &step.key),
            CallKey::Any => true,
        })
    }

    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    pub fn reaches_key(&self, addr: &InstanceAddr) -> bool {
        self.key.as_ref().is_none_or(|key| is_same_key(key, &addr.key))
    }
}

fn is_same_key(written: &InstanceKey, stored: &InstanceKey) -> bool {
    stored.is_none() || key_text(written) == key_text(stored)
}

/// An index is converted to the kind of key that the block has, so `0` and `"0"` are one key.
pub(super) fn key_text(key: &InstanceKey) -> String {
    match key {
        InstanceKey::None => String::new(),
        InstanceKey::Int(index) => index.to_string(),
        InstanceKey::Str(text) => text.to_string(),
    }
}

/// It looks through the blocks that have nothing stored, such as ephemeral ones.
pub(super) fn of<'g>(
    graph: &'g Graph<'g>,
    inventory: &Inventory<'_>,
    resource: &ResourceNode<'_>,
) -> Vec<Reference<'g>> {
    let calls = vec![CallKey::Own; graph.module_of(resource.node).path.calls().len()];
    let start = Position { node: resource.node, calls, key: None, carries_value: true };
    let mut found = Vec::new();
    for first in &graph.nodes[resource.node].edges {
        let mut seen = HashSet::new();
        let mut pending = vec![follow(graph, &start, first)];
        while let Some(position) = pending.pop() {
            if !seen.insert(position.clone()) {
                continue;
            }
            match graph.resource(position.node).filter(|it| !inventory.of_block(&it.addr).is_empty()) {
                Some(to) => {
                    let Position { calls, key, carries_value, .. } = position;
                    let by_own_key = first.to == to.node && is_by_own_key(first, to);
                    found.push(Reference { to, role: first.role.clone(), carries_value, by_own_key, calls, key });
                }
                None => pending.extend(graph.nodes[position.node].edges.iter().map(|it| follow(graph, &position, it))),
            }
        }
    }
    found
}

fn is_by_own_key(edge: &Edge, to: &ResourceNode<'_>) -> bool {
    let steps = edge.span.as_ref().and_then(|span| span.text().strip_prefix(&to.addr.resource.to_string()));
    steps.is_some_and(|steps| steps.starts_with("[each.key]") || steps.starts_with("[count.index]"))
}

fn follow(graph: &Graph<'_>, from: &Position, edge: &Edge) -> Position {
    let (here, there) = (graph.module_of(from.node).path.calls(), graph.module_of(edge.to).path.calls());
    let mut calls = from.calls.clone();
    // A module's arguments and keys are written in its caller.
    if matches!(graph.nodes[from.node].kind, Kind::Variable(_) | Kind::Entry) {
        calls.pop();
    }
    calls.truncate(here.iter().zip(there).take_while(|(a, b)| a == b).count());
    if calls.len() < there.len() && !edge.call_key.is_none() {
        calls.push(CallKey::Literal(edge.call_key.clone()));
    }
    calls.resize(there.len(), CallKey::Any);
    let carries_value = from.carries_value && matches!(edge.link, Link::Reference | Link::Containment);
    Position { node: edge.to, calls, key: edge.key.clone(), carries_value }
}
