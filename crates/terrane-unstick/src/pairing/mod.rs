//! Pairing the objects that a plan gives up with the ones that it asks for.
//!
//! Each object is spelt once for each mask in use and found by hashing, so the work is linear. A pair is a claim for a
//! plan to prove; where several objects fit, none is paired.

pub(crate) mod likeness;
mod position;
mod ties;

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use likeness::{Mask, Wanted};
pub(crate) use position::{Position, Row, keys_of};
use terrane_base::addr::InstanceAddr;
use terrane_base::{Diagnostics, Name};
use terrane_config::ResourceBlock;
use terrane_engine::{Action, Casting, Change, Engine, Inputs, Plan, Reason};
use terrane_provider::{Block, ResourceSchema};
use terrane_state::ProviderInstance;
use terrane_value::Value;

/// On what two objects agree, from the strongest ground down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ground {
    Everything,
    /// Every argument, and the nested blocks that are written, but for what is ignored.
    Arguments,
    /// All that the block sets and does not ignore.
    Written,
    Name,
    /// The arguments that the caller says are made from the instance's key.
    Key,
}

pub(crate) struct Pair<'p> {
    pub from: &'p Change,
    pub to: &'p Change,
    pub ground: Ground,
}

/// Objects that cannot be told apart. `old` may hold some that stay where they are.
pub(crate) struct Tie<'p> {
    pub old: Vec<&'p Change>,
    pub new: Vec<&'p Change>,
}

/// A change, which has an old side if there is an object and a new side if one is asked for.
struct Entry<'p> {
    change: &'p Change,
    kind: usize,
    old: Side,
    new: Side,
    wanted: Option<(&'p ResourceBlock, Wanted)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Absent,
    Open,
    /// With the entry on the other side, which is the same one if the object stays where it is.
    Paired(usize, Ground),
    Tied,
}

/// Objects that can stand for each other.
struct Kind {
    schema: Arc<ResourceSchema>,
    /// The entries with an old side, and for each mask those entries by their text.
    stored: Vec<usize>,
    indexes: HashMap<Mask, HashMap<String, Vec<usize>>>,
}

pub(crate) struct Pairing<'p> {
    engine: &'p Engine,
    plan: &'p Plan,
    entries: Vec<Entry<'p>>,
    by_addr: HashMap<&'p InstanceAddr, usize>,
    kinds: Vec<Kind>,
    pub ties: Vec<Tie<'p>>,
    /// How many times an object was spelt or looked at.
    pub work: usize,
    /// Whether a new object is meant to differ from its equal, so that what uses it is not to be given the old one.
    pub is_renewal: fn(&Engine, &Pair<'_>) -> bool,
}

/// The arguments of a block that are made from its key.
pub(crate) type KeyArguments<'a> = &'a dyn Fn(&ResourceBlock) -> Vec<Name>;

impl<'p> Pairing<'p> {
    /// Takes the changes that `family` gives something for. Objects pair within one type, provider and family.
    pub fn new<F: Hash + Eq>(engine: &'p Engine, plan: &'p Plan, family: impl Fn(&Change) -> Option<F>) -> Self {
        Self::among(engine, plan, family, |change| change.action.creates() || change.action.destroys())
    }

    /// Looks for objects only in the blocks that have a change which `upsets`.
    pub fn among<F: Hash + Eq>(
        engine: &'p Engine,
        plan: &'p Plan,
        family: impl Fn(&Change) -> Option<F>,
        upsets: impl Fn(&Change) -> bool,
    ) -> Self {
        let current =
            || plan.changes.iter().filter(|it| it.addr.instance.resource.is_managed() && it.addr.deposed.is_none());
        let upset = current().filter(|it| upsets(it));
        let upset: HashSet<_> = upset.map(|it| it.addr.instance.block()).collect();
        let (entries, by_addr, kinds, ties) = Default::default();
        let mut pairing = Self { engine, plan, entries, by_addr, kinds, ties, work: 0, is_renewal: |_, _| false };
        let mut kinds = HashMap::<(&Name, &ProviderInstance, F), usize>::new();
        for change in current().filter(|it| it.action != Action::Forget && it.importing.is_none()) {
            let Some(family) = family(change) else { continue };
            let (resource, block) = (&change.addr.instance.resource, change.addr.instance.block());
            let is_upset = upset.contains(&block);
            if change.action == Action::NoOp && !is_upset {
                continue;
            }
            let kind = *kinds.entry((&resource.type_name, &change.provider, family)).or_insert(pairing.kinds.len());
            if kind == pairing.kinds.len() {
                let schema = schema_of(engine, change);
                let schema = schema.unwrap_or_else(|| Arc::new(ResourceSchema::new(Default::default())));
                pairing.kinds.push(Kind { schema, stored: Vec::new(), indexes: HashMap::new() });
            }
            let (id, Kind { schema, stored, .. }) = (pairing.entries.len(), &mut pairing.kinds[kind]);
            let side = |value: &Value| match change.action {
                _ if value.is_null() => Side::Absent,
                Action::NoOp => Side::Paired(id, Ground::Everything),
                _ => Side::Open,
            };
            let (old, new) = (side(&change.before), side(&change.after));
            stored.extend((old != Side::Absent && is_upset).then_some(id));
            let wanted = engine.config.resource(&block).filter(|_| new == Side::Open);
            let wanted = wanted.map(|block| (block, Wanted::new(&schema.block, block, change, None)));
            pairing.entries.push(Entry { change, kind, old, new, wanted });
            pairing.by_addr.insert(&change.addr.instance, id);
        }
        pairing
    }

