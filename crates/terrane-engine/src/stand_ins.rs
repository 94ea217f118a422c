//! How a caller puts something of its own in the place of providers, objects and modules.

use std::sync::Arc;

use terrane_base::addr::{InstanceAddr, InstanceKey, ModuleInstance, ProviderConfigAddr};
use terrane_base::{Failed, Name};
use terrane_provider::{Provider, Providers, Reply, ResourceSchema};
use terrane_state::State;
use terrane_value::Value;

/// The walk asks these questions wherever it would otherwise evaluate a block or call a provider.
pub trait StandIns: Send + Sync {
    /// The instances of a provider configuration in order of key, each with its arguments, if its block is replaced.
    fn provider_arguments(&self, addr: &ProviderConfigAddr) -> Option<&[(InstanceKey, Value)]>;

    /// Whether a provider configuration must not be started.
    fn replaces_provider(&self, addr: &ProviderConfigAddr) -> bool;

    /// The outputs of a module instance, as an object, if it is replaced. Only its variables are then evaluated.
    fn module_outputs(&self, addr: &ModuleInstance) -> Option<&Value>;

    /// Whether something other than its real provider answers for an object.
    fn replaces_object(&self, object: &ProvidedObject<'_>) -> bool;

    /// The provider that answers for an object. `real` starts the real one.
    fn provider(
        &self,
        object: &ProvidedObject<'_>,
        real: &dyn Fn() -> Result<Arc<dyn Provider>, Failed>,
    ) -> Result<Arc<dyn Provider>, Failed>;

    /// The attributes for which the stand-in gives secrets. No mark passes through a provider.
    fn secret_attributes(&self, object: &ProvidedObject<'_>) -> Vec<Name>;

    /// An unconfigured provider's verdict on an object's arguments. `ask` gets it, unless it is remembered.
    fn verdict(&self, object: &ProvidedObject<'_>, arguments: &Value, ask: &dyn Fn() -> Reply<()>) -> Reply<()>;

    /// Whether these private bytes mark an object that a stand-in made. A move to another type keeps them.
    fn has_made(&self, private: &[u8]) -> bool;
}

/// An object for which a provider is about to be called.
pub struct ProvidedObject<'a> {
    pub addr: &'a InstanceAddr,
    pub provider: &'a ProviderConfigAddr,
    pub schema: &'a Arc<ResourceSchema>,
    /// The state that the walk began with.
    pub state: &'a State,
    pub providers: &'a Arc<dyn Providers>,
}
