//! A configuration, a state and a pretend cloud, with the steps that tests take on them.

use std::sync::Arc;

use terrane_base::Diagnostics;
use terrane_config::Config;
use terrane_engine::{Action, Engine, Plan, PlanOptions, Planned, Reviewer, Rounds, Run, SoundPlan};
use terrane_provider::testing::TestProviders;
use terrane_state::{MemoryRecorder, Record, Recorder, State};

#[derive(Default)]
pub struct World {
    pub cloud: TestProviders,
    pub state: State,
    pub options: PlanOptions,
    pub files: Vec<(String, String)>,
    /// Those of the last run.
    pub records: Vec<Record>,
}

/// Approves so many rounds after the first.
pub struct Patience(pub usize);

impl Reviewer for Patience {
    fn plan(&mut self, engine: &Engine, state: &State, options: &PlanOptions) -> Planned {
        terrane_unstick::harm::plan(engine, state, options)
    }

    fn show(&mut self, _: &Planned) {}

    fn approve(&mut self, _: &mut Plan) -> bool {
        self.0.checked_sub(1).map(|left| self.0 = left).is_some()
    }
}

impl World {
    pub fn new(main: &str) -> Self {
        let mut world = Self::default();
        world.write("main.tf", main);
        world
    }

    /// A world in which the configuration has been applied, with the calls of that forgotten.
    pub fn applied(main: &str) -> Self {
        let mut world = Self::new(main);
        world.apply();
        world
    }

    pub fn write(&mut self, name: &str, text: &str) {
        self.files.retain(|(other, _)| other != name);
        self.files.push((name.to_owned(), text.to_owned()));
    }

    #[track_caller]
    pub fn edit(&mut self, old: &str, new: &str) {
        let (_, text) = self.files.iter_mut().find(|(_, text)| text.contains(old)).expect("the text to edit");
        *text = text.replace(old, new);
    }

    #[track_caller]
    pub fn engine(&self) -> Engine {
        let files: Vec<_> = self.files.iter().map(|(name, text)| (&**name, &**text)).collect();
        let config = Config::from_files(&files).unwrap_or_else(|errors| panic!("{errors}"));
        terrane_analysis::engine(Arc::new(config), Arc::new(self.cloud.clone()))
    }

    pub fn try_plan(&self) -> Planned {
        terrane_unstick::harm::plan(&self.engine(), &self.state, &self.options)
    }

    #[track_caller]
    pub fn plan(&self) -> SoundPlan {
        let Planned { plan, diagnostics } = self.try_plan();
        assert!(!plan.has_failed(), "{diagnostics}");
        plan.into_sound().unwrap()
    }

    /// The errors of a plan that must fail.
    #[track_caller]
    pub fn refusal(&self) -> Diagnostics {
        let Planned { plan, diagnostics } = self.try_plan();
        assert!(plan.has_failed(), "the plan succeeded: {:?}", summary(&plan));
        diagnostics.into_iter().filter(|found| found.is_error()).collect()
    }

    pub fn run_with(&mut self, engine: &Engine, plan: &SoundPlan, rounds: Rounds, approvals: usize) -> Run {
        let recorder = MemoryRecorder::new(self.state.clone());
        let run = engine.run(plan, &self.options, rounds, &recorder, &mut Patience(approvals));
        (self.state, self.records) = (recorder.state(), recorder.records());
        self.state.notes.abandon_in_flight();
        run
    }

    #[track_caller]
    pub fn run(&mut self, rounds: Rounds) -> Run {
        self.run_with(&self.engine(), &self.plan(), rounds, usize::MAX)
    }

    /// Applies every round, and gives the creates, updates and deletes that it took.
    #[track_caller]
    pub fn apply(&mut self) -> Vec<String> {
        let run = self.run(Rounds::All);
        assert!(!run.diagnostics.has_errors(), "{}", run.diagnostics);
        self.cloud.take_changes()
    }

    pub fn stored(&self) -> Vec<String> {
        self.state.objects().map(|(addr, _)| addr.to_string()).collect()
    }
}

/// Each change that is not a no-op, as `Action address`.
pub fn summary(plan: &Plan) -> Vec<String> {
    let changes = plan.changes.iter().filter(|change| change.action != Action::NoOp);
    changes
        .map(|it| format!("{:?} {}{}", it.action, it.addr.instance, if it.is_held() { " (held)" } else { "" }))
        .collect()
}

pub fn deferred(plan: &Plan) -> Vec<String> {
    plan.deferred.iter().map(|deferred| deferred.block.to_string()).collect()
}