    /// Pairs on one ground, as far as the arguments are known. Says whether it found anything.
    fn pair_by(&mut self, ground: Ground, key_arguments: KeyArguments<'_>) -> bool {
        self.pair((0..self.entries.len()).collect(), ground, key_arguments)
    }

    /// Pairs on the grounds that need no proof, with at most one rehearsal.
    pub fn glance(&mut self, variables: &Inputs) {
        let (engine, plan, no_keys) = (self.engine, self.plan, &|_: &ResourceBlock| Vec::new());
        self.pair_by(Ground::Everything, no_keys);
        self.pair_by(Ground::Arguments, no_keys);
        // A rehearsal fails only for faults that the plan has reported.
        if self.entries.iter().any(Entry::is_waiting) && engine.rehearse(plan, variables, self, |_| {}).is_ok() {
            self.pair_by(Ground::Arguments, no_keys);
        }
    }

    /// Pairs on every ground, through chains of dependents: a paired object gives its values to those that use it.
    pub fn solve(&mut self, variables: &Inputs, key_arguments: KeyArguments<'_>) -> Result<(), Diagnostics> {
        self.pair_by(Ground::Everything, key_arguments);
        loop {
            let has_waiting = self.entries.iter().any(Entry::is_waiting);
            if has_waiting {
                let (engine, plan) = (self.engine, self.plan);
                engine.rehearse(plan, variables, self, |_| {})?;
            }
            let looser = [Ground::Written, Ground::Name, Ground::Key].map(|it| self.pair_by(it, key_arguments));
            if !has_waiting || !looser.contains(&true) {
                return Ok(());
            }
        }
    }

    /// In order of the new address. An object that may yet turn out to stay where it is, is in none.
    pub fn pairs(&self) -> Vec<Pair<'p>> {
        let mut pairs = self.likely_pairs();
        pairs.retain(|pair| !self.entries[self.by_addr[&pair.from.addr.instance]].is_waiting());
        pairs
    }

    /// With those whose old address asks for an object that is not wholly known, such as a new element's dependent.
    pub fn likely_pairs(&self) -> Vec<Pair<'p>> {
        let pair = |(id, entry): (usize, &Entry<'p>)| match entry.new {
            Side::Paired(old, ground) if old != id => {
                Some(Pair { from: self.entries[old].change, to: entry.change, ground })
            }
            _ => None,
        };
        self.entries.iter().enumerate().filter_map(pair).collect()
    }

    fn pair(&mut self, ids: Vec<usize>, ground: Ground, key_arguments: KeyArguments<'_>) -> bool {
        let mut groups: Vec<(Vec<usize>, Vec<usize>)> = Vec::new();
        let mut numbers = HashMap::<(usize, Mask, String), usize>::new();
        let mut found = false;
        for id in ids {
            let entry = &self.entries[id];
            let (kind, schema) = (entry.kind, &self.kinds[entry.kind].schema.block);
            let Some(mask) = entry.mask(schema, ground, key_arguments) else { continue };
            let Some(text) = entry.wanted.as_ref().map(|(_, wanted)| mask.spell(schema, &wanted.value)) else {
                continue;
            };
            self.work += 1;
            if entry.old == Side::Open && mask.spell(schema, &entry.change.before) == text {
                self.join(id, id, ground);
                found = true;
                continue;
            }
            let key = (kind, mask, text);
            let number = numbers.get(&key).copied().unwrap_or_else(|| {
                groups.push((self.look_up(&key), Vec::new()));
                *numbers.entry(key).or_insert(groups.len() - 1)
            });
            groups[number].1.push(id);
        }
        let mut claims = HashMap::<usize, usize>::new();
        for (old, _) in &mut groups {
            // What a stronger ground has settled is out of the running. Its equals stay in, as a warning.
            old.retain(|&id| match self.entries[id].old {
                Side::Paired(_, settled) => ground == Ground::Everything || settled == ground,
                _ => true,
            });
            old.iter().for_each(|&id| *claims.entry(id).or_default() += 1);
        }
        for (old, new) in groups.into_iter().filter(|(old, _)| !old.is_empty()) {
            let addrs =
                |ids: &[usize]| ids.iter().map(|&id| &self.entries[id].change.addr.instance).collect::<Vec<_>>();
            let is_free = old.iter().all(|id| self.entries[*id].old == Side::Open && claims[id] == 1);
            match is_free.then(|| ties::untie(&addrs(&old), &addrs(&new))).flatten() {
                Some(partners) => {
                    new.iter().zip(partners).for_each(|(&new, at)| self.join(old[at], new, ground));
                    found = true;
                }
                None => self.tie(old, new),
            }
        }
        found
    }

    fn look_up(&mut self, (kind, mask, text): &(usize, Mask, String)) -> Vec<usize> {
        let Kind { schema, stored, indexes } = &mut self.kinds[*kind];
        if !indexes.contains_key(mask) {
            let index = indexes.entry(mask.clone()).or_default();
            for &id in stored.iter() {
                index.entry(mask.spell(&schema.block, &self.entries[id].change.before)).or_default().push(id);
            }
            self.work += stored.len();
        }
        let found = indexes[mask].get(text).cloned().unwrap_or_default();
        self.work += found.len();
        found
    }

    fn join(&mut self, old: usize, new: usize, ground: Ground) {
        (self.entries[old].old, self.entries[new].new) = (Side::Paired(new, ground), Side::Paired(old, ground));
    }

    /// Also undoes any earlier pair that one of the old objects is in. Objects that all stay are no candidates.
    fn tie(&mut self, old: Vec<usize>, mut new: Vec<usize>) {
        let stays = |entries: &[Entry<'_>], id: usize| matches!(entries[id].old, Side::Paired(other, _) if other == id);
        if old.iter().all(|&id| stays(&self.entries, id)) {
            return;
        }
        for &id in &old {
            if !stays(&self.entries, id)
                && let Side::Paired(partner, _) = std::mem::replace(&mut self.entries[id].old, Side::Tied)
            {
                new.push(partner);
            }
        }
        new.iter().for_each(|&id| self.entries[id].new = Side::Tied);
        let changes = |ids: Vec<usize>| ids.into_iter().map(|id| self.entries[id].change).collect();
        let tie = Tie { old: changes(old), new: changes(new) };
        self.ties.push(tie);
    }
}

