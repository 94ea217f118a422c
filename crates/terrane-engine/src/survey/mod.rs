//! The walk of `check`: what a plan would know in a new environment, worked out from the schemas alone.
//!
//! Two kinds of unknown meet here. One with origins is unknown to a plan too. One with none, such as a variable with no
//! value or what a data source reads, is known to a plan and only hidden from this walk. A block whose keys are unknown,
//! in either way, is supposed to have one instance, so that what uses it is still looked at.

mod known;
mod objects;
mod vantage;

use std::sync::Arc;

use parking_lot::Mutex;
use terrane_base::addr::{ProviderSource, ResourceMode};
use terrane_base::{Diagnostic, Diagnostics, Span};
use terrane_config::{ImportId, Repetition};
use terrane_provider::{Provider, ProviderSchema, Providers};
use terrane_state::State;
use terrane_syntax::Expr;
use terrane_value::{Origins, Type};

use crate::graph::{Graph, Kind, ModuleId, NodeId, ResourceNode};
use crate::scheduler::{self, Progress, Work};
use crate::trace::trace_unknown;
use crate::walk::{Keys, Settings, Stage, UnknownKeys, Walk, root_inputs};
use crate::{Chain, Engine, Inputs};
pub use vantage::Vantage;

const NOT_STARTED: &str = "provider-not-started";

pub struct Survey<'w, 'a> {
    pub faults: Vec<KeysFault>,
    /// With the variables as they are given, and with none of them settled, not even by a default.
    walks: [&'w Walk<'a>; 2],
}

/// An argument that cannot decide a block's instances in a new environment.
pub struct KeysFault {
    /// The block, module call, provider or import.
    pub owner: String,
    /// Whether the owner is a resource, data source or module call.
    pub has_instances: bool,
    pub keyword: &'static str,
    pub expr: Expr,
    pub problem: KeysProblem,
}

pub enum KeysProblem {
    Unknown { origins: Origins, chain: Chain },
    WrongType { ty: Type, error: Diagnostic },
}

impl Engine {
    /// Hands the survey to `inspect`, with the errors and warnings of a validation in which no provider has a say.
    /// There is no survey if the graph cannot be built. No provider is started, but to fetch a schema that is not cached.
    pub fn survey<T>(&self, variables: &Inputs, inspect: impl FnOnce(Option<Survey<'_, '_>>, Diagnostics) -> T) -> T {
        let engine = Engine { providers: Arc::new(SchemasOnly(self.providers.clone())), ..self.clone() };
        let (state, mut diagnostics) = (State::default(), Diagnostics::new());
        let given = root_inputs(&engine.config, variables, false, &mut diagnostics);
        let Some(graph) = Graph::build(&engine.config, &*engine.providers, &state, &mut diagnostics) else {
            return inspect(None, diagnostics);
        };
        diagnostics.extend(engine.validate_graph(&graph).into_iter().filter(|found| found.code != NOT_STARTED));
        let (timestamp, none) = (format!("{:.0}", jiff::Timestamp::now()), Inputs::new());
        let run = |inputs| {
            let settings = Settings {
                stage: Stage::Plan,
                unknown_keys: UnknownKeys::Suppose,
                inputs,
                state: &state,
                timestamp: &timestamp,
                impure_unknown: true,
                conditions_warn: true,
            };
            let walk = Walk::new(&engine, &graph, settings);
            let surveyor = Surveyor { walk: &walk, faults: Mutex::default() };
            scheduler::run(&graph.dag, engine.parallelism, &surveyor);
            let faults = surveyor.faults.into_inner();
            (walk, faults)
        };
        let (walk, mut faults) = run(&given);
        let open = (!given.is_empty()).then(|| run(&none).0);
        faults.sort_by(|a: &KeysFault, b| (a.expr.span(), &a.owner).cmp(&(b.expr.span(), &b.owner)));
        inspect(Some(Survey { faults, walks: [&walk, open.as_ref().unwrap_or(&walk)] }), diagnostics)
    }
}

impl<'w, 'a> Survey<'w, 'a> {
    /// Every instance of every module, with the variables as they are given.
    pub fn as_given(&self) -> impl Iterator<Item = Vantage<'w, 'a>> {
        Vantage::all(self.walks[0])
    }

    /// Every instance of every module, for any values of the root variables.
    pub fn for_any_input(&self) -> impl Iterator<Item = Vantage<'w, 'a>> {
        Vantage::all(self.walks[1])
    }
}

/// Errors of evaluation are dropped: a supposed instance causes some that no plan would have. They give hidden values.
struct Surveyor<'w, 'a> {
    walk: &'w Walk<'a>,
    faults: Mutex<Vec<KeysFault>>,
}

impl Work for Surveyor<'_, '_> {
    type Batch = ();

