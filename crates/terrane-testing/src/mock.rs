//! The provider that stands in for one object.
//!
//! Runs that share a state may differ in what they mock, so each object that a mock makes is marked in its private
//! bytes. A real provider never changes or destroys such an object, whose id may be that of someone's real one, and a
//! mock never destroys any other, which would then be forgotten.

use std::sync::Arc;

use terrane_base::addr::{ProviderSource, ResourceMode};
use terrane_base::{Code, Diagnostic};
use terrane_config::TestStep;
use terrane_provider::{
    Answer, Applied, ApplyRequest, FunctionError, ImportTarget, Imported, Lease, MoveRequest, Object, Opened,
    PlanRequest, Planned, Provider, Providers, Reply, ResourceSchema, Stored,
};
use terrane_value::{Value, json};

use crate::invent::{Fill, fill};
use crate::stand_ins::Script;

const MARK: &[u8] = b"made by a terrane mock";

pub(crate) fn is_mocked(private: &[u8]) -> bool {
    private == MARK
}

fn mocked(value: Value) -> Object {
    Object { private: MARK.to_vec(), ..Object::new(value) }
}

fn unmarked(object: &Object) -> Object {
    if is_mocked(&object.private) { Object::new(object.value.clone()) } else { object.clone() }
}

pub(crate) struct MockProvider {
    pub providers: Arc<dyn Providers>,
    pub source: ProviderSource,
    pub schema: Arc<ResourceSchema>,
    /// What made-up strings are derived from.
    pub seed: String,
    /// Nothing if this run does not mock the object, though an earlier one did.
    pub script: Option<Script>,
    /// The configured provider, if the run has one and the object may need it.
    pub real: Option<Arc<dyn Provider>>,
}

impl MockProvider {
    fn filled(&self, value: &Value, what: Fill) -> Result<Value, Diagnostic> {
        fill(&self.schema.block, value, self.script.as_ref(), &self.seed, what)
    }

    /// Asks the provider that every run shares, which is never configured.
    fn shared<T>(&self, ask: impl FnOnce(&dyn Provider) -> Reply<T>) -> Reply<T> {
        self.providers.shared(&self.source).map_or_else(Reply::error, |provider| ask(&*provider))
    }

    fn real<T>(&self, ask: impl FnOnce(&dyn Provider) -> Reply<T>) -> Reply<T> {
        self.real.as_deref().map_or_else(|| Reply::error(cannot_destroy()), ask)
    }

    fn may_destroy(&self, private: &[u8]) -> bool {
        is_mocked(private) || self.source.is_builtin()
    }
}

fn cannot_destroy() -> Diagnostic {
    Diagnostic::error(Code::MockDestroysReal, "A mock cannot destroy a real object")
        .detail("An earlier run made this object with a real provider, which this run mocks.")
        .help("Give one of the two runs a `state_key` of its own.")
}

impl Provider for MockProvider {
    fn validate_provider(&self, _: &Value) -> Reply<()> {
        Reply::ok(())
    }

    fn validate_resource(&self, mode: ResourceMode, type_name: &str, config: &Value) -> Reply<()> {
        self.shared(|provider| provider.validate_resource(mode, type_name, config))
    }

    fn configure(&self, _: &Value) -> Reply<()> {
        Reply::ok(())
    }

    fn upgrade_state(&self, type_name: &str, version: u64, stored: Stored<'_>) -> Reply<Value> {
        match stored {
            // A real provider might refuse or tidy made-up values.
            Stored::Json(text) if let Ok(value) = json::decode(text, self.schema.block.ty()) => Reply::ok(value),
            _ => self.shared(|provider| provider.upgrade_state(type_name, version, stored)),
        }
    }

    fn upgrade_identity(&self, type_name: &str, version: u64, json: &str) -> Reply<Option<Value>> {
        self.shared(|provider| provider.upgrade_identity(type_name, version, json))
    }

