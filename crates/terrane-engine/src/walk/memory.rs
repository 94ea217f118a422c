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

use super::leases::Leases;
use super::{At, Stage, Walk};
use crate::graph::NodeId;

#[derive(Default)]
pub(crate) struct Memory {
    pub leases: Leases,
    /// The results of the ephemeral instances that `leases` holds.
    pub opened: Mutex<BTreeMap<InstanceAddr, Value>>,
    /// By [`Walk::drawer`].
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
pub(crate) struct Tape {
    drawn: Mutex<Drawn>,
    calls: Mutex<BTreeMap<String, usize>>,
}

impl Tape {
    pub fn playing(drawn: Drawn) -> Self {
        Self { drawn: Mutex::new(drawn), calls: Mutex::default() }
    }

    pub fn into_drawn(self) -> Drawn {
        self.drawn.into_inner()
    }
}

impl Draws for Tape {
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

impl<'a> Walk<'a> {
    /// The name under which a node's draws in one module instance are kept.
    pub fn drawer(&self, node: NodeId, module: &ModuleInstance) -> String {
        if module.is_root() {
            return self.graph.name(node);
        }
        format!("{} in {module}", self.graph.name(node))
    }

    /// Evaluates an expression of `node`, in this instance of its module, with the draws that it has had before.
    pub fn remembering<T>(
        &self,
        node: NodeId,
        frame: Option<&super::frames::Frame>,
        at: At<'_, 'a>,
        evaluate: impl FnOnce(At<'_, 'a>) -> T,
    ) -> T {
        let (Some(memory), Some(frame)) = (&self.memory, frame) else { return evaluate(at) };
        let drawer = self.drawer(node, &frame.addr);
        let tape = Tape::playing(memory.drawn.lock().get(&drawer).cloned().unwrap_or_default());
        let result = evaluate(at.with_draws(&tape));
        let drawn = tape.into_drawn();
        if self.settings.stage == Stage::Apply && !drawn.is_empty() {
            memory.drawn.lock().insert(drawer, drawn);
        }
        result
    }
}
