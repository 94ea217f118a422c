//! Changes that are planned only because a read is put off until the apply.
//!
//! A data source behind `depends_on`, or a file that is about to be written, is unknown in the plan, and most often comes
//! back as it was. A replacement that nothing else forces therefore waits for the read. So does an update that
//! `replace_triggered_by` watches.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use terrane_value::{Origin, Origins, Value, arguments_of};

use super::blocks::Blocks;
use super::planner::Planner;
use crate::graph::{Graph, NodeId, ResourceNode};
use crate::{Action, Cause, Change, Reason};

/// The attributes by which one object commonly refers to another.
const IDENTIFYING: [&str; 3] = ["id", "arn", "self_link"];

/// Whether every unknown in the value comes from a read that is put off, or from a change that only such a read causes.
pub(super) fn are_only_unknowns(graph: &Graph<'_>, blocks: &Blocks, value: &Value) -> bool {
    let is_read = |origin: &Origin| match origin {
        Origin::File(_) => true,
        Origin::Attribute { block, .. } => {
            graph.blocks.get(block).and_then(|&node| blocks.get(node)).is_some_and(|block| block.awaits_reads)
        }
        Origin::Impure { .. } | Origin::Deferred { .. } => false,
    };
    let origins = value.origins();
    !origins.is_empty() && origins.iter().all(is_read)
}

/// Why the change should wait for the reads, if it should.
pub(super) fn cause(
    planner: &Planner<'_>,
    resource: &ResourceNode<'_>,
    change: &Change,
    config: &Value,
) -> Option<Cause> {
    let graph = planner.walk.graph;
    let is_unsettled = |value: &Value| are_only_unknowns(graph, &planner.blocks, value);
    if change.action == Action::Update && is_unsettled(config) && is_watched(graph, resource) {
        return Some(waiting(Vec::new(), &config.origins()));
    }
    if change.reason != Some(Reason::ReplaceBecauseCannotUpdate) {
        return None;
    }
    let arguments: Vec<_> = arguments_of(&change.replace_paths).iter().map(ToString::to_string).collect();
    // The provider may name an attribute that it computes from the others.
    let forcing =
        arguments.iter().map(|name| config.get(name).filter(|it| !it.is_null() || !is_computed(change, name)));
    let forcing: Vec<_> = forcing.map(|value| value.unwrap_or(config)).collect();
    if forcing.is_empty() || !forcing.iter().all(|value| is_unsettled(value)) {
        return None;
    }
    // A read that gave the id of what is about to be destroyed cannot come back the same.
    let destroyed = ids_destroyed_first(planner, graph.upstream(resource.node));
    if arguments.iter().filter_map(|name| change.before.get(name)).any(|value| holds_any(value, &destroyed)) {
        return None;
    }
    Some(waiting(arguments, &Origins::of(forcing)))
}

fn waiting(arguments: Vec<String>, origins: &Origins) -> Cause {
    let block_of = |origin: &Origin| match origin {
        Origin::Attribute { block, .. } => Some(block.to_string()),
        Origin::File(file) => Some(file.writer.to_string()),
        _ => None,
    };
    let pending: BTreeSet<_> = origins.iter().filter_map(block_of).collect();
    let waits_for = origins.iter().map(Origin::to_string).collect();
    Cause::Read { arguments, waits_for, pending: pending.into_iter().collect() }
}

fn is_computed(change: &Change, name: &str) -> bool {
    change.after.get(name).is_some_and(Value::has_unknown)
}

fn is_watched(graph: &Graph<'_>, resource: &ResourceNode<'_>) -> bool {
    let followers = graph.dag.followers(resource.node).iter().filter_map(|&node| graph.resource(node)?.config);
    let mut triggers = followers.flat_map(|block| &block.lifecycle.replace_triggered_by);
    triggers.any(|trigger| trigger.resource == resource.addr.resource)
}

/// The ids of the objects that these blocks destroy to replace them.
pub(super) fn ids_destroyed_first<'p>(
    planner: &'p Planner<'_>,
    blocks: impl Iterator<Item = NodeId>,
) -> FxHashSet<&'p str> {
    let changes = blocks.filter_map(|node| planner.blocks.get(node)).flat_map(|block| &block.changes);
    let destroyed = changes.filter(|change| change.action == Action::DeleteThenCreate);
    let ids = destroyed.flat_map(|change| IDENTIFYING.iter().filter_map(|name| change.before.get(name)?.as_str()));
    ids.filter(|id| !id.is_empty()).collect()
}

pub(super) fn holds_any(value: &Value, ids: &FxHashSet<&str>) -> bool {
    value.as_str().is_some_and(|text| ids.contains(text)) || value.children().iter().any(|part| holds_any(part, ids))
}
