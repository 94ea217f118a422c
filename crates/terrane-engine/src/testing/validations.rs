//! What unconfigured providers have said of resources' arguments. Runs mostly repeat one another, and with mocks
//! these calls are nearly all that a run costs.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_base::Name;
use terrane_base::addr::{ProviderSource, ResourceMode};
use terrane_provider::Reply;
use terrane_value::Value;

use crate::walk::{Stage, Subject};

#[derive(Default)]
pub struct Validations(Mutex<FxHashMap<Question, Reply<()>>>);

type Question = (ProviderSource, ResourceMode, Name, Value);

impl Subject<'_, '_> {
    /// The reply that these arguments got before, if a test is running and the provider is not a configured one.
    pub(crate) fn validate_once(&self, config: &Value, ask: impl FnOnce() -> Reply<()>) -> Reply<()> {
        let is_unconfigured = |_: &_| self.walk.settings.stage == Stage::Validate || self.script().is_some();
        let Some(stand_ins) = self.walk.engine.stand_ins.as_ref().filter(is_unconfigured) else { return ask() };
        let question = (self.source(), self.resource.mode(), self.resource.type_name().clone(), config.clone());
        let known = stand_ins.validations.0.lock().get(&question).cloned();
        known.unwrap_or_else(|| {
            let reply = ask();
            if !reply.has_errors() {
                stand_ins.validations.0.lock().insert(question, reply.clone());
            }
            reply
        })
    }
}
