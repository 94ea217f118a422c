//! One run's hold on a state: its lock, and the [`Recorder`] that makes the run's work durable.
//!
//! Records queue in memory, and one thread stores all that are waiting as a group. No request to the store is made
//! with the queue locked, so the state can always be had, and saved locally, while the store is silent.
//!
//! Each record has a ticket, and three counts of them only rise: `appended`, `durable` (in the journal or a snapshot)
//! and `saved` (in a snapshot or a rescued state). A caller that waits for a ticket goes on only once it is durable and
//! the lock is still held. After a failure nothing more counts as durable until a snapshot is stored. Closing stores a
//! last snapshot, or else saves the state locally.

mod open;
mod writer;

use std::path::PathBuf;
use std::sync::{Arc, Once, mpsc};
use std::time::{Duration, Instant};

pub use open::SessionOptions;
use parking_lot::{Condvar, Mutex};
use terrane_base::{Code, Diagnostic, shell_word};
use terrane_state::{Record, Recorder, State, Ticket};
use writer::Writer;

use crate::lease::HeldLock;
use crate::{Result, Workspace};

const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(20);
/// How long records that nobody waits for are held back, so that more can join their group.
const LOCAL_LINGER: Duration = Duration::from_millis(10);
const REMOTE_LINGER: Duration = Duration::from_millis(100);
/// How long an immediate stop waits for the store.
const ABORT_PATIENCE: Duration = Duration::from_secs(3);

/// Dropping it closes it.
pub struct Session(Arc<Shared>);

struct Shared {
    workspace: Workspace,
    lock: Option<HeldLock>,
    /// Callers that doubt the lock ask in turn, so that one request and one notice serve them all.
    checking: Mutex<()>,
    journal: bool,
    /// Taken before `queue` where both are.
    writer: Mutex<Writer>,
    queue: Mutex<Queue>,
    /// There is work for the background thread.
    work: Condvar,
    /// `durable` or `failure` has changed.
    progress: Condvar,
    background: Once,
    closed: Mutex<bool>,
}

#[derive(Default)]
struct Queue {
    /// Its lineage and serial are those of the last snapshot.
    state: State,
    pending: Vec<Record>,
    appended: u64,
    /// The highest ticket that someone waits for.
    wanted: u64,
    /// How many callers have begun to wait since the last group was taken.
    waiting: usize,
    /// How many of those were waiting when that group became durable.
    late: usize,
    durable: u64,
    /// The highest ticket that a snapshot or a rescued state holds.
    saved: u64,
    failure: Option<Diagnostic>,
    closing: bool,
    /// The state before the first record, until it is known to be stored: a journal needs a snapshot to follow.
    base: Option<State>,
}

impl Session {
    pub fn workspace(&self) -> &Workspace {
        &self.0.workspace
    }

    /// Whether the store holds a state.
    pub fn exists(&self) -> bool {
        self.0.writer.lock().stored.is_some()
    }

    /// Where the state as it was has been saved, if it has.
    pub fn backup(&self) -> Option<PathBuf> {
        self.0.writer.lock().backed_up.clone()
    }

    /// Stores a state from elsewhere under its own lineage. Within one lineage the serial never falls.
    pub fn overwrite(&self, mut state: State) -> Result<()> {
        let mut writer = self.0.writer.lock();
        self.0.check_lock()?;
        let stored = writer.stored.as_ref().map(|stored| &stored.state);
        let behind = stored.is_some_and(|stored| stored.lineage == state.lineage && stored.serial >= state.serial);
        let needs_number = behind || state.lineage.is_empty();
        let needs_storing = if needs_number { writer.number(&mut state) } else { true };
        if needs_storing {
            writer.snapshot(state.clone())?;
        }
        writer.clear_journal();
        let mut queue = self.0.queue.lock();
        (queue.state, queue.base) = (state, None);
        Ok(())
    }

    /// Stores what is not stored yet and releases the lock. A state that the store will not take is saved locally.
    pub fn close(&self) -> Result<()> {
        self.0.close()
    }

    /// What to call just before the process ends in haste. It closes the session, but waits only briefly for the store.
    pub fn abort_handle(&self) -> impl Fn() -> Result<()> + Send + Sync + use<> {
        let shared = self.0.clone();
        move || {
            let (done, result) = mpsc::channel();
            let closer = shared.clone();
            std::thread::spawn(move || done.send(closer.close()));
            result.recv_timeout(ABORT_PATIENCE).unwrap_or_else(|_| {
                let detail = format!("{} did not answer before terrane was stopped.", shared.workspace.store.place());
                Err(shared.rescue(Diagnostic::error(Code::StoreSilent, "The state store is silent").detail(detail)))
            })
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            self.0.workspace.observer.warn(error);
        }
    }
}

