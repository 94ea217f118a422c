//! `terrane fix` and its subcommands. They take no lock, unless they save moves in the state.

pub mod cycle;
pub mod ignore;
pub mod moves;

use terrane_base::Diagnostics;
use terrane_state::Recorder;
use terrane_unstick::fix::{self, Proposal, Workbench};

use crate::backend::Backend;
use crate::cli::{Command, Context, Exit, Flag, Outcome, flags};
use crate::run::{self, options};
use crate::view;

const COMMON: &[Flag] = &[
    Flag::switch("write", "Save the change. Without this, it is only shown."),
    Flag::switch("json", "Print the change as JSON."),
    options::REFRESH,
    flags::STATE,
];

/// What every fix takes.
const FLAGS: &[&[Flag]] = &[COMMON, flags::VARIABLES, options::WALK, flags::LOCKING];

pub const COMMAND: Command = Command {
    name: "fix",
    summary: "Rewrite the configuration to get out of trouble, and prove it with a plan",
    operands: "",
    about: "With no subcommand, makes the one-line repairs that `terrane check` offers.\n\n\
            Every fix prints a diff, and saves it with -write. It first plans the result, and declines if that would \
            destroy or replace anything that you did not remove.",
    example: "terrane fix\nterrane fix -write",
    flags: FLAGS,
    run: |cx| run(cx, |bench, _| fix::repairs(bench)),
};

/// Shows what `propose` gives, and saves it if asked to.
fn run(cx: &Context, propose: impl FnOnce(&Workbench<'_>, &Backend) -> Result<Proposal, Diagnostics>) -> Outcome {
    let result = make(cx, propose);
    let is_saved = cx.args.flag("write") && result.as_ref().is_ok_and(|proposal| !proposal.is_empty());
    if !cx.args.flag("json") {
        view::fix::show(&cx.ui, &result?, is_saved);
        return Ok(Exit::Success);
    }
    let mut errors = Diagnostics::new();
    let proposal = errors.keep(result).unwrap_or_default();
    cx.ui.println(format_args!("{:#}", view::fix::to_json(&proposal, is_saved, &errors)));
    Ok(if errors.has_errors() { Exit::Failure } else { Exit::Success })
}

fn make(
    cx: &Context,
    propose: impl FnOnce(&Workbench<'_>, &Backend) -> Result<Proposal, Diagnostics>,
) -> Result<Proposal, Diagnostics> {
    let (project, options) = run::load(cx, None)?;
    let backend = project.backend()?;
    let engine = project.engine(&backend.keys)?;
    let writes_state = cx.args.flag("write") && cx.args.flag("in-state");
    let locked = writes_state.then(|| backend.lock_for_edit(COMMAND.name, |_| {})).transpose()?;
    let state = locked.as_ref().map_or_else(|| backend.read(), |locked| Ok(locked.state()))?;
    let proposal = propose(&Workbench::new(&engine, &state, &options), &backend)?;
    if cx.args.flag("write") {
        let moved = locked.as_ref().zip(proposal.state.as_ref());
        proposal.rewrite.save_with(|| moved.map_or(Ok(()), |(locked, state)| locked.replace(state.clone())))?;
        // The moves are stored, so the files must stay even if the lock cannot be released.
        moved.map_or(Ok(()), |(locked, _)| super::state::finish(cx, locked))?;
    }
    Ok(proposal)
}
