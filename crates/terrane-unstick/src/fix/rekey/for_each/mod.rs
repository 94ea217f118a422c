//! `fix for-each`: turning `count = length(LIST)` into `for_each`, with moves from what the state holds at each index.
//!
//! With `["a", "b"]`, the block gets `for_each = toset(LIST)`, `LIST[count.index]` becomes `each.key`, and `[0]` moves
//! to `["a"]`. `keying` offers the keys, `references` rewrites the expressions, and `positions` says which object gets
//! which key. Keys must be distinct, not sensitive, and known in a new environment.

mod keying;
mod positions;
mod references;

use std::collections::HashSet;

use keying::{Keying, keyings};
use positions::positions;
use references::Rewriter;
use terrane_base::addr::{InstanceAddr, InstanceKey, Target};
use terrane_base::{Code, Diagnostic, Diagnostics, quote};
use terrane_config::Repetition;
use terrane_engine::{Action, Change, Reason};
use terrane_syntax::Expr;
use terrane_value::Value;

use super::sites::is_whole;
use super::{KeyMap, ModuleScopes, Rekeying, has_known_keys_after};
use crate::fix::moving::Placing;
use crate::fix::proof::fate;
use crate::fix::subject::{Slot, Subject};
use crate::fix::{Proposal, Workbench, declined, listed};
use crate::names::{self, Counted, spelling};

pub fn for_each(bench: &Workbench<'_>, target: &Target, placing: Placing<'_>) -> Result<Proposal, Diagnostics> {
    let subject = Subject::find(&bench.engine.config, target)?;
    let count = match subject.repetition {
        Repetition::Count(count) => count,
        Repetition::ForEach(_) => return Ok(Proposal::default()),
        _ => {
            let error = declined("Nothing is counted here", format!("{} has no `count`.", subject.name()));
            return Err(error.at(subject.span).help("Name the resource or module call that has the `count`.").into());
        }
    };
    subject.syntax()?;
    let counted = names::counted(subject.module, count).ok_or_else(|| {
        declined(
            "No collection to take keys from",
            format!("The `count` of {} is not the `length` of a list, set or map.", subject.name()),
        )
        .at(count.span())
        .help("Write it as `length(LIST)`, or `CONDITION ? length(LIST) : 0`, and run this again.")
    })?;
    let (keying, declared) = ModuleScopes::visit(bench, &subject, |scopes| choose(bench, &subject, &counted, scopes))?;
    let convert = |subjects: &[Subject<'_>]| convert(bench, subjects, &keying, &declared, placing);
    let all = with_followers(&subject, &counted);
    // Blocks that count the same list beside this one shift with it. They are left alone unless that hurts them.
    let alone = convert(&all[..1]);
    let followers = &all[1..];
    let is_follower = |addr: &InstanceAddr| followers.iter().any(|it| it.slot(addr).is_some());
    let leaves_followers_alone = alone.as_ref().is_ok_and(|conversion| !conversion.changed.iter().any(is_follower));
    if !followers.is_empty()
        && !leaves_followers_alone
        && let Ok(together) = convert(&all)
    {
        return Ok(together.proposal);
    }
    Ok(alone?.proposal)
}

struct Conversion {
    proposal: Proposal,
    /// The instances that the plan updates or replaces afterwards.
    changed: Vec<InstanceAddr>,
}

/// The best keying that gives each element a key of its own, which a new environment knows too.
fn choose(
    bench: &Workbench<'_>,
    subject: &Subject<'_>,
    counted: &Counted<'_>,
    scopes: &ModuleScopes<'_>,
) -> Result<(Keying, KeyMap), Diagnostics> {
    let refusal = |summary, reason: &str, help| declined(summary, reason).at(counted.list.span()).help(help);
    let by_hand = "Write the `for_each` by hand with keys of your choice, and then run:\n  terrane fix moves";
    let secret = || {
        refusal(
            "The keys would be secrets",
            "The elements are sensitive, and keys are written in `moved` blocks and shown in every address.",
            by_hand,
        )
    };
    if scopes.values(counted.list.span().text()).iter().any(|(_, it)| !it.marks().is_empty()) {
        return Err(secret().into());
    }
    let mut first_refusal = None;
    'keyings: for keying in keyings(subject.module, counted, scopes, subject.extent.text()) {
        let mut declared = KeyMap::new();
        let lists = scopes.values(&keying.guarded_keys);
        for (parent, keys) in &lists {
            let fault = match first_null_or_repeated(keys.children()) {
                _ if keys.has_marks() => Some(secret()),
                _ if keys.has_unknown() => Some(refusal(
                    "The elements are not known",
                    "They come from an apply that is still to be made.",
                    "Apply first, and run this again.",
                )),
                Some(key) => {
                    let fault = key
                        .as_str()
                        .map_or("An element is null".to_owned(), |key| format!("{} is in the list twice", quote(key)));
                    Some(refusal(
                        "Keys do not pair one to one",
                        &format!("{fault}, and each instance needs a key of its own."),
                        by_hand,
                    ))
                }
                None => None,
            };
            if let Some(fault) = fault {
                first_refusal.get_or_insert(fault);
                continue 'keyings;
            }
            let names = keys.children().iter().filter_map(|it| it.as_name().cloned());
            for (position, key) in (0..).zip(names) {
                declared.insert(Slot { module: (*parent).clone(), key: InstanceKey::Int(position) }, key);
            }
        }
        let edits = Rewriter::run(&bench.engine.config, std::slice::from_ref(subject), &keying, &declared)?.edits;
        if !lists.is_empty() && has_known_keys_after(bench, subject, &edits).unwrap_or(true) {
            return Ok((keying, declared));
        }
        first_refusal.get_or_insert_with(|| {
            refusal(
                "The keys would not be known",
                "In a new environment, only an apply gives what tells these elements apart.",
                by_hand,
            )
        });
    }
    let none = || {
        refusal(
            "Keys do not pair one to one",
            "No plain attribute of the elements, nor any two, tells them all apart.",
            by_hand,
        )
    };
    Err(first_refusal.unwrap_or_else(none).into())
}

