//! The creates of a journal that cannot be replayed, because the state has been written since.
//!
//! Whoever wrote it knew nothing of the journal, and may have imported, made again or forgotten what that names.
//! So only creates are taken up, one by one. Updates and deletes are left to the next refresh: applying one could
//! undo later work, or forget an object that has been made again under the same ID.
//!
//! | the object | then |
//! | --- | --- |
//! | is tracked, at any address, or was by a snapshot since | nothing: someone has dealt with it |
//! | is recorded whole, for this lineage, and its address is free | it is recovered |
//! | anything else | its create is in doubt |

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use terrane_base::addr::ObjectAddr;

use super::likeness::{Index, Likeness, handle};
use super::{Base, Group, Journal, Position};
use crate::{Action, Intent, Object, ProviderInstance, Record, State};

pub struct Leftovers(Vec<Create>);

struct Create {
    addr: ObjectAddr,
    intent: Intent,
    /// Whether the intent is the journal's own, and not made up for a create that had none there.
    is_announced: bool,
    /// Nothing while the create was in flight.
    made: Option<(Arc<Object>, ProviderInstance)>,
    /// Nothing in a journal of the first release.
    base: Option<Base>,
    /// Recovering it might track one object at two addresses, so that destroying either would destroy both.
    has_namesake: bool,
}

/// What became of the leftovers.
#[derive(Debug, Default)]
pub struct Settled {
    pub recovered: usize,
    /// Those that were put in doubt.
    pub strays: Vec<Stray>,
}

/// An object that a run made and no state tracks.
#[derive(Clone, Debug, PartialEq)]
pub struct Stray {
    pub addr: ObjectAddr,
    /// Absent if the create was still in flight.
    pub object: Option<Arc<Object>>,
}

impl Journal {
    /// The creates of the runs that did not write, or start from, the snapshot with this digest.
    pub fn leftovers(&self, snapshot: &str) -> Leftovers {
        let mut runs = BTreeMap::<&str, Vec<_>>::new();
        for (position, group) in &self.groups {
            runs.entry(&position.lock).or_default().push((position, group));
        }
        let mut creates = Vec::new();
        for mut groups in runs.into_values() {
            if groups.iter().all(|(position, _)| position.follows != snapshot) {
                groups.sort_by_key(|(_, group)| group.base.as_ref().map(|base| base.serial));
                creates.extend(creates_of(&groups));
            }
        }
        Leftovers(creates)
    }

    /// What a journal that was set aside still has to say: the objects of creates that `state` has on record as in
    /// doubt. The first release left no such record, so all that its journals name and `state` lacks is listed.
    pub fn strays(&self, state: &State) -> Vec<Stray> {
        let mut leftovers = self.leftovers("");
        leftovers.drop_tracked(state);
        let still_matters = |create: &Create| match (create.is_noted(state), &create.base) {
            (true, _) => create.made.is_some(),
            (false, base) => base.is_none(),
        };
        leftovers.0.into_iter().filter(still_matters).map(Create::into_stray).collect()
    }
}

/// The groups are one run's, in order.
fn creates_of(groups: &[(&Position, &Group)]) -> Vec<Create> {
    let mut creates = BTreeMap::<&ObjectAddr, Create>::new();
    let mut vacated = BTreeSet::new();
    for (_, group) in groups {
        let begun = |addr: &ObjectAddr, intent: Intent, is_announced| Create {
            addr: addr.clone(),
            intent,
            is_announced,
            made: None,
            base: group.base.clone(),
            has_namesake: false,
        };
        for (index, record) in group.records.iter().enumerate() {
            match record {
                Record::Intent { addr, intent } if intent.action == Action::Create => {
                    creates.insert(addr, begun(addr, intent.clone(), true));
                }
                Record::Set { addr, object, provider, depose } if addr.instance.resource.is_managed() => {
                    if group.new.contains(&index) || depose.is_some() || vacated.contains(addr) {
                        let intent = Intent { action: Action::Create, when: group.when.clone(), asked: None };
                        creates.entry(addr).or_insert_with(|| begun(addr, intent, false));
                    }
                    if let Some(create) = creates.get_mut(addr) {
                        create.made = Some((object.clone(), provider.clone()));
                    }
                }
                Record::Remove { addr } => {
                    creates.remove(addr);
                    vacated.insert(addr);
                }
                Record::Failed { addr } if creates.get(addr).is_some_and(|create| create.made.is_none()) => {
                    creates.remove(addr);
                }
                _ => {}
            }
        }
    }
    // A journal loses its first group first. The rest is either being removed, and a snapshot has the outcomes, or
    // was written after a takeover, and then no intent in it was acted on.
    let has_start = groups.iter().any(|(position, _)| position.sequence == 0);
    creates.into_values().filter(|create| has_start || create.made.is_some()).collect()
}

