//! `fix keys`: keying a block by what a first plan knows, with moves from the old keys to the new.
//!
//! `toset([for s in aws_subnet.all : s.id])` has keys that only an apply gives. Keyed by the subnets' own keys, it has
//! the same instances. The first candidate wins whose keys a new environment knows, and pair one to one with the old
//! keys. Uses of `each.key` and indexes into the block are rewritten so that they keep their values.

mod candidates;

use std::collections::{HashMap, HashSet};

use candidates::{Candidate, Source, candidates, unwrapped};
use terrane_base::addr::{InstanceKey, Target};
use terrane_base::{Code, Diagnostic, Diagnostics, Span, quote};
use terrane_config::{Config, Module, Repetition};
use terrane_engine::Change;
use terrane_eval::references;
use terrane_syntax::{Expr, ExprKind, For, Key, Traversal};
use terrane_value::{Type, Value, convert};

use super::sites::{Role, Site, each_site, is_whole, naming_steps};
use super::{KeyMap, ModuleScopes, Rekeying, for_each, has_known_keys_after, literal_key};
use crate::fix::moving::Placing;
use crate::fix::subject::{Slot, Subject};
use crate::fix::workbench::stored_addr;
use crate::fix::{Proposal, Workbench, declined};
use crate::names::{self, spelling};
use crate::rewrite::Edits;

pub fn keys(bench: &Workbench<'_>, target: &Target, placing: Placing<'_>) -> Result<Proposal, Diagnostics> {
    let subject = Subject::find(&bench.engine.config, target)?;
    let baseline = bench.sound_baseline()?;
    if subject.has_known_keys(bench.engine, &bench.options.variables)? {
        return Ok(Proposal::default());
    }
    let expr = match subject.repetition {
        Repetition::ForEach(expr) => expr,
        Repetition::Count(count) if names::counted(subject.module, count).is_some() => {
            return for_each(bench, target, placing);
        }
        other => {
            let reason =
                format!("Whether {} exists is decided by a condition, and it has no keys to change.", subject.name());
            let error = declined("No collection to take keys from", reason).or_at(other.expr().map(Expr::span));
            return Err(error
                .help("Decide it from what the configuration knows, such as a variable that is true or false.")
                .into());
        }
    };
    subject.syntax()?;
    let subjects = with_followers(&subject);
    let Choice { candidate, keys, edits } =
        ModuleScopes::visit(bench, &subject, |scopes| choose(bench, &subjects, expr, scopes))?;
    if let Source::OwnKeys { collection, .. } = &candidate.source {
        check_upstream(bench, &subject, collection)?;
    }
    let rekeying = Rekeying::new(bench, &subjects, edits, &keys)?;
    let moved = rekeying.trial(placing, &keys)?;
    let mut notes: Diagnostics = rekeying.check_unchanged(&moved.trial.plan)?.into_iter().collect();
    if let Source::Position = candidate.source {
        notes.push(
            Diagnostic::warning(Code::FixPositional, "The new keys are positions")
                .detail("Nothing else about the elements is known in a new environment. Removing one shifts all that follow it.")
                .at(expr.span())
                .help("If you can, make the collection a map with names of your own as its keys."),
        );
    }
    // While their keys wait for a replacement, the plan does not say what that replacement does to them.
    let replaced = baseline.changes.iter().filter(|it| it.action.is_replace());
    let replaced: HashSet<_> = replaced.map(|it| stored_addr(it).instance.block()).collect();
    let is_meant = |change: &Change| {
        let addr = stored_addr(change);
        change.action.is_replace()
            && baseline.defers(&addr.instance.block())
            && bench.state.object(&addr).is_some_and(|it| it.dependencies.iter().any(|block| replaced.contains(block)))
    };
    let mut proposal = rekeying.prove(placing, moved, is_meant)?;
    proposal.notes.extend(notes);
    Ok(proposal)
}