impl Recorder for Session {
    fn append(&self, record: Record) -> Ticket {
        self.0.background.call_once(|| {
            let shared = self.0.clone();
            let spawned = terrane_base::roomy_thread().spawn(move || shared.run());
            if let Err(error) = spawned {
                self.0.fail(
                    Diagnostic::error(Code::JournalThread, "The journal cannot be started").detail(error.to_string()),
                );
            }
        });
        let mut queue = self.0.queue.lock();
        queue.state.apply(&record);
        queue.pending.push(record);
        queue.appended += 1;
        if queue.pending.len() == 1 {
            self.0.work.notify_one();
        }
        Ticket(queue.appended)
    }

    fn wait(&self, Ticket(ticket): Ticket) -> Result<()> {
        if self.0.journal {
            let mut queue = self.0.queue.lock();
            if queue.durable < ticket {
                queue.wanted = queue.wanted.max(ticket);
                queue.waiting += 1;
                self.0.work.notify_one();
            }
            self.0.progress.wait_while(&mut queue, |queue| queue.durable < ticket && queue.failure.is_none());
            if queue.durable < ticket
                && let Some(failure) = &queue.failure
            {
                return Err(failure.clone());
            }
        }
        // A record stored after the lease ran out may be one that the next holder never saw.
        self.0.check_lock()
    }

    fn state(&self) -> State {
        self.0.queue.lock().state.clone()
    }

    fn replace(&self, mut state: State) -> Result<()> {
        let mut writer = self.0.writer.lock();
        self.0.flush(&mut writer);
        self.0.store(&mut writer, &mut state)?;
        writer.unwritten.clear();
        let mut queue = self.0.queue.lock();
        (queue.state, queue.base, queue.saved) = (state, None, queue.appended);
        Ok(())
    }

    fn checkpoint(&self) -> Result<()> {
        self.0.checkpoint(&mut self.0.writer.lock())
    }

    fn health(&self) -> Result<()> {
        let failure = self.0.queue.lock().failure.clone();
        failure.map_or_else(|| self.0.check_lock(), Err)
    }
}

impl Shared {
    fn new(workspace: Workspace, writer: Writer, state: State, lock: Option<HeldLock>, journal: bool) -> Self {
        Self {
            workspace,
            lock,
            checking: Mutex::new(()),
            journal,
            writer: Mutex::new(writer),
            queue: Mutex::new(Queue { base: Some(state.clone()), state, ..Queue::default() }),
            work: Condvar::new(),
            progress: Condvar::new(),
            background: Once::new(),
            closed: Mutex::new(false),
        }
    }

    /// The background thread.
    fn run(&self) {
        let is_remote = self.workspace.store.is_remote();
        let linger = if is_remote { REMOTE_LINGER } else { LOCAL_LINGER };
        // Callers that a group has released soon wait again. Giving them as long as a request takes keeps them in
        // one group, and a caller that is alone is never held back.
        let (mut expected, mut patience) = (0, Duration::ZERO);
        loop {
            let due = self.writer.lock().last_snapshot + SNAPSHOT_INTERVAL;
            let mut queue = self.queue.lock();
            self.work.wait_while_until(&mut queue, |queue| queue.pending.is_empty() && !queue.closing, due);
            self.work.wait_while_for(&mut queue, |queue| queue.wanted <= queue.durable && !queue.closing, linger);
            self.work.wait_while_for(&mut queue, |queue| queue.waiting < expected && !queue.closing, patience);
            if queue.closing {
                return;
            }
            let unsaved = queue.saved < queue.appended;
            let (served, start) = (std::mem::take(&mut queue.waiting), Instant::now());
            drop(queue);
            let mut writer = self.writer.lock();
            if Instant::now() < writer.last_snapshot + SNAPSHOT_INTERVAL {
                self.flush(&mut writer);
                if is_remote {
                    (expected, patience) = (served + self.queue.lock().late, start.elapsed().min(REMOTE_LINGER));
                }
                continue;
            }
            if unsaved {
                self.checkpoint(&mut writer).unwrap_or_else(|error| self.fail(error));
            }
            writer.last_snapshot = Instant::now();
        }
    }

    /// Stores the pending records in the journal.
    fn flush(&self, writer: &mut Writer) {
        let (records, through) = {
            let mut queue = self.queue.lock();
            (std::mem::take(&mut queue.pending), queue.appended)
        };
        self.store_group(writer, records, through);
    }

    fn store_group(&self, writer: &mut Writer, records: Vec<Record>, through: u64) {
        if records.is_empty() || !self.journal {
            return;
        }
        writer.unwritten.extend(records);
        let base = self.queue.lock().base.clone();
        let stored = base.map_or(Ok(()), |mut base| self.store(writer, &mut base));
        match stored.and_then(|()| Ok(writer.append()?)) {
            Ok(()) => {
                let mut queue = self.queue.lock();
                // After a failure the journal may lack a group, and then only a snapshot makes anything durable.
                if queue.failure.is_none() {
                    queue.durable = through;
                }
                queue.late = queue.waiting;
                self.progress.notify_all();
            }
            Err(error) => self.fail(error),
        }
    }

