//! Ways out of a destroy that would fail alike in every apply.

use terrane_base::Diagnostics;
use terrane_value::Value;

use crate::walk::Subject;
use crate::{Action, Change, Mode, Plan};

/// Arguments that decide whether a destroy is allowed. A provider sees only their stored values.
const SWITCHES: [&str; 5] =
    ["force_destroy", "force_delete", "deletion_protection", "skip_final_snapshot", "disable_api_termination"];

pub(super) fn for_failed_destroy(plan: &Plan, subject: &Subject<'_>, change: &Change) -> Vec<String> {
    still_in_use(plan, change).into_iter().chain(switch_not_applied(plan, subject, change)).collect()
}

/// The order cannot be turned round unasked, since the two objects may not be able to exist together.
fn still_in_use(plan: &Plan, change: &Change) -> Option<String> {
    if change.action != Action::DeleteThenCreate {
        return None;
    }
    let block = change.addr.instance.block();
    let uses_it =
        |other: &&Change| plan.prior_state.object(&other.addr).is_some_and(|it| it.dependencies.contains(&block));
    let user = plan.changes.iter().filter(|other| other.action == Action::Update).find(uses_it)?;
    Some(format!(
        "{} still uses it, and is updated only afterwards. If that is the cause, have the new object made first, under \
         another name if it has one. Add to {block}:\n  lifecycle {{ create_before_destroy = true }}",
        user.addr
    ))
}

fn switch_not_applied(plan: &Plan, subject: &Subject<'_>, change: &Change) -> Option<String> {
    let body = subject.resource.config?.body.as_native()?;
    let differs = |name: &&str| {
        let Some(attribute) = body.attributes.iter().find(|attribute| &*attribute.name == *name) else { return false };
        // What a destroy has not evaluated is unknown, and may differ.
        let configured = subject.scope.value(&attribute.value, &mut Diagnostics::new());
        let stored = change.before.get(name).and_then(Value::as_bool);
        stored.is_some() && configured.as_bool() != stored
    };
    let name = SWITCHES.into_iter().find(differs)?;
    let first =
        if plan.request.mode == Mode::Destroy { "" } else { ", without the change that replaces or removes it" };
    Some(format!(
        "A destroy goes by the stored value of `{name}`, not by the configured one. If you have changed it, apply that \
         first{first}:\n  terrane apply -target={}",
        terrane_base::shell_quoted(&change.addr.instance)
    ))
}