/// Keys that are taken from another block are no better than that block's own.
fn check_upstream(bench: &Workbench<'_>, subject: &Subject<'_>, collection: &str) -> Result<(), Diagnostics> {
    let upstream = Subject::all(subject.module, &subject.paths).into_iter().find(|it| it.name() == collection);
    match upstream {
        Some(upstream) if !upstream.has_known_keys(bench.engine, &bench.options.variables)? => {
            let prefix = subject.paths.first().map(|path| path.prefix()).unwrap_or_default();
            let reason = format!("The keys would be those of {collection}, which a first plan does not know either.");
            Err(declined("Another block needs new keys first", reason)
                .at(subject.span)
                .label(upstream.span, "its keys wait for an apply too")
                .help(format!("Start there:\n  terrane fix keys {prefix}{collection}"))
                .into())
        }
        _ => Ok(()),
    }
}

/// Maps that have the elements of a collection of text as their values, under other keys.
pub(super) fn keyed_values(module: &Module, expr: &Expr, scopes: &ModuleScopes<'_>, block: &str) -> Vec<String> {
    let all = candidates(module, expr, scopes, block).into_iter();
    all.filter(|it| it.old_key == "each.value" && !matches!(it.source, Source::Position))
        .map(|it| it.for_each)
        .collect()
}

/// The subject, then the blocks whose `for_each` is just that, or just one of them: their keys change with it.
fn with_followers<'c>(subject: &Subject<'c>) -> Vec<Subject<'c>> {
    let (mut all, mut others) = (vec![subject.clone()], Subject::all(subject.module, &subject.paths));
    while let Some(at) =
        others.iter().position(|it| matches!(it.repetition, Repetition::ForEach(expr) if is_whole(&all, expr)))
    {
        all.push(others.remove(at));
    }
    all
}

struct Choice {
    candidate: Candidate,
    keys: KeyMap,
    edits: Edits,
}

