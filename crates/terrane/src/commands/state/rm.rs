//! `terrane state rm`.

use terrane_base::Diagnostic;

use super::{BACKUP, DRY_RUN, IGNORE_REMOTE_VERSION, address, existing, not_in_state, store};
use crate::cli::{Command, Context, Exit, Flag, Outcome, flags};
use crate::project::Root;

const DOUBTS: Flag =
    Flag::switch("doubts", "Only dismiss the operations in doubt at these addresses, and keep the objects.");

pub const COMMAND: Command = Command {
    name: "state rm",
    summary: "Forget objects without destroying them",
    operands: "ADDRESS [ADDRESS...]",
    about: "Removes instances, resources or whole modules from the state. The objects themselves are left alone.",
    example: "terrane state rm 'aws_instance.web[0]'",
    flags: &[&[DOUBTS, DRY_RUN, flags::STATE, BACKUP], flags::LOCKING, flags::VARIABLES, &[IGNORE_REMOTE_VERSION]],
    run,
};

fn run(cx: &Context) -> Outcome {
    let targets = cx.args.operands.iter().map(|text| address(text)).collect::<Result<Vec<_>, _>>()?;
    let locked = Root::load(cx)?.backend()?.lock_for_edit(COMMAND.name, |_| {})?;
    let mut state = existing(&locked)?;
    let mut removed = Vec::new();
    let (mut doubts, only_doubts) = (0, cx.args.flag("doubts"));
    for target in &targets {
        if !only_doubts {
            removed.extend(state.matching(target).into_iter().filter(|addr| state.remove_instance(addr).is_some()));
        }
        doubts += state.notes.dismiss_doubts(target);
    }
    let list = |verb: &str| removed.iter().map(|addr| format!("{verb} {addr}\n")).collect::<String>();
    let operations = terrane_base::plural(doubts, "operation");
    if cx.args.flag("dry-run") {
        if doubts > 0 {
            cx.ui.println(format_args!("Would dismiss {operations} in doubt."));
        }
        cx.ui.print(if removed.is_empty() { "Would have removed nothing.\n".into() } else { list("Would remove") });
        return Ok(Exit::Success);
    }
    if only_doubts && doubts == 0 {
        return Err(Diagnostic::error("no-doubt", "Nothing is in doubt there")
            .detail(format!("No operation on {} is in doubt.", cx.args.operands.join(" or ")))
            .help("To list those that are:\n  terrane doctor")
            .into());
    }
    if removed.is_empty() && doubts == 0 {
        return Err(not_in_state("Invalid target address", &cx.args.operands.join(" or "), &state).into());
    }
    store(cx, &locked, state)?;
    if doubts > 0 {
        cx.ui.println(format_args!("Dismissed {operations} in doubt."));
    }
    if !only_doubts {
        cx.ui.println(format_args!("{}Successfully removed {} resource instance(s).", list("Removed"), removed.len()));
    }
    Ok(Exit::Success)
}
