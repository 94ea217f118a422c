//! What a test puts in the place of providers, objects and modules.
//!
//! An object takes its values from the first of these that names it: an override of the run or the file, an override in
//! its mock provider, the mock's block for its type, and the mock's defaults. Among overrides, the one that names the
//! most keys wins, and then the run's over the file's.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_base::Failed;
use terrane_base::addr::{InstanceAddr, InstanceKey, ModuleInstance, ProviderConfigAddr, ResourceMode, Target};
use terrane_base::{Name, Span};
use terrane_config::{ProviderBlock, TestStep};
use terrane_engine::{ProvidedObject, StandIns};
use terrane_provider::{Provider, Reply};
use terrane_value::Value;

use crate::Validations;
use crate::mock::{MockProvider, is_mocked};

#[derive(Clone)]
pub(crate) struct Substitutes {
    pub(crate) providers: BTreeMap<ProviderConfigAddr, Replacement>,
    /// The run's, then its file's.
    pub(crate) overrides: Vec<Overridden>,
    pub(crate) validations: Arc<Validations>,
    /// The run's position in its file.
    pub(crate) run: usize,
    /// Each object then goes to the provider that made it, real or mock.
    pub(crate) cleaning_up: bool,
}

/// A test file's provider block, evaluated.
#[derive(Clone)]
pub(crate) struct Replacement {
    pub block: ProviderBlock,
    pub instances: Vec<(InstanceKey, Value)>,
    pub mock: Option<Arc<Mocked>>,
}

pub(crate) struct Mocked {
    pub(crate) types: BTreeMap<(ResourceMode, Name), Script>,
    pub(crate) overrides: Vec<Overridden>,
    pub(crate) otherwise: Script,
}

/// An `override_resource`, `override_data` or `override_module` block, evaluated.
#[derive(Clone)]
pub(crate) struct Overridden {
    pub target: Target,
    pub script: Script,
}

/// What a mock is to answer with.
#[derive(Clone)]
pub(crate) struct Script {
    /// An object or map, with its marks.
    pub values: Value,
    pub span: Option<Span>,
    pub during: TestStep,
}

impl Script {
    pub fn empty(during: TestStep) -> Self {
        Self { values: Value::object::<Name>([]), span: None, during }
    }
}

/// The first of the overrides that name the most keys, among those that fit.
fn closest(overrides: &[Overridden], fits: impl Fn(&Target) -> bool) -> Option<&Script> {
    let keys = |target: &Target| {
        let in_modules = target.module().steps().iter().filter(|step| !step.key.is_none()).count();
        in_modules + usize::from(matches!(target, Target::Instance(_)))
    };
    // Among equals, `max_by_key` gives the last.
    let best = overrides.iter().filter(|it| fits(&it.target)).rev().max_by_key(|it| keys(&it.target))?;
    Some(&best.script)
}

/// A call that a target names with no key stands for all its instances.
fn is_instance_of(module: &ModuleInstance, target: &Target) -> bool {
    let steps = module.steps();
    let wanted = target.module().steps();
    steps.len() == wanted.len()
        && steps.iter().zip(wanted).all(|(step, it)| step.call == it.call && (it.key.is_none() || step.key == it.key))
}

impl Substitutes {
    /// Nothing if the run neither overrides the object nor mocks its provider.
    pub(crate) fn script(&self, addr: &InstanceAddr, provider: &ProviderConfigAddr) -> Option<&Script> {
        let fits = |target: &Target| {
            target.resource() == Some(&addr.resource)
                && is_instance_of(&addr.module, target)
                && !matches!(target, Target::Instance(wanted) if wanted.key != addr.key)
        };
        closest(&self.overrides, fits).or_else(|| {
            let mock = self.providers.get(provider)?.mock.as_ref()?;
            let by_type = || mock.types.get(&(addr.resource.mode, addr.resource.type_name.clone()));
            closest(&mock.overrides, fits).or_else(by_type).or(Some(&mock.otherwise))
        })
    }
}

impl StandIns for Substitutes {
    fn provider_arguments(&self, addr: &ProviderConfigAddr) -> Option<&[(InstanceKey, Value)]> {
        Some(&self.providers.get(addr)?.instances)
    }

    fn replaces_provider(&self, addr: &ProviderConfigAddr) -> bool {
        self.providers.get(addr).is_some_and(|replacement| replacement.mock.is_some())
    }

    fn module_outputs(&self, addr: &ModuleInstance) -> Option<&Value> {
        let script = closest(&self.overrides, |target| target.resource().is_none() && is_instance_of(addr, target))?;
        Some(&script.values)
    }

    fn replaces_object(&self, object: &ProvidedObject<'_>) -> bool {
        self.script(object.addr, object.provider).is_some()
    }

    fn provider(
        &self,
        object: &ProvidedObject<'_>,
        real: &dyn Fn() -> Result<Arc<dyn Provider>, Failed>,
    ) -> Result<Arc<dyn Provider>, Failed> {
        let addr = object.addr;
        let source = &object.provider.source;
        let stored = if addr.resource.is_managed() { object.state.instance(addr) } else { None };
        let stored_objects = || stored.iter().flat_map(|instance| instance.objects());
        let holds_mocked = stored_objects().any(|(_, it)| is_mocked(&it.private));
        let holds_real = stored_objects().any(|(_, it)| !is_mocked(&it.private));
        let can_be_real = !self.replaces_provider(object.provider);
        let script = match self.script(addr, object.provider) {
            _ if self.cleaning_up && can_be_real && holds_real => None,
            None if self.cleaning_up && holds_mocked => Some(Script::empty(TestStep::Apply)),
            script => script.cloned(),
        };
        // The built-in provider's objects exist only in the state, so it can take over those of a mock.
        if script.is_none() && (!holds_mocked || source.is_builtin()) {
            return real();
        }
        let needs_real = can_be_real && (script.is_none() || holds_real);
        let real = if needs_real { Some(real()?) } else { None };
        // What is read stays the same from run to run, and what is created anew does not.
        let run = if addr.resource.is_managed() { self.run } else { 0 };
        Ok(Arc::new(MockProvider {
            providers: object.providers.clone(),
            source: source.clone(),
            schema: object.schema.clone(),
            seed: format!("{run} {addr}"),
            script,
            real,
        }))
    }

    fn secret_attributes(&self, object: &ProvidedObject<'_>) -> Vec<Name> {
        let Some(Script { values, .. }) = self.script(object.addr, object.provider) else { return Vec::new() };
        let is_all_secret = !values.marks().is_empty();
        let attributes = values.as_entries().into_iter().flatten();
        attributes.filter(|(_, value)| is_all_secret || value.has_marks()).map(|(name, _)| name.clone()).collect()
    }

    fn verdict(&self, object: &ProvidedObject<'_>, arguments: &Value, ask: &dyn Fn() -> Reply<()>) -> Reply<()> {
        self.validations.verdict(object, arguments, ask)
    }

    fn has_made(&self, private: &[u8]) -> bool {
        is_mocked(private)
    }
}