fn choose(
    bench: &Workbench<'_>,
    subjects: &[Subject<'_>],
    expr: &Expr,
    scopes: &ModuleScopes<'_>,
) -> Result<Choice, Diagnostics> {
    let subject = &subjects[0];
    let mut clash = None;
    for candidate in candidates(subject.module, expr, scopes, subject.extent.text()) {
        let keys = key_map(scopes, &candidate, expr);
        let edits = rewrite(&bench.engine.config, subjects, expr, &candidate, keys.as_ref().unwrap_or(&KeyMap::new()))?;
        if has_known_keys_after(bench, subject, &edits).unwrap_or(false) {
            match keys {
                Ok(keys) => return Ok(Choice { candidate, keys, edits }),
                Err(reason) => _ = clash.get_or_insert(reason),
            }
        }
    }
    let error = match clash {
        Some(reason) => declined("Old and new keys do not pair one to one", reason),
        None => declined(
            "No keys that a first plan knows",
            "Nothing that a new environment knows tells the elements apart one to one, or it is not known which there are.",
        ),
    };
    let help = "Give it a map with keys of your choice, and then run:\n  terrane fix moves\nTo see what it waits for:\n  terrane check";
    Err(error.at(expr.span()).help(help).into())
}

/// An instance whose old key is not known has no object yet.
fn key_map(scopes: &ModuleScopes<'_>, candidate: &Candidate, for_each: &Expr) -> Result<KeyMap, String> {
    let mut keys = KeyMap::new();
    let text = |value: &Value| convert(value, &Type::String).ok()?.as_name().cloned();
    let pairs_by_module = scopes.values(&candidate.pairs);
    for &(parent, ref pairs) in &pairs_by_module {
        if pairs.has_marks() {
            return Err("The new keys would be sensitive, and keys are written in `moved` blocks.".to_owned());
        }
        let mut taken = HashSet::new();
        for pair in pairs.children() {
            let [old, new] = pair.children() else { continue };
            let Some((old, new)) = text(old).zip(text(new)) else { continue };
            if !taken.insert(new.clone()) {
                return Err(format!("Two instances would have the key {}.", quote(&new)));
            }
            let earlier = keys.insert(Slot { module: parent.clone(), key: InstanceKey::Str(old.clone()) }, new);
            if earlier.is_some() {
                return Err(format!("The instance with the key {} would become two.", quote(&old)));
            }
        }
    }
    let old_by_module: HashMap<_, _> = scopes.values(for_each.span().text()).into_iter().collect();
    for (module, new) in &pairs_by_module {
        let Some(old) = old_by_module.get(module) else { continue };
        if old.is_wholly_known() && new.is_wholly_known() && old.children().len() != new.children().len() {
            return Err(
                "Elements that are now left out, as empty or repeated, would get instances of their own.".to_owned()
            );
        }
    }
    Ok(keys)
}

fn rewrite(
    config: &Config,
    subjects: &[Subject<'_>],
    for_each: &Expr,
    candidate: &Candidate,
    keys: &KeyMap,
) -> Result<Edits, Diagnostic> {
    let mut edits = Edits::default();
    let mut local_uses = 0;
    let local = names::reference(for_each).filter(|it| it.steps.len() == 1);
    let local = local.and_then(|it| names::local(subjects[0].module, it));
    each_site(config, subjects, |site| {
        let is_own = site.block.span() == *subjects[0].extent;
        for reference in references(&site.argument.value).traversals {
            let used = names::local(subjects[0].module, &reference);
            local_uses += usize::from(used.zip(local).is_some_and(|(used, local)| used.name == local.name));
            match (&*reference.root, reference.attribute(0).map(|it| &**it)) {
                ("each", Some("key")) if is_own => edits.replace(&reference.span_through(1), &candidate.old_key),
                ("each", Some("value")) if is_own => {
                    if let Some(text) = &candidate.old_value {
                        edits.replace(&reference.span_through(1), text);
                    }
                }
                _ => index(&mut edits, subjects, &site, &reference, candidate, keys),
            }
        }
    })?;
    // A local that serves this block alone is changed where it is. Any other is left for what else uses it.
    let is_loop = |expr: &Expr| {
        matches!(
            unwrapped(subjects[0].module, expr).kind(),
            ExprKind::For(For { .. }) | ExprKind::Tuple(_) | ExprKind::Access(..) | ExprKind::Reference(_)
        )
    };
    let place: &Span =
        local.filter(|it| local_uses == 1 && is_loop(&it.expr)).map_or(for_each.span(), |it| it.expr.span());
    edits.replace(place, &candidate.for_each);
    Ok(edits)
}

/// Rewrites `SUBJECT[OLD_KEY]`, in the shortest form that is known to give the new key.
fn index(
    edits: &mut Edits,
    subjects: &[Subject<'_>],
    site: &Site<'_>,
    reference: &Traversal,
    candidate: &Candidate,
    keys: &KeyMap,
) {
    let Some(step) = naming_steps(subjects, reference).and_then(|named| reference.steps.get(named)) else { return };
    let Some(index) = step.index() else { return };
    if let Some(Key::String(old)) = step.key() {
        if let Some(new) = literal_key(keys, &InstanceKey::Str(old.clone())) {
            edits.replace(index.span(), quote(new));
        }
        return;
    }
    let spelt = spelling(index);
    if site.role == Role::Trigger || (site.is_inside && spelt == "each.key") {
        return;
    }
    let element = |old: &Option<String>| spelt.strip_suffix(old.as_deref()?);
    let short = match &candidate.source {
        Source::Field { old, new: Some(new) } => element(old).map(|element| format!("{element}{new}")),
        Source::OwnKeys { collection, old } => element(old).and_then(|element| {
            let own = site.block.body.as_native().and_then(|it| it.expr("for_each")).map(spelling);
            if element == "each.value" && own.as_ref() == Some(collection) {
                return Some("each.key".to_owned());
            }
            Some(element.strip_prefix(collection.as_str())?.strip_prefix('[')?.strip_suffix(']')?.to_owned())
        }),
        _ => None,
    };
    match short {
        Some(short) if names::reference(index).is_some() => edits.replace(index.span(), short),
        _ => {
            edits.insert_before(index.span(), format!("{}[", candidate.translation));
            edits.insert_after(index.span(), "]");
        }
    }
}
