//! Copying states from one backend to another, with both sides locked.

use terrane_backend::{DEFAULT_WORKSPACE, Observer, SessionOptions, Workspace, write_private};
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

/// One workspace's move, with both states as they were when the user was asked.
struct Move<'a> {
    name: &'a str,
    source: Workspace,
    target: Workspace,
    state: State,
    there: State,
}

pub fn migrate(cx: &Context, from: &Backend, to: &Backend, origin: Origin) -> Result<(), Diagnostic> {
    let names = from.workspaces()?;
    let (mut moves, mut left) = (Vec::new(), Vec::new());
    for name in &names {
        let source = from.workspace(name)?;
        let state = match source.read() {
            // The peers leave an empty file behind when they move a state away.
            Err(error) if error.code == "state-empty" && origin == Origin::Implied => None,
            read => read?,
        };
        let Some(state) = state.filter(holds_something) else { continue };
        if !to.stores.has_workspaces() && *name != from.description.workspace {
            left.push(format!("{name:?}"));
            continue;
        }
        let target = to.workspace(if to.stores.has_workspaces() { name } else { DEFAULT_WORKSPACE })?;
        let there = target.read()?.unwrap_or_default();
        // Two stores can have one place by name: a bucket at two endpoints, or addresses that differ in their query.
        if !(same_place(&source, &target) && there.lineage == state.lineage && there.same_for_peers(&state)) {
            moves.push(Move { name, source, target, state, there });
        }
    }
    let mut summary: String = moves.iter().filter_map(Move::summary).collect();
    if !left.is_empty() {
        let left = format!("The new backend has no workspaces, so these stay where they are: {}.", left.join(", "));
        summary += &format!("{left}\n");
        to.notices.warn(Diagnostic::warning("workspaces-left", "Some workspaces are not migrated").detail(left));
    }
    if moves.iter().any(|each| each.summary().is_some()) && !agreed(cx, &summary)? {
        return Ok(());
    }
    moves.iter().try_for_each(|each| each.carry_out(from, to, origin))
}

impl Move<'_> {
    /// Nothing if the target has this state already.
    fn summary(&self) -> Option<String> {
        let Self { name, target, state, there, .. } = self;
        let replacing = match holds_something(there) {
            true if there.same_for_peers(state) => return None,
            true => format!(", REPLACING the state of {} that is there", size(there)),
            false => String::new(),
        };
        Some(format!("{name}: {} to {}{replacing}\n", size(state), target.store.place()))
    }

    fn carry_out(&self, from: &Backend, to: &Backend, origin: Origin) -> Result<(), Diagnostic> {
        let Self { name, source, target, .. } = self;
        let source_lock = Locked::open(source, &from.options(OPERATION, None))?;
        let state = source_lock.state();
        let backup = dated_backup(to.local.as_ref().map(|local| local.path(name)).as_deref());
        let target_lock =
            Locked::open(target, &SessionOptions { overwrites: true, ..to.options(OPERATION, Some(backup)) })?;
        let there = target_lock.state();
        if holds_something(&there) && !there.same_for_peers(&self.there) && !there.same_for_peers(&state) {
            return Err(Diagnostic::error("migration-overtaken", "The new backend's state has changed")
                .detail(format!(
                    "Another run wrote {} after this one had looked at it, and it now holds {}. The workspace \
                     {name:?} was not copied, and both states are as they were.",
                    target.store.place(),
                    size(&there)
                ))
                .help("To be asked again, with what is there now:\n  terrane init -migrate-state"));
        }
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
        Ok(())
    }
}

/// A create in doubt may stand for an object.
fn holds_something(state: &State) -> bool {
    !state.is_empty() || !state.notes.in_doubt.is_empty()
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
