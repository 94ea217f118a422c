//! Working out the keys of a block or module call. Every walk does it through [`expand`].

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::addr::{InstanceKey, ModuleInstance, ResourceAddr};
use terrane_base::{Diagnostics, Failed, Name};
use terrane_config::Repetition;
use terrane_state::State;

use super::argument::Argument;
use super::{Keys, MAX_INSTANCES};
use crate::graph::{Graph, NodeId, Repeating};
use crate::walk::purpose::UnknownKeys;
use crate::walk::{FrameId, ModuleScope, Purpose, Walk, memory};

/// The keys that the state has for each module call, by the instance of the calling module and the call's name.
type StoredCalls = FxHashMap<(ModuleInstance, Name), Vec<InstanceKey>>;

#[derive(Default)]
pub(crate) struct Expansion {
    instances: AtomicUsize,
    /// The blocks and module entries whose keys are not known, and were taken from the state.
    borrowers: Mutex<FxHashSet<NodeId>>,
    stored_calls: OnceLock<StoredCalls>,
}

impl Expansion {
    /// Whether the block's keys are all that it will have: none of them, or of those upstream, came from the state.
    pub fn has_final_keys(&self, graph: &Graph<'_>, node: NodeId) -> bool {
        let feeding = graph.with_ancestors([node]);
        !self.borrowers.lock().iter().any(|&borrower| feeding[borrower])
    }
}

/// The keys of a resource block or a module's entry, in one frame of the module that they are written in.
///
/// Keys that are not known are taken from the state where the walk's purpose says so. They stay unknown otherwise, or
/// if the state has none.
pub fn expand(walk: &Walk<'_>, node: NodeId, frame: FrameId, diagnostics: &mut Diagnostics) -> Result<Keys, Failed> {
    let Some(Repeating { module, repetition }) = walk.graph.repeating(node) else { return Ok(Keys::Single) };
    let Some(instance) = walk.frame(module, frame).map(|frame| &frame.addr) else { return Ok(Keys::Disabled) };
    let scope = ModuleScope::new(walk, module, frame).of_node(node);
    let keys = memory::with_earlier_draws(scope, node, instance, |scope| evaluate(scope, repetition, diagnostics))?;
    let Keys::Unknown(origins) = keys else { return Ok(keys) };

    let resource = walk.graph.resource(node);
    // An apply has no step that would wait for a resource's keys: what it does not change is as it is stored.
    let is_left_as_stored = resource.is_some() && walk.purpose().is_applying();
    if walk.purpose().unknown_keys() != UnknownKeys::UseStored && !is_left_as_stored {
        return Ok(Keys::Unknown(origins));
    }
    walk.expansion.borrowers.lock().insert(node);
    let state = walk.start.state;
    if let Some(resource) = resource {
        let stored =
            state.resource(&ResourceAddr { module: instance.clone(), resource: resource.addr.resource.clone() });
        return Ok(Keys::stored(repetition, stored.into_iter().flat_map(|stored| stored.instances.keys()), origins));
    }
    let calls = walk.expansion.stored_calls.get_or_init(|| stored_calls(state));
    let stored = walk.graph.module_of(node).caller.and_then(|it| calls.get(&(instance.clone(), it.call.name.clone())));
    Ok(Keys::stored(repetition, stored.into_iter().flatten(), origins))
}

fn stored_calls(state: &State) -> StoredCalls {
    let mut calls = StoredCalls::default();
    for steps in state.resources().map(|(addr, _)| addr.module.steps()) {
        for (depth, step) in steps.iter().enumerate() {
            let caller = steps[..depth].iter().cloned().collect();
            calls.entry((caller, step.call.clone())).or_default().push(step.key.clone());
        }
    }
    calls
}

/// Keys for which the state cannot stand in, such as those of a `provider` block.
pub(crate) fn evaluate(
    scope: ModuleScope<'_>,
    repetition: &Repetition,
    diagnostics: &mut Diagnostics,
) -> Result<Keys, Failed> {
    if scope.is_overridden() {
        return Ok(Keys::Disabled);
    }
    let keys = declared(scope, repetition, diagnostics);
    if scope.walk.purpose().unknown_keys() == UnknownKeys::Suppose {
        return Ok(Keys::or_supposed(keys.ok(), repetition));
    }
    keys
}

/// The keys as the argument gives them, with nothing in the place of unknown ones.
pub fn declared(
    scope: ModuleScope<'_>,
    repetition: &Repetition,
    diagnostics: &mut Diagnostics,
) -> Result<Keys, Failed> {
    let Some(expr) = repetition.expr() else { return Ok(Keys::Single) };
    let value = scope.try_value(expr, diagnostics)?;
    let argument = Argument { name: repetition.keyword().unwrap_or_default(), expr, value: &value };
    let keys = match repetition {
        _ if value.marks().is_ephemeral() => Err(argument
            .invalid("is ephemeral, but instances are recorded in the plan and the state")
            .help("Decide the instances from values that are not ephemeral.")),
        // Only a plan can tell whether such a value has a type that will do.
        _ if value.is_unknown() && scope.walk.purpose() == Purpose::Validate && !value.is_sensitive() => {
            Ok(Keys::Unknown(value.origins()))
        }
        Repetition::Count(_) => argument.count(),
        Repetition::ForEach(_) => argument.for_each(),
        _ => argument.enabled(),
    };
    let keys = keys.map_err(|error| diagnostics.fail(error))?;
    let earlier = scope.walk.expansion.instances.fetch_add(keys.len(), Ordering::Relaxed);
    if earlier + keys.len() > MAX_INSTANCES {
        return Err(diagnostics.fail(argument.too_many()));
    }
    Ok(keys)
}
