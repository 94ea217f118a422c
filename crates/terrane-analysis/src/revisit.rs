//! What the walks of this crate share: none calls a provider, and each answers for an instance at once.

use terrane_base::Diagnostics;
use terrane_base::addr::ResourceMode;
use terrane_engine::graph::{Graph, ResourceNode};
use terrane_engine::walk::{FrameId, Keys, Missing, Subject, Unset, Walk, root_inputs};
use terrane_engine::{Engine, Inputs, Plan};
use terrane_value::{Marks, Value};

/// The graph and the variables with which a plan can be gone over again.
pub(crate) fn prepare<'e>(
    engine: &'e Engine,
    plan: &Plan,
    variables: &Inputs,
) -> Result<(Graph<'e>, Inputs), Diagnostics> {
    let mut diagnostics = Diagnostics::new();
    let inputs = root_inputs(&engine.config, variables, Unset::LeaveUnknown, &mut diagnostics);
    match engine.graph(&plan.prior_state, &mut diagnostics) {
        Ok(graph) if !diagnostics.has_errors() => Ok((graph, inputs)),
        _ => Err(diagnostics),
    }
}

/// The value of a block in one instance of its module. No ephemeral resource is opened, so each is unknown.
pub(crate) fn block_value(
    walk: &Walk<'_>,
    resource: &ResourceNode<'_>,
    frame: FrameId,
    keys: &Keys,
    mut object: impl FnMut(&Subject<'_>) -> Option<Value>,
) -> Value {
    keys.collect(Missing::Unknown, |position| {
        if resource.mode() == ResourceMode::Ephemeral {
            return Some(Value::dynamic().with_marks(Marks::EPHEMERAL));
        }
        let addr = resource.instance(&walk.frame(resource.module, frame)?.addr, keys.key(position)).current();
        object(&Subject::new(walk, resource, Some(frame), &addr, &keys.each(position)))
    })
}
