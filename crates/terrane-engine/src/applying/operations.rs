//! One operation on one object.
//!
//! Before anything with an effect outside the state starts, all that has been recorded so far is durable: its own
//! intent, and so the outcomes that it relies on. Its own outcome is durable before it is reported as finished.

use std::sync::Arc;

use terrane_base::Diagnostic;
use terrane_config::ProvisionerWhen;
use terrane_provider::{ApplyRequest, Object, Provider, rules};
use terrane_state::{Action as Remote, Fingerprint, Intent, Record, Ticket};
use terrane_value::Value;

use super::notes::Made;
use super::{Applier, changed_keys};
use crate::walk::{Each, FailedCreate, MadeChange, Prior, Proposal, Subject, Tape};
use crate::{Action, Activity, Change, HazardCode, ObjectName, fingerprint};

impl Applier<'_, '_> {
    pub(super) fn may_start(&self) -> bool {
        !self.walk.engine.stop.is_requested() && self.recorder.health().map_err(|error| self.walk.report(error)).is_ok()
    }

    pub(super) fn make(&self, group: usize, index: usize) -> bool {
        let (walk, change, node) = (self.walk, &self.plan.changes[index], self.order.groups[group].node);
        let (Some((frame, keys)), Some(resource)) = (self.opened[group].get(), walk.graph.resource(node)) else {
            return false;
        };
        let Some(position) = keys.position(&change.addr.instance.key) else {
            return walk.report(changed_keys(&change.addr).or_at(resource.span()));
        };
        let each = keys.each(position);
        let subject = walk.subject((node, resource), Some(*frame), &change.addr, &each);
        let value = subject.conditions(None).and_then(|()| match change.action {
            Action::NoOp => Some(change.after.clone()),
            Action::Read => self.read(&subject, change),
            _ => self.create_or_update(&subject, change),
        });
        if let Some(value) = value {
            subject.conditions(Some(&value));
            if self.order.read_early.contains(&(node, change.addr.instance.key.clone())) {
                walk.set_early(node, *frame, &change.addr.instance.key, value.clone());
            }
            _ = self.made[index].set(value);
        }
        walk.report(subject.diagnostics.take()) && self.made[index].get().is_some()
    }

    fn read(&self, subject: &Subject<'_, '_>, change: &Change) -> Option<Value> {
        let tape = Tape::default();
        let config = self.known_config(subject, &tape)?;
        let Some(value) =
            subject.provider(&change.provider).and_then(|provider| subject.read_data(&*provider, &config))
        else {
            subject.excuse_if_scoped();
            // As in the peers, the state then holds the arguments and no stale result.
            let unread = Prior::new(subject.unread(&config).unknown_as_null());
            return (!subject.has_errors())
                .then(|| self.record(subject, change, &unread, None))?
                .map(|_| Value::dynamic());
        };
        self.record(subject, change, &Prior::new(value.clone()), None)?;
        self.leave_trail(
            subject,
            Made { change, config: &config, drawn: tape.into_drawn(), planned: &value, result: &value },
        );
        Some(value)
    }

    /// Only a run of several rounds has a later command that could repeat a change.
    fn leave_trail(&self, subject: &Subject<'_, '_>, made: Made<'_>) {
        if self.walk.memory.is_some() {
            self.trail.add(self.plan, subject, made);
        }
    }

    fn known_config(&self, subject: &Subject<'_, '_>, tape: &Tape) -> Option<Value> {
        let config = subject.config_drawing(tape)?;
        let Some(path) = config
            .has_unknown()
            .then(|| rules::unknown_paths(&config.unmarked_deep()))
            .and_then(|paths| paths.into_iter().next())
        else {
            return Some(config);
        };
        let argument = path.first().and_then(|step| step.name()).map_or("An argument", |name| name);
        let error = Diagnostic::error("unknown-at-apply", "Configuration contains unknown value")
            .detail(format!(
                "`{argument}` is still not known, because it refers to an instance that this run leaves out."
            ))
            .help("Plan again without -target or -exclude.");
        subject.fail(subject.at_path(error, &path))
    }