    fn read(&self, type_name: &str, current: &Object, meta: Option<&Value>) -> Reply<Answer<Object>> {
        if self.script.is_some() {
            return Reply::ok(Answer::Now(current.clone()));
        }
        let reply = self.real(|real| real.read(type_name, &unmarked(current), meta));
        if !is_mocked(&current.private) {
            return reply;
        }
        // The real provider usually finds no such object as a mock made, or refuses its values, and then creates one.
        let is_found = matches!(reply.into_result(), Ok(Answer::Now(found)) if !found.value.is_null());
        Reply::ok(Answer::Now(if is_found { current.clone() } else { Object::new(self.schema.block.null_value()) }))
    }

    fn plan(&self, request: PlanRequest<'_>) -> Reply<Answer<Planned>> {
        let PlanRequest { prior, proposed, .. } = request;
        let object = match &self.script {
            _ if proposed.is_null() && self.may_destroy(&prior.private) => Ok(mocked(proposed.clone())),
            Some(script) if prior.value.is_null() => {
                let what = if script.during == TestStep::Plan { Fill::Nulls } else { Fill::NullsWithUnknowns };
                self.filled(proposed, what).map(mocked)
            }
            Some(_) if !proposed.is_null() => Ok(Object { value: proposed.clone(), ..prior.clone() }),
            _ => {
                let mut reply = self.real(|real| real.plan(PlanRequest { prior: &unmarked(prior), ..request }));
                if let Some(Answer::Now(planned)) = &mut reply.value
                    && is_mocked(&prior.private)
                    && !prior.value.is_null()
                {
                    planned.object = mocked(planned.object.value.clone());
                }
                return reply;
            }
        };
        object
            .map(|object| Answer::Now(Planned { object, requires_replace: Vec::new(), legacy_type_system: false }))
            .into()
    }

    fn apply(&self, request: ApplyRequest<'_>) -> Reply<Applied> {
        let planned = request.planned;
        let applied = |value| Applied { object: Object { value, ..planned.clone() }, legacy_type_system: false };
        let result = match &self.real {
            _ if planned.value.is_null() && self.may_destroy(&planned.private) => Ok(planned.value.clone()),
            _ if !planned.value.is_null() && (self.script.is_some() || is_mocked(&planned.private)) => {
                self.filled(&planned.value, Fill::Unknowns)
            }
            Some(real) => return real.apply(request),
            None => Err(cannot_destroy()),
        };
        match result {
            Ok(value) => Reply::ok(applied(value)),
            // With no value, the outcome would be in doubt.
            Err(error) => Reply { value: Some(applied(request.prior.clone())), ..Reply::error(error) },
        }
    }

    fn import(&self, type_name: &str, target: ImportTarget<'_>) -> Reply<Answer<Vec<Imported>>> {
        if self.script.is_none() {
            return self.real(|real| real.import(type_name, target));
        }
        let made = self.filled(&self.schema.block.empty_value(), Fill::Nulls);
        made.map(|value| Answer::Now(vec![Imported { type_name: type_name.into(), object: mocked(value) }])).into()
    }

    fn move_state(&self, request: MoveRequest<'_>) -> Reply<Object> {
        self.real(|real| real.move_state(request))
    }

    fn read_data(&self, _: &str, config: &Value, _: Option<&Value>) -> Reply<Answer<Value>> {
        self.filled(config, Fill::Nulls).map(Answer::Now).into()
    }

    fn open_ephemeral(&self, _: &str, config: &Value) -> Reply<Answer<Opened>> {
        self.filled(config, Fill::Nulls).map(|value| Answer::Now(Opened { value, lease: Lease::default() })).into()
    }

    fn renew_ephemeral(&self, _: &str, _: &[u8]) -> Reply<Lease> {
        Reply::ok(Lease::default())
    }

    fn close_ephemeral(&self, _: &str, _: &[u8]) -> Reply<()> {
        Reply::ok(())
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        let provider = self.providers.shared(&self.source).map_err(|error| FunctionError::new(&*error.summary))?;
        provider.call_function(name, arguments)
    }

    fn stop(&self) {
        if let Some(real) = &self.real {
            real.stop();
        }
    }
}
