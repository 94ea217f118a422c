//! One pass over the graph: the values that blocks have produced, and how every block but a resource produces them.
//!
//! Validating, planning and applying share this, and differ only in what answers for a resource. Each value is set
//! once, by the node that owns it, and read only by nodes that wait for that one.

mod assistants;
mod conditions;
mod deferral;
mod diagnose;
mod engine;
mod ephemeral;
mod evaluation;
mod frames;
mod ignore;
mod keys;
mod leases;
mod memory;
mod named;
mod propose;
mod providers;
mod provisioning;
mod scope;
mod stored;
mod subject;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::addr::{InstanceKey, ModuleInstance};
use terrane_base::{Diagnostic, Diagnostics};
use terrane_state::State;
use terrane_value::{Origins, Value};

use crate::Inputs;
use crate::graph::{Graph, Kind, ModuleId, NodeId};
pub use assistants::Assistants;
pub(crate) use assistants::{Explainer, FailedCreate, MadeChange, Observer, Source};
pub(crate) use conditions::Checks;
pub use conditions::{Rule, failure_text};
pub(crate) use deferral::Deferral;
pub use engine::{Engine, Peer};
pub use evaluation::{Evaluation, NameLookup, Names, RootScope};
pub(crate) use frames::Frames;
pub(crate) use ignore::dotted_key;
pub(crate) use keys::{Each, Keys, Missing};
pub(crate) use memory::{Memory, Tape};
pub use named::{declared_marks, settle};
pub(crate) use named::{deprecation, root_inputs};
pub(crate) use propose::{Prior, Proposal};
pub(crate) use scope::At;
pub(crate) use stored::stored_form;
pub(crate) use subject::Subject;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Every variable is unknown, and each module and block stands once for all its instances.
    Validate,
    Plan,
    Apply,
}

/// What becomes of a `count`, `for_each` or `enabled` that is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnknownKeys {
    Refuse,
    Defer,
    /// The instances in the state stand in. References to others give unknowns rather than errors.
    UseStored,
    /// One instance stands in, as it does for keys that are in error.
    Suppose,
}

pub(crate) struct Settings<'a> {
    pub stage: Stage,
    pub unknown_keys: UnknownKeys,
    /// The root variables, already converted. One that is left out is unknown.
    pub inputs: &'a Inputs,
    pub state: &'a State,
    /// What `plantimestamp()` gives; empty if there is no plan.
    pub timestamp: &'a str,
    /// Whether `uuid()` and its like give unknowns.
    pub impure_unknown: bool,
    /// Whether a failed precondition or postcondition is only a warning.
    pub conditions_warn: bool,
}

/// One value for each instance of a module.
type Slots = OnceLock<Box<[OnceLock<Value>]>>;

pub(crate) struct Walk<'a> {
    pub engine: &'a Engine,
    pub graph: &'a Graph<'a>,
    pub settings: Settings<'a>,
    pub checks: Checks,
    observers: Vec<Box<dyn Observer>>,
    /// Whether functions give the peers' answers, even those that a known value could overturn.
    pub classic: bool,
    /// In a run of several rounds, what passes between them.
    pub memory: Option<Arc<Memory>>,
    /// The ephemeral resources that are to stay open for a later round.
    pub kept_open: FxHashSet<NodeId>,
    frames: Vec<OnceLock<Frames>>,
    stored_calls: OnceLock<frames::StoredCalls>,
    /// The blocks and module entries whose keys are not known, and were taken from the state.
    borrowed_keys: Mutex<FxHashSet<NodeId>>,
    values: Vec<Slots>,
    /// For an output, its module call with only that output in it, in each instance of the calling module.
    narrowed: Vec<Slots>,
    /// Instances that are done while others of their block are not, by node, frame and key.
    early: Mutex<FxHashMap<(NodeId, usize, InstanceKey), Value>>,
    /// The origins of each resource's unknown attributes by path, so that its instances share them.
    origins: Vec<Mutex<FxHashMap<String, Origins>>>,
    /// For each resource, the module instances in which something of it is about to change.
    pending: Vec<OnceLock<FxHashSet<ModuleInstance>>>,
    deferrals: Vec<OnceLock<Deferral>>,
    configurations: Vec<OnceLock<Vec<providers::Configuration>>>,
    pub leases: leases::Leases,
    instances: AtomicUsize,
    diagnostics: Mutex<Diagnostics>,
}

impl<'a> Walk<'a> {
    pub fn new(engine: &'a Engine, graph: &'a Graph<'a>, settings: Settings<'a>) -> Self {
        fn each<T: Default>(count: usize) -> Vec<T> {
            std::iter::repeat_with(T::default).take(count).collect()
        }
        let nodes = graph.nodes.len();
        Self {
            engine,
            graph,
            settings,
            checks: Checks::default(),
            observers: (engine.assistants.observers)(),
            classic: false,
            frames: each(graph.modules.len()),
            stored_calls: OnceLock::new(),
            borrowed_keys: Mutex::default(),
            values: each(nodes),
            narrowed: each(nodes),
            early: Mutex::default(),
            origins: each(nodes),
            pending: each(nodes),
            deferrals: each(nodes),
            configurations: each(nodes),
            leases: leases::Leases::default(),
            memory: None,
            kept_open: FxHashSet::default(),
            instances: AtomicUsize::new(0),
            diagnostics: Mutex::default(),
        }
    }

