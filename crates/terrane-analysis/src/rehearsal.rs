//! Evaluating the configuration of a plan again, with objects of the caller's choice in the place of planned ones.
//!
//! The choice for one instance may rest on its arguments, and so on earlier choices. The walk therefore goes as far as
//! it can, hands over all the instances that wait, and goes on: a chain of any length takes one walk.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_base::Diagnostics;
use terrane_engine::graph::{NodeId, ResourceNode};
use terrane_engine::walk::{
    Answer, FrameId, Keys, Purpose, Resources, Start, Subject, Visit, Walk, drive, keys, stored,
};
use terrane_engine::{Change, Engine, Inputs, Plan};
use terrane_value::{Origins, Value};

use crate::ModuleView;
use crate::revisit::{block_value, prepare};

/// Chooses what references to each planned instance give.
pub trait ObjectChooser<'p>: Send {
    /// Nothing if that depends on its arguments. One that is still undecided after [`Self::decide`] stays as planned.
    fn object(&self, change: &'p Change) -> Option<Value>;

    fn decide(&mut self, _waiting: Vec<Undecided<'p>>) {}
}

pub struct Undecided<'p> {
    pub change: &'p Change,
    pub arguments: Value,
}

/// Hands every module instance to `ask`. An instance that the plan has no change for keeps its stored value.
/// No provider is configured, and an expression that fails gives an unknown.
pub fn rehearse<'p, T>(
    engine: &Engine,
    plan: &'p Plan,
    variables: &Inputs,
    chooser: &mut dyn ObjectChooser<'p>,
    ask: impl FnOnce(&[ModuleView<'_>]) -> T,
) -> Result<T, Diagnostics> {
    let (graph, inputs) = prepare(engine, plan, variables)?;
    let start = Start::of_plan(Purpose::Revisit { defers: false }, plan, &plan.prior_state, inputs);
    let walk = Walk::new(engine, &graph, start);
    let choices = Mutex::new(Choices { chooser, undecided: Vec::new(), held: FxHashMap::default() });
    drive(&walk, 1, &Rehearsal { walk: &walk, plan, choices });
    Ok(ask(&ModuleView::all(&walk).collect::<Vec<_>>()))
}

struct Rehearsal<'a, 'p> {
    walk: &'a Walk<'a>,
    plan: &'p Plan,
    choices: Mutex<Choices<'a, 'p>>,
}

struct Choices<'a, 'p> {
    chooser: &'a mut dyn ObjectChooser<'p>,
    undecided: Vec<Undecided<'p>>,
    /// The blocks that have undecided instances, with their keys in each instance of their module.
    held: FxHashMap<NodeId, Vec<(FrameId, Keys)>>,
}

impl Resources for Rehearsal<'_, '_> {
    type Batch = ();

    fn resource(&self, resource: &ResourceNode<'_>) -> Visit<()> {
        let choices = &mut *self.choices.lock();
        let held = choices.held.remove(&resource.node);
        let may_wait = held.is_none();
        let keys = held.unwrap_or_else(|| self.keys(resource));
        let waiting_before = choices.undecided.len();
        let mut object = |subject: &Subject<'_>| {
            let Some(change) = self.plan.change(subject.addr) else { return stored::own_value(subject).ok()? };
            let chosen = choices.chooser.object(change);
            if chosen.is_none()
                && may_wait
                && let Ok(arguments) = subject.config()
            {
                choices.undecided.push(Undecided { change, arguments });
            }
            Some(chosen.unwrap_or_else(|| change.after.clone())).filter(|object| !object.is_null())
        };
        let values = keys.iter().map(|(id, keys)| (*id, block_value(self.walk, resource, *id, keys, &mut object)));
        let values = values.collect();
        if choices.undecided.len() > waiting_before {
            choices.held.insert(resource.node, keys);
            return Visit::Later;
        }
        Visit::Done(Answer { values, ..Answer::default() })
    }

    fn stalled(&self) {
        let choices = &mut *self.choices.lock();
        choices.chooser.decide(std::mem::take(&mut choices.undecided));
    }
}

impl Rehearsal<'_, '_> {
    fn keys(&self, resource: &ResourceNode<'_>) -> Vec<(FrameId, Keys)> {
        if resource.config.is_none() {
            return Vec::new();
        }
        let expand = |frame| keys::expand(self.walk, resource.node, frame, &mut Diagnostics::new());
        let frames = self.walk.each_frame(resource.module);
        frames.map(|(frame, _)| (frame, expand(frame).unwrap_or(Keys::Unknown(Origins::none())))).collect()
    }
}
