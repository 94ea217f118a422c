//! Saying which destroy-time provisioners a plan will not run. The peers pass over the same ones in silence.

use std::collections::BTreeMap;

use terrane_base::Diagnostic;
use terrane_base::addr::ObjectAddr;
use terrane_config::{Provisioner, ProvisionerWhen};

use super::Planner;
use crate::graph::{NodeId, ResourceNode};
use crate::{Action, Change, Plan};

/// How many objects one warning names.
const NAMED: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Skip {
    Tainted,
    Deposed,
    CreatedFirst,
    Forgotten,
    /// The provisioner went with its block.
    Removed,
}

impl Planner<'_, '_> {
    pub(super) fn warn_of_skipped_provisioners(&self, plan: &Plan) {
        let graph = self.walk.graph;
        let mut skipped = BTreeMap::<(NodeId, Skip), Vec<&ObjectAddr>>::new();
        for change in &plan.changes {
            if change.action != Action::Forget && !change.action.destroys() {
                continue;
            }
            if let Some(&node) = graph.blocks.get(&change.addr.instance.block())
                && let Some(skip) = graph.resource(node).and_then(|resource| skip(change, resource, plan))
            {
                skipped.entry((node, skip)).or_default().push(&change.addr);
            }
        }
        for ((node, skip), objects) in skipped {
            let Some(resource) = graph.resource(node) else { continue };
            let span = destroy_provisioner(resource).map(|provisioner| &provisioner.span).or(resource.span());
            self.walk.report(warning(skip, resource, &objects).or_at(span));
        }
    }
}

fn destroy_provisioner<'c>(resource: &ResourceNode<'c>) -> Option<&'c Provisioner> {
    let own = resource.config.map(|block| &block.provisioners);
    let all = own.or(resource.removed.map(|(_, removed)| &removed.provisioners))?;
    all.iter().find(|provisioner| provisioner.when == ProvisionerWhen::Destroy)
}

/// Why no provisioner runs for an object that leaves the state, if one was meant to.
pub(super) fn skip(change: &Change, resource: &ResourceNode<'_>, plan: &Plan) -> Option<Skip> {
    if destroy_provisioner(resource).is_none() {
        let had_one = plan.prior_state.notes.destroy_provisioners.contains(&resource.addr);
        if had_one && resource.config.is_none() && change.action.destroys() { Some(Skip::Removed) } else { None }
    } else if change.action == Action::Forget {
        Some(Skip::Forgotten)
    } else if change.addr.deposed.is_some() {
        Some(Skip::Deposed)
    } else if plan.prior_state.is_damaged(&change.addr) {
        Some(Skip::Tainted)
    } else if change.action == Action::CreateThenDelete {
        Some(Skip::CreatedFirst)
    } else {
        None
    }
}

fn warning(skip: Skip, resource: &ResourceNode<'_>, objects: &[&ObjectAddr]) -> Diagnostic {
    let first = objects.first().map(|addr| addr.instance.to_string()).unwrap_or_default();
    let by_hand = "If its work is needed, do that by hand before you apply.";
    let (cause, help) = match skip {
        Skip::Tainted => (
            "a tainted object runs none",
            format!(
                "If the object is sound, have it run with:\n  terrane untaint '{first}'\nThen, to replace it still, add -replace."
            ),
        ),
        Skip::Deposed => ("an object that was set aside for its successor runs none", by_hand.to_owned()),
        Skip::CreatedFirst if resource.declares_create_first() => (
            "with `create_before_destroy` the old object runs none",
            format!("To have it run, remove `create_before_destroy`. {by_hand}"),
        ),
        Skip::CreatedFirst => (
            "the block inherits `create_before_destroy` from one that depends on it, and so the old object runs none",
            format!("To have it run, remove `create_before_destroy` from what depends on {}. {by_hand}", resource.addr),
        ),
        Skip::Removed => (
            "it was removed along with their block",
            format!(
                "To have it run, put it in a `removed` block for {}, with `lifecycle {{ destroy = true }}`.",
                resource.addr
            ),
        ),
        Skip::Forgotten => (
            "an object that is only forgotten runs none",
            "To destroy the object and have it run, set `destroy = true` in the `removed` block.".to_owned(),
        ),
    };
    let mut list: String = objects.iter().take(NAMED).map(|addr| format!("\n  {addr}")).collect();
    if objects.len() > NAMED {
        list += &format!("\n  and {} more", objects.len() - NAMED);
    }
    Diagnostic::warning("provisioner-skipped", "Destroy-time provisioner will be skipped")
        .detail(format!("The provisioner will not run for these, because {cause}:{list}"))
        .help(help)
}
