//! Outputs that the plan knew keep their planned values, as in the peers.
//!
//! Working one out again can give another value: `var.x != {}` is true of an unknown string, and false once that
//! turns out null and the variable's default takes over. Public modules rely on the first answer.

use terrane_config::Output;
use terrane_value::Value;

use crate::graph::{NodeId, ROOT};
use crate::walk::{Walk, declared_marks};
use crate::{Action, Mode, Plan};

/// Gives the output those values before the walk visits it.
pub(super) fn keep_planned(walk: &Walk<'_>, plan: &Plan, node: NodeId, output: &Output) {
    if plan.request.mode != Mode::Normal {
        return;
    }
    let module = walk.graph.nodes[node].module;
    for (id, frame) in walk.each_frame(module) {
        let planned = if module == ROOT {
            of_root(plan, output)
        } else {
            plan.evaluated.module_outputs.get(&(frame.addr.clone(), output.name.clone())).cloned()
        };
        if let Some(planned) = planned {
            walk.values.set(walk.graph, node, id, planned);
        }
    }
}

fn of_root(plan: &Plan, output: &Output) -> Option<Value> {
    let change = plan.outputs.get(&output.name)?;
    // An output that waits for a later round is planned with its stored value.
    let may_be_stored = change.action == Action::NoOp && !plan.deferred.is_empty();
    if may_be_stored || output.ephemeral || !change.after.is_wholly_known() {
        return None;
    }
    Some(change.after.unmarked_deep().with_marks(declared_marks(output.sensitive, false)))
}