    fn create_or_update(&self, subject: &Subject<'_, '_>, change: &Change) -> Option<Value> {
        let tape = Tape::default();
        let config = self.known_config(subject, &tape)?;
        let provider = subject.provider(&change.provider)?;
        let prior = match change.action {
            Action::Update => Prior {
                value: change.before.clone(),
                private: change.private.clone(),
                identity: change.before_identity.clone(),
                tainted: false,
            },
            _ => Prior::new(subject.schema().null_value()),
        };
        let proposal = subject.propose(&*provider, &prior, &config, None)?;
        self.check_final_plan(subject, change, &config, &proposal)?;
        if proposal.action == Action::NoOp {
            self.record(subject, change, &prior, None)?;
            return Some(prior.value);
        }
        let activity = if change.action == Action::Update { Activity::Update } else { Activity::Create };
        let value = subject.activity(
            activity,
            &prior.value,
            || self.change_object(subject, change, &*provider, (&prior, &config), &proposal),
            |value| value,
        )?;
        let drawn = tape.into_drawn();
        self.leave_trail(subject, Made { change, config: &config, drawn, planned: &proposal.after, result: &value });
        let mut tally = self.tally.lock();
        *(if change.action == Action::Update { &mut tally.changed } else { &mut tally.added }) += 1;
        Some(value)
    }

    fn change_object(
        &self,
        subject: &Subject<'_, '_>,
        change: &Change,
        provider: &dyn Provider,
        (prior, config): (&Prior, &Value),
        proposal: &Proposal,
    ) -> Option<Value> {
        let (is_create, before) = (change.action != Action::Update, prior.value.unmarked_deep());
        if !is_create && rules::same(&before, &proposal.planned.value) {
            // Only the marks differ, which is no business of the provider's.
            self.record(subject, change, &Prior { value: proposal.after.clone(), ..prior.clone() }, None)?;
            return Some(proposal.after.clone());
        }
        self.announce(subject, if is_create { Remote::Create } else { Remote::Update }, || {
            let schema = &subject.resource.schema;
            is_create.then(|| fingerprint(subject.type_name(), &change.provider, schema, &proposal.after))
        })?;
        let meta = subject.meta();
        let request = ApplyRequest {
            type_name: subject.type_name(),
            prior: &before,
            planned: &proposal.planned,
            config: &config.unmarked_deep(),
            meta: meta.as_ref(),
        };
        let applied = subject.reply(provider.apply(request)).or_else(|| in_doubt(subject))?;
        let result = &applied.object.value;
        if result.is_null() {
            self.recorder.append(Record::Failed { addr: change.addr.clone() });
            if !subject.has_errors() {
                subject.note(subject.provider_fault(
                    "Provider produced inconsistent result after apply",
                    "reported success, but gave no object.".into(),
                ));
            } else if is_create {
                let states = || [self.plan.prior_state.clone(), self.recorder.state()];
                let create = FailedCreate { provider, change, config, planned: &proposal.after, states: &states };
                self.walk.observe(|observer| observer.create_failed(subject, &create));
            }
            return None;
        }
        if !subject.has_errors()
            && subject.refuse_unknowns(result, "the apply").and_then(|()| subject.refuse_write_only(result)).is_some()
        {
            let findings = if applied.legacy_type_system {
                Vec::new()
            } else {
                rules::check_compatible(subject.schema(), &proposal.planned.value, result)
            };
            if !findings.is_empty() {
                let fault = format!(
                    "gave a result that differs from its plan:{}",
                    subject.describe(&findings, &[&proposal.after])
                );
                let error = subject.provider_fault("Provider produced inconsistent result after apply", fault);
                let error = error.help(match is_create {
                    true => "The object is in the state as the provider gave it, and is tainted. To keep it, use `terrane untaint`.",
                    false => "The object is in the state as the provider gave it.",
                });
                subject.note(subject.at_path(error, &findings[0].path));
            }
        }

        // Whatever went wrong, the object exists. A new one is tainted until its provisioners have succeeded.
        let value =
            subject.marked(&rules::null_write_only(subject.schema(), &result.unknown_as_null()), &proposal.after);
        if !subject.provider_failed.get() {
            let kept_plan = !applied.legacy_type_system && !subject.has_errors();
            let made = MadeChange { plan: self.plan, config, planned: &proposal.after, result: &value, kept_plan };
            self.walk.observe(|observer| observer.change_made(subject, &made));
        }
        let provisions = is_create && subject.provisioners(ProvisionerWhen::Create).next().is_some();
        let tainted = is_create && (provisions || subject.has_errors());
        let mut object = Prior {
            value,
            private: applied.object.private,
            identity: applied.object.identity.or_else(|| prior.identity.clone()),
            tainted,
        };
        let mut ticket = self.record(subject, change, &object, change.depose_as.as_ref())?;
        if subject.has_errors() {
            return None;
        }
        if provisions {
            self.await_durable(subject, ticket)?;
            subject.provision(ProvisionerWhen::Create, &object.value)?;
            object.tainted = false;
            ticket = self.record(subject, change, &object, None)?;
        }
        if provisions || !subject.source().is_builtin() {
            self.await_durable(subject, ticket)?;
        }
        Some(object.value)
    }