    fn start(&self, node: NodeId) -> Progress<()> {
        let (walk, graph) = (self.walk, self.walk.graph);
        let module = graph.nodes[node].module;
        match &graph.nodes[node].kind {
            Kind::Resource(resource) => self.resource(node, resource),
            Kind::Provider(provider) => {
                let for_each = provider.config.and_then(|block| block.for_each.clone());
                self.keys(node, module, &for_each.map_or(Repetition::Single, Repetition::ForEach));
            }
            Kind::Import(import) => {
                let (ImportId::Id(id) | ImportId::Identity(id)) = &import.id;
                let arguments = import.for_each.iter().map(|expr| ("for_each", expr)).chain([("id", id)]);
                _ = arguments.into_iter().any(|(keyword, expr)| self.import_argument(node, keyword, expr));
            }
            Kind::Entry => {
                graph.modules[module]
                    .caller
                    .into_iter()
                    .for_each(|(parent, call)| _ = self.keys(node, parent, &call.repetition));
                walk.visit(node);
            }
            _ => _ = walk.visit(node),
        }
        Progress::Done(true)
    }
}

impl<'a> Surveyor<'_, 'a> {
    /// The keys in each instance of the module that they are written in. Only the first fault is noted.
    fn keys(&self, node: NodeId, module: ModuleId, repetition: &Repetition) -> Vec<Keys> {
        let mut is_noted = false;
        let frames = 0..self.walk.frames(module).map_or(0, |frames| frames.all.len());
        let keys = frames.map(|frame| {
            let (at, mut found) = (self.walk.at_module(module, frame), Diagnostics::new());
            let keys = at.declared_keys(repetition, &mut found);
            if let Some((keyword, expr)) = repetition.keyword().zip(repetition.expr()).filter(|_| !is_noted) {
                let problem = match (&keys, found.into_iter().find(|found| found.code == "count-type")) {
                    (Some(Keys::Unknown(origins)), _) if !origins.is_empty() => {
                        Some(self.unknown(node, expr.span(), origins.clone()))
                    }
                    (_, error) => error.map(|error| KeysProblem::WrongType {
                        ty: at.value(expr, &mut Diagnostics::new()).ty().clone(),
                        error,
                    }),
                };
                is_noted = problem.map(|problem| self.note(node, keyword, expr, problem)).is_some();
            }
            Keys::or_supposed(keys, repetition)
        });
        keys.collect()
    }

    fn import_argument(&self, node: NodeId, keyword: &'static str, expr: &Expr) -> bool {
        let chain = trace_unknown(self.walk, node, expr.span());
        let is_unknown = !chain.hops.is_empty();
        if is_unknown {
            let origins = self.walk.at(node, 0).value(expr, &mut Diagnostics::new()).origins();
            self.note(node, keyword, expr, KeysProblem::Unknown { origins, chain });
        }
        is_unknown
    }

    fn unknown(&self, node: NodeId, span: &Span, origins: Origins) -> KeysProblem {
        KeysProblem::Unknown { origins, chain: trace_unknown(self.walk, node, span) }
    }

    fn note(&self, node: NodeId, keyword: &'static str, expr: &Expr, problem: KeysProblem) {
        let graph = self.walk.graph;
        self.faults.lock().push(KeysFault {
            owner: graph.name(node),
            has_instances: graph.resource(node).is_some() || matches!(graph.nodes[node].kind, Kind::Entry),
            keyword,
            expr: expr.clone(),
            problem,
        });
    }

    fn resource(&self, node: NodeId, resource: &ResourceNode<'a>) {
        let (walk, module) = (self.walk, self.walk.graph.nodes[node].module);
        let Some(block) = resource.config else { return };
        let keys = self.keys(node, module, &block.repetition);
        let is_read = resource.mode() == ResourceMode::Data && keys.iter().any(|keys| keys.len() > 0);
        let delaying = if is_read { walk.graph.delaying(node) } else { Vec::new() };
        for (frame, keys) in keys.iter().enumerate() {
            walk.set(
                node,
                frame,
                walk.answer((node, resource), frame, keys, |subject| objects::foresee(subject, &delaying)),
            );
        }
        let frames = walk.frames(module).into_iter().flat_map(|frames| &frames.all);
        walk.set_pending(
            node,
            frames.zip(&keys).filter(|(_, keys)| keys.len() > 0).map(|(frame, _)| frame.addr.clone()),
        );
    }
}

struct SchemasOnly(Arc<dyn Providers>);

impl Providers for SchemasOnly {
    fn schema(&self, source: &ProviderSource) -> Result<Arc<ProviderSchema>, Diagnostic> {
        self.0.schema(source)
    }

    fn start(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        if source.is_builtin() {
            self.0.start(source)
        } else {
            Err(Diagnostic::error(NOT_STARTED, "Provider not started"))
        }
    }

    fn version(&self, source: &ProviderSource) -> Option<String> {
        self.0.version(source)
    }
}
