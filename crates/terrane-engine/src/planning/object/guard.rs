//! `prevent_destroy`.

use terrane_base::{Code, Diagnostic, Failed};

use crate::walk::{Purpose, Subject};
use crate::{Action, Change, Guards};

pub(in crate::planning) fn refuse_destroy(
    subject: &Subject<'_>,
    change: &Change,
    guards: Guards,
) -> Result<(), Failed> {
    if !change.action.destroys() || change.addr.deposed.is_some() || guards == Guards::Ignore {
        return Ok(());
    }
    let Some(guard) = subject.resource.guard() else { return Ok(()) };
    let is_owed = subject.walk.start.state.notes.owed_replacements.contains_key(&change.addr.instance);
    let forcing: Vec<_> =
        terrane_value::arguments_of(&change.replace_paths).iter().map(|name| format!("`{name}`")).collect();
    let plan = match change.action {
        Action::Delete => "destroy it".to_owned(),
        _ if is_owed => "replace it, as an earlier round noted; `terrane untaint` takes that note back".to_owned(),
        _ if forcing.is_empty() => "replace it".to_owned(),
        _ => format!("replace it, because of the change to {}", forcing.join(" and ")),
    };
    let error = Diagnostic::error(Code::PreventDestroy, "Instance cannot be destroyed")
        .detail(format!("{} has `prevent_destroy`, but the plan would {plan}.", subject.addr))
        .label(guard, "set here");
    if subject.walk.purpose() == Purpose::PlanDestroy {
        let error = error
            .help("To leave it, with what configures it and what those need, add -keep-protected to the command.")
            .help("An -exclude leaves only it and what it needs. If it is meant to go, remove `prevent_destroy`.");
        return Err(subject.fail(error));
    }
    let error = error
        .help("Undo the change, leave the object out with -exclude, or remove `prevent_destroy` if it is meant to go.")
        .help(
            "If only its address or its position in a `count` changed, `terrane fix moves` or `terrane fix for-each` \
             keeps it.",
        );
    Err(subject.fail(error))
}