fn first_null_or_repeated(keys: &[Value]) -> Option<&Value> {
    let mut seen = HashSet::new();
    for key in keys {
        let Some(name) = key.as_name() else { return Some(key) };
        if !seen.insert(name) {
            return Some(key);
        }
    }
    None
}

/// The subject, then the blocks that count the same collection and refer to it or to each other.
fn with_followers<'c>(subject: &Subject<'c>, counted: &Counted<'_>) -> Vec<Subject<'c>> {
    let form = |it: &Counted<'_>| {
        (spelling(it.list), it.conditions.iter().map(|it| (spelling(it.expr), it.required)).collect::<Vec<_>>())
    };
    let (mut all, mut others) = (vec![subject.clone()], Subject::all(subject.module, &subject.paths));
    others.retain(|it| it.id != subject.id && matches!(it.repetition, Repetition::Count(_)));
    loop {
        let follows = |other: &Subject<'_>| {
            let theirs = other.repetition.expr().and_then(|count: &Expr| names::counted(other.module, count));
            let is_alike = theirs
                .is_some_and(|it| form(&it) == form(counted) || (it.conditions.is_empty() && is_whole(&all, it.list)));
            is_alike && all.iter().any(|it| other.extent.text().contains(&it.name())) && other.syntax().is_ok()
        };
        let Some(at) = others.iter().position(follows) else { return all };
        all.push(others.remove(at));
    }
}

fn convert(
    bench: &Workbench<'_>,
    subjects: &[Subject<'_>],
    keying: &Keying,
    declared: &KeyMap,
    placing: Placing<'_>,
) -> Result<Conversion, Diagnostics> {
    let Rewriter { edits, positional, .. } = Rewriter::run(&bench.engine.config, subjects, keying, declared)?;
    let rekeying = Rekeying::new(bench, subjects, edits, declared)?;
    let positions = positions(&rekeying, keying, declared, positional.as_ref())?;
    let moved = rekeying.trial(placing, &positions.keys)?;
    let plan = &moved.trial.plan;
    let mut notes = Diagnostics::new();
    let slot = |change: &Change| rekeying.slot(&change.addr.instance);
    if positions.has_shifted {
        // The plan as it is replaces these too, but for the very reason that the fix is there to remove.
        let replaced = plan.changes.iter().filter(|it| it.action.is_replace() && slot(it).is_some());
        let lines = listed(replaced.filter(|it| it.reason != Some(Reason::ReplaceBecauseTainted)).map(fate));
        if !lines.is_empty() {
            let error =
                declined("The fix would replace objects", format!("Even with keys, a plan would do this:{lines}"));
            return Err(match &positional {
                Some(span) => error.at(span).help("This value comes from the position, which has shifted. Put it in the list's elements, and run this again."),
                None => error.at(subjects[0].span).help("Undo the other edits to this block, run this again and apply. Then make them again."),
            }
            .into());
        }
        let lines = listed(plan.changes.iter().filter(|it| it.action.is_replace()).map(fate));
        if !lines.is_empty() {
            notes.push(
                Diagnostic::warning(Code::FixStillReplaced, "Other objects are still replaced")
                    .detail(format!("With or without the fix, a plan would do this:{lines}"))
                    .help("If they pick these instances by position, key them in the same way before you apply."),
            );
        }
    } else {
        notes.extend(rekeying.check_unchanged(plan)?);
    }
    notes.extend(positional.map(|span| {
        Diagnostic::warning(Code::FixPositional, "A value still comes from the position")
            .detail("`count.index` is used here for more than picking the element, so this value still shifts with the list.")
            .at(&span)
            .help("Put it in the list's elements, and use `each.value`.")
    }));
    let changed = plan.changes.iter().filter(|it| it.action == Action::Update || it.action.is_replace());
    let changed = changed.map(|it| it.addr.instance.clone()).collect();
    let is_removed = |change: &Change| slot(change).is_some_and(|it| positions.removed.contains(&it));
    let mut proposal = rekeying.prove(placing, moved, is_removed)?;
    proposal.notes.extend(notes);
    Ok(Conversion { proposal, changed })
}
