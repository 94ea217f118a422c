//! The start of a session: the lock, then whatever the run before left undone.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use terrane_base::Diagnostic;
use terrane_state::State;

use super::writer::Writer;
use super::{Session, Shared};
use crate::lease::HeldLock;
use crate::{CONFLICT, Holder, Lease, LockInfo, LockOptions, Locking, Result, Workspace};

#[derive(Clone, Debug)]
pub struct SessionOptions {
    /// The command, as the lock and the history name it: `apply`, `state rm`.
    pub operation: String,
    /// Nothing for `-lock=false`.
    pub lock: Option<LockOptions>,
    /// Where to keep the state as it was, before the first write.
    pub backup: Option<PathBuf>,
    /// Without it, records are durable only from the next snapshot on.
    pub journal: bool,
    /// The caller will put another state in this one's place, so a rescued state is no reason to stop.
    pub overwrites: bool,
    /// A ruined state counts as one that holds nothing. Its bytes still go to the backup.
    pub accepts_ruin: bool,
}

impl SessionOptions {
    pub fn new(operation: &str) -> Self {
        let lock = Some(LockOptions::default());
        Self { operation: operation.into(), lock, backup: None, journal: true, overwrites: false, accepts_ruin: false }
    }
}

impl Workspace {
    /// Takes the lock and reads the state. Nothing is written unless an earlier run left work to recover.
    pub fn open(&self, options: &SessionOptions) -> Result<Session> {
        let mut info = LockInfo::new(&options.operation, self.store.lock_path());
        let (mut lock, mut took_over) = (None, false);
        if let Some(locking) = options.lock.filter(|_| self.store.locking() != Locking::None) {
            info.lease = (self.store.locking() == Locking::Lease).then(|| Lease::new(locking.lease));
            let acquired = self.acquire(&info, locking.timeout)?;
            lock = Some(HeldLock::new(self.store.clone(), info.clone(), acquired.asked));
            took_over = acquired.took_over;
        }
        let mut started = self.start(options, &info.id, lock.is_some(), took_over);
        // The holder that was taken for dead got one last write in. It has no lease, so it makes no other.
        if took_over && started.as_ref().is_err_and(|error| error.code == CONFLICT) {
            started = self.start(options, &info.id, true, true);
        }
        match started {
            Ok((writer, state)) => {
                Ok(Session(Arc::new(Shared::new(self.clone(), writer, state, lock, options.journal))))
            }
            Err(error) => {
                lock.iter().filter_map(|lock| lock.release().err()).for_each(|error| self.observer.warn(error));
                Err(error)
            }
        }
    }

    fn start(&self, options: &SessionOptions, lock_id: &str, locked: bool, took_over: bool) -> Result<(Writer, State)> {
        let mut loaded = self.load(options.accepts_ruin)?;
        let mut state = loaded.settled();
        let mut warnings = std::mem::take(&mut loaded.warnings);
        if !locked && !loaded.journal.is_empty() {
            warnings.extend(self.holder()?.as_ref().map(still_held));
        }
        let stored_serial = loaded.stored.as_ref().map_or(0, |stored| stored.state.serial);
        let (mut redundant, mut superseded) = (Vec::new(), false);
        for (path, rescued) in self.rescued(&state.lineage) {
            if rescued.same_for_peers(&state) {
                redundant.push(path);
            } else if rescued.serial <= stored_serial {
                warnings.push(diverged(&path));
                if !options.overwrites && self.doubt_rescued(&path, &rescued, &mut state) {
                    state.serial = stored_serial.saturating_add(1);
                }
            } else if options.overwrites {
                superseded = true;
            } else {
                return Err(not_pushed(&path));
            }
        }
        if let Some(stored) = loaded.stored.as_ref().filter(|_| superseded) {
            // The rescued state holds all that the journal does, and must still count as the newer.
            state = stored.state.clone();
            warnings.clear();
        }
        let mut writer = Writer::new(self.clone(), loaded, options, lock_id.into());
        if options.lock.is_some() && writer.stored.as_ref().is_some_and(|stored| !stored.outdated) {
            writer.reseal_copies();
        }
        if locked && !superseded {
            let is_first = writer.stored.is_none() && (took_over || !state.notes.is_empty());
            if state.serial != stored_serial || is_first {
                writer.number(&mut state);
                writer.store_recovered(state.clone())?;
            } else if took_over {
                writer.fence()?;
            }
            writer.clear_journal();
            warnings.extend(redundant.iter().filter(|path| std::fs::remove_file(path).is_ok()).map(|path| {
                Diagnostic::warning("rescue-removed", "A rescued state is no longer needed").detail(format!(
                    "The stored state holds all that {} did, so that file was removed.",
                    path.display()
                ))
            }));
        } else if took_over {
            writer.fence()?;
        }
        warnings.into_iter().for_each(|warning| self.observer.warn(warning));
        Ok((writer, state))
    }
}

fn still_held(holder: &Holder) -> Diagnostic {
    Diagnostic::warning("lock-ignored", "Another run holds the state lock")
        .detail(format!(
            "{} has it, and has written a journal. If that run is alive, what is called recovered or in doubt here is its work in progress.",
            holder.who()
        ))
        .help("To wait for it, use -lock-timeout=10m in place of -lock=false.")
}

fn not_pushed(path: &Path) -> Diagnostic {
    let path = path.display();
    Diagnostic::error("rescued-state", "An earlier run could not store its state")
        .detail(format!(
            "{path} is newer than the stored state. Going on without it would create its objects a second time."
        ))
        .help(format!("Store it, then run this command again:\n  terrane state push {path}"))
        .help("If it is not wanted, delete the file.")
}

fn diverged(path: &Path) -> Diagnostic {
    let path = path.display();
    Diagnostic::warning("rescued-state", "An earlier run could not store its state")
        .detail(format!("It saved {path}, and the stored state has been written since. The file may name objects that the state does not."))
        .help(format!("Compare the two, import what is missing, then delete the file:\n  terrane state diff {path}"))
}
