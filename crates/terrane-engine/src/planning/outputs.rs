//! The changes to root outputs, and the values of other outputs that the apply must keep.

use terrane_base::Name;
use terrane_state::Output;
use terrane_value::{Marks, Type, Value};

use super::{Goal, Planner};
use crate::graph::{Kind, ROOT};
use crate::{Action, Mode, OutputChange, Plan};

impl Planner<'_, '_> {
    pub(super) fn keep_module_outputs(&self, plan: &mut Plan) {
        let walk = self.walk;
        for (node, block) in walk.graph.nodes.iter().enumerate() {
            let Kind::Output(output) = block.kind else { continue };
            if block.module == ROOT || output.ephemeral || walk.deferral(node).is_some() {
                continue;
            }
            for (position, frame) in walk.frames(block.module).iter().flat_map(|frames| &frames.all).enumerate() {
                if let Some(value) = walk.value(node, position)
                    && value.is_wholly_known()
                {
                    plan.module_outputs.insert((frame.addr.clone(), output.name.clone()), value.clone());
                }
            }
        }
    }

    pub(super) fn plan_outputs(&self, plan: &mut Plan) {
        let (walk, stored) = (self.walk, &self.state.outputs);
        let is_whole = plan.targets.is_empty() && plan.excludes.is_empty();
        let is_declared =
            |name: &Name| !self.goal.is(Mode::Destroy) && walk.engine.config.root().outputs.contains_key(name);
        for (name, old) in stored.iter().filter(|(name, _)| is_whole && !is_declared(name)) {
            let change =
                OutputChange { action: Action::Delete, ..change(Some(old), Value::null(Type::Dynamic), old.sensitive) };
            plan.outputs.insert(name.clone(), change);
            if self.goal.is(Mode::RefreshOnly) {
                plan.prior_state.outputs.remove(name);
            }
        }
        for (name, node) in walk.graph.root_outputs().filter(|_| !self.goal.is(Mode::Destroy) || self.spared.is_some())
        {
            let Some(value) = walk.value(node, 0) else { continue };
            let (old, sensitive) = (stored.get(name), walk.engine.config.root().outputs[name].sensitive);
            let is_withheld = walk.deferral(node).is_some_and(|deferral| deferral.withholds);
            // With no apply to come, an unknown value would never be worked out.
            if is_withheld || (value.has_unknown() && !matches!(self.goal, Goal::Plan(Mode::Normal))) {
                let old = old.filter(|_| !self.goal.is(Mode::Destroy));
                plan.outputs.extend(old.map(|old| (name.clone(), change(Some(old), old.value.clone(), old.sensitive))));
                continue;
            }
            let value = value.unmarked_deep();
            if value.is_null() {
                plan.prior_state.outputs.remove(name);
            } else if value.is_wholly_known() {
                plan.prior_state.outputs.insert(name.clone(), Output::new(value.clone(), sensitive));
            }
            if !self.goal.is(Mode::Destroy) {
                plan.outputs.insert(name.clone(), change(old, value, sensitive));
            }
        }
    }
}

fn change(old: Option<&Output>, value: Value, sensitive: bool) -> OutputChange {
    let action = match old {
        None if value.is_null() => Action::NoOp,
        None => Action::Create,
        Some(old) if old.sensitive == sensitive && terrane_provider::rules::same(&old.value, &value) => Action::NoOp,
        Some(_) => Action::Update,
    };
    let marks = if sensitive || old.is_some_and(|old| old.sensitive) { Marks::SENSITIVE } else { Marks::NONE };
    let before = old.map_or_else(|| Value::null(Type::Dynamic), |old| old.value.clone());
    OutputChange { action, before: before.with_marks(marks), after: value.with_marks(marks), sensitive }
}
