//! Where a walk keeps what its nodes have produced. Each slot is set once.

use std::sync::OnceLock;

use index_vec::IndexVec;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::addr::{InstanceKey, ModuleInstance};
use terrane_value::{Origin, Origins, Type, Value};

use super::{FrameId, Frames};
use crate::graph::{Graph, Kind, ModuleId, NodeId, ResourceNode};

/// One value for each instance of a module.
type Slots = OnceLock<IndexVec<FrameId, OnceLock<Value>>>;

pub(crate) struct Values {
    frames: IndexVec<ModuleId, OnceLock<Frames>>,
    values: IndexVec<NodeId, Slots>,
    /// For an output, its module call with only that output in it, in each instance of the calling module.
    narrowed_calls: IndexVec<NodeId, Slots>,
    /// Instances that are done while others of their block are not.
    early: Mutex<FxHashMap<(NodeId, FrameId, InstanceKey), Value>>,
    /// The origins of each resource's unknown attributes by path, so that its instances share them.
    origins: IndexVec<NodeId, Mutex<FxHashMap<String, Origins>>>,
    /// For each resource, the module instances in which something of it is about to change.
    changing: IndexVec<NodeId, OnceLock<FxHashSet<ModuleInstance>>>,
}

impl Values {
    pub fn new(graph: &Graph<'_>) -> Self {
        Self {
            frames: graph.modules.iter().map(|_| OnceLock::new()).collect(),
            values: graph.per_node(),
            narrowed_calls: graph.per_node(),
            early: Mutex::default(),
            origins: graph.per_node(),
            changing: graph.per_node(),
        }
    }

    pub fn frames(&self, module: ModuleId) -> Option<&Frames> {
        self.frames[module].get()
    }

    pub fn set_frames(&self, module: ModuleId, frames: Frames) {
        _ = self.frames[module].set(frames);
    }

    pub fn get(&self, node: NodeId, frame: FrameId) -> Option<&Value> {
        self.values[node].get()?.get(frame)?.get()
    }

    pub fn set(&self, graph: &Graph<'_>, node: NodeId, frame: FrameId, value: Value) {
        let owner = match (&graph.nodes[node].kind, graph.module_of(node).caller) {
            (Kind::Exit, Some(caller)) => caller.module,
            _ => graph.nodes[node].module,
        };
        if let Some(slot) = self.slot(&self.values[node], owner, frame) {
            _ = slot.set(value);
        }
    }

    /// Where to keep the value of the call with only this output, in one frame of the calling module.
    pub fn narrowed_call(&self, output: NodeId, caller: ModuleId, frame: FrameId) -> Option<&OnceLock<Value>> {
        self.slot(&self.narrowed_calls[output], caller, frame)
    }

    fn slot<'s>(&self, slots: &'s Slots, module: ModuleId, frame: FrameId) -> Option<&'s OnceLock<Value>> {
        let frames = self.frames(module).into_iter().flat_map(|frames| &frames.all);
        slots.get_or_init(|| frames.map(|_| OnceLock::new()).collect()).get(frame)
    }

    pub fn early(&self, node: NodeId, frame: FrameId, key: InstanceKey) -> Option<Value> {
        self.early.lock().get(&(node, frame, key)).cloned()
    }

    pub fn set_early(&self, node: NodeId, frame: FrameId, key: InstanceKey, value: Value) {
        self.early.lock().insert((node, frame, key), value);
    }

    pub fn changing(&self, node: NodeId) -> Option<&FxHashSet<ModuleInstance>> {
        self.changing[node].get()
    }

    pub fn set_changing(&self, node: NodeId, modules: FxHashSet<ModuleInstance>) {
        _ = self.changing[node].set(modules);
    }

    /// Gives each unknown in an object the attribute that it is as its origin.
    pub fn with_origins(&self, resource: &ResourceNode<'_>, object: &Value) -> Value {
        if object.is_wholly_known() {
            return object.clone();
        }
        let mut cache = self.origins[resource.node].lock();
        stamp(object, &mut String::new(), &mut |path| {
            if let Some(origins) = cache.get(path) {
                return origins.clone();
            }
            let origins = Origins::from(Origin::Attribute { block: resource.addr.clone(), path: path.into() });
            cache.insert(path.to_owned(), origins.clone());
            origins
        })
    }
}

fn stamp(value: &Value, path: &mut String, origins: &mut impl FnMut(&str) -> Origins) -> Value {
    if let Some(unknown) = value.as_unknown() {
        let origins = origins(path.trim_start_matches('.'));
        return Value::refined(unknown.ty.clone(), unknown.refinements.clone(), origins).with_marks(value.marks());
    }
    let names = match (value.ty(), value.as_entries()) {
        (Type::Object(_), Some(entries)) => Some(entries.keys()),
        _ => None,
    };
    let children = value.children().iter().enumerate().map(|(position, child)| {
        if child.is_wholly_known() {
            return child.clone();
        }
        let length = path.len();
        match names {
            Some(names) => path.extend([".", &names[position]]),
            None => path.push_str("[*]"),
        }
        let stamped = stamp(child, path, origins);
        path.truncate(length);
        stamped
    });
    value.with_children(children.collect())
}
