//! Planning a create again as an import, if the caller can find an object for it.

use terrane_base::Diagnostic;
use terrane_provider::Provider;
use terrane_state::ProviderInstance;
use terrane_value::Value;

use super::Planner;
use super::block::Outcome;
use crate::Change;
use crate::walk::{Prior, Subject};

/// Where an instance's prior object may come from, besides the state and `import` blocks.
pub(crate) trait Finder: Sync {
    /// The object that is to take the place of the create. `plan_with` plans the instance as if it had that object.
    fn find(&self, create: &Create<'_>, plan_with: &dyn Fn(&Prior) -> Trial) -> Option<Adoption>;
}

/// A create that has just been planned.
pub(crate) struct Create<'a> {
    pub subject: &'a Subject<'a, 'a>,
    pub provider: (&'a dyn Provider, &'a ProviderInstance),
    pub planned: &'a Value,
}

/// How far an instance could be planned with an object.
pub(crate) struct Trial {
    pub change: Option<Box<Change>>,
    /// What references to the instance would give.
    pub value: Option<Value>,
    pub error: Option<Diagnostic>,
}

pub(crate) struct Adoption {
    pub object: Prior,
    pub change: Box<Change>,
    pub value: Option<Value>,
}

impl Planner<'_, '_> {
    /// If an object is found, gives it, and puts its import in the place of the create in `outcome`.
    pub(super) fn adopt(
        &self,
        subject: &Subject<'_, '_>,
        provider: (&dyn Provider, &ProviderInstance),
        outcome: &mut Outcome,
    ) -> Option<Prior> {
        let plan_with = |object: &Prior| {
            let mut trial = Outcome::default();
            let error = subject.quietly(|| self.plan_change(subject, provider, object, &mut trial)).err();
            Trial { change: trial.change, value: trial.value, error }
        };
        let create = Create { subject, provider, planned: outcome.value.as_ref()? };
        let Adoption { object, change, value } = self.finder?.find(&create, &plan_with)?;
        (outcome.change, outcome.value) = (Some(change), value);
        Some(object)
    }
}
