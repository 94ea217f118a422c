//! `terrane apply`.

use crate::cli::{Command, Context, Handler, Outcome};
use crate::run::{self, apply};

pub const COMMAND: Command = Command {
    name: "apply",
    summary: "Create or change infrastructure",
    operands: "[PLAN]",
    about: "Plans, asks, and makes the changes. If blocks were deferred, it plans and asks again until none is left.\n\n\
            Given a saved plan, it applies that plan without asking, and no more. If rounds are left, it exits 3; \
            the next plan continues the run.",
    example: "terrane apply\nterrane apply -converge tfplan",
    run: &Handler(run),
};

fn run(cx: &Context, flags: &apply::Flags) -> Outcome {
    run::with_view(cx, &flags.output, |view| match cx.args.operand(0) {
        Some(path) => apply::saved(cx, flags, view, path),
        None => apply::fresh(cx, flags, view),
    })
}
