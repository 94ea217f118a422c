//! Pairing the objects that a plan gives up with the ones that it asks for.
//!
//! Say `aws_vpc.old` is renamed `aws_vpc.new`, and its subnet likewise. The plan destroys two objects and creates two.
//! The stored VPC has the arguments that the new one asks for, so they pair. The new subnet's `vpc_id` is unknown, so
//! it *waits*: the engine evaluates the configuration again with the stored VPC in the new one's place, and then the
//! subnets pair too. What still has no partner is tried on weaker [`Ground`]s, such as an equal name.
//!
//! - An object is in at most one pair. Where several fit, and their addresses do not decide (`ties`), none is paired.
//! - A pair is only a claim. A caller that moves objects proves it with a plan.
//! - The work is linear: each object is spelt as text (`likeness`) once for each mask in use, and found by hashing.

pub(crate) mod likeness;
mod position;
mod ties;

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use likeness::{Mask, Wanted};
pub(crate) use position::{Position, Row, Shift, keys_of};
use terrane_analysis::{ObjectChooser, Undecided};
use terrane_base::addr::InstanceAddr;
use terrane_base::{Diagnostics, Name};
use terrane_config::ResourceBlock;
use terrane_engine::{Action, Change, Engine, Inputs, Plan, Reason};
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
    pool: PoolId,
    old: Side,
    new: Side,
    wanted: Option<(&'p ResourceBlock, Wanted)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct EntryId(usize);

#[derive(Default)]
struct Entries<'p>(Vec<Entry<'p>>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Absent,
    Unpaired,
    /// With the entry on the other side, which is the same one if the object stays where it is.
    Paired(EntryId, Ground),
    Tied,
}

/// Objects that can stand for each other: they have one type, provider and family.
struct Pool {
    schema: Arc<ResourceSchema>,
    /// The entries with an old side.
    stored: Vec<EntryId>,
    /// For each mask, those entries by their text.
    indexes: HashMap<Mask, HashMap<String, Vec<EntryId>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PoolId(usize);

/// What a new side looks for: an object of the pool that has this text under this mask.
#[derive(PartialEq, Eq, Hash)]
struct Query {
    pool: PoolId,
    mask: Mask,
    text: String,
}

/// The stored objects that answer one query, and the new sides that make it.
struct Matches {
    old: Vec<EntryId>,
    new: Vec<EntryId>,
}

pub(crate) struct Pairing<'p> {
    engine: &'p Engine,
    plan: &'p Plan,
    entries: Entries<'p>,
    by_addr: HashMap<&'p InstanceAddr, EntryId>,
    pools: Vec<Pool>,
    pub ties: Vec<Tie<'p>>,
    /// How many times an object was spelt or looked at.
    pub work: usize,
    /// Whether a new object is meant to differ from its equal, so that what uses it is not to be given the old one.
    pub is_renewal: fn(&Engine, &Pair<'_>) -> bool,
}

/// The arguments of a block that are made from its key.
pub(crate) type KeyArguments<'a> = &'a dyn Fn(&ResourceBlock) -> Vec<Name>;

pub(crate) const NO_KEY_ARGUMENTS: KeyArguments<'static> = &|_| Vec::new();

impl<'p> Pairing<'p> {
    /// Takes the changes that are `chosen`. Objects pair within one type and provider.
    pub fn of_changes(engine: &'p Engine, plan: &'p Plan, chosen: impl Fn(&Change) -> bool) -> Self {
        Self::by_family(engine, plan, |change| if chosen(change) { Some(()) } else { None })
    }

    /// Takes the changes that `family` gives something for. Objects pair within one type, provider and family.
    pub fn by_family<F: Hash + Eq>(engine: &'p Engine, plan: &'p Plan, family: impl Fn(&Change) -> Option<F>) -> Self {
        Self::among(engine, plan, family, |change| change.action.creates() || change.action.destroys())
    }

