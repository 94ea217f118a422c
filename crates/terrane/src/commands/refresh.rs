//! `terrane refresh`.

use terrane_base::{Code, Diagnostic};
use terrane_engine::{Ending, PlanOptions, Rounds};

use crate::cli::{Command, Context, Exit, Handler, Outcome, declare_flags, flags};
use crate::run::apply::{self, Review};
use crate::run::{self, Runner, View, options};

pub const COMMAND: Command = Command {
    name: "refresh",
    summary: "Update the state from the remote objects, without asking",
    operands: "",
    about: "Reads every object and stores what it finds. To see the differences first, use \
            `terrane apply -refresh-only`.",
    example: "terrane refresh",
    run: &Handler::<Flags>(|cx, flags| run::with_view(cx, &flags.output, |view| run(cx, flags, view))),
};

declare_flags! {
    struct Flags {
        targeting: options::Targeting,
        variables: flags::Variables,
        walk: options::Walk,
        output: options::Output,
        state: flags::WrittenState,
    }
}

fn run(cx: &Context, flags: &Flags, view: &View) -> Outcome {
    let planning = options::Planning {
        refresh_only: true,
        targeting: flags.targeting.clone(),
        variables: flags.variables.clone(),
        ..Default::default()
    };
    let (mut project, mut options) = run::load(cx, &planning, PlanOptions::default())?;
    let backend = project.backend(&flags.state.options()?)?;
    let mut runner = Runner::new(&mut project, &backend.keys, &flags.walk, view)?;
    let applied = backend.with_lock("refresh", |recorder| {
        let state = recorder.state();
        if state.objects().next().is_none() {
            view.diagnostics(&[Diagnostic::warning(Code::EmptyState, "Empty or non-existent state")
                .detail("The state holds no objects to refresh.")]);
        }
        let planned = runner.plan(&planning, &project, &state, &mut options)?;
        let Ok(plan) = planned.plan.into_sound() else { return Err(planned.diagnostics) };
        view.diagnostics(&planned.diagnostics);
        Ok(Review::new(cx, &apply::Flags::default(), &runner, &options).run(&plan, Rounds::One, recorder))
    })?;
    if applied.run.ending == Ending::Failed {
        return Ok(Exit::Failure);
    }
    view.outputs(&applied.state);
    Ok(Exit::Success)
}
