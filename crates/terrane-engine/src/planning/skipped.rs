//! Saying which destroy-time provisioners a plan will not run. The peers pass over the same ones in silence.

use std::collections::BTreeMap;

use terrane_base::Diagnostic;
use terrane_base::addr::ObjectAddr;
use terrane_config::ProvisionerWhen;

use super::Planner;
use crate::graph::{NodeId, ResourceNode};
use crate::{Action, Change, Plan};

/// How many objects one warning names.
const NAMED: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Skip {
    Tainted,
    Deposed,
    CreatedFirst,
    Forgotten,
}

impl Planner<'_, '_> {
    pub(super) fn warn_of_skipped_provisioners(&self, plan: &Plan) {
        let graph = self.walk.graph;
        let mut skipped = BTreeMap::<(NodeId, Skip), Vec<&ObjectAddr>>::new();
        for change in &plan.changes {
            if let Some(skip) = skip(change, plan)
                && let Some(&node) = graph.blocks.get(&change.addr.instance.block())
            {
                skipped.entry((node, skip)).or_default().push(&change.addr);
            }
        }
        for ((node, skip), objects) in skipped {
            let Some(resource) = graph.resource(node) else { continue };
            let own = resource.config.map(|block| &block.provisioners);
            let mut provisioners =
                own.or(resource.removed.map(|(_, removed)| &removed.provisioners)).into_iter().flatten();
            if let Some(provisioner) = provisioners.find(|it| it.when == ProvisionerWhen::Destroy) {
                self.walk.report(warning(skip, resource, &objects).at(&provisioner.span));
            }
        }
    }
}

fn skip(change: &Change, plan: &Plan) -> Option<Skip> {
    if change.action == Action::Forget {
        Some(Skip::Forgotten)
    } else if !change.action.destroys() {
        None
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
