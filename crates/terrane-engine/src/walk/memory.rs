//! What a command remembers from one round to the next, so that a value is the same for all its users.
//!
//! The results of `uuid()`, `timestamp()` and `bcrypt()` are recorded as they are drawn, and played back when the same
//! local, module argument or output is evaluated again. Ephemeral resources that a later round needs stay open.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use terrane_base::addr::{InstanceAddr, ModuleInstance};
use terrane_eval::Draws;
use terrane_state::{Drawn, State};
use terrane_value::Value;

use super::ModuleScope;
use super::leases::Leases;
use crate::graph::{Graph, NodeId};

#[derive(Default)]
pub(crate) struct Memory {
    pub leases: Leases,
    /// The results of the ephemeral instances that `leases` holds.
    pub opened: Mutex<BTreeMap<InstanceAddr, Value>>,
    /// By [`draws_key`].
    pub drawn: Mutex<BTreeMap<String, Drawn>>,
}

impl Memory {
    /// What a new command knows of a run that has had so many rounds.
    pub fn of_run(earlier_rounds: u32, state: &State) -> Self {
        match &state.notes.unfinished {
            Some(run) if earlier_rounds > 0 => Self { drawn: Mutex::new(run.drawn.clone()), ..Self::default() },
            _ => Self::default(),
        }
    }
}

/// The impure calls of one evaluation: those of an earlier one are played back, and any further ones recorded.
#[derive(Default)]
pub(crate) struct RecordedCalls {
    drawn: Mutex<Drawn>,
    calls: Mutex<BTreeMap<String, usize>>,
}

impl RecordedCalls {
    pub fn playing(drawn: Drawn) -> Self {
        Self { drawn: Mutex::new(drawn), calls: Mutex::default() }
    }

    pub fn into_drawn(self) -> Drawn {
        self.drawn.into_inner()
    }
}

impl Draws for RecordedCalls {
    fn recall(&self, function: &str) -> Option<Value> {
        let mut calls = self.calls.lock();
        let earlier_calls = calls.entry(function.to_owned()).or_default();
        *earlier_calls += 1;
        self.drawn.lock().get(function)?.get(*earlier_calls - 1).map(|text| Value::string(&**text))
    }

    fn note(&self, function: &str, result: &Value) {
        if let Some(text) = result.as_str() {
            self.drawn.lock().entry(function.to_owned()).or_default().push(text.to_owned());
        }
    }
}

/// The name under which a node's draws in one module instance are kept.
pub(crate) fn draws_key(graph: &Graph<'_>, node: NodeId, module: &ModuleInstance) -> String {
    if module.is_root() {
        return graph.name(node);
    }
    format!("{} in {module}", graph.name(node))
}

/// Evaluates an expression of `node`, in this instance of its module, with the draws that it has had before.
pub(super) fn with_earlier_draws<T>(
    scope: ModuleScope<'_>,
    node: NodeId,
    module: &ModuleInstance,
    evaluate: impl FnOnce(ModuleScope<'_>) -> T,
) -> T {
    let Some(memory) = &scope.walk.memory else { return evaluate(scope) };
    let key = draws_key(scope.walk.graph, node, module);
    let calls = RecordedCalls::playing(memory.drawn.lock().get(&key).cloned().unwrap_or_default());
    let result = evaluate(scope.with_draws(&calls));
    let drawn = calls.into_drawn();
    if scope.walk.purpose().is_applying() && !drawn.is_empty() {
        memory.drawn.lock().insert(key, drawn);
    }
    result
}
