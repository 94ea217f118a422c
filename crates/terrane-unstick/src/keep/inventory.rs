//! The stored instances, and which of them the attributes of each one name.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Index;

use serde_json::Value as Json;
use terrane_base::addr::{BlockAddr, InstanceAddr};
use terrane_state::{Instance, State};

/// The attributes by which other objects name one.
const IDENTIFIERS: [&str; 8] = ["id", "arn", "name", "self_link", "url", "bucket", "identifier", "function_name"];

/// An instance's position in the order of addresses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Id(usize);

pub(super) struct Inventory<'s> {
    items: Vec<Item<'s>>,
    blocks: BTreeMap<BlockAddr, Vec<Id>>,
    by_identifier: OnceCell<HashMap<String, Vec<Id>>>,
}

pub(super) struct Item<'s> {
    pub addr: InstanceAddr,
    pub stored: &'s Instance,
    attributes: OnceCell<Json>,
}

impl<'s> Inventory<'s> {
    pub fn new(state: &'s State) -> Self {
        let mut items = Vec::new();
        let mut blocks = BTreeMap::<_, Vec<_>>::new();
        for (addr, stored) in state.instances() {
            blocks.entry(addr.block()).or_default().push(Id(items.len()));
            items.push(Item { addr, stored, attributes: OnceCell::new() });
        }
        Self { items, blocks, by_identifier: OnceCell::new() }
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> + use<> {
        (0..self.items.len()).map(Id)
    }

    pub fn blocks(&self) -> impl Iterator<Item = (&BlockAddr, &[Id])> {
        self.blocks.iter().map(|(block, ids)| (block, &ids[..]))
    }

    pub fn of_block(&self, block: &BlockAddr) -> &[Id] {
        self.blocks.get(block).map_or(&[], |ids| ids)
    }

    /// The instances with an identifier that is one of the value's strings.
    pub fn named_by(&self, value: &Json) -> BTreeSet<Id> {
        strings(value).into_iter().flat_map(|text| self.with_identifier(text)).collect()
    }

    /// The same for all of an instance's attributes, and for the words of a document or path in them.
    pub fn mentioned_by(&self, id: Id) -> BTreeSet<Id> {
        let mut found = BTreeSet::new();
        for text in strings(self[id].attributes()) {
            found.extend(self.with_identifier(text));
            for word in text.split(|c: char| c.is_whitespace() || "\"',=".contains(c)) {
                found.extend(
                    self.with_identifier(word).chain(self.with_identifier(word.trim_end_matches(['/', '*', ':']))),
                );
            }
        }
        found
    }

    fn with_identifier(&self, text: &str) -> impl Iterator<Item = Id> {
        let index = self.by_identifier.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for id in self.ids() {
                let own: BTreeSet<_> =
                    IDENTIFIERS.iter().filter_map(|name| self[id].attributes()[name].as_str()).collect();
                for identifier in own.into_iter().filter(|text| !text.is_empty()) {
                    index.entry(identifier.to_owned()).or_default().push(id);
                }
            }
            index
        });
        index.get(text).into_iter().flatten().copied()
    }
}

impl<'s> Index<Id> for Inventory<'s> {
    type Output = Item<'s>;

    fn index(&self, id: Id) -> &Item<'s> {
        &self.items[id.0]
    }
}

impl Item<'_> {
    pub fn type_name(&self) -> &str {
        &self.addr.resource.type_name
    }

    /// Null if they cannot be read without the provider.
    pub fn attributes(&self) -> &Json {
        self.attributes.get_or_init(|| {
            let raw = self.stored.objects().next().and_then(|(_, object)| object.attributes.as_ref());
            raw.and_then(|raw| serde_json::from_str(raw.as_str()).ok()).unwrap_or_default()
        })
    }
}

/// Every string in the value that is not empty.
pub(super) fn strings(value: &Json) -> Vec<&str> {
    match value {
        Json::String(text) if !text.is_empty() => vec![text],
        Json::Array(elements) => elements.iter().flat_map(strings).collect(),
        Json::Object(entries) => entries.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
