//! Destroying what a file's runs made, at its end or later from a state that was kept.
//!
//! Each state is destroyed with the module and variables of the last run that applied to it, and the states go in the
//! reverse order of those runs. `prevent_destroy` is ignored, imported objects are forgotten first, and a provider that
//! the last run mocked is taken from the last run that had the real one.
//!
//! If objects are left, the host keeps the state. Its [`Origin`] lets [`Tester::finish`] set the runs up again and
//! retry.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use terrane_base::{Code, Diagnostic, Diagnostics, Name};
use terrane_config::{TestFile, TestStep};
use terrane_state::{Output, Recorder, State};
use terrane_value::{Marks, Value};

use crate::names::RunNames;
use crate::setup::Setup;
use crate::states::TestState;
use crate::{CleanUp, Session, Tester};
use terrane_engine::{Engine, Guards, Mode, PlanOptions, Planned};

/// The output of a kept state that says which test made it. Each `run.POSITION.NAME` is an earlier run's.
const HEADER: &str = "terrane_test";
const VERSION: u32 = 1;
const SET_UP_AGAIN: &str = "The clean-up needs the variables that the test had. Ephemeral outputs of earlier runs are \
                            not kept: in the test file, put a variable in the place of each.";

/// What is needed to set a state's runs up again.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    version: u32,
    pub file: String,
    pub(crate) runs: Vec<AppliedRun>,
    #[serde(skip)]
    pub(crate) outputs: BTreeMap<usize, Value>,
}

/// A run that applied to the state. It is stored as `[position, name]`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "(usize, Name)", into = "(usize, Name)")]
pub(crate) struct AppliedRun {
    pub position: usize,
    pub name: Name,
}

impl From<(usize, Name)> for AppliedRun {
    fn from((position, name): (usize, Name)) -> Self {
        Self { position, name }
    }
}

impl From<AppliedRun> for (usize, Name) {
    fn from(run: AppliedRun) -> Self {
        (run.position, run.name)
    }
}

impl Origin {
    pub(crate) fn new(file: &str) -> Self {
        Self { version: VERSION, file: file.to_owned(), runs: Vec::new(), outputs: BTreeMap::new() }
    }

    pub(crate) fn write(&self, state: &mut State) {
        state.lineage = HEADER.to_owned();
        state.serial = 1;
        let header = Value::string(serde_json::to_string(self).unwrap_or_default());
        state.outputs.insert(HEADER.into(), Output::new(header, false));
        for (position, outputs) in &self.outputs {
            let all = outputs.as_entries().into_iter().flatten();
            for (name, value) in all.filter(|(_, value)| value.is_wholly_known() && !value.deep_marks().is_ephemeral())
            {
                let output = Output::new(value.unmarked_deep(), value.has_marks());
                state.outputs.insert(format!("run.{position}.{name}").into(), output);
            }
        }
    }

    /// Refuses any state that no test left, so that a real one is never destroyed by mistake.
    pub fn read(state: &State) -> Result<Self, Diagnostic> {
        let header =
            state.outputs.get(HEADER).and_then(|output| serde_json::from_str::<Self>(output.value.as_str()?).ok());
        let mut origin = header.filter(|it| it.version == VERSION && !it.runs.is_empty()).ok_or_else(|| {
            Diagnostic::error(Code::NotATestState, "Not the state of a test")
                .detail("The file was not left by a test of this or an earlier release of terrane.")
                .help("Give a file that `terrane test` named when its clean-up failed.")
        })?;
        let mut outputs = BTreeMap::<usize, Vec<_>>::new();
        for (key, output) in &state.outputs {
            let Some((position, name)) = key.strip_prefix("run.").and_then(|rest| rest.split_once('.')) else {
                continue;
            };
            let value = output.value.clone().with_marks(if output.sensitive { Marks::SENSITIVE } else { Marks::NONE });
            if let Ok(position) = position.parse() {
                outputs.entry(position).or_default().push((name, value));
            }
        }
        origin.outputs = outputs.into_iter().map(|(position, all)| (position, Value::object(all))).collect();
        Ok(origin)
    }
}