    fn record(
        &self,
        subject: &Subject<'_, '_>,
        change: &Change,
        object: &Prior,
        depose: Option<&terrane_base::addr::DeposedKey>,
    ) -> Option<Ticket> {
        let dependencies = match self.plan.prior_state.object(&change.addr) {
            _ if change.action == Action::Read => Arc::default(),
            // An update that failed may still use what it did before.
            Some(stored) if change.action == Action::Update && subject.has_errors() => stored.dependencies.clone(),
            _ => self.walk.graph.dependencies(subject.node).clone(),
        };
        let create_before_destroy = change.action == Action::CreateThenDelete
            || self.creates_first.contains(&(subject.node, None))
            || self.creates_first.contains(&(subject.node, Some(change.addr.instance.key.clone())));
        let object = Arc::new(subject.to_stored(object, dependencies, create_before_destroy)?);
        Some(self.recorder.append(Record::Set {
            addr: change.addr.clone(),
            object,
            provider: change.provider.clone(),
            depose: depose.cloned(),
        }))
    }

    /// Makes the intent durable, unless the object exists nowhere but in the state.
    fn announce(
        &self,
        subject: &Subject<'_, '_>,
        action: Remote,
        asked: impl FnOnce() -> Option<Fingerprint>,
    ) -> Option<()> {
        if !has_effect(subject, action) {
            return Some(());
        }
        let intent = Intent { asked: asked(), ..Intent::now(action) };
        let durable =
            self.await_durable(subject, self.recorder.append(Record::Intent { addr: subject.addr.clone(), intent }));
        if durable.is_none() {
            self.recorder.append(Record::Failed { addr: subject.addr.clone() });
        }
        durable
    }

    fn await_durable(&self, subject: &Subject<'_, '_>, ticket: Ticket) -> Option<()> {
        self.recorder.wait(ticket).map_err(|error| subject.diagnostics.borrow_mut().push(error)).ok()
    }

    pub(super) fn destroy(&self, index: usize) -> bool {
        let change = &self.plan.changes[index];
        let (walk, addr) = (self.walk, change.departing());
        let node = walk.graph.blocks.get(&addr.instance.block()).filter(|_| addr.instance.resource.is_managed());
        let Some((node, resource)) = node.and_then(|&node| Some((node, walk.graph.resource(node)?))) else {
            self.recorder.append(Record::Remove { addr });
            return true;
        };
        let each = Each::of_key(&addr.instance.key);
        let subject = walk.subject((node, resource), None, &addr, &each);
        if let Some(error) = self.made[index].get().and_then(|successor| self.overwritten(&subject, change, successor))
        {
            return walk.report(error.or_at(resource.span()).about(&addr));
        }
        let activity = if change.action == Action::Forget { Activity::Forget } else { Activity::Delete };
        let remove = || {
            if change.action != Action::Forget {
                self.delete(&subject, change)?;
            }
            let ticket = self.recorder.append(Record::Remove { addr: addr.clone() });
            if has_effect(&subject, Remote::Delete) {
                self.await_durable(&subject, ticket)?;
            }
            let mut tally = self.tally.lock();
            *(if change.action == Action::Forget { &mut tally.forgotten } else { &mut tally.destroyed }) += 1;
            Some(subject.schema().null_value())
        };
        let removed = subject.activity(activity, &change.before, remove, |null| null).is_some();
        walk.report(subject.diagnostics.take()) && removed
    }