impl Entry<'_> {
    fn is_waiting(&self) -> bool {
        self.new == Side::Open && self.wanted.as_ref().is_some_and(|(_, wanted)| !wanted.is_known())
    }

    fn mask(&self, schema: &Block, ground: Ground, key_arguments: KeyArguments<'_>) -> Option<Mask> {
        let (block, wanted) = self.wanted.as_ref().filter(|_| self.new == Side::Open)?;
        let is_set = |name: &Name| wanted.value.get(name).is_some_and(|it| !it.is_null());
        match ground {
            Ground::Everything => wanted.is_known().then(|| wanted.mask.clone()),
            Ground::Arguments => {
                let arguments = schema.attributes().keys().cloned();
                wanted.only(likeness::heeded(block, arguments))
            }
            Ground::Written => wanted.only(likeness::heeded(block, []).into_iter().filter(is_set)),
            Ground::Name => wanted.only(likeness::naming(block).into_iter().filter(is_set)),
            Ground::Key => wanted.only(key_arguments(block).into_iter().filter(is_set)),
        }
    }
}

impl<'p> Casting<'p> for Pairing<'p> {
    fn object(&self, change: &'p Change) -> Option<Value> {
        let entry = self.by_addr.get(&change.addr.instance).map(|&id| &self.entries[id]);
        let is_forced = change.action.is_replace() && change.reason != Some(Reason::ReplaceBecauseCannotUpdate);
        match entry.map(|it| (it, it.new)) {
            Some((_, Side::Paired(old, ground))) if !is_forced => {
                let pair = Pair { from: self.entries[old].change, to: change, ground };
                Some(if (self.is_renewal)(self.engine, &pair) { &change.after } else { &pair.from.before }.clone())
            }
            Some((entry, _)) if entry.is_waiting() => None,
            _ => Some(change.after.clone()),
        }
    }

    fn decide(&mut self, waiting: Vec<(&'p Change, Value)>) {
        let mut ids = Vec::new();
        for (change, arguments) in waiting {
            let Some(&id) = self.by_addr.get(&change.addr.instance) else { continue };
            let Entry { kind, wanted: Some((block, wanted)), .. } = &mut self.entries[id] else { continue };
            *wanted = Wanted::new(&self.kinds[*kind].schema.block, block, change, Some(&arguments));
            ids.push(id);
        }
        self.pair(ids, Ground::Everything, &|_| Vec::new());
    }
}

/// The schema of a change's object, if its provider is at hand.
pub(crate) fn schema_of(engine: &Engine, change: &Change) -> Option<Arc<ResourceSchema>> {
    let resource = &change.addr.instance.resource;
    let catalog = engine.providers.schema(&change.provider.config.source).ok()?;
    catalog.resource(resource.mode, &resource.type_name).ok().cloned()
}