    /// Runs a node that is no resource or import, and says whether it succeeded.
    pub fn visit(&self, node: NodeId) -> bool {
        let mut found = Diagnostics::new();
        let module = self.graph.nodes[node].module;
        let frames = 0..self.frames(module).map_or(0, |frames| frames.all.len());
        let evaluated = frames.clone().filter(|&frame| !self.is_overridden(module, frame));
        let mut deferral = self.inherited_deferral(node);
        match &self.graph.nodes[node].kind {
            Kind::Entry => self.enter(node, &mut deferral, &mut found),
            Kind::Exit => self.exit(node),
            Kind::Variable(variable) => frames.for_each(|frame| self.variable(node, frame, variable, &mut found)),
            Kind::Local(local) => {
                for frame in evaluated {
                    let evaluate = |at: At<'_, '_>| at.value(&local.expr, &mut found);
                    let value = self.remembering(node, self.frame(module, frame), self.at(node, frame), evaluate);
                    self.set(node, frame, value);
                }
            }
            Kind::Output(output) => frames.for_each(|frame| self.output(node, frame, output, &mut found)),
            Kind::Check(check) => evaluated.for_each(|frame| self.assertions(node, frame, check, &mut found)),
            Kind::Provider(_) if self.is_overridden(module, 0) => {}
            Kind::Provider(provider) => self.provider_block(node, provider, &mut deferral, &mut found),
            Kind::Resource(_) | Kind::Import(_) => {}
        }
        self.checks.visited(self.graph, node);
        self.defer(node, deferral);
        self.report(found)
    }

    /// Whether this instance of a module is replaced by a stand-in. It then has only its variables and outputs.
    fn is_overridden(&self, module: ModuleId, frame: usize) -> bool {
        self.overriding_outputs(module, frame).is_some()
    }

    fn overriding_outputs(&self, module: ModuleId, frame: usize) -> Option<&Value> {
        if self.settings.stage == Stage::Validate {
            return None;
        }
        self.engine.stand_ins.as_ref()?.module_outputs(&self.frame(module, frame)?.addr)
    }

    pub fn observe(&self, mut tell: impl FnMut(&dyn Observer)) {
        self.observers.iter().for_each(|observer| tell(&**observer));
    }

    pub fn explainer(&self) -> &'static dyn Explainer {
        self.engine.assistants.explainer
    }

    /// Keeps diagnostics, and says whether they are free of errors.
    pub fn report(&self, found: impl Into<Diagnostics>) -> bool {
        let found = found.into();
        let sound = !found.has_errors();
        if !found.is_empty() {
            self.diagnostics.lock().extend(found);
        }
        sound
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.lock().has_errors()
    }

    pub fn take_diagnostics(&self) -> Diagnostics {
        let mut diagnostics = std::mem::take(&mut *self.diagnostics.lock());
        diagnostics.tidy();
        diagnostics
    }

    /// A node's value in one instance of its module. For an exit, that is the calling module.
    pub fn value(&self, node: NodeId, frame: usize) -> Option<&Value> {
        self.values[node].get()?.get(frame)?.get()
    }

    pub fn set(&self, node: NodeId, frame: usize, value: Value) {
        let module = &self.graph.nodes[node].module;
        let owner = match self.graph.nodes[node].kind {
            Kind::Exit => self.graph.modules[*module].caller.map_or(*module, |(parent, _)| parent),
            _ => *module,
        };
        if let Some(slot) = self.slots(&self.values[node], owner).get(frame) {
            _ = slot.set(value);
        }
    }

    pub fn set_early(&self, node: NodeId, frame: usize, key: &InstanceKey, value: Value) {
        self.early.lock().insert((node, frame, key.clone()), value);
    }

    pub fn set_pending(&self, node: NodeId, modules: impl Iterator<Item = ModuleInstance>) {
        _ = self.pending[node].set(modules.collect());
    }

    /// Whether a resource's changes delay a read in this instance of this module. Those in other instances of the
    /// reader's own module do not concern it.
    pub fn delays(&self, node: NodeId, module: ModuleId, instance: &ModuleInstance) -> bool {
        let is_sibling = self.graph.nodes[node].module == module;
        self.pending[node].get().is_some_and(|it| if is_sibling { it.contains(instance) } else { !it.is_empty() })
    }

    fn slots<'s>(&self, slots: &'s Slots, module: usize) -> &'s [OnceLock<Value>] {
        slots.get_or_init(|| {
            self.frames(module).iter().flat_map(|frames| &frames.all).map(|_| OnceLock::new()).collect()
        })
    }

    /// The error that ends a run which was asked to stop.
    pub fn interruption(&self) -> Option<Diagnostic> {
        self.engine.stop.is_requested().then(|| {
            let error = Diagnostic::error("interrupted", "Operation cancelled");
            match self.settings.stage {
                Stage::Apply => error
                    .detail("The run was interrupted. Operations that had started were finished and recorded.")
                    .help("Apply again to do the rest."),
                _ => error.detail("The run was interrupted. Nothing was changed."),
            }
        })
    }
}
