//! Planning a stored object that no declared instance claims: an orphan, a deposed object, or anything in a destroy.

use terrane_base::Diagnostic;
use terrane_base::addr::InstanceKey;
use terrane_config::Removed;
use terrane_provider::Provider;
use terrane_state::ProviderInstance;

use super::block::Outcome;
use super::managed::refuse_destroy;
use super::{Goal, Planner};
use crate::walk::{Keys, Prior, Subject};
use crate::{Action, Change, Mode, Peer, Plan, Reason};

impl Planner<'_, '_> {
    pub(super) fn plan_undeclared(
        &self,
        subject: &Subject<'_, '_>,
        keys: &[Keys],
        outcome: &mut Outcome,
    ) -> Option<()> {
        let addr = subject.addr;
        let Some(stored) = self.state.object(addr) else { return self.plan_undeclared_import(subject, keys, outcome) };
        let is_selected = match self.goal {
            Goal::Plan(Mode::Destroy) => self.doomed.contains(&addr.instance),
            Goal::Plan(_) => {
                self.selection.has_instance(subject.node, &addr.instance)
                    && (!self.skips(subject.node, subject.resource) || self.continuation.was_held(addr))
            }
            Goal::Import(_) | Goal::Look => false,
        };
        if !addr.instance.resource.is_managed() {
            outcome.stored = (is_selected && !self.goal.is(Mode::Destroy)).then(|| Box::new((addr.clone(), None)));
            return Some(());
        } else if !is_selected {
            return Some(());
        }
        self.refuse_finished_import(subject)?;

        let instance = subject.provider_instance(self.state.instance(&addr.instance)?.provider_key.clone())?;
        let provider = subject.provider(&instance)?;
        let prior = self.refreshed(subject, (&*provider, &instance), stored, outcome)?;
        self.store(subject, &instance, &prior, (stored.dependencies.clone(), stored.create_before_destroy), outcome)?;
        outcome.value = Some(prior.value.clone()).filter(|value| !value.is_null());
        if self.goal.is(Mode::RefreshOnly) || prior.value.is_null() {
            return Some(());
        }
        let mut change = self.removal(subject, (&*provider, instance), prior)?;
        if addr.deposed.is_none() && self.goal.is(Mode::Normal) {
            change.reason = Some(self.orphan_reason(subject, keys));
        }
        refuse_destroy(subject, outcome.change.insert(change.into()), self.options.guards)
    }

    /// The change that takes an object out of the state; none at all if the object is gone already.
    pub(super) fn removal(
        &self,
        subject: &Subject<'_, '_>,
        (provider, instance): (&dyn Provider, ProviderInstance),
        prior: Prior,
    ) -> Option<Change> {
        let (action, private) = match subject.resource.removed {
            _ if prior.value.is_null() => (Action::NoOp, Vec::new()),
            Some((_, removed)) if !self.removal_destroys(subject, removed)? => (Action::Forget, Vec::new()),
            _ => (Action::Delete, subject.propose_removal(provider, &prior)?),
        };
        Some(Change {
            moved_from: self.moves.origin(&subject.addr.instance).filter(|_| !self.goal.is(Mode::Destroy)).cloned(),
            before_identity: prior.identity,
            private,
            ..Change::new(subject.addr.clone(), instance, action, prior.value, subject.schema().null_value())
        })
    }

    /// With no `destroy` argument Terraform destroys and OpenTofu forgets, and either is a loss to one who meant the other.
    fn removal_destroys(&self, subject: &Subject<'_, '_>, removed: &Removed) -> Option<bool> {
        // The peers' destroy takes even what is to be kept (`lifecycle/removed-corners`).
        if self.goal.is(Mode::Destroy) && (self.options.classic || removed.destroy.is_none()) {
            return Some(true);
        }
        if let Some(destroy) = removed.destroy {
            return Some(destroy);
        }
        if self.options.classic {
            return Some(Peer::of_registry(&self.walk.engine.config.root().registry) == Some(Peer::Terraform));
        }
        if let Some(peer) = *self.peer.get_or_init(|| self.intended_peer()) {
            return Some(peer == Peer::Terraform);
        }
        subject.fail(
            Diagnostic::error("removed-ambiguous", "The removed block must say whether to destroy")
                .detail(
                    "Terraform would destroy the object and OpenTofu would leave it running, and neither the state nor \
                     the lock file shows which of them this was written for.",
                )
                .at(&removed.span)
                .help("To destroy it, add this to the block, or with `false` to leave it running:\n  lifecycle { destroy = true }"),
        )
    }

    /// The peer that the configuration is meant for, unless nothing shows it or the signs disagree.
    fn intended_peer(&self) -> Option<Peer> {
        let engine = self.walk.engine;
        let is_opentofus = |name: &str| name.ends_with(".tofu") || name.ends_with(".tofu.json");
        if engine.config.root().files.iter().any(|file| is_opentofus(file.name())) {
            return Some(Peer::OpenTofu);
        }
        if engine.peer.is_some() {
            return engine.peer;
        }
        let sources = self.state.resources().map(|(_, resource)| &resource.provider.source);
        let mut writers = sources.filter_map(|source| Peer::of_registry(&source.host));
        let first = writers.next()?;
        writers.all(|other| other == first).then_some(first)
    }

    fn orphan_reason(&self, subject: &Subject<'_, '_>, keys: &[Keys]) -> Reason {
        let addr = &subject.addr.instance;
        if subject.resource.config.is_none() {
            let was_moved = self.moves.origin(addr).is_some();
            return if was_moved { Reason::DeleteBecauseNoMoveTarget } else { Reason::DeleteBecauseNoResourceConfig };
        }
        let frame = self.walk.frames(subject.at.module).and_then(|frames| frames.find(&addr.module));
        match (frame.and_then(|frame| keys.get(frame)), &addr.key) {
            (None, _) => Reason::DeleteBecauseNoModule,
            (Some(Keys::Count(_)), InstanceKey::Int(_)) => Reason::DeleteBecauseCountIndex,
            (Some(Keys::ForEach(_)), InstanceKey::Str(_)) => Reason::DeleteBecauseEachKey,
            (Some(Keys::Disabled), InstanceKey::None) => Reason::DeleteBecauseEnabledFalse,
            _ => Reason::DeleteBecauseWrongRepetition,
        }
    }

    pub(super) fn warn_of_forgetting(&self, plan: &Plan) {
        let graph = self.walk.graph;
        for (node, resource) in graph.resources().filter(|_| self.goal.is(Mode::Destroy) && self.options.classic) {
            let is_doomed = self.blocks[node].get().is_some_and(|block| !block.changes.is_empty());
            if let Some((_, removed)) =
                resource.removed.filter(|(_, removed)| is_doomed && removed.destroy == Some(false))
            {
                let warning =
                    Diagnostic::warning("destroying-removed", "Objects that were to be kept will be destroyed")
                        .detail(format!(
                            "{} is still in the state, so a destroy takes it despite `destroy = false`.",
                            resource.addr
                        ))
                        .help("To keep it, leave out -classic, or apply the `removed` block first.");
                self.walk.report(warning.at(&removed.span));
            }
        }
        let forgotten: String = plan
            .changes
            .iter()
            .filter(|change| change.action == Action::Forget)
            .map(|change| format!("\n  {}", change.addr))
            .collect();
        if !forgotten.is_empty() {
            self.walk.report(
                Diagnostic::warning("forgetting", "Some objects will no longer be managed")
                    .detail(format!(
                        "Applying this plan takes these out of the state, and leaves them running:{forgotten}"
                    ))
                    .help("To manage one again, import it."),
            );
        }
    }
}
