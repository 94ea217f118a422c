//! `terrane state mv`.

use std::path::{Path, PathBuf};

use terrane_backend::SessionOptions;
use terrane_base::Diagnostic;
use terrane_project::Backend;
use terrane_project::backend::{EditOptions, Locked};
use terrane_state::{Move, Recorder};

use super::{BACKUP, DRY_RUN, address, edited_files, existing, store};
use crate::cli::{Command, Context, Exit, Flag, Handler, Outcome, declare_flags, flags};

pub const COMMAND: Command = Command {
    name: "state mv",
    summary: "Give objects another address",
    operands: "SOURCE DESTINATION",
    about: "Moves an instance, a resource or a module to another address, in this state or into another state file. \
            A `moved` block does the same through a reviewed plan.",
    example: "terrane state mv aws_instance.web module.app.aws_instance.web",
    run: &Handler(run),
};

declare_flags! {
    struct Flags {
        dry_run: bool = DRY_RUN,
        state: flags::StateFile,
        state_out: Option<String> =
            Flag::value("state-out", "FILE", "Move them into this state file, which is created if need be."),
        backup: Option<String> = BACKUP,
        backup_out: Option<String> =
            Flag::value("backup-out", "FILE", "Keep the previous content of -state-out in this file."),
        locking: flags::Locking,
        variables: flags::Variables,
        _ignore_remote_version: bool = flags::IGNORE_REMOTE_VERSION,
    }
}

fn run(cx: &Context, flags: &Flags) -> Outcome {
    let (from, to) = (address(&cx.args.operands[0])?, address(&cx.args.operands[1])?);
    let options = flags.locking.options(edited_files(&flags.state, &flags.backup))?;
    let backend = cx.backend(&flags.variables, &options)?;
    let source = backend.lock_for_edit(COMMAND.name, EditOptions::default())?;
    let mut state = existing(&source)?;
    let other = lock_destination(&backend, &source, flags)?;
    let mut destination = other.as_ref().map_or_else(|| state.clone(), |other| other.state());
    let movement = Move::plan(&state, &destination, &from, &to)?;
    let described = format!("{:?} to {:?}", from.to_string(), to.to_string());
    if flags.dry_run {
        cx.ui.println(format_args!("Would move {described}"));
        return Ok(Exit::Success);
    }
    match &other {
        None => movement.within(&mut state),
        // The destination goes first: a failure between the two leaves the objects in both states, never in neither.
        Some(other) => {
            movement.between(&mut state, &mut destination);
            store(cx, other, destination)?;
        }
    }
    store(cx, &source, state)?;
    cx.ui.println(format_args!("Move {described}\nSuccessfully moved 1 object(s)."));
    Ok(Exit::Success)
}

/// The state that `-state-out` names, unless that is the source itself.
fn lock_destination(backend: &Backend, source: &Locked, flags: &Flags) -> Result<Option<Locked>, Diagnostic> {
    let Some(path) = flags::non_empty(&flags.state_out).map(Path::new) else { return Ok(None) };
    if let Ok(real) = path.canonicalize()
        && Path::new(&source.workspace().store.place()).canonicalize().is_ok_and(|source| source == real)
    {
        return Ok(None);
    }
    let backup = match flags.backup_out.as_deref() {
        None | Some("-") => backend.dated_backup(Some(path)),
        Some(backup) => PathBuf::from(backup),
    };
    let options = SessionOptions { backup: Some(backup), ..backend.options(COMMAND.name, None) };
    backend.lock_workspace(&backend.file(path)?, &options).map(Some)
}
