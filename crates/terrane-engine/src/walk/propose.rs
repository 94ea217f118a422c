//! Asking a provider what a change of arguments means for one object, and deciding the action from its answer.

use terrane_provider::{Object, PlanRequest, Planned, Provider, rules};
use terrane_value::{Path, Value};

use super::{Subject, ignore};
use crate::{Action, Reason};

/// An object as it stands. Its value has its marks, and is null if there is no object.
#[derive(Clone)]
pub(crate) struct Prior {
    pub value: Value,
    pub private: Vec<u8>,
    pub identity: Option<Value>,
    pub tainted: bool,
}

impl Prior {
    pub fn new(value: Value) -> Self {
        Self { value, private: Vec::new(), identity: None, tainted: false }
    }

    pub fn for_provider(&self) -> Object {
        Object { value: self.value.unmarked_deep(), private: self.private.clone(), identity: self.identity.clone() }
    }
}

pub(crate) struct Proposal {
    pub action: Action,
    pub reason: Option<Reason>,
    pub planned: Object,
    /// The planned value with its marks.
    pub after: Value,
    pub replace_paths: Vec<Path>,
}

impl Proposal {
    pub fn unchanged(prior: &Prior) -> Self {
        let (planned, after) = (prior.for_provider(), prior.value.clone());
        Self { action: Action::NoOp, reason: None, planned, after, replace_paths: Vec::new() }
    }
}

/// What is known when an action is decided.
#[derive(Clone, Copy)]
struct Facts {
    exists: bool,
    tainted: bool,
    forced: Option<Reason>,
    needs_replacement: bool,
    differs: bool,
    create_before_destroy: bool,
}

impl Facts {
    fn decide(self) -> (Action, Option<Reason>) {
        let replace = if self.create_before_destroy { Action::CreateThenDelete } else { Action::DeleteThenCreate };
        match self {
            Self { exists: false, .. } => (Action::Create, None),
            Self { tainted: true, .. } => (replace, Some(Reason::ReplaceBecauseTainted)),
            Self { forced: Some(reason), .. } => (replace, Some(reason)),
            Self { needs_replacement: true, .. } => (replace, Some(Reason::ReplaceBecauseCannotUpdate)),
            Self { differs: true, .. } => (Action::Update, None),
            _ => (Action::NoOp, None),
        }
    }
}

impl Subject<'_, '_> {
    /// `forced` is the reason for a replacement that `-replace` or a trigger asks for.
    pub fn propose(
        &self,
        provider: &dyn Provider,
        prior: &Prior,
        config: &Value,
        forced: Option<Reason>,
    ) -> Option<Proposal> {
        self.keep_secret(&prior.value);
        self.validate(provider, &config.unmarked_deep())?;
        let (schema, lifecycle) = (self.schema(), &self.resource.config?.lifecycle);
        let mut facts = Facts {
            exists: !prior.value.is_null(),
            tainted: prior.tainted,
            forced,
            needs_replacement: false,
            differs: false,
            create_before_destroy: self.resource.create_before_destroy,
        };
        let mut replace_paths = Vec::new();
        let (mut private, mut identity) = (Vec::new(), None);
        if facts.exists && !facts.tainted {
            let (old, kept) =
                (prior.for_provider(), ignore::in_config(&lifecycle.ignore_changes, schema, &prior.value, config));
            let mut planned = self.ask_plan(provider, &old, &kept)?;
            if planned.legacy_type_system {
                planned.object.value = ignore::in_plan(&lifecycle.ignore_changes, &old.value, &planned.object.value);
            }
            replace_paths = rules::replace_paths(schema, &old.value, &planned.object.value, &planned.requires_replace)
                .map_err(|path| {
                    let fault = format!("says that `{path}` forces a replacement, but there is no such attribute.");
                    self.note(self.provider_fault("Provider produced invalid plan", fault));
                })
                .ok()?;
            let after = self.marked(&planned.object.value, &kept);
            facts.needs_replacement = !replace_paths.is_empty();
            facts.differs = after.has_unknown()
                || !rules::same(&old.value, &planned.object.value)
                || after.marked_paths() != prior.value.marked_paths();
            let (action, reason) = facts.decide();
            if !action.is_replace() {
                return Some(Proposal { action, reason, planned: planned.object, after, replace_paths });
            }
            (private, identity) = (planned.object.private, planned.object.identity);
        }
        let mut planned =
            self.ask_plan(provider, &Object { private, ..Object::new(schema.null_value()) }, config)?.object;
        // Terraform's plan shows a replacement under the old identity. The apply plans the new object afresh.
        planned.identity = identity.or(planned.identity);
        let (action, reason) = facts.decide();
        Some(Proposal { action, reason, after: self.marked(&planned.value, config), planned, replace_paths })
    }

    fn ask_plan(&self, provider: &dyn Provider, prior: &Object, marked_config: &Value) -> Option<Planned> {
        let (schema, config, meta) = (self.schema(), marked_config.unmarked_deep(), self.meta());
        let proposed = rules::null_write_only(schema, &rules::proposed_new(schema, &prior.value, &config));
        let request = PlanRequest {
            type_name: self.type_name(),
            prior,
            proposed: &proposed,
            config: &config,
            meta: meta.as_ref(),
        };
        let mut planned = self.answer(provider.plan(request))?;
        if planned.object.value.is_null() || planned.object.value.is_unknown() {
            return self.fail(self.provider_fault("Provider produced invalid plan", "planned no object.".into()));
        }
        self.refuse_write_only(&planned.object.value)?;
        if planned.legacy_type_system {
            planned.object.value = rules::normalize_blocks(schema, &planned.object.value);
            return Some(planned);
        }
        let findings = rules::check_plan(schema, &prior.value, &config, &planned.object.value);
        if findings.is_empty() {
            return Some(planned);
        }
        let fault = format!(
            "made a plan that does not respect the configuration:{}",
            self.describe(&findings, &[marked_config, &self.secrets.borrow()[1]])
        );
        self.fail(self.provider_fault("Provider produced invalid plan", fault))
    }

    /// Lets the provider object to a removal, and gives the private bytes that the delete must carry.
    pub fn propose_removal(&self, provider: &dyn Provider, prior: &Prior) -> Option<Vec<u8>> {
        let (null, meta) = (self.schema().null_value(), self.meta());
        let request = PlanRequest {
            type_name: self.type_name(),
            prior: &prior.for_provider(),
            proposed: &null,
            config: &null,
            meta: meta.as_ref(),
        };
        let planned = self.answer(provider.plan(request))?.object;
        if !planned.value.is_null() {
            return self.fail(self.provider_fault(
                "Provider produced invalid plan",
                "planned to keep an object that is to be destroyed.".into(),
            ));
        }
        Some(planned.private)
    }
}
