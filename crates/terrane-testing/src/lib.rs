//! The runner of test files. Internal to terrane, with no stable API.
//!
//! A run is an ordinary plan and apply on a state of its own, and its assertions read the finished evaluation. The
//! engine learns of the test only through its [`terrane_engine::StandIns`] trait.
//!
//! [`Tester::run`] takes a file through these steps:
//!
//! 1. `order` says which runs wait for which. A run is known by its position in the file.
//! 2. `setup` evaluates a run's variables, providers, mocks and overrides, with the names that `names` adds.
//! 3. `run` plans, applies if it is asked to, and judges (`assertions`, `expected`). Runs with one `state_key` share a
//!    state (`states`).
//! 4. `clean_up` destroys what the runs made, however they ended.
//!
//! A test never destroys a real object that it did not make (`ownership`, `mock`). It never loses track of one that it
//! did make: the [`Host`] has it on record from before its create starts until it is destroyed.

mod assertions;
mod clean_up;
mod expected;
mod invent;
mod mock;
mod names;
mod order;
mod ownership;
mod providers;
mod run;
mod setup;
mod stand_ins;
mod states;
mod undecided;
mod validations;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use terrane_base::addr::ObjectAddr;
use terrane_base::{Diagnostic, Diagnostics, Failed, Name};
use terrane_config::{TestFile, TestRun, TestStep, Variable};
use terrane_state::{Record, State};
use terrane_value::Value;

pub use clean_up::Origin;
use states::TestState;
use terrane_engine::dag::Position;
use terrane_engine::scheduler::{self, Progress, Work};
use terrane_engine::{Draft, Engine, Input};
pub use validations::Validations;

/// Runs the files of one root module.
pub struct Tester<'a> {
    /// The engine of the root module. Its `stop` ends the runs, and never a clean-up.
    pub engine: &'a Engine,
    pub host: &'a dyn Host,
    /// Whether unknown keys defer a block, or are an error.
    pub defer: bool,
    /// When mocks that do not say give their values; without it, each file follows
    /// Terraform or OpenTofu, whichever it is named for.
    pub override_during: Option<TestStep>,
    pub validations: Arc<Validations>,
}

/// What the tests need of the program around them.
pub trait Host: Sync {
    /// The value that flags, variables files or the environment give a name. `declared` says how to read text.
    fn given(&self, file: &TestFile, name: &str, declared: Option<&Variable>) -> Result<Option<Input>, Diagnostics>;

    fn started(&self, file: &TestFile, run: &TestRun);

    /// Runs are reported in the order of their file, whichever ends first.
    fn finished(&self, file: &TestFile, run: &TestRun, outcome: &Outcome);

    /// Comes once for the file, then once for each state with the last run that applied to it.
    fn cleaning_up(&self, file: &TestFile, run: Option<&TestRun>);

    /// Durably keeps the real objects of a state, in place of what was kept under its key. `None` ends that.
    fn keep(&self, key: &str, state: Option<&State>) -> Result<(), Diagnostic>;

    /// Durably adds to what is kept under a key.
    fn keep_records(&self, key: &str, records: &[Record]) -> Result<(), Diagnostic>;
}

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    #[default]
    Skip,
    Pass,
    /// An assertion did not hold. Later runs go on.
    Fail,
    /// The run could not be judged. Later runs of its file are skipped.
    Error,
}

#[derive(Default)]
pub struct Outcome {
    pub status: Status,
    pub diagnostics: Diagnostics,
    /// The plan of a plan run, or the state after an apply.
    pub product: Option<Product>,
    pub elapsed: Duration,
}

pub enum Product {
    Plan(Box<Draft>),
    State(Box<State>),
}

/// What came of destroying one state.
pub struct CleanUp {
    pub state_key: String,
    /// The last run that applied to it.
    pub run: Name,
    pub diagnostics: Diagnostics,
    /// The real objects that are left, or that may have been made. If there are any, the host still keeps the state.
    pub left: Vec<ObjectAddr>,
}

impl Tester<'_> {
    /// Runs a file's runs, then destroys what they made.
    pub fn run(&self, file: &TestFile) -> Vec<CleanUp> {
        let session = Session::new(self, file);
        scheduler::run(&order::of(file), self.engine.parallelism, &session);
        self.host.cleaning_up(file, None);
        session.clean_up()
    }
}

/// One file while it runs.
struct Session<'a> {
    tester: &'a Tester<'a>,
    file: &'a TestFile,
    /// The file's variables, each evaluated once.
    variables: Mutex<BTreeMap<Name, Value>>,
    /// The outputs of each run that has given any, as an object, by the run's position.
    outputs: Mutex<BTreeMap<usize, Value>>,
    states: BTreeMap<&'a str, TestState<'a>>,
    reports: Mutex<Reports>,
}

/// Holds outcomes back until all the runs before them are reported.
#[derive(Default)]
struct Reports {
    /// The position of the first run that is not reported yet.
    next: usize,
    waiting: BTreeMap<usize, Outcome>,
    errored: bool,
}

impl<'a> Session<'a> {
    fn new(tester: &'a Tester<'a>, file: &'a TestFile) -> Self {
        let keys = file.runs.iter().map(|run| &*run.state_key);
        let states = keys.map(|key| (key, TestState::new(tester.host, file, key))).collect();
        Self { tester, file, variables: Mutex::default(), outputs: Mutex::default(), states, reports: Mutex::default() }
    }

    fn state_of(&self, position: usize) -> &TestState<'a> {
        &self.states[&*self.file.runs[position].state_key]
    }
}

impl Work for Session<'_> {
    type Node = Position;
    type Batch = ();

    fn start(&self, position: Position) -> Result<Progress<()>, Failed> {
        let position = position.index();
        let host = self.tester.host;
        let run = &self.file.runs[position];
        let began = Instant::now();
        let mut outcome = Outcome::default();
        if !self.reports.lock().errored && !self.tester.engine.stop.is_requested() {
            host.started(self.file, run);
            outcome = self.run(position);
            outcome.elapsed = began.elapsed();
        }
        let reports = &mut *self.reports.lock();
        reports.errored |= outcome.status == Status::Error;
        reports.waiting.insert(position, outcome);
        while let Some(outcome) = reports.waiting.remove(&reports.next) {
            host.finished(self.file, &self.file.runs[reports.next], &outcome);
            reports.next += 1;
        }
        Ok(Progress::Done)
    }
}
