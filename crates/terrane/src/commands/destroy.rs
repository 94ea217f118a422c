//! `terrane destroy`.

use terrane_engine::Mode;

use crate::cli::{Command, flags};
use crate::run::{self, apply, options};

pub const COMMAND: Command = Command {
    name: "destroy",
    summary: "Destroy what the state holds",
    operands: "",
    about: "The same as `terrane apply -destroy`. It needs no count or for_each to be known, so it also works after \
            half a run.",
    example: "terrane destroy -target=module.preview",
    flags: &[
        &[apply::AUTO_APPROVE, options::REFRESH, options::CLASSIC, options::ACCEPT],
        options::TARGETING,
        flags::VARIABLES,
        options::WALK,
        options::OUTPUT,
        &[crate::profile::FLAG],
        flags::LOCKING,
        flags::STATE_FILES,
    ],
    run: |cx| run::with_view(cx, |view| apply::fresh(cx, view, Some(Mode::Destroy))),
};
