//! Evaluating the configuration of a plan again, with objects of the caller's choice in the place of planned ones.
//!
//! The choice for one instance may rest on its arguments, and so on earlier choices. The walk therefore goes as far as
//! it can, hands over all the instances that wait, and goes on: a chain of any length takes one walk.

use std::cell::RefCell;

use terrane_base::Diagnostics;
use terrane_base::addr::ResourceMode;
use terrane_value::{Marks, Value};

use crate::graph::{Graph, NodeId};
use crate::walk::{Keys, Settings, Stage, Subject, UnknownKeys, Walk, root_inputs};
use crate::{Change, Engine, Inputs, Plan, Vantage};

/// Chooses what references to each planned instance give.
pub trait Casting<'p> {
    /// Nothing if that depends on its arguments. One that is still undecided after [`Self::decide`] stays as planned.
    fn object(&self, change: &'p Change) -> Option<Value>;

    /// Instances that wait, each with its arguments.
    fn decide(&mut self, _waiting: Vec<(&'p Change, Value)>) {}
}

impl Engine {
    /// Hands every module instance to `ask`. An instance that the plan has no change for keeps its stored value.
    /// No provider is configured, and an expression that fails gives an unknown.
    pub fn rehearse<'p, T>(
        &self,
        plan: &'p Plan,
        variables: &Inputs,
        casting: &mut dyn Casting<'p>,
        ask: impl FnOnce(&[Vantage<'_, '_>]) -> T,
    ) -> Result<T, Diagnostics> {
        let mut diagnostics = Diagnostics::new();
        let inputs = root_inputs(&self.config, variables, false, &mut diagnostics);
        let graph = Graph::build(&self.config, &*self.providers, &plan.prior_state, &mut diagnostics);
        let Some(graph) = graph.filter(|_| !diagnostics.has_errors()) else { return Err(diagnostics) };
        let settings = Settings {
            stage: Stage::Plan,
            unknown_keys: UnknownKeys::UseStored,
            inputs: &inputs,
            state: &plan.prior_state,
            timestamp: &plan.timestamp,
            impure_unknown: true,
            conditions_warn: true,
        };
        let walk = Walk::new(self, &graph, settings);
        let mut waits = graph.dag.waits();
        let mut ready: Vec<_> = (0..waits.len()).filter(|&node| waits[node] == 0).collect();
        let (mut held, mut waiting) = (Vec::new(), Vec::new());
        while !ready.is_empty() || !held.is_empty() {
            let mut done = Vec::new();
            for node in ready.drain(..) {
                let (keys, undecided) = (keys(&walk, node), RefCell::new(Vec::new()));
                let values = answers(&walk, node, &keys, plan, |subject, change| {
                    casting.object(change).or_else(|| {
                        undecided.borrow_mut().extend(subject.config().map(|config| (change, config)));
                        None
                    })
                });
                if undecided.borrow().is_empty() {
                    done.push((node, values));
                } else {
                    waiting.extend(undecided.into_inner());
                    held.push((node, keys));
                }
            }
            if done.is_empty() {
                casting.decide(std::mem::take(&mut waiting));
                let decided = |(node, keys): (NodeId, Vec<Keys>)| {
                    (node, answers(&walk, node, &keys, plan, |_, change| casting.object(change)))
                };
                done.extend(held.drain(..).map(decided));
            }
            for (node, values) in done {
                values.into_iter().enumerate().for_each(|(frame, value)| walk.set(node, frame, value));
                walk.visit(node);
                for &follower in graph.dag.followers(node) {
                    waits[follower] -= 1;
                    ready.extend((waits[follower] == 0).then_some(follower));
                }
            }
        }
        Ok(ask(&Vantage::all(&walk).collect::<Vec<_>>()))
    }
}

/// A resource's keys in each instance of its module. Other nodes have none.
fn keys(walk: &Walk<'_>, node: NodeId) -> Vec<Keys> {
    let block = walk.graph.resource(node).and_then(|resource| resource.config);
    let Some((block, frames)) = block.zip(walk.frames(walk.graph.nodes[node].module)) else { return Vec::new() };
    let keys = frames.all.iter().enumerate().map(|(index, frame)| {
        match walk.at(node, index).keys(&block.repetition, &mut Diagnostics::new()) {
            Some(Keys::Unknown(origins)) => walk.stored_keys(&frame.addr, block, origins),
            keys => keys.unwrap_or(Keys::Unknown(Default::default())),
        }
    });
    keys.collect()
}

fn answers<'p>(
    walk: &Walk<'_>,
    node: NodeId,
    keys: &[Keys],
    plan: &'p Plan,
    choose: impl Fn(&Subject<'_, '_>, &'p Change) -> Option<Value>,
) -> Vec<Value> {
    let Some(resource) = walk.graph.resource(node) else { return Vec::new() };
    let object = |subject: &Subject<'_, '_>| match plan.change(subject.addr) {
        _ if resource.mode() == ResourceMode::Ephemeral => Some(Value::dynamic().with_marks(Marks::EPHEMERAL)),
        Some(change) => {
            Some(choose(subject, change).unwrap_or_else(|| change.after.clone())).filter(|it| !it.is_null())
        }
        None => subject.stored_value(plan.prior_state.object(subject.addr)?),
    };
    keys.iter().enumerate().map(|(frame, keys)| walk.answer((node, resource), frame, keys, object)).collect()
}