    /// As [`Self::by_family`], but stored objects are looked for only in the blocks that have a disruptive change.
    pub fn among<F: Hash + Eq>(
        engine: &'p Engine,
        plan: &'p Plan,
        family: impl Fn(&Change) -> Option<F>,
        is_disruptive: impl Fn(&Change) -> bool,
    ) -> Self {
        let current =
            || plan.changes.iter().filter(|it| it.addr.instance.resource.is_managed() && it.addr.deposed.is_none());
        let disrupted: HashSet<_> =
            current().filter(|it| is_disruptive(it)).map(|it| it.addr.instance.block()).collect();
        let mut pairing = Self {
            engine,
            plan,
            entries: Entries::default(),
            by_addr: HashMap::new(),
            pools: Vec::new(),
            ties: Vec::new(),
            work: 0,
            is_renewal: |_, _| false,
        };
        let mut pool_ids = HashMap::<(&Name, &ProviderInstance, F), PoolId>::new();
        for change in current().filter(|it| it.action != Action::Forget && it.importing.is_none()) {
            let Some(family) = family(change) else { continue };
            let is_disrupted = disrupted.contains(&change.addr.instance.block());
            if change.action == Action::NoOp && !is_disrupted {
                continue;
            }
            let key = (&change.addr.instance.resource.type_name, &change.provider, family);
            let pool = *pool_ids.entry(key).or_insert_with(|| pairing.add_pool(change));
            let id = pairing.add_entry(change, pool);
            if is_disrupted && pairing.entries[id].old != Side::Absent {
                pairing.pools[pool.0].stored.push(id);
            }
        }
        pairing
    }

    fn add_pool(&mut self, first: &Change) -> PoolId {
        let schema = schema_of(self.engine, first).unwrap_or_else(|| Arc::new(ResourceSchema::new(Block::default())));
        self.pools.push(Pool { schema, stored: Vec::new(), indexes: HashMap::new() });
        PoolId(self.pools.len() - 1)
    }

    fn add_entry(&mut self, change: &'p Change, pool: PoolId) -> EntryId {
        let id = EntryId(self.entries.0.len());
        let side = |value: &Value| match change.action {
            _ if value.is_null() => Side::Absent,
            Action::NoOp => Side::Paired(id, Ground::Everything),
            _ => Side::Unpaired,
        };
        let mut entry = Entry { change, pool, old: side(&change.before), new: side(&change.after), wanted: None };
        if entry.new == Side::Unpaired
            && let Some(block) = self.engine.config.resource(&change.addr.instance.block())
        {
            entry.wanted = Some((block, Wanted::new(&self.pools[pool.0].schema.block, block, change, None)));
        }
        self.entries.0.push(entry);
        self.by_addr.insert(&change.addr.instance, id);
        id
    }

    /// Pairs on one ground, as far as the arguments are known. Says whether it found anything.
    fn pair_by(&mut self, ground: Ground, key_arguments: KeyArguments<'_>) -> bool {
        self.pair(self.entries.ids().collect(), ground, key_arguments)
    }

    /// Pairs on the grounds that need no proof, with at most one rehearsal.
    pub fn pair_exact_matches(&mut self, variables: &Inputs) {
        self.pair_by(Ground::Everything, NO_KEY_ARGUMENTS);
        self.pair_by(Ground::Arguments, NO_KEY_ARGUMENTS);
        if !self.entries.has_waiting() {
            return;
        }
        // A rehearsal fails only for faults that the plan has reported.
        if self.rehearse(variables).is_ok() {
            self.pair_by(Ground::Arguments, NO_KEY_ARGUMENTS);
        }
    }

    /// Pairs on every ground, through chains of dependents: a paired object gives its values to those that use it.
    pub fn solve(&mut self, variables: &Inputs, key_arguments: KeyArguments<'_>) -> Result<(), Diagnostics> {
        self.pair_by(Ground::Everything, key_arguments);
        loop {
            let has_waiting = self.entries.has_waiting();
            if has_waiting {
                self.rehearse(variables)?;
            }
            let mut found_any = false;
            for ground in [Ground::Written, Ground::Name, Ground::Key] {
                found_any |= self.pair_by(ground, key_arguments);
            }
            if !has_waiting || !found_any {
                return Ok(());
            }
        }
    }

    /// Evaluates the configuration with each paired object at its new address, and pairs what that makes known.
    fn rehearse(&mut self, variables: &Inputs) -> Result<(), Diagnostics> {
        let engine = self.engine;
        let plan = self.plan;
        terrane_analysis::rehearse(engine, plan, variables, self, |_| {})
    }

