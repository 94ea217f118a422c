//! Copying states from one backend to another, with both sides locked.

use terrane_backend::{DEFAULT_WORKSPACE, SessionOptions, Workspace, write_private};
use terrane_base::{Diagnostic, plural};
use terrane_state::{Recorder, State};

use super::{Backend, Locked, dated_backup};
use crate::cli::Context;

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// The local files of a configuration that had no backend block. Once copied, they are put away.
    Implied,
    Configured,
}

const OPERATION: &str = "init";

pub fn migrate(cx: &Context, from: &Backend, to: &Backend, origin: Origin) -> Result<(), Diagnostic> {
    let selected = &from.description.workspace;
    let names = if to.stores.has_workspaces() { from.workspaces()? } else { vec![selected.clone()] };
    let mut moves = Vec::new();
    for name in &names {
        let target_name = if to.stores.has_workspaces() { name } else { DEFAULT_WORKSPACE };
        let (source, target) = (from.workspace(name)?, to.workspace(target_name)?);
        let state = match source.read() {
            // The peers leave an empty file behind when they move a state away.
            Err(error) if error.code == "state-empty" && origin == Origin::Implied => None,
            read => read?,
        };
        if let Some(state) = state.filter(|state| !state.is_empty() && !same_place(&source, &target)) {
            moves.push((name, source, target, state));
        }
    }
    let mut summary = String::new();
    for (name, _, target, state) in &moves {
        let there = target.read()?.filter(|there| !there.is_empty());
        if !there.as_ref().is_some_and(|there| there.same_for_peers(state)) {
            let replacing = there.map(|there| format!(", REPLACING the state of {} that is there", size(&there)));
            summary +=
                &format!("{name}: {} to {}{}\n", size(state), target.store.place(), replacing.unwrap_or_default());
        }
    }
    if !summary.is_empty() && !agreed(cx, &summary)? {
        return Ok(());
    }
    for (name, source, target, _) in &moves {
        let source_lock = Locked::open(source, &from.options(OPERATION, None))?;
        let state = source_lock.state();
        let backup = dated_backup(to.local.as_ref().map(|local| local.path(name)).as_deref());
        let target_lock =
            Locked::open(target, &SessionOptions { overwrites: true, ..to.options(OPERATION, Some(backup)) })?;
        target_lock.overwrite(state.clone())?;
        target_lock.close()?;
        if let Some(local) = from.local.as_ref().filter(|_| origin == Origin::Implied) {
            // Left in place, it would be offered for copying by each `init` in a new checkout, and grow stale.
            let path = local.path(name);
            write_private(&terrane_backend::with_suffix(&path, ".backup"), &from.keys.state.seal_state(&state)?)?;
            from.file(&path)?.store.delete()?;
        }
        source_lock.close()?;
        to.notices.done(&format!("The state of the workspace {name:?} is now in {}.", target.store.place()));
    }
    Ok(())
}

fn agreed(cx: &Context, summary: &str) -> Result<bool, Diagnostic> {
    if cx.args.flag("force-copy") {
        return Ok(true);
    }
    let question = "Do you want to copy existing state to the new backend?";
    let description = format!("{summary}\nAnswer \"yes\" to copy, or \"no\" to use the new backend as it is.");
    let answer = cx.ui.ask(question, &description);
    match answer.map_err(|error| error.help("To copy without being asked, add -force-copy."))?.trim() {
        "yes" => Ok(true),
        "no" => Ok(false),
        _ => Err(Diagnostic::error("migration-cancelled", "Migration cancelled")
            .detail("The answer was neither \"yes\" nor \"no\". Nothing was changed.")),
    }
}

fn size(state: &State) -> String {
    plural(state.objects().count(), "object")
}

fn same_place(a: &Workspace, b: &Workspace) -> bool {
    let place = |workspace: &Workspace| {
        let place = workspace.store.place();
        std::fs::canonicalize(&place).unwrap_or_else(|_| place.into())
    };
    place(a) == place(b)
}