    /// The error for an old object whose successor has turned out to have its name, which the plan could not know.
    fn overwritten(&self, subject: &Subject<'_, '_>, change: &Change, successor: &Value) -> Option<Diagnostic> {
        let addr = &change.addr.instance;
        let name = |object| ObjectName::of(subject.type_name(), &change.provider, &subject.resource.schema, object);
        if self.plan.classic || change.skips_destroy() {
            return None;
        }
        let old = name(&change.before).filter(|old| old.is_unique)?;
        let is_accepted =
            || self.plan.hazards.iter().any(|it| it.code == HazardCode::SameObject && it.address == *addr);
        if name(successor) != Some(old) || is_accepted() {
            return None;
        }
        Some(
            Diagnostic::error("hazard", HazardCode::SameObject.summary())
                .detail(format!(
                    "The new {addr} has the same name as the old one, which `create_before_destroy` was to destroy \
                     next. That would have taken the new object, so the old one is left in the state as deposed."
                ))
                .help("Plan again for the ways out:\n  terrane plan"),
        )
    }

    fn delete(&self, subject: &Subject<'_, '_>, change: &Change) -> Option<()> {
        subject.keep_secret(&change.before);
        let provider = subject.provider(&change.provider)?;
        let stored = self.plan.prior_state.object(&change.addr)?;
        self.announce(subject, Remote::Delete, || None)?;
        let failed = || self.recorder.append(Record::Failed { addr: subject.addr.clone() });
        // As in the peers, an object that never came up whole, or that has been set aside, runs no destroy provisioner.
        if !self.plan.prior_state.is_damaged(&change.addr)
            && subject.addr.deposed.is_none()
            && subject.provision(ProvisionerWhen::Destroy, &change.before).is_none()
        {
            failed();
            return None;
        }
        let (null, meta) = (subject.schema().null_value(), subject.meta());
        let planned =
            Object { value: null.clone(), private: change.private.clone(), identity: change.before_identity.clone() };
        let request = ApplyRequest {
            type_name: subject.type_name(),
            prior: &change.before.unmarked_deep(),
            planned: &planned,
            config: &null,
            meta: meta.as_ref(),
        };
        let left = subject.reply(provider.apply(request)).or_else(|| in_doubt(subject))?.object;
        if !left.value.is_null() && !subject.has_errors() {
            subject.note(subject.provider_fault(
                "Provider returned invalid result object after apply",
                "reported the object destroyed, but still gave it.".into(),
            ));
        }
        if !subject.has_errors() {
            return Some(());
        }
        let value =
            subject.marked(&rules::null_write_only(subject.schema(), &left.value.unknown_as_null()), &change.before);
        let left = Prior {
            value,
            private: left.private,
            identity: left.identity.or_else(|| change.before_identity.clone()),
            tainted: stored.tainted,
        };
        match Some(left)
            .filter(|left| !left.value.is_null())
            .and_then(|left| subject.to_stored(&left, stored.dependencies.clone(), stored.create_before_destroy))
        {
            Some(object) => self.recorder.append(Record::Set {
                addr: subject.addr.clone(),
                object: Arc::new(object),
                provider: change.provider.clone(),
                depose: None,
            }),
            None => failed(),
        };
        None
    }
}

fn has_effect(subject: &Subject<'_, '_>, action: Remote) -> bool {
    !subject.source().is_builtin()
        || (action == Remote::Delete && subject.provisioners(ProvisionerWhen::Destroy).next().is_some())
}

/// With no answer, the intent stays open, and so the operation stays on record.
fn in_doubt<T>(subject: &Subject<'_, '_>) -> Option<T> {
    subject.fail(
        Diagnostic::warning("in-doubt", "Operation in doubt")
            .detail(format!(
                "The provider gave no answer, so the change to {} may or may not have been made.",
                subject.addr
            ))
            .help("Plan again: the refresh finds out about an update or a destroy, and a create stays on record."),
    )
}
