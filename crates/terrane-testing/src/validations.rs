//! What unconfigured providers have said of resources' arguments. Runs mostly repeat one another, and with mocks
//! these calls are nearly all that a run costs.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_base::Name;
use terrane_base::addr::{ProviderSource, ResourceMode};
use terrane_provider::Reply;
use terrane_value::Value;

use terrane_engine::ProvidedObject;

#[derive(Default)]
pub struct Validations(Mutex<FxHashMap<Question, Reply<()>>>);

#[derive(PartialEq, Eq, Hash)]
struct Question {
    provider: ProviderSource,
    mode: ResourceMode,
    type_name: Name,
    arguments: Value,
}

impl Validations {
    /// The reply that these arguments got before, or else that of `ask`.
    pub(crate) fn verdict(
        &self,
        object: &ProvidedObject<'_>,
        arguments: &Value,
        ask: &dyn Fn() -> Reply<()>,
    ) -> Reply<()> {
        let resource = &object.addr.resource;
        let question = Question {
            provider: object.provider.source.clone(),
            mode: resource.mode,
            type_name: resource.type_name.clone(),
            arguments: arguments.clone(),
        };
        if let Some(reply) = self.0.lock().get(&question) {
            return reply.clone();
        }
        let reply = ask();
        if !reply.has_errors() {
            self.0.lock().insert(question, reply.clone());
        }
        reply
    }
}
