//! Evaluating the configuration again with a plan's values, so that a fresh plan and a saved one are explained alike.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::Diagnostics;
use terrane_base::addr::{BlockAddr, ModuleInstance, ObjectAddr, ResourceMode};
use terrane_state::State;
use terrane_syntax::Expr;
use terrane_value::{Marks, Origin, Origins, Type, Value};

use super::changes::{changed_parts, from_to};
use super::{Chain, Hop, HopKind, Interest, Tracer, differs};
use crate::graph::{Graph, Kind, NodeId, ROOT, ResourceNode};
use crate::plan::find_change;
use crate::scheduler::{self, Progress, Work};
use crate::walk::{Deferral, Keys, Settings, Stage, Subject, UnknownKeys, Walk, root_inputs};
use crate::{Action, Engine, Inputs, Mode, Plan};

/// A plan with the values behind it.
pub struct Replay<'w, 'a> {
    plan: &'w Plan,
    now: &'w Walk<'a>,
    earlier: &'w Walk<'a>,
}

impl Engine {
    /// `stored` is the state that the plan was made from. No provider is configured.
    pub fn replay<T>(
        &self,
        plan: &Plan,
        stored: &State,
        variables: &Inputs,
        ask: impl FnOnce(&Replay<'_, '_>) -> T,
    ) -> Result<T, Diagnostics> {
        let mut diagnostics = Diagnostics::new();
        let inputs = root_inputs(&self.config, variables, false, &mut diagnostics);
        let graph = Graph::build(&self.config, &*self.providers, &plan.prior_state, &mut diagnostics);
        let Some(graph) = graph.filter(|_| !diagnostics.has_errors()) else { return Err(diagnostics) };
        let mut pending = FxHashMap::<BlockAddr, FxHashSet<ModuleInstance>>::default();
        for change in plan.changes.iter().filter(|change| change.action != Action::NoOp) {
            pending.entry(change.addr.instance.block()).or_default().insert(change.addr.instance.module.clone());
        }
        let [now, earlier] = [(&plan.prior_state, true), (stored, false)].map(|(state, is_planned)| {
            let settings = Settings {
                stage: Stage::Plan,
                unknown_keys: if is_planned && plan.mode == Mode::Normal {
                    UnknownKeys::Defer
                } else {
                    UnknownKeys::UseStored
                },
                inputs: &inputs,
                state,
                timestamp: &plan.timestamp,
                impure_unknown: true,
                conditions_warn: true,
            };
            let mut walk = Walk::new(self, &graph, settings);
            walk.classic = plan.classic;
            scheduler::run(&graph.dag, 1, &Replayer { walk: &walk, plan, is_planned });
            walk
        });
        for (block, modules) in pending {
            graph.blocks.get(&block).into_iter().for_each(|&node| now.set_pending(node, modules.iter().cloned()));
        }
        Ok(ask(&Replay { plan, now: &now, earlier: &earlier }))
    }
}

impl<'w, 'a> Replay<'w, 'a> {
    fn trace(&self, work: impl FnOnce(&mut Tracer<'w, 'a>)) -> Chain {
        let mut tracer = Tracer::new(self.now, Some((self.plan, self.earlier)));
        work(&mut tracer);
        tracer.chain
    }

    /// Why the plan does what it does with an object.
    pub fn change(&self, addr: &ObjectAddr) -> Chain {
        self.trace(|tracer| tracer.planned_change(addr))
    }

    /// Why a block is left for a later round.
    pub fn deferral(&self, block: &BlockAddr) -> Chain {
        self.trace(|tracer| self.now.graph.blocks.get(block).into_iter().for_each(|&node| tracer.deferred(node)))
    }

    /// What decides the instances of a block, in the first instance of its module.
    pub fn keys(&self, block: &BlockAddr, headline: Hop) -> Chain {
        let node = self.now.graph.blocks.get(block).filter(|&&node| self.now.value(node, 0).is_some());
        self.trace(|tracer| {
            tracer.hop(headline, |tracer| node.into_iter().for_each(|&node| tracer.keys(node, 0, &Interest::Given)))
        })
    }

    /// What becomes of an output, and why. Nothing if there is no such output.
    pub fn output(&self, module: &ModuleInstance, name: &str) -> Option<(Action, Chain)> {
        let graph = self.now.graph;
        let subject = format!("{}output.{name}", module.prefix());
        let planned = self.plan.outputs.get(name).filter(|_| module.is_root());
        let id = *graph.module_ids.get(&module.path())?;
        let Some((&node, output)) = graph.modules[id].outputs.get(name).zip(graph.modules[id].config.outputs.get(name))
        else {
            let hop = Hop::new(
                HopKind::Action,
                subject,
                "will be removed, since its block is not in the configuration",
                None,
            );
            return Some((planned?.action, self.trace(|tracer| tracer.leaf(hop))));
        };
        let frame = self.now.frames(id)?.find(module)?;
        let mut tracer = Tracer::new(self.now, Some((self.plan, self.earlier)));
        let now = self.now.value(node, frame).cloned().unwrap_or_else(Value::dynamic);
        let (before, after) = match planned {
            Some(change) => (change.before.clone(), change.after.clone()),
            None => (tracer.earlier_value(node, frame).cloned().unwrap_or(Value::null(Type::Dynamic)), now.clone()),
        };
        let action = planned
            .map_or(if differs(Some(&before), Some(&after)) { Action::Update } else { Action::NoOp }, |it| it.action);
        let is_secret = before.has_marks() || after.has_marks();
        let statement = match action {
            _ if !now.origins().is_empty() => "is not known until the apply".to_owned(),
            Action::NoOp => "is unchanged".to_owned(),
            Action::Create => "is new".to_owned(),
            Action::Delete => "will be removed".to_owned(),
            _ if is_secret => "changes (sensitive value)".to_owned(),
            _ => format!("changes{}", from_to(Some(before.clone()), Some(after.clone()))),
        };
        tracer.hop(Hop::new(HopKind::Action, &subject, statement, Some(&output.span)), |tracer| {
            if !now.origins().is_empty() {
                return tracer.value(node, frame, &[], &Interest::Unknown(now.origins()));
            }
            let foci = changed_parts(&before, &after);
            for focus in foci.iter().filter(|_| action == Action::Update) {
                if !tracer.adds(|tracer| tracer.value(node, frame, focus, &Interest::Changed)) {
                    tracer.value(node, frame, focus, &Interest::Given);
                }
            }
        });
        Some((action, tracer.chain))
    }

