//! `terrane plan`.

use std::io::Write;

use terrane_base::{Diagnostic, Diagnostics};
use terrane_engine::{PlanOptions, Planned};
use terrane_state::State;

use crate::backend::Backend;
use crate::cli::{Command, Context, Exit, Flag, Outcome, flags};
use crate::project::SavedPlanFile;
use crate::run::{self, Runner, View, options};
use crate::view;

pub const COMMAND: Command = Command {
    name: "plan",
    summary: "Show the changes that the configuration asks for",
    operands: "",
    about: "Compares the configuration with the state and the remote objects, and shows what an apply would do. \
            It changes nothing. A block whose count or for_each is not known yet is shown as deferred.",
    example: "terrane plan -var-file=prod.tfvars -out=tfplan",
    flags: &[
        &[
            Flag::value("out", "FILE", "Save the plan, for `terrane apply FILE`."),
            Flag::switch("detailed-exitcode", "Exit 2 if there is anything to apply, and 0 if not."),
            Flag::switch("empty-state", "Plan as for a new environment: read no state and take no lock."),
            Flag::value(
                "generate-config-out",
                "FILE",
                "Write resource blocks for imports that have none to a new file.",
            ),
        ],
        options::PLANNING,
        options::TARGETING,
        flags::VARIABLES,
        options::WALK,
        options::OUTPUT,
        &[crate::profile::FLAG],
        flags::LOCKING,
        &[flags::STATE],
    ],
    run: |cx| run::with_view(cx, |view| run(cx, view)),
};

fn run(cx: &Context, view: &View) -> Outcome {
    if let Some(path) = generated_path(cx).filter(|path| std::fs::symlink_metadata(path).is_ok()) {
        return Err(Diagnostic::error("generated-file-exists", "Target generated file already exists")
            .detail(format!("terrane writes generated blocks only to a new file, and {path} exists."))
            .help("Name another file, or remove that one.")
            .into());
    }
    let empty_state = cx.args.flag("empty-state");
    if empty_state && out_path(cx).is_some() {
        return Err(
            options::incompatible("A plan with -empty-state ignores what exists, so it cannot be saved.").into()
        );
    }
    let (mut project, options) = run::load(cx, None)?;
    if empty_state {
        let keys = project.keys()?;
        return plan(cx, &mut Runner::new(&mut project, &keys, view)?, &options, State::default(), None);
    }
    let backend = run::backend(&project, &options)?;
    let mut runner = Runner::new(&mut project, &backend.keys, view)?;
    runner.warm_providers(1);
    run::with_lock(&backend, "plan", |locked| plan(cx, &mut runner, &options, locked.state(), Some(&backend)))
}

fn plan(cx: &Context, runner: &mut Runner, options: &PlanOptions, state: State, backend: Option<&Backend>) -> Outcome {
    let Planned { plan, mut diagnostics } = runner.plan(&state, options);
    runner.show_plan(&plan);
    let Runner { engine, view, .. } = runner;
    let has_changes = plan.has_changes();
    if let Some(path) = generated_path(cx)
        && let Some(text) = view::generate::config(&plan, &engine.config, &*engine.providers)
    {
        diagnostics.keep(write_generated(path, &text));
    }
    // A failed plan is saved too, as in the peers: it can be shown, and it replaces an older one that could be applied.
    if let Some((path, backend)) = out_path(cx).zip(backend) {
        let planned = Planned { plan, diagnostics: diagnostics.clone() };
        diagnostics.keep(SavedPlanFile::write(path, planned, state, options, engine, backend));
    } else {
        run::leave_to_exit((plan, state));
    }
    view.diagnostics(&diagnostics);
    if diagnostics.has_errors() {
        return Ok(Exit::Failure);
    }
    if has_changes && backend.is_some() && std::env::var_os("TF_IN_AUTOMATION").is_none_or(|value| value.is_empty()) {
        view.next_step(out_path(cx));
    }
    Ok(if has_changes && cx.args.flag("detailed-exitcode") { Exit::Changes } else { Exit::Success })
}

fn out_path(cx: &Context) -> Option<&str> {
    cx.args.value("out").filter(|path| !path.is_empty())
}

fn generated_path(cx: &Context) -> Option<&str> {
    cx.args.value("generate-config-out")
}

fn write_generated(path: &str, text: &str) -> Result<(), Diagnostics> {
    std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
        Diagnostic::error("generated-file", "Failed to write the generated configuration")
            .detail(format!("Cannot write {path}: {error}."))
            .into()
    })
}
