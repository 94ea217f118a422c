//! `terrane taint` and `terrane untaint`.

use terrane_base::addr::InstanceAddr;
use terrane_base::{Code, Diagnostic};
use terrane_state::Recorder;

use super::state::{address, not_in_state};
use crate::cli::{Command, Context, Exit, Flag, Handler, Outcome, declare_flags, flags};
use crate::view;

pub const TAINT: Command = Command {
    name: "taint",
    summary: "Mark an object to be replaced",
    operands: "ADDRESS",
    about: "Marks one instance as damaged, so that the next plan replaces it. `apply -replace=ADDRESS` does the same \
            without changing the state first.",
    example: "terrane taint 'aws_instance.web[0]'",
    run: &Handler::<Flags>(|cx, flags| set_tainted(cx, flags, true)),
};

pub const UNTAINT: Command = Command {
    name: "untaint",
    summary: "Take back the mark that an object is damaged",
    operands: "ADDRESS",
    about: "Removes the mark that `taint` or a failed create left, or a replacement that an unfinished run owes, so that the next plan keeps the object.",
    example: "terrane untaint 'aws_instance.web[0]'",
    run: &Handler::<Flags>(|cx, flags| set_tainted(cx, flags, false)),
};

declare_flags! {
    struct Flags {
        allow_missing: bool = Flag::switch("allow-missing", "Succeed even if the state has no such instance."),
        state: flags::WrittenState,
        variables: flags::Variables,
        _ignore_remote_version: bool = flags::IGNORE_REMOTE_VERSION,
    }
}

fn set_tainted(cx: &Context, flags: &Flags, tainted: bool) -> Outcome {
    let text = &cx.args.operands[0];
    let addr: InstanceAddr = address(text)?;
    if !addr.resource.is_managed() {
        let error = Diagnostic::error(Code::TaintData, "Only a managed resource can be tainted");
        return Err(error.detail(format!("{addr} is read afresh by each plan.")).into());
    }
    let locked =
        cx.backend(&flags.variables, &flags.state.options()?)?.lock(if tainted { TAINT.name } else { UNTAINT.name })?;
    let mut state = locked.state();
    match state.current(&addr) {
        None if flags.allow_missing => {
            let warning = Diagnostic::warning(Code::NotInState, "No such resource instance");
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
            let error = Diagnostic::error(Code::NotTainted, "Resource instance is not tainted");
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
