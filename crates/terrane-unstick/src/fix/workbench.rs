//! Planning the configuration as it is and as it would be, with the remote objects read only once.

use std::cell::OnceCell;
use std::sync::Arc;

use terrane_base::addr::ObjectAddr;
use terrane_base::{Code, Diagnostics};
use terrane_engine::{Action, Change, Engine, Guards, Plan, PlanOptions, Planned, SoundPlan};
use terrane_state::State;

use super::declined;
use crate::rewrite::Rewrite;

/// What every fix starts from.
pub struct Workbench<'a> {
    pub engine: &'a Engine,
    pub state: &'a State,
    pub options: PlanOptions,
    baseline: OnceCell<Planned>,
    /// The stored state with its objects as the first whole plan found them.
    refreshed: OnceCell<State>,
}

/// A rewrite, and the plan of its result. The plan has no error.
pub struct Trial {
    pub rewrite: Rewrite,
    pub engine: Engine,
    pub plan: SoundPlan,
}

impl<'a> Workbench<'a> {
    pub fn new(engine: &'a Engine, state: &'a State, options: &PlanOptions) -> Self {
        let options = PlanOptions { restart: true, defer: true, ..options.clone() };
        Self { engine, state, options, baseline: OnceCell::new(), refreshed: OnceCell::new() }
    }

    /// The plan of the configuration as it is, made when first asked for. It may have failed.
    pub fn baseline(&self) -> &Planned {
        self.baseline.get_or_init(|| self.plan(self.engine))
    }

    /// The same plan, unless it stopped short. A risky replacement is refused only once the plan is whole.
    pub(super) fn sound_baseline(&self) -> Result<&Plan, Diagnostics> {
        let Planned { plan, diagnostics } = self.baseline();
        let errors = diagnostics.iter().filter(|it| it.is_error() && it.code != Code::RiskyReplacement);
        let errors: Diagnostics = errors.cloned().collect();
        if errors.is_empty() { Ok(plan) } else { Err(errors) }
    }

    /// Plans the result of a rewrite.
    pub fn trial(&self, rewrite: Rewrite) -> Result<Trial, Diagnostics> {
        self.trial_by(rewrite, |engine| self.plan(engine))
    }

    pub(super) fn trial_by(
        &self,
        rewrite: Rewrite,
        plan: impl FnOnce(&Engine) -> Planned,
    ) -> Result<Trial, Diagnostics> {
        let unproved = |errors: Diagnostics| {
            let reason = "The rewritten configuration cannot be planned, so the fix cannot be proved. The errors \
                          that follow show the rewritten text; the files are as they were.";
            let error = declined("The fix cannot be proved", reason)
                .help("If `terrane plan` has the same errors, mend those first. Otherwise make the change by hand.");
            [error].into_iter().chain(errors.into_iter().filter(|it| it.is_error())).collect::<Diagnostics>()
        };
        let config = Arc::new(rewrite.load(&self.engine.config).map_err(unproved)?);
        let engine = Engine { config, ..self.engine.clone() };
        let Planned { plan, diagnostics } = plan(&engine);
        let Ok(plan) = plan.into_sound() else { return Err(unproved(diagnostics)) };
        Ok(Trial { rewrite, engine, plan })
    }

    fn plan(&self, engine: &Engine) -> Planned {
        let (state, options) = self.starting_point();
        let planned = plan_unguarded(engine, state, &options);
        // An object that is gone still blocks a move to its address, so a state without it would prove too much.
        let has_lost_any = planned.plan.drift.iter().any(|it| it.action == Action::Delete);
        if options.refresh && planned.plan.is_complete() && !has_lost_any {
            self.refreshed.get_or_init(|| refreshed(self.state, &planned.plan));
        }
        planned
    }

    /// The state and options for the next plan.
    pub(super) fn starting_point(&self) -> (&State, PlanOptions) {
        match self.refreshed.get() {
            Some(state) => (state, PlanOptions { refresh: false, ..self.options.clone() }),
            None => (self.state, self.options.clone()),
        }
    }
}

/// `prevent_destroy` stops the very plans that a fix is wanted for, and the proof stands in for it.
pub(super) fn plan_unguarded(engine: &Engine, state: &State, options: &PlanOptions) -> Planned {
    engine.plan(state, &PlanOptions { guards: Guards::Ignore, ..options.clone() })
}

fn refreshed(stored: &State, plan: &Plan) -> State {
    let mut state = stored.clone();
    for drift in &plan.drift {
        let addr = stored_addr(drift);
        // A move to another type converts the object, and will do so again.
        let keeps_type = addr.instance.resource.type_name == drift.addr.instance.resource.type_name;
        if keeps_type && let Some(now) = plan.prior_state.object(&drift.addr) {
            state.edit_object(&addr, |object| *object = (**now).clone());
        }
    }
    state
}

/// Where the stored state has a change's object.
pub(super) fn stored_addr(change: &Change) -> ObjectAddr {
    let instance = change.moved_from.as_ref().unwrap_or(&change.addr.instance).clone();
    ObjectAddr { instance, deposed: change.addr.deposed.clone() }
}