    /// The value of an expression in the root module, and why it is unknown, or else why the plan changes it.
    pub fn expression(&self, expr: &Expr) -> Result<(Value, Chain), Diagnostics> {
        let mut diagnostics = Diagnostics::new();
        let value = self.now.at_module(ROOT, 0).try_value(expr, &mut diagnostics).ok_or(diagnostics)?;
        let (statement, interest) = match () {
            () if value.is_unknown() => ("is not known until the apply".to_owned(), Interest::Unknown(value.origins())),
            () if value.has_unknown() => {
                ("is not wholly known until the apply".to_owned(), Interest::Unknown(value.origins()))
            }
            () => (format!("is known: {value}"), Interest::Changed),
        };
        let subject = expr.as_traversal().map_or("the expression".to_owned(), ToString::to_string);
        let mut chain = self.trace(|tracer| {
            let site = tracer.site(ROOT, 0);
            tracer.hop(Hop::new(HopKind::Action, &subject, statement, None), |tracer| match expr.as_traversal() {
                Some(_) => tracer
                    .slice(&site, expr, &[], &[], &interest)
                    .uses
                    .iter()
                    .for_each(|it| tracer.onward(&site, it, &interest)),
                None => tracer.follow(&subject, &site, expr, &[], &interest),
            });
        });
        // The expression is in no file.
        chain
            .hops
            .iter_mut()
            .for_each(|hop| _ = hop.span.take_if(|span| span.file().name() == expr.span().file().name()));
        Ok((value, chain))
    }
}

/// The walk in which the plan answers for each resource: with its planned object, or with the one that was stored.
struct Replayer<'w, 'a> {
    walk: &'w Walk<'a>,
    plan: &'w Plan,
    is_planned: bool,
}

impl Work for Replayer<'_, '_> {
    type Batch = ();

    fn start(&self, node: NodeId) -> Progress<()> {
        match &self.walk.graph.nodes[node].kind {
            Kind::Resource(resource) => self.resource(node, resource),
            _ => _ = self.walk.visit(node),
        }
        Progress::Done(true)
    }
}

impl<'a> Replayer<'_, 'a> {
    fn resource(&self, node: NodeId, resource: &ResourceNode<'a>) {
        let walk = self.walk;
        let deferred =
            self.plan.deferred.binary_search_by(|it| it.block.cmp(&resource.addr)).ok().filter(|_| self.is_planned);
        let own = deferred.map(|at| Deferral {
            cause: self.plan.deferred[at].cause.clone(),
            source: walk.graph.name(node),
            withholds: true,
        });
        walk.defer(node, own.or_else(|| walk.inherited_deferral(node)));
        let waiting =
            walk.deferral(node).map(|_| Origins::from(Origin::Deferred { what: walk.graph.name(node).into() }));
        let Some((block, frames)) = resource.config.zip(walk.frames(walk.graph.nodes[node].module)) else { return };
        for (index, frame) in frames.all.iter().enumerate() {
            let keys = match walk.at(node, index).keys(&block.repetition, &mut Diagnostics::new()) {
                Some(Keys::Unknown(origins)) if walk.settings.unknown_keys == UnknownKeys::UseStored => {
                    walk.stored_keys(&frame.addr, block, origins)
                }
                Some(Keys::Unknown(origins)) => Keys::Unknown(waiting.clone().unwrap_or(origins)),
                Some(keys) => keys,
                None => continue,
            };
            let value = walk.answer((node, resource), index, &keys, |subject| match &waiting {
                _ if resource.mode() == ResourceMode::Ephemeral => Some(Value::dynamic().with_marks(Marks::EPHEMERAL)),
                Some(origins) => Some(Value::unknown_from(Type::Dynamic, origins.clone())),
                None => self.object(subject),
            });
            walk.set(node, index, value);
        }
    }

    fn object(&self, subject: &Subject<'_, '_>) -> Option<Value> {
        let change = self.plan.change(subject.addr);
        match change {
            Some(change) if self.is_planned => Some(subject.with_origins(&change.after)),
            Some(change) if subject.addr.instance.resource.is_managed() => {
                Some(find_change(&self.plan.drift, subject.addr).unwrap_or(change).before.clone())
            }
            _ => subject.stored_value(self.walk.settings.state.object(subject.addr)?),
        }
        .filter(|value| !value.is_null())
    }
}
