//! The instances of modules, and the values of module calls.

use std::ops::Range;

use rustc_hash::FxHashMap;
use terrane_base::Diagnostics;
use terrane_base::addr::{InstanceKey, ModuleInstance};
use terrane_config::{ModuleCall, Repetition};
use terrane_value::{Origins, Type, Value};

use super::{At, Deferral, Each, Keys, Missing, Stage, UnknownKeys, Walk};
use crate::Owner;
use crate::graph::{ModuleId, NodeId};

/// The keys that the state has for each call, in each instance of the calling module.
pub(super) type StoredCalls = FxHashMap<(ModuleInstance, terrane_base::Name), Vec<InstanceKey>>;

/// One instance of a module.
pub(crate) struct Frame {
    pub addr: ModuleInstance,
    /// The address with `[*]` for keys that are not known; nothing if all are.
    pub pattern: Option<String>,
    /// Which instance of the calling module it is in.
    pub parent: usize,
    /// What the call's arguments see.
    pub each: Each,
}

#[derive(Default)]
pub(crate) struct Frames {
    pub all: Vec<Frame>,
    /// For each instance of the calling module: the call's keys, and its frames. Unknown keys have one frame.
    pub calls: Vec<(Keys, Range<usize>)>,
    by_addr: FxHashMap<ModuleInstance, usize>,
}

impl Frame {
    /// What goes before a name in this instance.
    pub fn prefix(&self) -> String {
        self.pattern.as_ref().map_or_else(|| self.addr.prefix(), |pattern| format!("{pattern}."))
    }
}

impl Frames {
    pub fn find(&self, addr: &ModuleInstance) -> Option<usize> {
        self.by_addr.get(addr).copied()
    }

    pub fn are_known(&self) -> bool {
        self.by_addr.len() == self.all.len()
    }

    fn push(&mut self, frame: Frame) {
        if frame.pattern.is_none() {
            self.by_addr.insert(frame.addr.clone(), self.all.len());
        }
        self.all.push(frame);
    }
}

impl Walk<'_> {
    pub fn frames(&self, module: ModuleId) -> Option<&Frames> {
        self.frames[module].get()
    }

    pub fn frame(&self, module: ModuleId, frame: usize) -> Option<&Frame> {
        self.frames(module)?.all.get(frame)
    }

    pub(super) fn enter(&self, node: NodeId, deferral: &mut Option<Deferral>, diagnostics: &mut Diagnostics) {
        let module = self.graph.nodes[node].module;
        let mut frames = Frames::default();
        let Some((caller, call)) = self.graph.modules[module].caller else {
            frames.push(Frame { addr: ModuleInstance::root(), pattern: None, parent: 0, each: Each::None });
            _ = self.frames[module].set(frames);
            return;
        };
        for (parent, outer) in self.frames(caller).iter().flat_map(|frames| &frames.all).enumerate() {
            let evaluate = |at: At<'_, '_>| at.keys(&call.repetition, diagnostics);
            let Some(keys) = self.remembering(node, Some(outer), self.at_module(caller, parent), evaluate) else {
                return;
            };
            let keys = match keys {
                Keys::Single if self.settings.stage == Stage::Validate => keys,
                _ if self.settings.stage == Stage::Validate => Keys::Unknown(Origins::none()),
                Keys::Unknown(origins) if self.settings.unknown_keys == UnknownKeys::UseStored => {
                    self.note_borrowed_keys(node);
                    self.stored_module_keys(&outer.addr, call, origins)
                }
                Keys::Unknown(origins) => {
                    let owner = Owner::Module(self.graph.name(node));
                    let unknown = self.unknown_keys(node, owner, &call.repetition, &origins, deferral);
                    if diagnostics.keep(unknown).is_none() {
                        return;
                    }
                    Keys::Unknown(origins)
                }
                known => known,
            };
            let first = frames.all.len();
            let pattern = |key: &dyn std::fmt::Display| format!("{}module.{}{key}", outer.prefix(), call.name);
            if let Keys::Unknown(origins) = &keys {
                let key = if matches!(call.repetition, Repetition::Enabled(_)) { "" } else { "[*]" };
                let (addr, each) =
                    (outer.addr.child(&call.name, InstanceKey::None), Each::placeholder(&call.repetition, origins));
                frames.push(Frame { addr, pattern: Some(pattern(&key)), parent, each });
            }
            for position in 0..keys.len() {
                let key = keys.key(position);
                let pattern = outer.pattern.as_ref().map(|_| pattern(&key));
                frames.push(Frame {
                    addr: outer.addr.child(&call.name, key),
                    pattern,
                    parent,
                    each: keys.each(position),
                });
            }
            frames.calls.push((keys, first..frames.all.len()));
        }
        _ = self.frames[module].set(frames);
    }

    fn stored_module_keys(&self, outer: &ModuleInstance, call: &ModuleCall, origins: Origins) -> Keys {
        let stored = self.stored_calls.get_or_init(|| {
            let mut calls = StoredCalls::default();
            for steps in self.settings.state.resources().map(|(addr, _)| addr.module.steps()) {
                for (depth, step) in steps.iter().enumerate() {
                    let caller = steps[..depth].iter().cloned().collect();
                    calls.entry((caller, step.call.clone())).or_default().push(step.key.clone());
                }
            }
            calls
        });
        Keys::stored(&call.repetition, stored.get(&(outer.clone(), call.name.clone())).into_iter().flatten(), origins)
    }

    pub(super) fn exit(&self, node: NodeId) {
        let module = self.graph.nodes[node].module;
        let outputs: Vec<_> = self.graph.modules[module].outputs.iter().map(|(name, node)| (*name, *node)).collect();
        for parent in 0..self.frames(module).map_or(0, |frames| frames.calls.len()) {
            self.set(node, parent, self.call_value(module, parent, &outputs));
        }
    }

    /// The value of a module call with only one of its outputs, which is ready before the rest may be.
    pub(super) fn narrowed_call(&self, module: ModuleId, parent: usize, output: NodeId) -> Option<&Value> {
        let crate::graph::Kind::Output(config) = &self.graph.nodes[output].kind else { return None };
        let slot = self.slots(&self.narrowed[output], self.graph.modules[module].caller?.0).get(parent)?;
        Some(slot.get_or_init(|| self.call_value(module, parent, &[(&config.name, output)])))
    }

    fn call_value(&self, module: ModuleId, parent: usize, outputs: &[(&str, NodeId)]) -> Value {
        let Some((keys, frames)) = self.frames(module).and_then(|frames| frames.calls.get(parent)) else {
            return Value::dynamic();
        };
        if self.settings.stage == Stage::Validate {
            let object = Type::object(outputs.iter().map(|(name, _)| (*name, Type::Dynamic)));
            return Value::unknown(match self.graph.modules[module].caller.map(|(_, call)| &call.repetition) {
                Some(Repetition::Count(_)) => Type::list(object),
                Some(Repetition::ForEach(_)) => Type::map(object),
                _ => object,
            });
        }
        keys.collect(Missing::Unknown, |position| {
            let value = |node| self.value(node, frames.start + position).cloned().unwrap_or_else(Value::dynamic);
            Some(Value::object(outputs.iter().map(|(name, node)| (*name, value(*node)))))
        })
    }
}
