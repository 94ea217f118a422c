//! Replacements that no provider asks for: `-replace`, `replace_triggered_by`, and those that an earlier round owes.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::addr::{InstanceAddr, InstanceKey};
use terrane_config::{Repetition, ReplaceTrigger};
use terrane_provider::rules;
use terrane_state::State;
use terrane_syntax::{Expr, Step};
use terrane_value::{PathStep, Type, Value, convert};

use super::PlanOptions;
use super::blocks::Blocks;
use super::continuation::Continuation;
use super::moves::Moves;
use crate::walk::Subject;
use crate::{Action, Reason};

pub(super) struct Replacements<'a> {
    /// Where each shifted object now is, by the address that it had.
    shifted: FxHashMap<&'a InstanceAddr, &'a InstanceAddr>,
    /// The addresses that they have now.
    arrivals: FxHashSet<&'a InstanceAddr>,
    /// A `-replace` names an object as the state has it, so it follows a shift.
    requested: FxHashSet<InstanceAddr>,
}

impl<'a> Replacements<'a> {
    /// `state` is that after the moves and shifts.
    pub fn new(options: &'a PlanOptions, state: &State, moves: &Moves<'_>, continuation: &Continuation<'_>) -> Self {
        let shifted: FxHashMap<_, _> = options.shifts.iter().map(|shift| (&shift.from, &shift.to)).collect();
        let arrivals: FxHashSet<_> = shifted.values().copied().collect();
        let mut requested = FxHashSet::default();
        for addr in options.replace.iter().filter(|addr| !continuation.has_replaced(addr)) {
            if let Some(&to) = shifted.get(addr) {
                requested.insert(to.clone());
            } else if !arrivals.contains(addr) {
                requested.insert(addr.clone());
            }
        }
        if !options.replace_matching.is_empty() {
            let origins: FxHashMap<_, _> = shifted.iter().map(|(&from, &to)| (to, from)).collect();
            let stored = state.instances().map(|(addr, _)| addr);
            for addr in stored.chain(moves.postponed.iter().map(|it| it.to.clone())) {
                let named = origins.get(&addr).copied().unwrap_or(&addr);
                if options.replace_matching.iter().any(|it| it.contains(named)) && !continuation.has_replaced(named) {
                    requested.insert(addr);
                }
            }
        }
        Self { shifted, arrivals, requested }
    }

    /// Whether the object that had this address has shifted to another.
    pub fn has_shifted(&self, addr: &InstanceAddr) -> bool {
        self.shifted.contains_key(addr)
    }

    /// Whether an object has shifted to this address.
    pub fn is_arrival(&self, addr: &InstanceAddr) -> bool {
        self.arrivals.contains(addr)
    }

    pub fn is_requested(&self, addr: &InstanceAddr) -> bool {
        self.requested.contains(addr)
    }

    /// Why the instance must be replaced whatever its provider says, if it must.
    pub fn forced(&self, subject: &Subject<'_>, blocks: &Blocks) -> Option<Reason> {
        let addr = &subject.addr.instance;
        let owed_by_trigger = subject.walk.start.state.notes.owed_replacements.get(addr);
        if owed_by_trigger == Some(&true) || is_triggered(subject, blocks) {
            Some(Reason::ReplaceByTriggers)
        } else if owed_by_trigger.is_some() || self.is_requested(addr) {
            Some(Reason::ReplaceByRequest)
        } else {
            None
        }
    }
}

/// Whether the plan so far changes what an instance watches.
pub(super) fn is_triggered(subject: &Subject<'_>, blocks: &Blocks) -> bool {
    let mut triggers = subject.resource.config.iter().flat_map(|block| &block.lifecycle.replace_triggered_by);
    triggers.any(|trigger| fires(subject, blocks, trigger) == Some(true))
}

/// Nothing if the trigger names nothing that is planned.
fn fires(subject: &Subject<'_>, blocks: &Blocks, trigger: &ReplaceTrigger) -> Option<bool> {
    let module = &subject.addr.instance.module;
    let watched = subject.walk.graph.declared(subject.scope.module, &trigger.resource)?;
    let block = blocks.get(watched.node)?;
    if trigger.key.is_none() && trigger.attribute.is_empty() {
        return Some(block.triggers_in.contains(module));
    }
    let key = match (&trigger.key, watched.repetition()) {
        (None, _) => InstanceKey::None,
        (Some(expr), Repetition::Count(_)) => {
            InstanceKey::Int(convert(&value_of(subject, expr)?, &Type::Number).ok()?.as_i64()?)
        }
        (Some(expr), _) => InstanceKey::Str(convert(&value_of(subject, expr)?, &Type::String).ok()?.as_name()?.clone()),
    };
    let change = block.change(&watched.instance(module, key).current())?;
    if change.action != Action::Update && !change.action.is_replace() {
        return Some(false);
    }
    let path = trigger.attribute.iter().map(|step| path_step(subject, step)).collect::<Option<Vec<_>>>()?;
    if path.is_empty() {
        return Some(true);
    }
    let part = |value: &Value| value.at(&path).map(Value::unmarked_deep);
    Some(match (part(&change.before), part(&change.after)) {
        (Some(before), Some(after)) => !rules::same(&before, &after),
        (before, after) => before.is_some() != after.is_some(),
    })
}

fn path_step(subject: &Subject<'_>, step: &Step) -> Option<PathStep> {
    if let Some(name) = step.attribute() {
        return Some(PathStep::Attribute(name.clone()));
    }
    let key = value_of(subject, step.index()?)?;
    match key.as_name() {
        Some(name) => Some(PathStep::Key(name.clone())),
        None => Some(PathStep::Index(key.as_number()?.to_usize()?)),
    }
}

fn value_of(subject: &Subject<'_>, expr: &Expr) -> Option<Value> {
    subject.checked(|found| subject.scope.value(expr, found)).ok()
}
