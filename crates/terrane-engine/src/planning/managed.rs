//! Planning one declared instance of a managed resource: upgrade, refresh or import, then plan.

use std::collections::BTreeSet;
use std::sync::Arc;

use terrane_base::Diagnostic;
use terrane_base::addr::BlockAddr;
use terrane_provider::{Provider, rules};
use terrane_state::{Object, ProviderInstance};

use super::block::Outcome;
use super::sharing::may_take_fleeting;
use super::{Goal, Planner};
use crate::graph::NodeId;
use crate::walk::{Prior, Proposal, Subject};
use crate::{Action, Activity, Change, Guards, Mode, Reason};

impl Planner<'_, '_> {
    pub(super) fn plan_managed(&self, subject: &Subject<'_, '_>, outcome: &mut Outcome) -> Option<()> {
        let addr = &subject.addr.instance;
        let stored = self.state.current(addr);
        let is_planned = match self.goal {
            Goal::Look => false,
            Goal::Import(request) => request.addr == *addr,
            Goal::Plan(Mode::Destroy) if self.doomed.contains(addr) => {
                return self.plan_undeclared(subject, &[], outcome);
            }
            Goal::Plan(Mode::Destroy) => {
                stored.is_some()
                    && self
                        .spared
                        .as_ref()
                        .is_some_and(|it| it.has_node(subject.node) && it.has_instance(subject.node, addr))
            }
            Goal::Plan(Mode::RefreshOnly) => stored.is_some() && self.selection.has_instance(subject.node, addr),
            Goal::Plan(Mode::Normal) => {
                self.selection.has_instance(subject.node, addr) && !self.skips(subject.node, subject.resource)
            }
        };
        if !is_planned {
            outcome.value = stored.and_then(|object| subject.stored_value(object));
            return Some(());
        }

        let instance = subject.provider_instance(subject.provider_key()?)?;
        let provider = subject.provider(&instance)?;
        // An import is done once its address has had an object, even if that has now shifted away.
        let was_free = stored.is_none() && !self.shifted.contains_key(addr);
        let request = if was_free { self.import_request(subject) } else { None };
        let mut prior = match (stored, &request) {
            (Some(stored), _) => self.refreshed(subject, (&*provider, &instance), stored, outcome)?,
            (None, Some(request)) => self.import(subject, &*provider, request)?,
            (None, None) => Prior::new(subject.schema().null_value()),
        };
        let mut planned = Some(());
        if self.goal.is(Mode::Normal) {
            planned = self.plan_change(subject, (&*provider, &instance), &prior, outcome);
            if let Some(change) = &mut outcome.change {
                change.importing = request.map(|request| request.importing(false));
            }
            if planned.is_some() && prior.value.is_null() {
                prior = self.adopt(subject, (&*provider, &instance), outcome).unwrap_or(prior);
            }
        } else if !prior.value.is_null() {
            outcome.value = Some(prior.value.clone());
            if self.goal.is(Mode::RefreshOnly) {
                planned = subject.conditions(None).and(subject.conditions(Some(&prior.value)));
            }
        }
        let is_kept = outcome.change.as_ref().is_some_and(|change| change.action == Action::NoOp);
        // An object that is about to change still has to be ordered by what it depended on before.
        let dependencies = match stored.filter(|_| !is_kept) {
            _ if prior.value.is_null() || matches!(self.goal, Goal::Import(_)) => Arc::default(),
            Some(stored) if self.options.refresh => self.merged_dependencies(subject.node, &stored.dependencies),
            Some(stored) => stored.dependencies.clone(),
            None => self.walk.graph.dependencies(subject.node).clone(),
        };
        self.store(subject, &instance, &prior, (dependencies, subject.resource.create_before_destroy), outcome)?;
        planned
    }

    pub(super) fn plan_change(
        &self,
        subject: &Subject<'_, '_>,
        (provider, instance): (&dyn Provider, &ProviderInstance),
        prior: &Prior,
        outcome: &mut Outcome,
    ) -> Option<()> {
        let addr = &subject.addr.instance;
        subject.conditions(None)?;
        let config = subject.config()?;
        let forced = self.forced_replacement(subject);
        let propose = || subject.propose(provider, prior, &config, forced);
        let mut proposal = subject.activity(Activity::Plan, &prior.value, propose, |proposal| &proposal.after)?;
        if self.is_repeat(subject, provider, prior, &proposal) {
            outcome.is_repeat = true;
            proposal = Proposal::unchanged(prior);
        }
        outcome.takes_fleeting =
            proposal.action != Action::NoOp && may_take_fleeting(subject, &config, proposal.action.creates());
        // The peers name a trigger even where the object is new or tainted, and an owed replacement is a taint.
        let is_owed = self.state.notes.owed_replacements.contains_key(addr);
        let reason = if is_owed || forced == Some(Reason::ReplaceByTriggers) { forced } else { proposal.reason };
        let after = subject.with_origins(&proposal.after);
        let change = Change {
            moved_from: self.moves.origin(addr).cloned(),
            reason,
            before_identity: prior.identity.clone(),
            after_identity: proposal.planned.identity,
            replace_paths: proposal.replace_paths,
            private: prior.private.clone(),
            depose_as: (proposal.action == Action::CreateThenDelete).then(|| self.state.unused_deposed_key(addr)),
            ..Change::new(subject.addr.clone(), instance.clone(), proposal.action, prior.value.clone(), after.clone())
        };
        self.walk.observe(|observer| observer.change_planned(subject, &change, outcome.drift.as_deref(), &config));
        let allowed = refuse_destroy(subject, &change, self.options.guards);
        (outcome.change, outcome.value) = (Some(change.into()), Some(after.clone()));
        allowed?;
        subject.conditions(Some(&after))
    }

