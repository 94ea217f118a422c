//! The loop above planning and applying: each round plans what the one before left over.

use std::collections::BTreeSet;

use terrane_base::Diagnostics;
use terrane_base::addr::ObjectAddr;
use terrane_state::Recorder;

use crate::{Action, Change, Engine, Plan, PlanOptions, Planned, Tally};

/// How far a run may go beyond the plan that it was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounds {
    /// That plan and no more.
    One,
    /// Further rounds, until one would destroy, replace or forget an object that the first did not show.
    Converge,
    /// Every round that the reviewer approves.
    All,
}

/// Sees each plan after the first.
pub trait Reviewer {
    /// Shows a plan with its warnings. `approve` follows unless the run has to stop before it.
    fn show(&mut self, planned: &Planned);
    fn approve(&mut self, plan: &Plan) -> bool;
}

pub struct Run {
    pub ending: Ending,
    /// The sum of all rounds.
    pub tally: Tally,
    /// How many rounds were applied, whole or in part.
    pub rounds: u32,
    /// Those of the applies, and of a plan that failed.
    pub diagnostics: Diagnostics,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished,
    Failed,
    /// The plan was applied and left deferred work.
    Unfinished,
    /// The reviewer declined a round.
    Declined,
    /// The next round would destroy, replace or forget these objects, which nobody has reviewed.
    Unreviewed(Vec<ObjectAddr>),
}

impl Engine {
    /// Applies a plan that has been approved, then further rounds.
    ///
    /// Of `options`, later rounds use `refresh` and the ephemeral variables; the rest is in the plan.
    pub fn run(
        &self,
        first: &Plan,
        options: &PlanOptions,
        rounds: Rounds,
        recorder: &dyn Recorder,
        reviewer: &mut dyn Reviewer,
    ) -> Run {
        let mut run =
            Run { ending: Ending::Failed, tally: Tally::default(), rounds: 0, diagnostics: Diagnostics::new() };
        let options = PlanOptions {
            variables: first.inputs(&options.variables),
            refresh: options.refresh,
            ..PlanOptions::default()
        };
        let reviewed: BTreeSet<_> =
            first.changes.iter().filter(|change| change.is_held()).map(Change::departing).collect();
        let mut later = None;
        run.ending = loop {
            let plan = later.as_ref().unwrap_or(first);
            let applied = self.apply(plan, &options.variables, recorder);
            run.rounds += 1;
            run.tally += applied.tally;
            run.diagnostics.extend(applied.diagnostics);
            if run.diagnostics.has_errors() {
                break Ending::Failed;
            } else if plan.deferred.is_empty() {
                break Ending::Finished;
            } else if rounds == Rounds::One {
                break Ending::Unfinished;
            }

            let planned = self.plan(&recorder.state(), &options);
            if planned.plan.errored {
                run.diagnostics.extend(planned.diagnostics);
                break Ending::Failed;
            }
            reviewer.show(&planned);
            let unreviewed: Vec<_> = (planned.plan.changes.iter())
                .filter(|change| change.action.destroys() || change.action == Action::Forget)
                .filter(|change| change.action != Action::Delete || !reviewed.contains(&change.addr))
                .map(|change| change.addr.clone())
                .collect();
            if rounds == Rounds::Converge && !unreviewed.is_empty() {
                break Ending::Unreviewed(unreviewed);
            } else if rounds == Rounds::All && !reviewer.approve(&planned.plan) {
                break Ending::Declined;
            }
            later = Some(planned.plan);
        };
        run
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.added += other.added;
        self.changed += other.changed;
        self.destroyed += other.destroyed;
        self.imported += other.imported;
        self.forgotten += other.forgotten;
    }
}

impl Plan {
    /// The variables that the plan was made with, and the ephemeral ones from `given`. A plan holds no marks, so a
    /// value that a test gives with some comes from there too.
    pub fn inputs(&self, given: &crate::Inputs) -> crate::Inputs {
        let stored = self
            .variables
            .iter()
            .filter(|(name, _)| !given.get(*name).is_some_and(|input| input.value.has_marks()))
            .map(|(name, value)| (name.clone(), crate::Input { value: value.clone(), span: None }));
        given.clone().into_iter().chain(stored).collect()
    }
}
