//! Planning again after an apply, to see whether its changes took.

use terrane_state::State;

use crate::{Action, Engine, Mode, Plan, PlanOptions, Planned, Reason};

impl Engine {
    /// A new plan with the mode, variables and targets of one that has been applied. It repeats no `-replace`.
    pub fn plan_again(&self, applied: &Plan, options: &PlanOptions, state: &State) -> Planned {
        let options = PlanOptions {
            mode: applied.mode,
            variables: applied.inputs(&options.variables),
            targets: applied.targets.clone(),
            excludes: applied.excludes.clone(),
            refresh: options.refresh,
            classic: applied.classic,
            ..PlanOptions::default()
        };
        self.plan(state, &options)
    }
}

impl Plan {
    /// Whether nothing is left to do. The data sources of `check` blocks are read in every apply, so they do not count.
    pub fn is_settled(&self) -> bool {
        let mut changes = self.changes.iter().filter(|change| change.reason != Some(Reason::ReadBecauseCheckNested));
        changes.all(|change| !change.matters())
            && self.outputs.values().all(|output| output.action == Action::NoOp)
            && self.deferred.is_empty()
            && (self.mode != Mode::RefreshOnly || self.drift.is_empty())
    }
}
