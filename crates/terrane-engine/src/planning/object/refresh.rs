//! Bringing a stored object up to date, and noting how the state before the apply is to hold it.

use std::sync::Arc;

use terrane_base::{Code, Diagnostic, Failed};
use terrane_provider::rules;
use terrane_state::{Object, ProviderInstance};

use crate::planning::blocks::{Outcome, Update};
use crate::planning::planner::Planner;
use crate::planning::refreshing::{self, Reading, Source};
use crate::planning::treatment::Treatment;
use crate::walk::stored::{self, DestroyOrder};
use crate::walk::{Client, Prior, Purpose, Subject};
use crate::{Action, Change};

/// The object as it is now, with any drift noted.
pub(in crate::planning) fn refreshed(
    planner: &Planner<'_>,
    client: &Client<'_>,
    object: &Arc<Object>,
    source: Source,
    outcome: &mut Outcome,
) -> Result<Prior, Failed> {
    let addr = client.subject.addr;
    let Reading { before, now } = refreshing::read(planner, client, object, source)?;
    let action = if now.value.is_null() {
        Action::Delete
    } else if rules::same(&now.value.unmarked_deep(), &before.value.unmarked_deep()) {
        Action::NoOp
    } else {
        Action::Update
    };
    let moved_from = planner.moves.origin(&addr.instance).cloned();
    // A refresh-only plan has no changes, so it shows a move as drift.
    let shows_move = moved_from.is_some() && planner.task.purpose == Purpose::Refresh;
    if (action != Action::NoOp || shows_move) && addr.deposed.is_none() {
        outcome.drift = Some(Box::new(Change {
            moved_from,
            before_identity: before.identity,
            after_identity: now.identity.clone(),
            ..Change::new(addr.clone(), client.instance.clone(), action, before.value, now.value.clone())
        }));
    }
    Ok(now)
}

/// Whether a refresh-only plan must leave the object as it is stored. It has no later round to wait for.
pub(super) fn is_left_unread(subject: &Subject<'_>, treatment: Treatment) -> bool {
    let walk = subject.walk;
    if walk.start.classic || !matches!(treatment, Treatment::Refresh | Treatment::RefreshOrphan | Treatment::Read) {
        return false;
    }
    let provider = walk.graph.provider_of(subject.resource);
    let awaited = walk.provider_waits_for(provider.node);
    let why = if provider.needs_stand_in() {
        "its block is no longer in the configuration".to_owned()
    } else if !awaited.is_empty() {
        format!("its settings wait for {}", awaited.join(", "))
    } else {
        return subject.resource.is_forgotten();
    };
    let warning = Diagnostic::warning(Code::NotRefreshed, "Some objects are not refreshed")
        .detail(format!("Nothing is read through {}, because {why}.", provider.addr))
        .help("Plan without -refresh-only to see what they need:\n  terrane plan");
    walk.note(warning.or_at(provider.config.map(|block| &block.span)));
    true
}

/// Notes how the object is to be stored before the apply, if that differs from how it is.
pub(super) fn store(
    subject: &Subject<'_>,
    provider: &ProviderInstance,
    prior: &Prior,
    order: DestroyOrder,
    outcome: &mut Outcome,
) -> Result<(), Failed> {
    let state = subject.walk.start.state;
    let addr = subject.addr;
    let old = state.object(addr);
    if prior.value.is_null() {
        outcome.update = old.map(|_| Box::new(Update::Remove(addr.clone())));
        return Ok(());
    }
    let object = stored::encode(subject, prior, order)?;
    if old.is_none_or(|old| **old != object) || state.provider(&addr.instance).as_ref() != Some(provider) {
        let update = Update::Set { addr: addr.clone(), object: Arc::new(object), provider: provider.clone() };
        outcome.update = Some(Box::new(update));
    }
    Ok(())
}
