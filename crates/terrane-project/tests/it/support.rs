//! Throwaway roots, and `init` and `apply` with nobody to ask.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Barrier};

use tempfile::TempDir;
use terrane_project::backend::{self, BackendArgument, Dialogue, InitOptions, Migration};
use terrane_project::engine::{Ending, Plan, PlanOptions, Planned, Reviewer, Rounds};
use terrane_project::install::{self, Progress, ProviderOptions, Reporter};
use terrane_project::{
    Diagnostic, Diagnostics, Environment, Observer, Operator, Project, Root, RootDir, Settings, StateOptions,
};

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn dir(&self, root: &str) -> PathBuf {
        self.0.path().join(root)
    }

    pub fn write(&self, root: &str, name: &str, text: &str) {
        let path = self.dir(root).join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn read(&self, root: &str, name: &str) -> String {
        std::fs::read_to_string(self.dir(root).join(name)).unwrap()
    }

    /// With none of the caller's settings, and with the lab's providers.
    pub fn settings(&self, root: &str) -> Settings {
        let mut environment = Environment::default();
        environment.set("TERRANE_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        environment.set("TF_CLI_CONFIG_FILE", lab().join("cli.tfrc"));
        Settings::new(RootDir::at(self.dir(root)).unwrap(), environment, Arc::new(Agreeable))
    }
}

fn lab() -> PathBuf {
    let environment = Environment::of_process();
    let cache = environment.path("XDG_CACHE_HOME").unwrap_or_else(|| std::env::home_dir().unwrap().join(".cache"));
    environment.path("LAB").unwrap_or_else(|| cache.join("terrane-lab"))
}

pub fn init(settings: Settings) {
    init_with(settings, None);
}

pub fn init_with(settings: Settings, arguments: Option<Vec<BackendArgument>>) {
    let mut root = Root::load(settings).unwrap();
    let backend = backend::init(&root, &InitOptions { arguments, ..InitOptions::default() }, &Agreeable).unwrap();
    let in_state = install::providers_in(&backend.read().unwrap());
    install::settle_registry(&mut root, &in_state);
    let modules = install::modules(&root, &Agreeable, false).unwrap();
    let needs_plugins = modules.config.requirements().keys().any(|source| !source.is_builtin());
    assert!(!needs_plugins || lab().join("cli.tfrc").exists(), "this test needs the lab's providers: run lab/install");
    let options = ProviderOptions { in_state: Some(&in_state), ..ProviderOptions::default() };
    install::providers(&root, &modules, options, &Agreeable).unwrap();
}

/// With a barrier, no root is applied until every one is locked and planned.
pub fn apply(settings: Settings, all_planned: Option<&Barrier>) {
    let mut arrival = Arrival(all_planned);
    let mut project = Project::load(settings).unwrap();
    let options = project.plan_options(PlanOptions::default()).unwrap();
    let backend = project.backend_for_plan(&StateOptions::default(), &options).unwrap();
    let engine = project.engine(&backend.keys).unwrap();
    let run = backend.with_lock("apply", |recorder| {
        let Planned { plan, diagnostics } = terrane_project::plan(&engine, &recorder.state(), &options);
        if plan.has_failed() {
            return Err(diagnostics);
        }
        arrival.wait();
        Ok(engine.run(&plan.into_sound().unwrap(), &options, Rounds::All, recorder, &mut Agreeable))
    });
    let run = run.unwrap();
    assert_eq!(run.ending, Ending::Finished, "{:?}", run.diagnostics);
}

/// Reaches a barrier once, even after a panic, so that the other thread does not wait for ever.
struct Arrival<'a>(Option<&'a Barrier>);

impl Arrival<'_> {
    fn wait(&mut self) {
        if let Some(barrier) = self.0.take() {
            barrier.wait();
        }
    }
}

impl Drop for Arrival<'_> {
    fn drop(&mut self) {
        self.wait();
    }
}

/// A string output of the stored state.
pub fn output(settings: Settings, name: &str) -> String {
    let state = Root::load(settings).unwrap().backend(&StateOptions::default()).unwrap().read().unwrap();
    state.outputs[name].value.as_str().unwrap().to_owned()
}

/// Approves everything, and shows nothing.
struct Agreeable;

impl Operator for Agreeable {}

impl Observer for Agreeable {
    fn warn(&self, warning: Diagnostic) {
        panic!("{warning}");
    }

    fn progress(&self, _: &str) {}

    fn interrupted(&self) -> bool {
        false
    }
}

impl Dialogue for Agreeable {
    fn approve(&self, _: &Migration) -> Result<bool, Diagnostic> {
        Ok(true)
    }

    fn choose_workspace(&self, _: &str, _: &[String]) -> Result<Option<String>, Diagnostic> {
        Ok(None)
    }

    fn done(&self, _: &str) {}
}

impl Reporter for Agreeable {
    fn warnings(&self, _: Diagnostics) {}
}

impl Progress for Agreeable {
    fn step(&self, _: &str) {}

    fn transfer(&self, _: &str, _: u64, _: Option<u64>) {}

    fn transfer_ended(&self, _: &str) {}
}

impl Reviewer for Agreeable {
    fn plan(
        &mut self,
        engine: &terrane_engine::Engine,
        state: &terrane_state::State,
        options: &PlanOptions,
    ) -> Planned {
        terrane_project::plan(engine, state, options)
    }

    fn show(&mut self, _: &Planned) {}

    fn approve(&mut self, _: &mut Plan) -> bool {
        true
    }
}
