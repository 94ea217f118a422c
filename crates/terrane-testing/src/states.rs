//! The states of a test file. They live in memory, and the host keeps a copy of the objects that each owns: whole at
//! the start and end of an apply, and by its records in between.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use terrane_base::addr::ObjectAddr;
use terrane_base::{Diagnostic, Name};
use terrane_config::TestFile;
use terrane_state::{Action, MemoryRecorder, Record, Recorder, State, Ticket};
use terrane_value::Value;

use crate::Host;
use crate::clean_up::{AppliedRun, Origin};
use crate::ownership::Ownership;
use crate::setup::Setup;

/// Its locks are taken in the order of its fields.
pub(crate) struct TestState<'a> {
    host: &'a dyn Host,
    pub key: &'a str,
    /// Held while the host writes.
    writing: Mutex<()>,
    copy: Mutex<HostsCopy>,
    pub ownership: Mutex<Ownership>,
    pub history: Mutex<History>,
    memory: MemoryRecorder,
}

#[derive(Default)]
struct HostsCopy {
    exists: bool,
    /// The records that it lacks.
    owed: Vec<Record>,
    /// Whether it lacks more than those.
    is_stale: bool,
}

pub(crate) struct History {
    /// That of each run which has applied to the state, oldest first.
    pub setups: Vec<Setup>,
    pub origin: Origin,
}

impl<'a> TestState<'a> {
    pub fn new(host: &'a dyn Host, file: &TestFile, key: &'a str) -> Self {
        let history = Mutex::new(History { setups: Vec::new(), origin: Origin::new(&file.path) });
        Self {
            host,
            key,
            writing: Mutex::default(),
            copy: Mutex::default(),
            ownership: Mutex::default(),
            history,
            memory: MemoryRecorder::default(),
        }
    }

    /// Notes a run that is about to apply, and the outputs that it could see.
    pub fn begin(&self, name: &Name, position: usize, setup: Setup, outputs: &BTreeMap<usize, Value>) {
        let history = &mut *self.history.lock();
        history.setups.push(setup);
        history.origin.runs.push(AppliedRun { position, name: name.clone() });
        history.origin.outputs = outputs.clone();
    }

    /// Gives the state as the run left it, and takes back what mocks did to real objects.
    pub fn end(&self) -> State {
        let mut ownership = self.ownership.lock();
        let state = self.memory.state();
        for record in ownership.end_run() {
            self.memory.append(record);
        }
        state
    }

    /// Drops the imported objects, so that a destroy leaves them alone.
    pub fn forget_imported(&self) {
        let mut ownership = self.ownership.lock();
        for addr in ownership.take_imported() {
            self.memory.append(Record::Remove { addr });
        }
    }

    /// Takes up a state that the host has kept.
    pub fn resume(&self, mut state: State) -> Result<(), Diagnostic> {
        self.copy.lock().exists = true;
        state.outputs.clear();
        // The user has been told of the creates in doubt, and no destroy can settle them.
        state.notes.in_doubt.clear();
        self.replace(state)
    }

    pub fn own_part(&self) -> State {
        self.ownership.lock().own_part(self.memory.state())
    }

    /// The real objects that exist or may exist.
    pub fn left(&self) -> Vec<ObjectAddr> {
        let mut own = self.own_part();
        own.notes.abandon_in_flight();
        let doubtful = own.notes.in_doubt.keys().filter(|addr| own.object(addr).is_none()).cloned();
        own.objects().map(|(addr, _)| addr).chain(doubtful).collect()
    }

    /// Brings the host's copy up to date.
    fn store(&self) -> Result<(), Diagnostic> {
        let _writing = self.writing.lock();
        let mut copy = self.copy.lock();
        let owed = std::mem::take(&mut copy.owed);
        let was_stale = std::mem::take(&mut copy.is_stale);
        let stored = if was_stale || (!copy.exists && !owed.is_empty()) {
            let mut own = self.own_part();
            let is_needed = !own.is_empty() || !own.notes.is_empty();
            let existed = std::mem::replace(&mut copy.exists, is_needed);
            drop(copy);
            if !is_needed && !existed {
                return Ok(());
            }
            self.history.lock().origin.write(&mut own);
            self.host.keep(self.key, if is_needed { Some(&own) } else { None })
        } else {
            drop(copy);
            if owed.is_empty() { Ok(()) } else { self.host.keep_records(self.key, &owed) }
        };
        if stored.is_err() {
            // There is no telling what the host has now.
            *self.copy.lock() = HostsCopy { exists: true, owed: Vec::new(), is_stale: true };
        }
        stored
    }
}

impl Recorder for TestState<'_> {
    fn append(&self, record: Record) -> Ticket {
        let mut copy = self.copy.lock();
        let ownership = self.ownership.lock();
        let is_owed = match &record {
            Record::Intent { addr, .. } if ownership.is_mocked(addr) => return Ticket(0),
            Record::Intent { intent, .. } => intent.action == Action::Create,
            Record::Set { addr, object, .. } if ownership.owns(addr, object) && !ownership.is_mocked(addr) => true,
            Record::Set { depose, .. } => {
                // What a mock sets aside may be real.
                copy.is_stale |= copy.exists && depose.is_some();
                false
            }
            Record::Remove { .. } | Record::Failed { .. } => copy.exists,
            _ => false,
        };
        if is_owed {
            copy.owed.push(record.clone());
        }
        self.memory.append(record)
    }

    fn wait(&self, _: Ticket) -> Result<(), Diagnostic> {
        self.store()
    }

    fn state(&self) -> State {
        self.memory.state()
    }

    fn replace(&self, state: State) -> Result<(), Diagnostic> {
        self.copy.lock().is_stale = true;
        self.memory.replace(state)
    }

    fn checkpoint(&self) -> Result<(), Diagnostic> {
        self.copy.lock().is_stale = true;
        self.store()
    }

    fn health(&self) -> Result<(), Diagnostic> {
        Ok(())
    }
}
