//! Fails a plan that would run a provisioner over a connection that terrane cannot make, before anything is changed.
//!
//! One that is not due to run does no harm: modules keep theirs behind a `count`, or have run it long ago.

use terrane_config::{ProvisionerWhen, Repetition};
use terrane_value::Origins;

use super::{Planner, skipped};
use crate::graph::ResourceNode;
use crate::walk::Each;
use crate::{Action, Change, Plan};

impl Planner<'_, '_> {
    pub(super) fn check_connections(&self, plan: &Plan) {
        let (walk, graph) = (self.walk, self.walk.graph);
        for change in plan.changes.iter().filter(|change| change.action != Action::NoOp) {
            let Some(&node) = graph.blocks.get(&change.addr.instance.block()) else { continue };
            let Some(resource) = graph.resource(node) else { continue };
            let frames = walk.frames(graph.nodes[node].module);
            let frame = frames.and_then(|frames| frames.find(&change.addr.instance.module));
            let repetition = resource.config.map_or(&Repetition::Single, |block| &block.repetition);
            let each = Each::placeholder(repetition, &Origins::none());
            let subject = walk.subject((node, resource), frame, &change.addr, &each);
            for provisioner in due(change, resource, plan).into_iter().flat_map(|when| subject.provisioners(when)) {
                if let Err(error) = subject.connection_kind(provisioner) {
                    walk.report(error.about(&resource.addr));
                }
            }
        }
    }
}

/// The kinds of provisioner that the change runs.
fn due(change: &Change, resource: &ResourceNode<'_>, plan: &Plan) -> Vec<ProvisionerWhen> {
    let mut due = Vec::new();
    if change.action.creates() {
        due.push(ProvisionerWhen::Create);
    }
    if change.action.destroys() && skipped::skip(change, resource, plan).is_none() {
        due.push(ProvisionerWhen::Destroy);
    }
    due
}
