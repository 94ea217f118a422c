//! Saved plans on disk: private to their owner, and encrypted if the configuration says so.

use std::path::Path;

use terrane_base::{Diagnostic, Diagnostics};
use terrane_engine::planfile::{PlanContext, SavedPlan, SavedWarning};
use terrane_engine::{Engine, Inputs, Plan, PlanOptions, Planned};
use terrane_state::State;

use super::{Project, Root, Variables};
use crate::backend::{self, Backend, Description};
use crate::cli::Context;
use crate::secrets;

pub struct SavedPlanFile<'a> {
    pub saved: SavedPlan,
    /// With the configuration that the plan holds, whatever the directory has now.
    pub project: Project<'a>,
}

impl<'a> SavedPlanFile<'a> {
    pub fn read(cx: &'a Context, path: &str) -> Result<Self, Diagnostics> {
        let bytes = std::fs::read(path).map_err(|error| {
            let unreadable = Diagnostic::error("plan-unreadable", format!("Failed to load {path:?} as a plan file"))
                .detail(format!("{error}."));
            if Path::new(path).is_dir() {
                unreadable.help("To work in another directory, use -chdir.")
            } else {
                unreadable
            }
        })?;
        // Only the keys are wanted from the directory, so a file that is being edited is no obstacle.
        let on_disk = Root::load_despite_errors(cx)?;
        let bytes = if SavedPlan::is_peers(&bytes) { bytes } else { on_disk.keys()?.plan.open(bytes, path)?.bytes };
        let saved = SavedPlan::decode(path, &bytes)?;
        let config = saved.context.sources.load()?;
        let module = config.root().clone();
        secrets::learn_saved_plan(&saved, &module, &on_disk.keys().unwrap_or_default());
        let variables = Variables::after(on_disk.variables, &module, &saved.plan);
        let root = Root { module, variables, warnings: Diagnostics::new(), ..on_disk };
        Ok(Self { saved, project: Project { root, config: config.into() } })
    }

    pub fn write(
        path: &str,
        Planned { plan, diagnostics }: Planned,
        previous_state: State,
        options: &PlanOptions,
        engine: &Engine,
        backend: &Backend,
    ) -> Result<(), Diagnostic> {
        let failed = |cause: &dyn std::fmt::Display| {
            Diagnostic::error("plan-unwritable", "Failed to write plan file").detail(format!("{path}: {cause}."))
        };
        let holds_no_plan = || std::fs::read(path).is_ok_and(|bytes| !SavedPlan::is_plan(&bytes));
        if path.ends_with(".tfstate") || (super::is_precious(path) && holds_no_plan()) {
            let error = failed(&"that is the name of a state or configuration file");
            return Err(error.help("Give -out another name, such as tfplan."));
        }
        let stored = previous_state.resources().map(|(_, resource)| resource.provider.source.clone());
        let sources = engine.config.requirements().into_keys().chain(stored);
        let context = PlanContext {
            sources: engine.config.snapshot(),
            backend: serde_json::to_value(&backend.description).map_err(|error| failed(&error))?,
            providers: sources
                .filter_map(|source| Some((source.to_string(), engine.providers.version(&source)?)))
                .collect(),
            refresh: options.refresh,
        };
        let warnings = diagnostics.iter().filter(|found| !found.is_error()).map(SavedWarning::from).collect();
        let bytes = backend.keys.plan.seal(SavedPlan { plan, previous_state, context, warnings }.encode()?)?;
        // A device or pipe, as in `-out=/dev/null`, is written to and not replaced; nor is a link.
        if std::fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return std::fs::write(path, bytes).map_err(|error| failed(&error));
        }
        terrane_backend::write_private(&std::fs::canonicalize(path).unwrap_or_else(|_| path.into()), &bytes).map_err(
            |error| {
                Diagnostic::error("plan-unwritable", "Failed to write plan file")
                    .detail(error.detail.clone())
                    .help("Check that the directory exists, can be written to and has room.")
            },
        )
    }
}

impl Project<'_> {
    /// The backend that the plan was made with, if its workspace is the selected one.
    pub fn backend_of(&self, saved: &SavedPlan) -> Result<Backend, Diagnostics> {
        let description: Description = serde_json::from_value(saved.context.backend.clone()).map_err(|_| {
            Diagnostic::error("plan-unreadable", "Invalid saved plan").detail("It does not say where its state is.")
        })?;
        let (planned, selected) = (&description.workspace, &self.workspace);
        if planned != selected {
            return Err(Diagnostic::error("plan-other-workspace", "Saved plan is for another workspace")
                .detail(format!("It was made in {planned:?}, and {selected:?} is selected."))
                .help(format!("To apply it, first run:\n  terrane workspace select {planned}"))
                .into());
        }
        Ok(backend::reopen(self.cx, &description, self.keys()?)?)
    }

    pub fn inputs_for_saved_plan(&mut self, plan: &Plan) -> Result<Inputs, Diagnostics> {
        let mut found = Diagnostics::new();
        let inputs = self.root.variables.for_saved_plan(plan, &mut found);
        self.root.note(found).map(|()| inputs)
    }
}
