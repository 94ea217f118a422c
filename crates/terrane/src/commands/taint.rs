//! `terrane taint` and `terrane untaint`.

use terrane_base::Diagnostic;
use terrane_base::addr::InstanceAddr;
use terrane_state::Recorder;

use super::state::{IGNORE_REMOTE_VERSION, address, not_in_state};
use crate::cli::{Command, Context, Exit, Flag, Outcome, flags};
use crate::project::Root;
use crate::view;

const FLAGS: &[&[Flag]] = &[
    &[Flag::switch("allow-missing", "Succeed even if the state has no such instance.")],
    flags::LOCKING,
    flags::STATE_FILES,
    flags::VARIABLES,
    &[IGNORE_REMOTE_VERSION],
];

pub const TAINT: Command = Command {
    name: "taint",
    summary: "Mark an object to be replaced",
    operands: "ADDRESS",
    about: "Marks one instance as damaged, so that the next plan replaces it. `apply -replace=ADDRESS` does the same \
            without changing the state first.",
    example: "terrane taint 'aws_instance.web[0]'",
    flags: FLAGS,
    run: |cx| set_tainted(cx, true),
};

pub const UNTAINT: Command = Command {
    name: "untaint",
    summary: "Take back the mark that an object is damaged",
    operands: "ADDRESS",
    about: "Removes the mark that `taint` or a failed create left, or a replacement that an unfinished run owes, so that the next plan keeps the object.",
    example: "terrane untaint 'aws_instance.web[0]'",
    flags: FLAGS,
    run: |cx| set_tainted(cx, false),
};

fn set_tainted(cx: &Context, tainted: bool) -> Outcome {
    let text = &cx.args.operands[0];
    let addr: InstanceAddr = address(text)?;
    if !addr.resource.is_managed() {
        let error = Diagnostic::error("taint-data", "Only a managed resource can be tainted");
        return Err(error.detail(format!("{addr} is read afresh by each plan.")).into());
    }
    let locked = Root::load(cx)?.backend()?.lock(if tainted { TAINT.name } else { UNTAINT.name })?;
    let mut state = locked.state();
    match state.current(&addr) {
        None if cx.args.flag("allow-missing") => {
            let warning = Diagnostic::warning("not-in-state", "No such resource instance");
            view::diagnostics(
                &cx.ui,
                &[warning.detail(format!("The state has no object at {addr}, which -allow-missing permits."))],
            );
            return Ok(Exit::Success);
        }
        None => return Err(not_in_state("No such resource instance", text, &state).into()),
        Some(_) if state.notes.owed_replacements.contains_key(&addr) => {
            state.notes.owed_replacements.remove(&addr);
            state.edit_object(&addr.current(), |object| object.tainted = tainted)
        }
        Some(object) if !tainted && !object.tainted => {
            let error = Diagnostic::error("not-tainted", "Resource instance is not tainted");
            return Err(error.detail(format!("{addr} has no mark to remove.")).into());
        }
        Some(_) => state.edit_object(&addr.current(), |object| object.tainted = tainted),
    };
    locked.replace(state)?;
    locked.close()?;
    let done = if tainted { "marked as tainted" } else { "successfully untainted" };
    cx.ui.println(format_args!("Resource instance {addr} has been {done}."));
    Ok(Exit::Success)
}
