//! The states of a test file. They live in memory, and the host keeps a copy of each one's real objects.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use terrane_base::addr::ObjectAddr;
use terrane_base::{Diagnostic, Name};
use terrane_config::TestFile;
use terrane_state::{Action, MemoryRecorder, Record, Recorder, State, Ticket};
use terrane_value::Value;

use super::Host;
use super::clean_up::Origin;
use super::mock::is_mocked;
use super::setup::Setup;
use super::stand_ins::StandIns;
use crate::{Change, Plan};

pub(super) struct TestState<'a> {
    host: &'a dyn Host,
    pub key: &'a str,
    memory: MemoryRecorder,
    pub history: Mutex<History>,
    exceptions: Mutex<Exceptions>,
    /// Whether the host's copy may be behind.
    changed: AtomicBool,
    /// Whether the host has a copy. It is locked while the host writes.
    is_kept: Mutex<bool>,
}

/// Where the state in memory is no guide to what the test must destroy.
#[derive(Default)]
struct Exceptions {
    /// What mocks are about to make, which can never be in doubt.
    mocked: FxHashSet<ObjectAddr>,
    /// The real objects that a mock is about to update, as they really are.
    unchanged: Vec<Record>,
    /// What `import` blocks brought in, which the test did not make.
    imported: FxHashSet<ObjectAddr>,
}

pub(super) struct History {
    /// That of each run which has applied to the state, oldest first.
    pub setups: Vec<Setup>,
    pub origin: Origin,
}

impl<'a> TestState<'a> {
    pub fn new(host: &'a dyn Host, file: &TestFile, key: &'a str) -> Self {
        let history = Mutex::new(History { setups: Vec::new(), origin: Origin::new(&file.path) });
        let (memory, exceptions, changed, is_kept) = Default::default();
        Self { host, key, memory, history, exceptions, changed, is_kept }
    }

    /// Notes a run that is about to apply, and the outputs that it could see.
    pub fn begin(&self, name: &Name, position: usize, setup: Setup, outputs: &BTreeMap<usize, Value>) {
        let history = &mut *self.history.lock();
        history.setups.push(setup);
        history.origin.runs.push((position, name.clone()));
        history.origin.outputs = outputs.clone();
    }

    /// Takes note of a plan that is about to be applied, and warns of the real objects that it imports.
    pub fn prepare(&self, plan: &Plan, stand_ins: &StandIns) -> Option<Diagnostic> {
        let (exceptions, mut imports) = (&mut *self.exceptions.lock(), String::new());
        exceptions.mocked.clear();
        for Change { addr, provider, action, importing, .. } in &plan.changes {
            let real = plan.prior_state.object(addr).filter(|object| !is_mocked(&object.private));
            if stand_ins.script(&addr.instance, &provider.config).is_some() {
                exceptions.mocked.insert(addr.clone());
                exceptions.unchanged.extend(real.filter(|_| *action == crate::Action::Update).map(|object| {
                    Record::Set { addr: addr.clone(), object: object.clone(), provider: provider.clone(), depose: None }
                }));
            }
            if action.creates() {
                exceptions.imported.remove(addr);
            } else if importing.is_some() && real.is_some() && !provider.config.source.is_builtin() {
                exceptions.imported.insert(addr.clone());
                imports += &format!("\n  {addr}");
            }
        }
        (!imports.is_empty()).then(|| {
            Diagnostic::warning("test-imports", "The test imports real objects")
                .detail(format!("It did not make these, so it will not destroy them:{imports}"))
                .help("To keep the test away from them, give each an `override_resource` block.")
        })
    }

    /// Gives the state as the run left it, and takes back what mocks did to real objects.
    pub fn end(&self) -> State {
        let state = self.memory.state();
        self.exceptions.lock().unchanged.drain(..).for_each(|record| _ = self.memory.append(record));
        state
    }

    /// Drops the imported objects, so that a destroy leaves them alone.
    pub fn forget_imported(&self) {
        self.exceptions.lock().imported.drain().for_each(|addr| _ = self.memory.append(Record::Remove { addr }));
    }

    /// Takes up a state that the host has kept.
    pub fn resume(&self, mut state: State) -> Result<(), Diagnostic> {
        *self.is_kept.lock() = true;
        state.outputs.clear();
        // The user has been told of the creates in doubt, and no destroy can settle them.
        state.notes.in_doubt.clear();
        self.memory.replace(state)
    }

    /// The real objects that the test made, and the creates that are in doubt.
    fn real_part(&self) -> State {
        let (mut all, mut real, exceptions) = (self.memory.state(), State::default(), self.exceptions.lock());
        exceptions.unchanged.iter().for_each(|record| all.apply(record));
        exceptions.imported.iter().for_each(|addr| _ = all.remove_object(addr));
        for (addr, object) in
            all.objects().filter(|(addr, it)| addr.instance.resource.is_managed() && !is_mocked(&it.private))
        {
            all.provider(&addr.instance).iter().for_each(|provider| real.set_object(&addr, object.clone(), provider));
        }
        let open = all.notes.in_flight.into_iter().chain(all.notes.in_doubt);
        real.notes.in_doubt = open.filter(|(_, intent)| intent.action == Action::Create).collect();
        real
    }

    /// The real objects that exist or may exist.
    pub fn left(&self) -> Vec<ObjectAddr> {
        let real = self.real_part();
        let doubtful = real.notes.in_doubt.keys().filter(|addr| real.object(addr).is_none()).cloned();
        real.objects().map(|(addr, _)| addr).chain(doubtful).collect()
    }

    fn store(&self) -> Result<(), Diagnostic> {
        let mut is_kept = self.is_kept.lock();
        if !self.changed.swap(false, Ordering::SeqCst) {
            return Ok(());
        }
        let mut real = self.real_part();
        let is_needed = !real.is_empty() || !real.notes.in_doubt.is_empty();
        if is_needed || *is_kept {
            self.history.lock().origin.write(&mut real);
            self.host
                .keep(self.key, is_needed.then_some(&real))
                .inspect_err(|_| self.changed.store(true, Ordering::SeqCst))?;
            *is_kept = is_needed;
        }
        Ok(())
    }
}

impl Recorder for TestState<'_> {
    fn append(&self, record: Record) -> Ticket {
        let matters = match &record {
            Record::Set { addr, object, .. } => addr.instance.resource.is_managed() && !is_mocked(&object.private),
            Record::Remove { .. } | Record::Failed { .. } => *self.is_kept.lock(),
            Record::Intent { addr, .. } if self.exceptions.lock().mocked.contains(addr) => return Ticket(0),
            Record::Intent { intent, .. } => intent.action == Action::Create,
            _ => false,
        };
        let ticket = self.memory.append(record);
        self.changed.fetch_or(matters, Ordering::SeqCst);
        ticket
    }

    fn wait(&self, _: Ticket) -> Result<(), Diagnostic> {
        self.store()
    }

    fn state(&self) -> State {
        self.memory.state()
    }

    fn replace(&self, state: State) -> Result<(), Diagnostic> {
        self.memory.replace(state)
    }

    fn checkpoint(&self) -> Result<(), Diagnostic> {
        self.changed.store(true, Ordering::SeqCst);
        self.store()
    }

    fn health(&self) -> Result<(), Diagnostic> {
        Ok(())
    }
}
