//! The stored instances that one depends on through no other.
//!
//! The graph gives the blocks, and the keys that are literal or the instance's own. Any other choice among instances is made
//! out from the stored values: an instance does not need a bucket that only its siblings mention, if it mentions
//! another one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use terrane_base::addr::{BlockAddr, ModuleInstance, ResourceAddr};
use terrane_engine::graph::{Graph, Role};

use super::inventory::{Id, Inventory};
use super::references::{self, Reference, key_text};

#[derive(Clone)]
pub(super) struct Need {
    pub id: Id,
    pub role: Role,
    /// Not for `depends_on` and providers. What only the state records may be either, and counts as a value.
    pub carries_value: bool,
}

pub(super) struct Needs<'a> {
    graph: &'a Graph<'a>,
    inventory: &'a Inventory<'a>,
    blocks: HashMap<BlockAddr, Rc<Block<'a>>>,
    resources: HashMap<ResourceAddr, Rc<Candidates<'a>>>,
}

/// What all instances of a block have in common.
struct Block<'a> {
    references: Vec<Reference<'a>>,
    /// The blocks that the configuration accounts for, directly or not.
    configured: HashSet<&'a BlockAddr>,
    /// What any of the instances mentions.
    mentioned: BTreeSet<Id>,
}

/// What the instances of a block in one module instance may need.
#[derive(Default)]
struct Candidates<'a> {
    certain: Vec<Need>,
    /// For each instance, by its key.
    by_key: HashMap<String, Vec<Need>>,
    /// Those that some instance of the block mentions, by their type.
    mentioned: BTreeMap<&'a str, BTreeMap<Id, Vec<Need>>>,
}

impl<'a> Needs<'a> {
    pub fn new(graph: &'a Graph<'a>, inventory: &'a Inventory<'a>) -> Self {
        Self { graph, inventory, blocks: HashMap::new(), resources: HashMap::new() }
    }

    pub fn of(&mut self, id: Id) -> Vec<Need> {
        let inventory = self.inventory;
        let item = &inventory[id];
        let block = self.block(&item.addr.block());
        let candidates = self.resources.entry(item.addr.resource_addr());
        let candidates = candidates.or_insert_with(|| Rc::new(Candidates::new(inventory, &block, &item.addr.module)));
        let mut needs = candidates.certain.clone();
        needs.extend(candidates.by_key.get(&key_text(&item.addr.key)).into_iter().flatten().cloned());
        let own = inventory.mentioned_by(id);
        for of_type in candidates.mentioned.values() {
            let before = needs.len();
            needs.extend(own.iter().filter_map(|other| of_type.get(other)).flatten().cloned());
            if needs.len() == before {
                needs.extend(of_type.values().flatten().cloned());
            }
        }
        let recorded = recorded(inventory, id, &block, &own);
        let known: HashSet<_> = needs.iter().map(|need| need.id).collect();
        let more = recorded.into_iter().filter(|id| !known.contains(id));
        needs.extend(more.map(|id| Need { id, role: Role::Other, carries_value: true }));
        needs
    }

    fn block(&mut self, addr: &BlockAddr) -> Rc<Block<'a>> {
        let Self { graph, inventory, .. } = *self;
        let new = || {
            let resource = graph.block(addr);
            Rc::new(Block {
                references: resource.map(|it| references::of(graph, inventory, it)).unwrap_or_default(),
                configured: resource.iter().flat_map(|it| graph.dependencies(it.node).iter()).collect(),
                mentioned: inventory.of_block(addr).iter().flat_map(|&id| inventory.mentioned_by(id)).collect(),
            })
        };
        self.blocks.entry(addr.clone()).or_insert_with(new).clone()
    }
}

impl<'a> Candidates<'a> {
    fn new(inventory: &'a Inventory<'a>, block: &Block<'a>, module: &ModuleInstance) -> Self {
        let mut candidates = Self::default();
        for reference in &block.references {
            for &id in inventory.of_block(&reference.to.addr) {
                let item = &inventory[id];
                if !reference.reaches_module(module, &item.addr) || !reference.reaches_key(&item.addr) {
                    continue;
                }
                let need = Need { id, role: reference.role.clone(), carries_value: reference.carries_value };
                if reference.by_own_key && !item.addr.key.is_none() {
                    candidates.by_key.entry(key_text(&item.addr.key)).or_default().push(need);
                } else if need.carries_value && !reference.has_key() && block.mentioned.contains(&id) {
                    candidates.mentioned.entry(item.type_name()).or_default().entry(id).or_default().push(need);
                } else {
                    candidates.certain.push(need);
                }
            }
        }
        candidates
    }
}

/// What the state shows that the instance needs, since the configuration may have changed after it was made.
fn recorded(inventory: &Inventory<'_>, id: Id, block: &Block<'_>, mentioned: &BTreeSet<Id>) -> Vec<Id> {
    let item = &inventory[id];
    let is_beside = |&other: &Id| are_in_same_instances(&item.addr.module, &inventory[other].addr.module);
    let mut mentioned_in = HashMap::<_, Vec<_>>::new();
    for other in mentioned.iter().copied().filter(is_beside) {
        mentioned_in.entry(inventory[other].addr.block()).or_default().push(other);
    }
    let mut found = Vec::new();
    for other in item.stored.objects().flat_map(|(_, object)| object.dependencies.iter()) {
        if !block.configured.contains(other) {
            found.extend(inventory.of_block(other).iter().copied().filter(is_beside));
        } else if let Some(&[only]) = mentioned_in.get(other).map(Vec::as_slice) {
            // A name that several instances share tells nothing.
            found.push(only);
        }
    }
    found
}

/// Whether the two are in the same instance of each module call that they share.
fn are_in_same_instances(a: &ModuleInstance, b: &ModuleInstance) -> bool {
    a.steps().iter().zip(b.steps()).take_while(|(a, b)| a.call == b.call).all(|(a, b)| a.key == b.key)
}
