//! What `plan`, `apply`, `destroy`, `refresh` and `import` share: the view, and an engine on a locked state.

pub mod apply;
pub mod options;

use std::sync::Arc;

use terrane_base::{Diagnostic, Diagnostics};
use terrane_engine::{Engine, Mode, Plan, PlanOptions, Planned};
use terrane_state::State;

use crate::backend::{Backend, Keys};
use crate::cli::{Context, Exit, Outcome};
use crate::profile::Profiler;
use crate::project::Project;
use crate::signals::{self, Stop};
use crate::view::{self, RunView};

pub type View = Arc<dyn RunView>;

/// Runs a command whose errors go through its view, so that with `-json` they are events too.
pub fn with_view(cx: &Context, command: impl FnOnce(&View) -> Outcome) -> Outcome {
    let view = view::for_run(cx.ui, cx.args.flag("json"), cx.args.flag("concise"));
    let fail = |diagnostics: Diagnostics| {
        view.diagnostics(&diagnostics);
        Exit::Failure
    };
    Ok(match Profiler::start(&cx.args, &view) {
        Ok(None) => command(&view).unwrap_or_else(fail),
        Ok(Some(profiler)) => {
            let profiler = Arc::new(profiler);
            let exit = command(&(profiler.clone() as View)).unwrap_or_else(fail);
            profiler.finish();
            exit
        }
        Err(error) => fail(error.into()),
    })
}

/// Locks the state for `work`, and unlocks it whatever comes of that.
pub fn with_lock<T>(
    backend: &Backend,
    operation: &str,
    work: impl FnOnce(&dyn terrane_state::Recorder) -> Result<T, Diagnostics>,
) -> Result<T, Diagnostics> {
    let locked = backend.lock(operation)?;
    match (work(&*locked.session), locked.close()) {
        (result, Ok(())) => result,
        (result, Err(error)) => {
            let mut diagnostics = result.err().unwrap_or_default();
            if !diagnostics.contains(&error) {
                diagnostics.push(error);
            }
            Err(diagnostics)
        }
    }
}

/// For what is large and is needed until the command ends: the process's end frees it far faster than dropping does.
pub fn leave_to_exit<T>(data: T) {
    std::mem::forget(data);
}

/// An engine that reports to a view and heeds signals.
pub struct Runner {
    pub engine: Engine,
    pub view: View,
    /// Found while loading, and shown with the first result.
    warnings: Diagnostics,
    _on_signal: signals::Listener,
}

impl Runner {
    pub fn new(project: &mut Project<'_>, keys: &Keys, view: &View) -> Result<Self, Diagnostics> {
        let engine = Engine { events: view.clone(), ..project.engine(keys)? };
        view.attach(&engine);
        leave_to_exit(engine.config.clone());
        let (stop, providers, notices) = (engine.stop.clone(), engine.providers.clone(), view.clone());
        let _on_signal = signals::listen(move |how| {
            stop.request();
            notices.note(match how {
                Stop::Orderly => {
                    "\nInterrupt received. Running operations will finish and be saved, and no more will start.\n\
                     Interrupt again to stop at once."
                }
                Stop::Now => {
                    "\nTwo interrupts received. Cutting running operations short; those with no answer are left in doubt."
                }
            });
            if how == Stop::Now {
                stop.cut_short(&*providers);
            }
        });
        let mut warnings = project.take_warnings();
        warnings.extend(project.installation.settings.dev_override_warning());
        Ok(Self { engine, view: view.clone(), warnings, _on_signal })
    }

    /// Has each provider start a process for so many walks, while the state is locked and read.
    pub fn warm_providers(&self, walks: usize) {
        self.engine.config.requirements().keys().for_each(|source| self.engine.providers.warm(source, walks));
    }

    /// Plans, with the warnings from loading among the diagnostics.
    pub fn plan(&mut self, state: &State, options: &PlanOptions) -> Planned {
        let Planned { plan, diagnostics } = terrane_unstick::harm::plan(&self.engine, state, options);
        Planned { plan, diagnostics: self.after_warnings(diagnostics) }
    }

    pub fn after_warnings(&mut self, diagnostics: Diagnostics) -> Diagnostics {
        std::mem::take(&mut self.warnings).into_iter().chain(diagnostics).collect()
    }

    pub fn show(&self, Planned { plan, diagnostics }: &Planned) {
        self.show_plan(plan);
        self.view.diagnostics(diagnostics);
    }

    pub fn show_plan(&self, plan: &Plan) {
        self.view.plan(plan, &*self.engine.providers);
    }
}

/// The backend that a plan is to be made from.
pub fn backend(project: &Project<'_>, options: &PlanOptions) -> Result<Backend, Diagnostics> {
    let backend = project.backend()?;
    if !options.classic {
        backend.refuse_ignored_state_file()?;
    }
    Ok(backend)
}

/// Loads the project for planning, and completes the options with its variables.
pub fn load(cx: &Context, mode: Option<Mode>) -> Result<(Project<'_>, PlanOptions), Diagnostics> {
    let options = options::plan_options(&cx.args, mode)?;
    let mut project = Project::load(cx)?;
    // In the wrong directory, a plan from no files would be one to destroy everything.
    if project.config.root().files.is_empty() && options.mode == Mode::Normal {
        return Err(Diagnostic::error("no-configuration", "No configuration files")
            .detail("This directory has no .tf or .tofu file, so a plan would destroy all that its state holds.")
            .help("Change to the right directory, or use -chdir. To destroy everything, run:\n  terrane destroy")
            .into());
    }
    let variables = project.inputs(true)?;
    Ok((project, PlanOptions { variables, exported: cx.args.value("out").is_some(), ..options }))
}
