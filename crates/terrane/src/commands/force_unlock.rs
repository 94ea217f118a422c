//! `terrane force-unlock`.

use terrane_project::StateOptions;

use crate::cli::{Command, Context, Exit, Flag, Handler, Outcome, declare_flags, flags};

pub const COMMAND: Command = Command {
    name: "force-unlock",
    summary: "Remove a stuck state lock",
    operands: "LOCK_ID",
    about: "Removes the lock with this ID, which the lock error gives. It refuses a lock whose heartbeat is still \
            beating. A dead terrane run's lock needs no such help on a backend with leases: the next run takes it over.",
    example: "terrane force-unlock 5d0c7e52-91b3-4f6a-8a27-c4e1b09f7d33",
    run: &Handler(run),
};

declare_flags! {
    struct Flags {
        force: bool = Flag::switch("force", "Do not ask."),
        break_live: bool = Flag::switch("break-live", "Remove the lock even if its holder is alive."),
        variables: flags::Variables,
    }
}

fn run(cx: &Context, flags: &Flags) -> Outcome {
    let workspace = cx.backend(&flags.variables, &StateOptions::default())?.selected()?;
    let description = format!(
        "If the run that locked {} is still going, two runs could change it at once.\nOnly 'yes' will be accepted.",
        workspace.store.place()
    );
    if !flags.force && !cx.ui.confirm("Do you really want to force-unlock?", &description)? {
        cx.ui.println("force-unlock cancelled.");
        return Ok(Exit::Failure);
    }
    workspace.force_unlock(&cx.args.operands[0], flags.break_live)?;
    cx.ui.println("The state has been successfully unlocked!");
    Ok(Exit::Success)
}
