//! `terrane apply`.

use crate::cli::{Command, Flag, flags};
use crate::run::{self, apply, options};

pub const COMMAND: Command = Command {
    name: "apply",
    summary: "Create or change infrastructure",
    operands: "[PLAN]",
    about: "Plans, asks, and makes the changes. If blocks were deferred, it plans and asks again until none is left.\n\n\
            Given a saved plan, it applies that plan without asking, and no more. If rounds are left, it exits 3; \
            the next plan continues the run.",
    example: "terrane apply\nterrane apply -converge tfplan",
    flags: &[
        &[
            apply::AUTO_APPROVE,
            Flag::switch("verify", "Plan again at once, and exit 2 if anything is left to do."),
            Flag::switch(
                "converge",
                "After the first plan, go on without asking, but stop before a destroy that it did not show.",
            ),
        ],
        options::PLANNING,
        options::TARGETING,
        flags::VARIABLES,
        options::WALK,
        options::OUTPUT,
        &[crate::profile::FLAG],
        flags::LOCKING,
        flags::STATE_FILES,
    ],
    run: |cx| {
        run::with_view(cx, |view| match cx.args.operand(0) {
            Some(path) => apply::saved(cx, view, path),
            None => apply::fresh(cx, view, None),
        })
    },
};
