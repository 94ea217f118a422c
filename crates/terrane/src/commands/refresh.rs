//! `terrane refresh`.

use terrane_base::Diagnostic;
use terrane_engine::{Ending, Mode, Rounds};

use crate::cli::{Command, Context, Exit, Outcome, flags};
use crate::run::apply::Review;
use crate::run::{self, Runner, View, options};

pub const COMMAND: Command = Command {
    name: "refresh",
    summary: "Update the state from the remote objects, without asking",
    operands: "",
    about: "Reads every object and stores what it finds. To see the differences first, use \
            `terrane apply -refresh-only`.",
    example: "terrane refresh",
    flags: &[
        options::TARGETING,
        flags::VARIABLES,
        options::WALK,
        options::OUTPUT,
        &[crate::profile::FLAG],
        flags::LOCKING,
        flags::STATE_FILES,
    ],
    run: |cx| run::with_view(cx, |view| run(cx, view)),
};

fn run(cx: &Context, view: &View) -> Outcome {
    let (mut project, options) = run::load(cx, Some(Mode::RefreshOnly))?;
    let backend = project.backend()?;
    let mut runner = Runner::new(&mut project, &backend.keys, view)?;
    let applied = run::with_lock(&backend, "refresh", |recorder| {
        let state = recorder.state();
        if state.objects().next().is_none() {
            view.diagnostics(&[Diagnostic::warning("empty-state", "Empty or non-existent state")
                .detail("The state holds no objects to refresh.")]);
        }
        let planned = runner.plan(&state, &options);
        if planned.plan.errored {
            return Err(planned.diagnostics);
        }
        view.diagnostics(&planned.diagnostics);
        Ok(Review { cx, runner: &runner, options: &options }.run(&planned.plan, Rounds::One, recorder))
    })?;
    if applied.run.ending == Ending::Failed {
        return Ok(Exit::Failure);
    }
    view.outputs(&applied.state);
    Ok(Exit::Success)
}