impl Leftovers {
    /// The objects of a state that could not be stored, at addresses where `state` has neither an object nor a doubt.
    /// Such a file does not say which of them are new, so they are only for [`Self::doubt`].
    pub fn of_rescued(rescued: &State, state: &State, when: &str) -> Self {
        // The snapshot that its run started from is evidence too: what that tracked was no loss.
        let base = Base { lineage: rescued.lineage.clone(), serial: rescued.serial.saturating_sub(2) };
        let create = |(addr, object): (ObjectAddr, &Arc<Object>)| {
            Some(Create {
                made: Some((object.clone(), rescued.provider(&addr.instance)?)),
                addr,
                intent: Intent { action: Action::Create, when: when.into(), asked: None },
                is_announced: false,
                base: Some(base.clone()),
                has_namesake: false,
            })
        };
        let is_missing = |addr: &ObjectAddr| {
            addr.instance.resource.is_managed() && addr.deposed.is_none() && state.object(addr).is_none()
        };
        let missing = rescued.objects().filter(|(addr, _)| is_missing(addr)).filter_map(create);
        Self(missing.filter(|create| !create.is_noted(state)).collect())
    }

    /// Puts each create in doubt, and says whether there was any.
    pub fn doubt(self, state: &mut State) -> bool {
        let any = !self.0.is_empty();
        state.notes.in_doubt.extend(self.0.into_iter().map(|create| (create.addr, create.intent)));
        any
    }

    /// Drops the objects that the present state tracks.
    pub fn drop_tracked(&mut self, state: &State) {
        self.drop_known(state, |_| true);
    }

    /// The lowest serial that a recoverable object's journal follows. Later snapshots may show what became of it.
    pub fn since(&self, lineage: &str) -> Option<u64> {
        let whole = self.0.iter().filter(|create| create.made.is_some());
        whole.filter_map(|create| create.serial_in(lineage)).min()
    }

    /// Drops the objects that an earlier snapshot tracked after they were made. They have been destroyed or
    /// forgotten since, and one that was forgotten would be destroyed if it came back.
    pub fn drop_once_tracked(&mut self, earlier: &State) {
        self.drop_known(earlier, |create| create.serial_in(&earlier.lineage).is_some_and(|base| base < earlier.serial));
    }

    fn drop_known(&mut self, state: &State, applies: impl Fn(&Create) -> bool) {
        if self.0.iter().all(|create| create.made.is_none()) {
            return;
        }
        let index = Index::of(state);
        let own_handle = |create: &Create| handle(&create.addr, &create.made.as_ref()?.0);
        let mut uses = HashMap::<_, usize>::new();
        for own in self.0.iter().map(own_handle) {
            *uses.entry(own).or_default() += 1;
        }
        self.0.retain_mut(|create| {
            let likeness = match &create.made {
                Some((object, _)) if applies(create) => index.likeness(&create.addr, object),
                _ => Likeness::Untracked,
            };
            create.has_namesake |= likeness == Likeness::Namesake && uses.get(&own_handle(create)) == Some(&1);
            likeness != Likeness::Tracked
        });
    }

    /// Recovers each object that can be, and puts every other create in doubt.
    pub fn settle(self, state: &mut State) -> Settled {
        let mut settled = Settled::default();
        for create in self.0 {
            if create.recover(state) {
                settled.recovered += 1;
                continue;
            }
            let is_noted = create.is_noted(state);
            if !is_noted {
                state.notes.in_doubt.insert(create.addr.clone(), create.intent.clone());
            }
            if !is_noted || create.made.is_some() {
                settled.strays.push(create.into_stray());
            }
        }
        settled
    }
}

impl Create {
    /// The serial of the snapshot that its journal follows, if that is of this lineage.
    fn serial_in(&self, lineage: &str) -> Option<u64> {
        self.base.as_ref().filter(|base| base.lineage == lineage).map(|base| base.serial)
    }

    fn is_noted(&self, state: &State) -> bool {
        let notes = &state.notes;
        let is_create = |intent: &Intent| intent.action == Action::Create;
        let is_this = |intent: &Intent| !self.is_announced || *intent == self.intent;
        notes.in_doubt.get(&self.addr).is_some_and(is_create)
            || notes.in_flight.get(&self.addr).is_some_and(is_create)
            || notes.repeated.get(&self.addr).is_some_and(is_this)
    }

    /// Says whether it did.
    fn recover(&self, state: &mut State) -> bool {
        let Some((object, provider)) = &self.made else { return false };
        if self.has_namesake || self.serial_in(&state.lineage).is_none() || state.object(&self.addr).is_some() {
            return false;
        }
        let mut provider = provider.clone();
        // A resource has one provider configuration for all its instances, and the state's is the later.
        if let Some(resource) = state.resource(&self.addr.instance.resource_addr()) {
            let (own, theirs) = (&provider.config, &resource.provider);
            if !own.source.same_provider(&theirs.source) || (&own.module, &own.alias) != (&theirs.module, &theirs.alias)
            {
                return false;
            }
            provider.config = theirs.clone();
        }
        // A doubt about an earlier create at this address turns into a note that it was repeated.
        if self.is_announced && state.notes.in_doubt.get(&self.addr).is_some_and(|earlier| *earlier != self.intent) {
            state.apply(&Record::Intent { addr: self.addr.clone(), intent: self.intent.clone() });
        }
        state.apply(&Record::Set { addr: self.addr.clone(), object: object.clone(), provider, depose: None });
        true
    }

    fn into_stray(self) -> Stray {
        Stray { addr: self.addr, object: self.made.map(|(object, _)| object) }
    }
}