    fn checkpoint(&self, writer: &mut Writer) -> Result<()> {
        let (records, through, mut state) = {
            let mut queue = self.queue.lock();
            (std::mem::take(&mut queue.pending), queue.appended, queue.state.clone())
        };
        // The journal is completed first, so that one which outlives its snapshot shows no intent left open.
        self.store_group(writer, records, through);
        self.store(writer, &mut state)?;
        writer.unwritten.clear();
        {
            let mut queue = self.queue.lock();
            (queue.durable, queue.saved) = (through, through);
            self.progress.notify_all();
        }
        // A peer would drop the snapshot's note of what is in flight, so the next journal starts with the creates.
        let creates = state.notes.creates_in_flight();
        let intents = creates.map(|(addr, intent)| Record::Intent { addr: addr.clone(), intent: intent.clone() });
        self.store_group(writer, intents.collect(), through);
        Ok(())
    }

    /// Makes `state` the stored snapshot, if it is not that already, and clears the journal.
    fn store(&self, writer: &mut Writer, state: &mut State) -> Result<()> {
        if writer.number(state) {
            self.check_lock()?;
            writer.snapshot(state.clone())?;
        }
        let mut queue = self.queue.lock();
        (queue.state.lineage, queue.state.serial, queue.base) = (state.lineage.clone(), state.serial, None);
        drop(queue);
        writer.clear_journal();
        Ok(())
    }

    fn check_lock(&self) -> Result<()> {
        let Some(lock) = self.lock.as_ref().filter(|lock| !lock.is_leased()) else { return Ok(()) };
        let since = Instant::now();
        let _turn = self.checking.lock();
        self.workspace.awaiting("the state lock", || lock.check(since))
    }

    fn fail(&self, error: Diagnostic) {
        self.queue.lock().failure.get_or_insert(error);
        self.progress.notify_all();
    }

    fn close(&self) -> Result<()> {
        let mut closed = self.closed.lock();
        if *closed {
            return Ok(());
        }
        *closed = true;
        self.queue.lock().closing = true;
        self.work.notify_one();
        let mut writer = self.writer.lock();
        let unsaved = {
            let mut queue = self.queue.lock();
            // An operation whose provider died, or that an immediate stop cuts off, will have no outcome.
            if !queue.state.notes.in_flight.is_empty() {
                queue.state.notes.abandon_in_flight();
                queue.appended += 1;
            }
            queue.saved < queue.appended
        };
        let stored = if unsaved { self.checkpoint(&mut writer) } else { Ok(()) };
        self.fail(Diagnostic::error(Code::SessionClosed, "The state is closed").detail("The run is ending."));
        let stored = stored.map(|()| writer.finish()).map_err(|error| self.rescue(error));
        let released =
            self.lock.iter().try_for_each(|lock| self.workspace.awaiting("the lock's release", || lock.release()));
        match (stored, released) {
            (Err(error), Err(lock)) => {
                Err(lock.help.iter().fold(error.help("The lock could not be released either."), Diagnostic::help))
            }
            (stored, released) => stored.and(released),
        }
    }

    /// Saves locally what the store did not take, and returns the error that says so.
    fn rescue(&self, cause: Diagnostic) -> Diagnostic {
        let mut state = {
            let mut queue = self.queue.lock();
            if queue.saved == queue.appended {
                return cause;
            }
            queue.saved = queue.appended;
            queue.state.clone()
        };
        state.serial = state.serial.saturating_add(1);
        state.notes.abandon_in_flight();
        let error = Diagnostic::error(Code::StateNotStored, "Failed to persist state to backend");
        let cause = format!("{}. {}", cause.summary, cause.detail);
        match self.workspace.rescue(&state) {
            Ok(path) => error
                .detail(format!("{cause}\n\nAll that this run did is saved in {}.", path.display()))
                .help("Once the cause is mended, run terrane again in this directory: it finds that file, and stores the work or says how.")
                .help(format!("From any other directory:\n  terrane state push {}", shell_word(path.display()))),
            Err(local) => {
                let queue = self.queue.lock();
                let kept = match queue.durable == queue.appended && self.journal {
                    true => "The journal holds all that this run did, and the next run recovers it.",
                    false => "The journal holds this run's work up to the failure. The next run recovers that, and names what was in flight as in doubt.",
                };
                error.detail(format!("{cause}\n\nIt could not be saved locally either: {}", local.detail)).help(kept)
            }
        }
    }
}