    /// The stored dependencies and the configured ones, less any that the state has the other way round: the objects
    /// were built in the stored order, and must be destroyed in its reverse.
    fn merged_dependencies(&self, node: NodeId, stored: &Arc<[BlockAddr]>) -> Arc<[BlockAddr]> {
        let graph = self.walk.graph;
        let Some(own) = graph.resource(node).filter(|_| stored != graph.dependencies(node)) else {
            return stored.clone();
        };
        let stored_needs = |other: NodeId| {
            self.stored_needs[other].get_or_init(|| {
                self.stored_objects(other).flat_map(|(_, it)| it.dependencies.iter()).cloned().collect()
            })
        };
        let unopposed = graph.upstream(node).filter(|&other| !stored_needs(other).contains(&own.addr));
        let merged: BTreeSet<_> =
            unopposed.filter_map(|other| Some(&graph.resource(other)?.addr)).chain(stored.iter()).collect();
        merged.into_iter().cloned().collect()
    }

    /// Why the instance must be replaced whatever its provider says, if it must.
    pub(super) fn forced_replacement(&self, subject: &Subject<'_, '_>) -> Option<Reason> {
        let addr = &subject.addr.instance;
        let owed = self.state.notes.owed_replacements.get(addr);
        if owed == Some(&true) || self.is_triggered(subject) {
            Some(Reason::ReplaceByTriggers)
        } else {
            (owed.is_some() || self.replace.contains(addr)).then_some(Reason::ReplaceByRequest)
        }
    }

    /// The object as it is now, with any drift noted.
    pub(super) fn refreshed(
        &self,
        subject: &Subject<'_, '_>,
        (provider, instance): (&dyn Provider, &ProviderInstance),
        stored: &Object,
        outcome: &mut Outcome,
    ) -> Option<Prior> {
        let before = subject.upgrade(provider, stored)?;
        let now = if self.options.refresh && !before.value.is_null() {
            subject.refresh(provider, &before)?
        } else {
            before.clone()
        };
        let moved_from = self.moves.origin(&subject.addr.instance).cloned();
        let action = match &now.value {
            value if value.is_null() => Action::Delete,
            value if rules::same(&value.unmarked_deep(), &before.value.unmarked_deep()) => Action::NoOp,
            _ => Action::Update,
        };
        if (action != Action::NoOp || (moved_from.is_some() && self.goal.is(Mode::RefreshOnly)))
            && subject.addr.deposed.is_none()
        {
            outcome.drift = Some(Box::new(Change {
                moved_from,
                before_identity: before.identity,
                after_identity: now.identity.clone(),
                ..Change::new(subject.addr.clone(), instance.clone(), action, before.value, now.value.clone())
            }));
        }
        Some(now)
    }

    /// Notes how the object is to be stored before the apply, if that differs from how it is.
    pub(super) fn store(
        &self,
        subject: &Subject<'_, '_>,
        instance: &ProviderInstance,
        prior: &Prior,
        (dependencies, create_before_destroy): (Arc<[BlockAddr]>, bool),
        outcome: &mut Outcome,
    ) -> Option<()> {
        let stored = self.state.object(subject.addr);
        if prior.value.is_null() {
            outcome.stored = stored.map(|_| Box::new((subject.addr.clone(), None)));
            return Some(());
        }
        let object = subject.to_stored(prior, dependencies, create_before_destroy)?;
        if stored.is_none_or(|stored| **stored != object)
            || self.state.provider(&subject.addr.instance).as_ref() != Some(instance)
        {
            outcome.stored = Some(Box::new((subject.addr.clone(), Some((Arc::new(object), instance.clone())))));
        }
        Some(())
    }
}

pub(super) fn refuse_destroy(subject: &Subject<'_, '_>, change: &Change, guards: Guards) -> Option<()> {
    if !change.action.destroys() || change.addr.deposed.is_some() || guards == Guards::Ignore {
        return Some(());
    }
    let Some(guard) = subject.resource.config.and_then(|block| block.lifecycle.prevent_destroy.as_ref()) else {
        return Some(());
    };
    let is_owed = subject.walk.settings.state.notes.owed_replacements.contains_key(&change.addr.instance);
    let forcing: Vec<_> =
        terrane_value::arguments_of(&change.replace_paths).iter().map(|name| format!("`{name}`")).collect();
    let plan = match change.action {
        Action::Delete => "destroy it".to_owned(),
        _ if is_owed => "replace it, as an earlier round noted; `terrane untaint` takes that note back".to_owned(),
        _ if forcing.is_empty() => "replace it".to_owned(),
        _ => format!("replace it, because of the change to {}", forcing.join(" and ")),
    };
    subject.fail(
        Diagnostic::error("prevent-destroy", "Instance cannot be destroyed")
            .detail(format!("{} has `prevent_destroy`, but the plan would {plan}.", subject.addr))
            .label(guard, "set here")
            .help("Undo the change, leave the object out with -exclude, or remove `prevent_destroy` if it is meant to go.")
            .help("If only its address or its position in a `count` changed, `terrane fix moves` or `terrane fix for-each` keeps it."),
    )
}
