//! Destroying what a file's runs made, at its end or later from a state that was kept.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use terrane_base::{Diagnostic, Diagnostics, Name};
use terrane_config::{TestFile, TestStep};
use terrane_state::{Output, Recorder, State};
use terrane_value::{Marks, Value};

use crate::mock::CANNOT_DESTROY;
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
    /// The position and name of each run that applied to the state.
    pub(crate) runs: Vec<(usize, Name)>,
    #[serde(skip)]
    pub(crate) outputs: BTreeMap<usize, Value>,
}

impl Origin {
    pub(crate) fn new(file: &str) -> Self {
        Self { version: VERSION, file: file.to_owned(), runs: Vec::new(), outputs: BTreeMap::new() }
    }

    pub(crate) fn write(&self, state: &mut State) {
        (state.lineage, state.serial) = (HEADER.to_owned(), 1);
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
            Diagnostic::error("not-a-test-state", "Not the state of a test")
                .detail("The file was not left by a test of this or an earlier release of terrane.")
                .help("Give a file that `terrane test` named when its clean-up failed.")
        })?;
        let mut outputs = BTreeMap::<usize, Vec<_>>::new();
        for (key, output) in &state.outputs {
            let Some((position, name)) = key.strip_prefix("run.").and_then(|rest| rest.split_once('.')) else {
                continue;
            };
            let value = output.value.clone().with_marks(if output.sensitive { Marks::SENSITIVE } else { Marks::NONE });
            position
                .parse()
                .into_iter()
                .for_each(|position| outputs.entry(position).or_default().push((name, value.clone())));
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
        for (position, name) in &origin.runs {
            if file.runs.get(*position).is_none_or(|run| run.name != *name) {
                return Err(Diagnostic::error("test-changed", "The test file has changed")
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
                .ok_or_else(|| found.into_iter().map(|found| found.help(SET_UP_AGAIN)).collect::<Diagnostics>())?;
            recorder.get_or_insert_with(|| session.state_of(*position)).begin(name, *position, setup, &origin.outputs);
        }
        recorder.map(|recorder| recorder.resume(state)).transpose()?;
        Ok(session.clean_up())
    }
}

impl Session<'_> {
    /// The state that was applied to last goes first.
    pub(crate) fn clean_up(&self) -> Vec<CleanUp> {
        let by_last_run: BTreeMap<_, _> = self
            .states
            .values()
            .filter_map(|state| Some((state.history.lock().origin.runs.last()?.0, state)))
            .collect();
        let clean_up = |(position, state): (usize, &TestState<'_>)| {
            let run = &self.file.runs[position];
            self.tester.host.cleaning_up(self.file, Some(run));
            let (mut setups, mut diagnostics) = (state.history.lock().setups.clone(), Diagnostics::new());
            while let Some(setup) = last_real(&setups) {
                diagnostics = self.destroy(state, &setup);
                if diagnostics.iter().all(|error| error.code != CANNOT_DESTROY) {
                    break;
                }
                // Another module made real objects in this state, and only its runs have the real provider.
                setups.retain(|other| other.config.root().dir != setup.config.root().dir);
            }
            CleanUp { state_key: state.key.to_owned(), run: run.name.clone(), diagnostics, left: state.left() }
        };
        by_last_run.into_iter().rev().map(clean_up).collect()
    }

    /// Gives only errors: the runs have shown the warnings.
    fn destroy(&self, recorder: &TestState<'_>, setup: &Setup) -> Diagnostics {
        recorder.forget_imported();
        let (state, mut diagnostics) = (recorder.state(), Diagnostics::new());
        if state.resources().any(|(addr, _)| addr.resource.is_managed()) {
            let engine = Engine { stop: Arc::default(), ..setup.engine(self.tester.engine) };
            let options = PlanOptions {
                mode: Mode::Destroy,
                variables: setup.inputs.clone(),
                classic: true,
                guards: Guards::Ignore,
                ..PlanOptions::default()
            };
            // One object that cannot be read must not keep all the others alive.
            let unrefreshed = || engine.plan(&state, &PlanOptions { refresh: false, ..options.clone() });
            let Planned { plan, diagnostics: found } =
                Some(engine.plan(&state, &options)).filter(|first| !first.plan.errored).unwrap_or_else(unrefreshed);
            diagnostics = found;
            if !plan.errored {
                diagnostics = engine.inspect_apply(&plan, &options.variables, recorder, |_| {}).diagnostics;
            }
        }
        diagnostics.keep(recorder.checkpoint());
        diagnostics.tidy();
        diagnostics.into_iter().filter(Diagnostic::is_error).collect()
    }
}

/// The last run's setup, but with each provider that it mocks as the last run to have the real one configured it.
fn last_real(setups: &[Setup]) -> Option<Setup> {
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