    /// In order of the new address. An object that may yet turn out to stay where it is, is in none.
    pub fn pairs(&self) -> Vec<Pair<'p>> {
        let mut pairs = self.likely_pairs();
        pairs.retain(|pair| !self.entries[self.by_addr[&pair.from.addr.instance]].is_waiting());
        pairs
    }

    /// With those whose old address asks for an object that is not wholly known, such as a new element's dependent.
    pub fn likely_pairs(&self) -> Vec<Pair<'p>> {
        let mut pairs = Vec::new();
        for id in self.entries.ids() {
            if let Side::Paired(old, ground) = self.entries[id].new
                && old != id
            {
                pairs.push(Pair { from: self.entries[old].change, to: self.entries[id].change, ground });
            }
        }
        pairs
    }

    /// Looks for partners for the new sides of these entries. Says whether it found any.
    fn pair(&mut self, ids: Vec<EntryId>, ground: Ground, key_arguments: KeyArguments<'_>) -> bool {
        let mut all_matches: Vec<Matches> = Vec::new();
        let mut positions = HashMap::<Query, usize>::new();
        let mut found_any = false;
        for id in ids {
            let entry = &self.entries[id];
            let schema = &self.pools[entry.pool.0].schema.block;
            let Some(mask) = entry.mask(schema, ground, key_arguments) else { continue };
            let Some((_, wanted)) = &entry.wanted else { continue };
            let text = mask.spell(schema, &wanted.value);
            self.work += 1;
            if entry.old == Side::Unpaired && mask.spell(schema, &entry.change.before) == text {
                self.join(id, id, ground);
                found_any = true;
                continue;
            }
            let query = Query { pool: entry.pool, mask, text };
            if let Some(&position) = positions.get(&query) {
                all_matches[position].new.push(id);
            } else {
                all_matches.push(Matches { old: self.look_up(&query), new: vec![id] });
                positions.insert(query, all_matches.len() - 1);
            }
        }
        found_any |= self.join_or_tie(all_matches, ground);
        found_any
    }

    /// Pairs the matches that leave no choice, and makes ties of the rest. Says whether it paired any.
    fn join_or_tie(&mut self, mut all_matches: Vec<Matches>, ground: Ground) -> bool {
        let mut claims = HashMap::<EntryId, usize>::new();
        for Matches { old, .. } in &mut all_matches {
            // What a stronger ground has settled is out of the running. Its equals stay in, as a warning.
            old.retain(|&id| match self.entries[id].old {
                Side::Paired(_, settled) => ground == Ground::Everything || settled == ground,
                _ => true,
            });
            for &id in old.iter() {
                *claims.entry(id).or_default() += 1;
            }
        }
        let mut found_any = false;
        for Matches { old, new } in all_matches {
            if old.is_empty() {
                continue;
            }
            let are_free = old.iter().all(|id| self.entries[*id].old == Side::Unpaired && claims[id] == 1);
            if are_free && let Some(partners) = ties::untie(&self.entries.addrs(&old), &self.entries.addrs(&new)) {
                for (id, partner) in new.into_iter().zip(partners) {
                    self.join(old[partner], id, ground);
                }
                found_any = true;
            } else {
                self.tie(&old, new);
            }
        }
        found_any
    }

    fn look_up(&mut self, Query { pool, mask, text }: &Query) -> Vec<EntryId> {
        let Pool { schema, stored, indexes } = &mut self.pools[pool.0];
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

    fn join(&mut self, old: EntryId, new: EntryId, ground: Ground) {
        self.entries[old].old = Side::Paired(new, ground);
        self.entries[new].new = Side::Paired(old, ground);
    }

    /// Also undoes any earlier pair that one of the old objects is in. Objects that all stay are no candidates.
    fn tie(&mut self, old: &[EntryId], mut new: Vec<EntryId>) {
        if old.iter().all(|&id| self.entries.stays(id)) {
            return;
        }
        for &id in old {
            if self.entries.stays(id) {
                continue;
            }
            if let Side::Paired(partner, _) = self.entries[id].old {
                new.push(partner);
            }
            self.entries[id].old = Side::Tied;
        }
        for &id in &new {
            self.entries[id].new = Side::Tied;
        }
        self.ties.push(Tie { old: self.entries.changes(old), new: self.entries.changes(&new) });
    }
}

