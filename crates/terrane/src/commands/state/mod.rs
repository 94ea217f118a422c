//! The `state` commands, and what they share.

pub mod diff;
pub mod history;
pub mod list;
pub mod mv;
pub mod pull;
pub mod push;
pub mod replace_provider;
pub mod restore;
pub mod rm;
pub mod show;

use std::str::FromStr;

use terrane_backend::Workspace;
use terrane_base::addr::AddrError;
use terrane_base::{Code, Diagnostic, shell_quoted};
use terrane_project::backend::{Locked, StateFiles};
use terrane_state::{Recorder, State};

use crate::cli::{Context, Flag, flags};

const BACKUP: Flag = Flag::value("backup", "FILE", "Keep the previous state in this file, not in a dated one.");
const DRY_RUN: Flag = Flag::switch("dry-run", "Only show what would be done.");
const AUTO_APPROVE: Flag = Flag::switch("auto-approve", "Do not ask.");
const JSON: Flag = flags::json("Print JSON.");

/// The files of a command that edits the state by hand.
fn edited_files(state: &flags::StateFile, backup: &Option<String>) -> StateFiles {
    StateFiles { backup: flags::backup(backup), ..state.files() }
}

pub fn address<T: FromStr<Err = AddrError>>(text: &str) -> Result<T, Diagnostic> {
    text.parse().map_err(|error| Diagnostic::error(Code::InvalidAddress, "Invalid address").detail(format!("{error}.")))
}

pub fn no_state() -> Diagnostic {
    Diagnostic::error(Code::NoState, "No state file was found")
        .detail("Nothing has been applied in this directory and workspace.")
        .help("Run the command where the configuration was applied, or name a state file with -state=FILE.")
}

/// The error for an address that selects nothing.
pub fn not_in_state(summary: &str, given: &str, state: &State) -> Diagnostic {
    let error = Diagnostic::error(Code::NotInState, summary).detail(format!("The state holds nothing at {given}."));
    let stored = || state.instances().map(|(addr, _)| addr.to_string());
    let error = match stored().find(|addr| addr.strip_prefix(given).is_some_and(|rest| rest.starts_with('['))) {
        Some(keyed) => error.help(format!("Name one instance with its key, such as {}.", shell_quoted(keyed))),
        None => error.suggest(given, stored()),
    };
    error.help("To see what it holds:\n  terrane state list")
}

/// The locked state, which must exist.
fn existing(locked: &Locked) -> Result<State, Diagnostic> {
    if locked.exists() { Ok(locked.state()) } else { Err(no_state()) }
}

/// Stores the edited state and releases the lock.
pub fn store(cx: &Context, locked: &Locked, state: State) -> Result<(), Diagnostic> {
    locked.replace(state)?;
    finish(cx, locked)
}

/// Releases the lock.
pub fn finish(cx: &Context, locked: &Locked) -> Result<(), Diagnostic> {
    locked.close()?;
    if let Some(backup) = locked.backup()
        && locked.workspace().store.is_remote()
    {
        cx.ui.eprintln(format_args!("The state as it was is saved in {}.", backup.display()));
    }
    Ok(())
}

/// A state file named on the command line, encrypted or not. `-` is standard input.
pub fn read_file(path: &str, workspace: &Workspace) -> Result<State, Diagnostic> {
    let mut bytes = Vec::new();
    let read = match path {
        "-" => std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes).map(|_| bytes),
        _ => std::fs::read(path),
    };
    let bytes = read.map_err(|error| {
        Diagnostic::error(Code::UnreadableState, "Cannot read the state file").detail(format!("{path}: {error}."))
    })?;
    let place = if path == "-" { "Standard input" } else { path };
    match terrane_state::file::decode(&bytes, place) {
        Err(error) if error.fault == terrane_state::file::Fault::Encrypted => {
            Ok(workspace.encryption.open_state(&bytes, place)?.0)
        }
        decoded => Ok(decoded?),
    }
}

/// The newest snapshot in the history with this serial.
fn snapshot(workspace: &Workspace, serial: u64) -> Result<State, Diagnostic> {
    for snapshot in workspace.history()? {
        if let Some(state) = snapshot?.state.ok().filter(|state| state.serial == serial) {
            return Ok(state);
        }
    }
    Err(Diagnostic::error(Code::NoSnapshot, "No such snapshot")
        .detail(format!("The history of {} has no readable snapshot with serial {serial}.", workspace.store.place()))
        .help("To see what it has:\n  terrane state history"))
}
