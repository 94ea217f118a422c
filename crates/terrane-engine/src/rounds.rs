//! The loop above planning and applying: each round plans what the one before left over.
//!
//! Two things pass from one round of a command to the next: the [`Leftover`], which lets a plan skip the blocks that
//! are settled, and the memory of values that cannot be had again. Neither outlasts the command. The next command plans
//! everything, and has only the state's note to keep it from repeating a change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use terrane_base::addr::ObjectAddr;
use terrane_base::{Code, Diagnostic, Diagnostics};
use terrane_state::{Recorder, State};

use crate::walk::Memory;
use crate::{Action, Change, Draft, Engine, Leftover, Plan, PlanOptions, Planned, Round, SoundPlan, Tally, applying};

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

/// Makes and judges each plan after the first.
pub trait Reviewer {
    /// It has to plan as the first plan was made, or later rounds would lack its hazards.
    fn plan(&mut self, engine: &Engine, state: &State, options: &PlanOptions) -> Planned;

    /// Shows a plan with its warnings. `approve` follows unless the run has to stop before it.
    fn show(&mut self, planned: &Planned);

    /// It may accept the plan's hazards.
    fn approve(&mut self, plan: &mut Plan) -> bool;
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

/// The losses that an earlier plan showed, and that were held or not reached.
type Reviewed = BTreeMap<ObjectAddr, Action>;

/// One command's way through its rounds.
pub(crate) struct Runner<'a> {
    pub engine: &'a Engine,
    pub rounds: Rounds,
    pub recorder: &'a dyn Recorder,
    pub reviewer: &'a mut dyn Reviewer,
}

impl Runner<'_> {
    pub fn run(mut self, first: &SoundPlan, options: &PlanOptions) -> Run {
        let mut run =
            Run { ending: Ending::Failed, tally: Tally::default(), rounds: 0, diagnostics: Diagnostics::new() };
        if self.rounds == Rounds::One {
            run.diagnostics.extend(reasons_not_to_end_after(first));
        }
        if run.diagnostics.has_errors() {
            return run;
        }
        let options = PlanOptions { accept: options.accept.clone(), ..options.following(first) };
        let memory = Arc::new(Memory::of_run(first.round.earlier, &first.prior_state));
        let events = &*self.engine.events;
        let all_rounds = || self.all_rounds(first, options, &memory, &mut run);
        let (ending, closing) = memory.leases.keep_during(events, first.may_go_on(), all_rounds);
        run.ending = if closing.has_errors() { Ending::Failed } else { ending };
        run.diagnostics.extend(closing);
        run
    }

    fn all_rounds(
        &mut self,
        first: &SoundPlan,
        mut options: PlanOptions,
        memory: &Arc<Memory>,
        run: &mut Run,
    ) -> Ending {
        let mut reviewed: Reviewed = held_objects(first).into_iter().map(|addr| (addr, Action::Delete)).collect();
        let mut later = None;
        loop {
            let plan = later.as_ref().unwrap_or(first);
            let task = applying::Task { plan, variables: &options.variables, memory, recorder: self.recorder };
            let applied = applying::apply(self.engine, &task, |_| {});
            run.rounds += 1;
            run.tally += applied.tally;
            let mut blocks = applied.undone.blocks;
            blocks.extend(plan.deferred.iter().map(|deferred| deferred.block.clone()));
            reviewed.extend(applied.undone.losses);
            if run.diagnostics.add(applied.diagnostics).is_err() {
                return Ending::Failed;
            }
            if blocks.is_empty() {
                return Ending::Finished;
            }
            if self.rounds == Rounds::One {
                return Ending::Unfinished;
            }
            options.leftover = Some(Arc::new(Leftover { blocks, held: held_objects(plan), memory: memory.clone() }));
            match self.next_plan(&options, &reviewed, run) {
                Ok(next) => later = Some(next),
                Err(ending) => return ending,
            }
        }
    }

    /// Plans a round and has it reviewed.
    fn next_plan(&mut self, options: &PlanOptions, reviewed: &Reviewed, run: &mut Run) -> Result<SoundPlan, Ending> {
        let mut planned = self.reviewer.plan(self.engine, &self.recorder.state(), options);
        // Whoever reviews the round has to know why there is one.
        let earlier = std::mem::take(&mut run.diagnostics).into_iter();
        let (reasons, others): (Diagnostics, Diagnostics) = earlier.partition(|found| found.code == Code::Postponed);
        planned.diagnostics.extend(reasons);
        run.diagnostics = others;
        if !planned.plan.has_failed() {
            self.reviewer.show(&planned);
        }
        let Draft::Sound(mut plan) = planned.plan else {
            run.diagnostics.extend(planned.diagnostics);
            return Err(Ending::Failed);
        };
        if self.rounds == Rounds::All {
            let is_approved = self.reviewer.approve(&mut plan);
            return if is_approved { Ok(plan) } else { Err(Ending::Declined) };
        }
        let unreviewed = unreviewed_losses(&plan, reviewed);
        // A hazard is an error, which the apply gives before it changes anything.
        let has_hazards = plan.hazards.unaccepted().next().is_some();
        if unreviewed.is_empty() || has_hazards { Ok(plan) } else { Err(Ending::Unreviewed(unreviewed)) }
    }
}

fn held_objects(plan: &Plan) -> BTreeSet<ObjectAddr> {
    plan.changes.iter().filter(|change| change.is_held()).map(Change::departing).collect()
}

/// What a plan destroys, replaces or forgets, but for what has been reviewed.
fn unreviewed_losses(plan: &Plan, reviewed: &Reviewed) -> Vec<ObjectAddr> {
    let is_reviewed =
        |change: &Change| change.moved_from.is_none() && reviewed.get(&change.addr) == Some(&change.action);
    let losses = plan.changes.iter().filter(|change| change.action.destroys() || change.action == Action::Forget);
    // Another object may have the address today, if this one only made room for it.
    let stored_addr = |change: &Change| match &change.moved_from {
        Some(from) if from.block() == change.addr.instance.block() => {
            ObjectAddr { instance: from.clone(), deposed: change.addr.deposed.clone() }
        }
        _ => change.addr.clone(),
    };
    losses.filter(|change| !is_reviewed(change)).map(stored_addr).collect()
}

/// Why a command must not apply this plan and then end.
fn reasons_not_to_end_after(plan: &Plan) -> Vec<Diagnostic> {
    const CONVERGE: &str = "Apply all its rounds in one command:\n  terrane apply -converge FILE";
    let mut errors = Vec::new();
    for (name, value) in &plan.round.shared {
        let (Some(early), Some(late)) = (value.given_to.first(), value.awaited_by.first()) else { continue };
        let place = value.at.as_ref().map(|at| format!(" ({at})")).unwrap_or_default();
        errors.push(
            Diagnostic::error(Code::SharedValue, "A value would differ between its users")
                .detail(format!(
                    "{name}{place} is new in each command. {early} takes it in this round and {late} in a later one, \
                     and they cannot wait together, since the later round needs this one. Nothing was changed."
                ))
                .help(CONVERGE),
        );
    }
    if plan.round.stalled >= Round::MOST_STALLED
        && let Some(deferred) = plan.deferred.first()
    {
        let block = &deferred.block;
        errors.push(
            Diagnostic::error(Code::NoProgress, "No round can make progress")
                .detail(format!(
                    "This is round {} in a row to leave {block} deferred, because what it waits for changes with \
                     every plan. Nothing was changed.",
                    plan.round.stalled
                ))
                .help(CONVERGE)
                .help(format!("To see what keeps changing:\n  terrane why {block}")),
        );
    }
    errors
}
