//! The results that one site keeps, and when it lets them go.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_value::Value;

use super::operands;
use crate::Reference;

/// Once so many results of so many bytes have been added, those that were not asked for again are dropped.
const SWEEP_COUNT: usize = 8;
const SWEEP_BYTES: usize = 4 << 20;
/// With so many bytes, their number does not matter.
const MOST_BYTES: usize = 256 << 20;
/// A site whose first so many uses all differ depends on the instance, and is no longer shared.
const PATIENCE: usize = 1024;

/// Locked while its result is worked out, so that other threads wait for it. A site waits only for sites inside it.
type Slot = Arc<Mutex<Option<Box<dyn Any + Send>>>>;

pub(crate) struct Site {
    _owner: Box<dyn Any + Send + Sync>,
    /// What the operation refers to beside the operands that it is given.
    pub references: OnceLock<Vec<Reference>>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// By the hash of the operands.
    entries: FxHashMap<u64, Entry>,
    /// Since the last sweep.
    added: usize,
    added_bytes: usize,
    /// Those of the entry before.
    last_operands: Vec<Value>,
    misses: usize,
    has_repeated: bool,
    is_closed: bool,
}

struct Entry {
    operands: Vec<Value>,
    slot: Slot,
    is_reused: bool,
}

impl Site {
    pub(super) fn new(owner: Box<dyn Any + Send + Sync>) -> Self {
        Self { _owner: owner, references: OnceLock::new(), table: Mutex::default() }
    }

    pub fn is_closed(&self) -> bool {
        self.table.lock().is_closed
    }

    /// Gives up sharing here.
    pub fn close(&self) {
        *self.table.lock() = Table { is_closed: true, ..Table::default() };
    }

    /// The place of the result for these operands.
    pub fn slot(&self, given: Vec<Value>) -> Slot {
        let hash = operands::hash(&given);
        let table = &mut *self.table.lock();
        if let Some(entry) = table.entries.get_mut(&hash).filter(|it| operands::are_same(&it.operands, &given)) {
            entry.is_reused = true;
            table.has_repeated = true;
            return entry.slot.clone();
        }
        let slot = Slot::default();
        table.misses += 1;
        if table.misses > PATIENCE && !table.has_repeated {
            *table = Table { is_closed: true, ..Table::default() };
        }
        if !table.is_closed {
            table.add(hash, Entry { operands: given, slot: slot.clone(), is_reused: false });
        }
        slot
    }

    /// Counts a result that has been put in a slot.
    pub fn weigh(&self, bytes: usize) {
        let mut table = self.table.lock();
        table.added_bytes = table.added_bytes.saturating_add(bytes);
    }
}

impl Table {
    fn add(&mut self, hash: u64, entry: Entry) {
        if self.added_bytes > MOST_BYTES || (self.added >= SWEEP_COUNT && self.added_bytes > SWEEP_BYTES) {
            self.entries.retain(|_, entry| std::mem::take(&mut entry.is_reused));
            (self.added, self.added_bytes) = (0, 0);
        }
        // An operand that entries have in common is held only once.
        let is_held = |at: usize, operand| self.last_operands.get(at).is_some_and(|it| operands::is_same(it, operand));
        let new = entry.operands.iter().enumerate().filter(|(at, operand)| !is_held(*at, operand));
        self.added_bytes = new.map(|(_, operand)| operand.size()).fold(self.added_bytes, usize::saturating_add);
        self.added += 1;
        self.last_operands.clone_from(&entry.operands);
        self.entries.insert(hash, entry);
    }
}
