//! What a test puts in the place of providers, objects and modules, and the questions that the walk asks of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_base::addr::{InstanceAddr, InstanceKey, ModuleInstance, ProviderConfigAddr, ResourceMode, Target};
use terrane_base::{Name, Span};
use terrane_config::{Output, ProviderBlock, TestStep};
use terrane_provider::Provider;
use terrane_state::ProviderInstance;
use terrane_value::{Marks, Path, Type, Value};

use super::Validations;
use super::mock::{MockProvider, is_mocked};
use crate::graph::{ModuleId, NodeId};
use crate::walk::{Stage, Subject, Walk, declared_marks};

#[derive(Clone)]
pub struct StandIns {
    pub(super) providers: BTreeMap<ProviderConfigAddr, Replacement>,
    /// The run's, then its file's.
    pub(super) overrides: Vec<(Target, Script)>,
    pub(super) validations: Arc<Validations>,
    /// The run's position in its file.
    pub(super) run: usize,
    /// Each object then goes to the provider that made it, real or mock, and `prevent_destroy` holds nothing back.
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
    pub(super) types: BTreeMap<(ResourceMode, Name), Script>,
    pub(super) overrides: Vec<(Target, Script)>,
    pub(super) otherwise: Script,
}

/// What a mock is to answer with.
#[derive(Clone)]
pub(super) struct Script {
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
fn closest(overrides: &[(Target, Script)], fits: impl Fn(&Target) -> bool) -> Option<&Script> {
    let keys = |target: &Target| {
        let in_modules = target.module().steps().iter().filter(|step| !step.key.is_none()).count();
        in_modules + usize::from(matches!(target, Target::Instance(_)))
    };
    overrides.iter().filter(|(target, _)| fits(target)).rev().max_by_key(|(target, _)| keys(target)).map(|it| &it.1)
}

/// A call that a target names with no key stands for all its instances.
fn is_instance_of(module: &ModuleInstance, target: &Target) -> bool {
    let (steps, wanted) = (module.steps(), target.module().steps());
    steps.len() == wanted.len()
        && steps.iter().zip(wanted).all(|(step, it)| step.call == it.call && (it.key.is_none() || step.key == it.key))
}

impl StandIns {
    /// Nothing if the run neither overrides the object nor mocks its provider.
    pub(super) fn script(&self, addr: &InstanceAddr, provider: &ProviderConfigAddr) -> Option<&Script> {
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

impl Walk<'_> {
    pub(crate) fn is_mocked(&self, provider: NodeId) -> bool {
        self.graph.provider(provider).and_then(|it| self.replacement(&it.addr)).is_some_and(|it| it.mock.is_some())
    }

    pub(crate) fn replacement(&self, addr: &ProviderConfigAddr) -> Option<&Replacement> {
        self.engine.stand_ins.as_ref()?.providers.get(addr)
    }

    pub(crate) fn is_cleaning_up(&self) -> bool {
        self.engine.stand_ins.as_ref().is_some_and(|stand_ins| stand_ins.cleaning_up)
    }

    /// Whether this instance of a module is overridden. It then has only its variables and outputs.
    pub(crate) fn is_overridden(&self, module: ModuleId, frame: usize) -> bool {
        self.module_script(module, frame).is_some()
    }

    /// The value of an output of an overridden module: the one that is given, or null.
    pub(crate) fn overridden_output(&self, module: ModuleId, frame: usize, output: &Output) -> Option<Value> {
        let values = &self.module_script(module, frame)?.values;
        let value = values.get(&output.name).cloned().unwrap_or_else(|| Value::null(Type::Dynamic));
        Some(value.with_marks(values.marks() | declared_marks(output.sensitive, output.ephemeral)))
    }

    fn module_script(&self, module: ModuleId, frame: usize) -> Option<&Script> {
        let stand_ins = self.engine.stand_ins.as_ref().filter(|_| self.settings.stage != Stage::Validate)?;
        let addr = &self.frame(module, frame)?.addr;
        closest(&stand_ins.overrides, |target| target.resource().is_none() && is_instance_of(addr, target))
    }
}

impl<'w> Subject<'w, '_> {
    pub(super) fn script(&self) -> Option<&'w Script> {
        let stand_ins = self.walk.engine.stand_ins.as_ref()?;
        stand_ins.script(&self.addr.instance, &self.walk.graph.provider(self.resource.provider)?.addr)
    }

    /// The attributes for which a mock is given secrets. No mark passes through a provider.
    pub(crate) fn scripted_marks(&self) -> impl Iterator<Item = (Path, Marks)> {
        let values = self.script().map(|script| &script.values).filter(|values| values.has_marks());
        values.into_iter().flat_map(|values| {
            let secret =
                values.as_entries().into_iter().flatten().filter(|it| it.1.has_marks() || !values.marks().is_empty());
            secret.map(|(name, _)| (Path::root().attribute(name.clone()), Marks::SENSITIVE))
        })
    }

    /// The provider that answers for the object in a test.
    pub(crate) fn provider_in_test(
        &self,
        stand_ins: &StandIns,
        instance: &ProviderInstance,
    ) -> Option<Arc<dyn Provider>> {
        let (addr, source) = (&self.addr.instance, self.source());
        let stored = self.walk.settings.state.instance(addr).filter(|_| addr.resource.is_managed());
        let holds = |mocked| stored.iter().flat_map(|it| it.objects()).any(|(_, it)| is_mocked(&it.private) == mocked);
        let can_be_real = !self.walk.is_mocked(self.resource.provider);
        let script = match self.script() {
            _ if stand_ins.cleaning_up && can_be_real && holds(false) => None,
            None if stand_ins.cleaning_up && holds(true) => Some(Script::empty(TestStep::Apply)),
            script => script.cloned(),
        };
        // The built-in provider's objects exist only in the state, so it can take over those of a mock.
        if script.is_none() && (!holds(true) || source.is_builtin()) {
            return self.configured_provider(instance);
        }
        let needs_real = can_be_real && (script.is_none() || holds(false));
        let real = if needs_real { Some(self.configured_provider(instance)?) } else { None };
        // What is read stays the same from run to run, and what is created anew does not.
        let run = if addr.resource.is_managed() { stand_ins.run } else { 0 };
        Some(Arc::new(MockProvider {
            providers: self.walk.engine.providers.clone(),
            source,
            schema: self.resource.schema.clone(),
            seed: format!("{run} {addr}"),
            script,
            real,
        }))
    }
}
