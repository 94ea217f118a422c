//! In a search, planning a create again as the import of the object that it would collide with.

use terrane_provider::Provider;
use terrane_state::ProviderInstance;

use super::Planner;
use super::block::Outcome;
use crate::existing::Located;
use crate::walk::{Prior, Subject};
use crate::{Effort, ImportKey, Importing, Obstacle};

impl Planner<'_, '_> {
    /// If the object is adopted, gives it, and puts its import in the place of the create in `outcome`.
    pub(super) fn adopt(
        &self,
        subject: &Subject<'_, '_>,
        provider: (&dyn Provider, &ProviderInstance),
        outcome: &mut Outcome,
    ) -> Option<Prior> {
        let (search, addr) = (self.options.search.as_ref()?, &subject.addr.instance);
        let effort = Some(search.effort(addr)).filter(|effort| *effort != Effort::Skip)?;
        let (config, planned) = (subject.config()?, outcome.value.as_ref()?);
        let located = subject.locate(provider, [&config, planned], effort, search.reads());
        let Located { key, object } = located.map_err(|lookup| search.note(addr, lookup)).ok()?;
        if self.state.current(addr).is_some() {
            search.note(addr, Obstacle::Occupied.into());
            return None;
        }

        let mut trial = Outcome::default();
        let planned = subject.quietly(|| self.plan_change(subject, provider, &object, &mut trial));
        // `prevent_destroy` fails a replacement, which is still the better answer.
        if let Err(error) = planned
            && !trial.change.as_ref().is_some_and(|change| change.action.is_replace())
        {
            search.note(addr, Obstacle::from(&error).into());
            return None;
        }
        let mut change = trial.change?;
        if !search.judge(key.clone(), &change, &config) {
            return None;
        }
        change.importing = Some(match key {
            ImportKey::Id(id) => Importing { id: Some(id), identity: None, generate_config: false },
            ImportKey::Identity(identity) => Importing { id: None, identity: Some(identity), generate_config: false },
        });
        (outcome.change, outcome.value) = (Some(change), trial.value);
        Some(object)
    }
}
