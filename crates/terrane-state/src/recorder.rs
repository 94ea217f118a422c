//! How an apply makes its work durable, without knowing where.

use parking_lot::Mutex;
use terrane_base::Diagnostic;

use crate::{Record, State};

/// A record's place in the order of all records. Waiting for a ticket waits for every lower one too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(pub u64);

pub trait Recorder: Send + Sync {
    /// Applies the record to the state at once and queues it for storage. It never blocks on the store.
    fn append(&self, record: Record) -> Ticket;

    /// Blocks until the record is durable. Records that wait at the same time are stored together.
    fn wait(&self, ticket: Ticket) -> Result<(), Diagnostic>;

    /// The state with every appended record applied.
    fn state(&self) -> State;

    /// Durably replaces the content of the state, keeping its lineage. No operation may be in flight.
    fn replace(&self, state: State) -> Result<(), Diagnostic>;

    /// Stores the whole state now.
    fn checkpoint(&self) -> Result<(), Diagnostic>;

    /// An error once no new operation may start. Outcomes of running ones must still be appended.
    fn health(&self) -> Result<(), Diagnostic>;
}

/// Keeps a state in memory only, with the records that changed it.
#[derive(Default)]
pub struct MemoryRecorder(Mutex<Recorded>);

#[derive(Default)]
struct Recorded {
    state: State,
    records: Vec<Record>,
}

impl MemoryRecorder {
    pub fn new(state: State) -> Self {
        Self(Mutex::new(Recorded { state, records: Vec::new() }))
    }

    /// Every record so far, in order.
    pub fn records(&self) -> Vec<Record> {
        self.0.lock().records.clone()
    }
}

impl Recorder for MemoryRecorder {
    fn append(&self, record: Record) -> Ticket {
        let Recorded { state, records } = &mut *self.0.lock();
        state.apply(&record);
        records.push(record);
        Ticket(records.len() as u64)
    }

    fn wait(&self, _: Ticket) -> Result<(), Diagnostic> {
        Ok(())
    }

    fn state(&self) -> State {
        self.0.lock().state.clone()
    }

    fn replace(&self, mut state: State) -> Result<(), Diagnostic> {
        let own = &mut self.0.lock().state;
        (state.lineage, state.serial) = (own.lineage.clone(), own.serial);
        *own = state;
        Ok(())
    }

    fn checkpoint(&self) -> Result<(), Diagnostic> {
        Ok(())
    }

    fn health(&self) -> Result<(), Diagnostic> {
        Ok(())
    }
}