impl Tester<'_> {
    /// Destroys the objects of a kept state, with the variables and providers of the runs that made them.
    pub fn finish(&self, file: &TestFile, origin: &Origin, state: State) -> Result<Vec<CleanUp>, Diagnostics> {
        let session = Session::new(self, file);
        session.outputs.lock().clone_from(&origin.outputs);
        let mut recorder = None;
        for AppliedRun { position, name } in &origin.runs {
            if file.runs.get(*position).is_none_or(|run| run.name != *name) {
                return Err(Diagnostic::error(Code::TestChanged, "The test file has changed")
                    .detail(format!(
                        "The state needs \"{name}\" to be run {} of {}.",
                        position.saturating_add(1),
                        file.path
                    ))
                    .help("Put the file back as it was when the test ran.")
                    .into());
            }
            let mut found = Diagnostics::new();
            let setup = session
                .set_up(*position, TestStep::Apply, &mut RunNames::new(&session, *position), &mut found)
                .map_err(|_| found.into_iter().map(|found| found.help(SET_UP_AGAIN)).collect::<Diagnostics>())?;
            recorder.get_or_insert_with(|| session.state_of(*position)).begin(name, *position, setup, &origin.outputs);
        }
        if let Some(recorder) = recorder {
            recorder.resume(state)?;
        }
        Ok(session.clean_up())
    }
}

impl Session<'_> {
    /// The state that was applied to last goes first.
    pub(crate) fn clean_up(&self) -> Vec<CleanUp> {
        let mut by_last_run = BTreeMap::new();
        for state in self.states.values() {
            if let Some(last) = state.history.lock().origin.runs.last() {
                by_last_run.insert(last.position, state);
            }
        }
        by_last_run.into_iter().rev().map(|(position, state)| self.clean_up_state(state, position)).collect()
    }

    fn clean_up_state(&self, state: &TestState<'_>, last_run: usize) -> CleanUp {
        let run = &self.file.runs[last_run];
        self.tester.host.cleaning_up(self.file, Some(run));
        let mut setups = state.history.lock().setups.clone();
        let mut diagnostics = Diagnostics::new();
        while let Some(setup) = setup_for_destroy(&setups) {
            diagnostics = self.destroy(state, &setup);
            if diagnostics.iter().all(|error| error.code != Code::MockDestroysReal) {
                break;
            }
            // Another module made real objects in this state, and only its runs have the real provider.
            setups.retain(|other| other.config.root().dir != setup.config.root().dir);
        }
        CleanUp { state_key: state.key.to_owned(), run: run.name.clone(), diagnostics, left: state.left() }
    }

    /// Gives only errors: the runs have shown the warnings.
    fn destroy(&self, recorder: &TestState<'_>, setup: &Setup) -> Diagnostics {
        recorder.forget_imported();
        let state = recorder.state();
        let mut diagnostics = Diagnostics::new();
        if state.resources().any(|(addr, _)| addr.resource.is_managed()) {
            let engine = Engine { stop: Arc::default(), ..setup.engine(self.tester.engine) };
            let options = PlanOptions {
                mode: Mode::Destroy,
                variables: setup.inputs.clone(),
                classic: true,
                guards: Guards::Ignore,
                ..PlanOptions::default()
            };
            let mut planned = engine.plan(&state, &options);
            if planned.plan.has_failed() {
                // One object that cannot be read must not keep all the others alive.
                planned = engine.plan(&state, &PlanOptions { refresh: false, ..options.clone() });
            }
            let Planned { plan, diagnostics: found } = planned;
            diagnostics = found;
            if let Ok(plan) = plan.into_sound() {
                diagnostics = engine.inspect_apply(&plan, &options.variables, recorder, |_| {}).diagnostics;
            }
        }
        diagnostics.keep(recorder.checkpoint());
        diagnostics.tidy();
        diagnostics.into_iter().filter(Diagnostic::is_error).collect()
    }
}

/// The last run's setup, but with each provider that it mocks as the last run to have the real one configured it.
fn setup_for_destroy(setups: &[Setup]) -> Option<Setup> {
    let mut last = setups.last()?.clone();
    last.stand_ins.cleaning_up = true;
    for earlier in setups.iter().rev().filter(|earlier| earlier.config.root().dir == last.config.root().dir) {
        last.stand_ins.providers.retain(|addr, own| {
            let Some(theirs) = earlier.stand_ins.providers.get(addr) else { return own.mock.is_none() };
            if own.mock.is_some() && theirs.mock.is_none() {
                own.clone_from(theirs);
            }
            true
        });
    }
    Some(last)
}
