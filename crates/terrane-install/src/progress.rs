//! What installers report as they work, and how they avoid doing one thing twice.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use terrane_base::Diagnostic;

/// Receives reports from several threads.
pub trait Progress: Sync {
    /// One line about a step that starts or ends.
    fn step(&self, line: &str);

    /// How far a download has come.
    fn transfer(&self, what: &str, done: u64, total: Option<u64>);

    /// The download has ended, well or not.
    fn transfer_ended(&self, what: &str);
}

/// Results that are each worked out once, however many threads ask.
pub(crate) struct Once<K, V>(Mutex<HashMap<K, Slot<V>>>);

type Slot<V> = Arc<OnceLock<Result<V, Diagnostic>>>;

impl<K: Clone + Eq + Hash, V: Clone> Once<K, V> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(crate) fn get(&self, key: &K, compute: impl FnOnce() -> Result<V, Diagnostic>) -> Result<V, Diagnostic> {
        let slot = self.0.lock().entry(key.clone()).or_default().clone();
        slot.get_or_init(compute).clone()
    }
}