impl<'p> Entries<'p> {
    fn ids(&self) -> impl Iterator<Item = EntryId> + use<> {
        (0..self.0.len()).map(EntryId)
    }

    fn has_waiting(&self) -> bool {
        self.0.iter().any(Entry::is_waiting)
    }

    /// Whether the stored object is the one that its own address asks for.
    fn stays(&self, id: EntryId) -> bool {
        matches!(self[id].old, Side::Paired(partner, _) if partner == id)
    }

    fn changes(&self, ids: &[EntryId]) -> Vec<&'p Change> {
        ids.iter().map(|&id| self[id].change).collect()
    }

    fn addrs(&self, ids: &[EntryId]) -> Vec<&'p InstanceAddr> {
        ids.iter().map(|&id| &self[id].change.addr.instance).collect()
    }
}

impl<'p> Index<EntryId> for Entries<'p> {
    type Output = Entry<'p>;

    fn index(&self, id: EntryId) -> &Entry<'p> {
        &self.0[id.0]
    }
}

impl<'p> IndexMut<EntryId> for Entries<'p> {
    fn index_mut(&mut self, id: EntryId) -> &mut Entry<'p> {
        &mut self.0[id.0]
    }
}

impl Entry<'_> {
    /// Whether it has no partner yet, and asks for an object whose arguments are not all known.
    fn is_waiting(&self) -> bool {
        self.new == Side::Unpaired && self.wanted.as_ref().is_some_and(|(_, wanted)| !wanted.is_known())
    }

    /// What is compared on this ground. Nothing if the entry seeks no partner, or those parts are not known.
    fn mask(&self, schema: &Block, ground: Ground, key_arguments: KeyArguments<'_>) -> Option<Mask> {
        if self.new != Side::Unpaired {
            return None;
        }
        let (block, wanted) = self.wanted.as_ref()?;
        let is_set = |name: &Name| wanted.value.get(name).is_some_and(|it| !it.is_null());
        match ground {
            Ground::Everything if wanted.is_known() => Some(wanted.mask.clone()),
            Ground::Everything => None,
            Ground::Arguments => {
                let arguments = schema.attributes().keys().cloned();
                wanted.only(likeness::not_ignored(block, arguments))
            }
            Ground::Written => wanted.only(likeness::not_ignored(block, []).into_iter().filter(is_set)),
            Ground::Name => wanted.only(likeness::naming(block).into_iter().filter(is_set)),
            Ground::Key => wanted.only(key_arguments(block).into_iter().filter(is_set)),
        }
    }
}

impl<'p> ObjectChooser<'p> for Pairing<'p> {
    fn object(&self, change: &'p Change) -> Option<Value> {
        let Some(&id) = self.by_addr.get(&change.addr.instance) else { return Some(change.after.clone()) };
        let entry = &self.entries[id];
        if entry.is_waiting() {
            return None;
        }
        let is_forced = change.action.is_replace() && change.reason != Some(Reason::ReplaceBecauseCannotUpdate);
        if let Side::Paired(old, ground) = entry.new
            && !is_forced
        {
            let pair = Pair { from: self.entries[old].change, to: change, ground };
            if !(self.is_renewal)(self.engine, &pair) {
                return Some(pair.from.before.clone());
            }
        }
        Some(change.after.clone())
    }

    fn decide(&mut self, waiting: Vec<Undecided<'p>>) {
        let mut ids = Vec::new();
        for Undecided { change, arguments } in waiting {
            let Some(&id) = self.by_addr.get(&change.addr.instance) else { continue };
            let Entry { pool, wanted: Some((block, wanted)), .. } = &mut self.entries[id] else { continue };
            *wanted = Wanted::new(&self.pools[pool.0].schema.block, block, change, Some(&arguments));
            ids.push(id);
        }
        self.pair(ids, Ground::Everything, NO_KEY_ARGUMENTS);
    }
}

/// The schema of a change's object, if its provider is at hand.
pub(crate) fn schema_of(engine: &Engine, change: &Change) -> Option<Arc<ResourceSchema>> {
    let resource = &change.addr.instance.resource;
    let catalog = engine.providers.schema(&change.provider.config.source).ok()?;
    catalog.resource(resource.mode, &resource.type_name).ok().cloned()
}
