//! Which objects of a state are the test's to destroy: the real ones that it made.
//!
//! Three things are in a test's state and not its to destroy: what a mock made, what an `import` block brought in, and
//! what a mock did to a real object. The first is marked in the object. The others are noted here, from each plan
//! before it is applied, and a plan that would destroy someone else's imported object is refused.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::addr::{ObjectAddr, ProviderConfigAddr};
use terrane_base::{Code, Diagnostic, Diagnostics, Name};
use terrane_state::{Object, Record, State};

use crate::mock::is_mocked;
use crate::stand_ins::Substitutes;
use terrane_engine::{Action, Change, Plan};

/// A real object, whichever state holds it.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    provider: ProviderConfigAddr,
    type_name: Name,
    id: String,
}

pub(crate) fn identity(state: &State, addr: &ObjectAddr) -> Option<Identity> {
    let provider = state.provider(&addr.instance)?.config.clone();
    Some(Identity { provider, type_name: addr.instance.resource.type_name.clone(), id: state.object(addr)?.id()? })
}

/// Where a state is no guide to what the test must destroy.
#[derive(Default)]
pub(crate) struct Ownership {
    /// What mocks are about to change.
    mocked: FxHashSet<ObjectAddr>,
    /// The real objects among those, as they really are.
    unchanged: BTreeMap<ObjectAddr, Record>,
    /// What `import` blocks brought in.
    imported: FxHashMap<ObjectAddr, MadeBy>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum MadeBy {
    /// In another of its states.
    ThisTest,
    SomeoneElse,
}

impl Ownership {
    /// Takes note of a plan that is about to be applied to `state`. After an error, it must not be.
    pub fn admit(
        &mut self,
        plan: &Plan,
        state: &State,
        stand_ins: &Substitutes,
        made_elsewhere: &FxHashSet<Identity>,
    ) -> Diagnostics {
        let real = |addr| plan.prior_state.object(addr).filter(|object| !is_mocked(&object.private));
        let moves = plan.changes.iter().chain(&plan.drift).filter(|change| change.addr.deposed.is_none());
        let moves: FxHashMap<_, _> = moves.filter_map(|it| Some((it.moved_from.as_ref()?, &it.addr))).collect();
        let moved = |addr: &ObjectAddr| moves.get(&addr.instance).map_or(addr, |to| *to).clone();
        let mut imported: FxHashMap<_, _> = self.imported.iter().map(|(addr, maker)| (moved(addr), *maker)).collect();
        let mut foreign = Vec::new();
        let mut foreign_destroyed = Vec::new();
        for Change { addr, provider, action, importing, .. } in &plan.changes {
            if importing.is_some() && real(addr).is_some() && !provider.config.source.is_builtin() {
                let is_own = identity(&plan.prior_state, addr).is_some_and(|it| made_elsewhere.contains(&it));
                if is_own {
                    imported.insert(addr.clone(), MadeBy::ThisTest);
                } else {
                    imported.insert(addr.clone(), MadeBy::SomeoneElse);
                    foreign.push(addr);
                }
            }
            if action.creates() || action.destroys() {
                let maker = imported.remove(addr);
                if maker == Some(MadeBy::SomeoneElse) && action.destroys() {
                    foreign_destroyed.push(addr);
                }
            }
        }
        if !foreign_destroyed.is_empty() {
            return Diagnostic::error(Code::TestDestroysImport, "The test would destroy objects that it did not make")
                .detail(format!(
                    "These were imported, and the run would destroy or replace them:{}",
                    list(foreign_destroyed)
                ))
                .help("Give each an `override_resource` block, or use `command = plan`.")
                .into();
        }

        let lost = plan.drift.iter().filter(|drift| drift.action == Action::Delete).filter(|drift| {
            let before = drift.moved_from.as_ref().map_or_else(|| drift.addr.clone(), |from| from.current());
            state.object(&before).is_some_and(|object| self.owns(&before, object))
        });
        let lost: Vec<_> = lost.map(|drift| &drift.addr).collect();
        self.imported = imported;
        self.mocked.clear();
        for Change { addr, provider, action, .. } in &plan.changes {
            if stand_ins.script(&addr.instance, &provider.config).is_some() {
                self.mocked.insert(addr.clone());
                if *action == Action::Update
                    && let Some(object) = real(addr)
                {
                    let addr = addr.clone();
                    let object = object.clone();
                    let provider = provider.clone();
                    self.unchanged.entry(addr.clone()).or_insert(Record::Set { addr, object, provider, depose: None });
                }
            }
        }
        let mut warnings = Diagnostics::new();
        if !foreign.is_empty() {
            warnings.push(
                Diagnostic::warning(Code::TestImports, "The test imports real objects")
                    .detail(format!("It did not make these, so it will not destroy them:{}", list(foreign)))
                    .help("To keep the test away from them, give each an `override_resource` block."),
            );
        }
        if !lost.is_empty() {
            warnings.push(
            Diagnostic::warning(Code::TestLost, "Objects of an earlier run were not found")
                .detail(format!(
                    "If this run's provider looks in another account or region, these still exist, and the test will \
                     not destroy them:{}",
                    list(lost)
                ))
                .help("Give runs whose providers differ a `state_key` each.")
);
        }
        warnings
    }

    pub fn owns(&self, addr: &ObjectAddr, object: &Object) -> bool {
        addr.instance.resource.is_managed() && !is_mocked(&object.private) && !self.imported.contains_key(addr)
    }

    /// Whether a mock answers for the object in the plan at hand.
    pub fn is_mocked(&self, addr: &ObjectAddr) -> bool {
        self.mocked.contains(addr)
    }

    /// The records that take back what mocks did to real objects in the run that has ended.
    pub fn end_run(&mut self) -> Vec<Record> {
        self.mocked.clear();
        std::mem::take(&mut self.unchanged).into_values().collect()
    }

    pub fn take_imported(&mut self) -> Vec<ObjectAddr> {
        self.imported.drain().map(|(addr, _)| addr).collect()
    }

    /// The objects that the test owns, and the creates that have no outcome.
    pub fn own_part(&self, mut all: State) -> State {
        let mut own = State::default();
        self.unchanged.values().for_each(|record| all.apply(record));
        for (addr, object) in all.objects().filter(|(addr, object)| self.owns(addr, object)) {
            if let Some(provider) = all.provider(&addr.instance) {
                own.set_object(&addr, object.clone(), &provider);
            }
        }
        own.notes.in_flight = all.notes.in_flight;
        own.notes.in_doubt = all.notes.in_doubt;
        for open in [&mut own.notes.in_flight, &mut own.notes.in_doubt] {
            open.retain(|_, intent| intent.action == terrane_state::Action::Create);
        }
        own
    }
}

fn list(objects: Vec<&ObjectAddr>) -> String {
    objects.iter().map(|addr| format!("\n  {addr}")).collect()
}
