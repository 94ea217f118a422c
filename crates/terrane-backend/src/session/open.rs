//! The start of a session: the lock, then whatever the run before left undone.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use terrane_base::{Code, Diagnostic, shell_word};
use terrane_state::State;

use super::writer::Writer;
use super::{Session, Shared};
use crate::lease::HeldLock;
use crate::recovery::IfDamaged;
use crate::{Holder, Lease, LockInfo, LockOptions, Locking, Result, StoreError, StoreResult, Workspace};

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
    /// A damaged state counts as one that holds nothing. Its bytes still go to the backup.
    pub accepts_damaged_state: bool,
}

impl SessionOptions {
    pub fn new(operation: &str) -> Self {
        let lock = Some(LockOptions::default());
        Self {
            operation: operation.into(),
            lock,
            backup: None,
            journal: true,
            overwrites: false,
            accepts_damaged_state: false,
        }
    }
}

/// How a session came by the lock.
#[derive(Clone, Copy, PartialEq)]
enum Hold {
    Unlocked,
    Locked,
    /// From a run that was taken for dead, and may still have a write on its way.
    TakenOver,
}

impl Workspace {
    /// Takes the lock and reads the state. Nothing is written unless an earlier run left work to recover.
    pub fn open(&self, options: &SessionOptions) -> Result<Session> {
        let mut info = LockInfo::new(&options.operation, self.store.lock_path());
        let (mut lock, mut hold) = (None, Hold::Unlocked);
        if let Some(locking) = options.lock
            && self.store.locking() != Locking::None
        {
            if self.store.locking() == Locking::Lease {
                info.lease = Some(Lease::new(locking.lease));
            }
            let acquired = self.acquire(&info, locking.timeout)?;
            lock = Some(HeldLock::new(self.store.clone(), info.clone(), acquired.asked));
            hold = if acquired.took_over { Hold::TakenOver } else { Hold::Locked };
        }
        let mut started = self.start(options, &info.id, hold);
        // The holder that was taken for dead got one last write in. It has no lease, so it makes no other.
        if hold == Hold::TakenOver && matches!(started, Err(StoreError::Conflict { .. })) {
            started = self.start(options, &info.id, hold);
        }
        match started {
            Ok((writer, state)) => {
                Ok(Session(Arc::new(Shared::new(self.clone(), writer, state, lock, options.journal))))
            }
            Err(error) => {
                if let Some(Err(unreleased)) = lock.map(|lock| lock.release()) {
                    self.observer.warn(unreleased);
                }
                Err(error.into())
            }
        }
    }

    fn start(&self, options: &SessionOptions, lock_id: &str, hold: Hold) -> StoreResult<(Writer, State)> {
        let (locked, took_over) = (hold != Hold::Unlocked, hold == Hold::TakenOver);
        let if_damaged = if options.accepts_damaged_state { IfDamaged::TakeAsEmpty } else { IfDamaged::Fail };
        let mut loaded = self.load(if_damaged).map_err(Diagnostic::from)?;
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
                if options.overwrites {
                    continue;
                }
                let has_new_doubts = self.doubt_rescued(&path, &rescued, &mut state);
                if has_new_doubts {
                    state.serial = stored_serial.saturating_add(1);
                }
            } else if options.overwrites {
                superseded = true;
            } else {
                return Err(not_pushed(&path).into());
            }
        }
        if superseded && let Some(stored) = &loaded.stored {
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
            for path in &redundant {
                if std::fs::remove_file(path).is_ok() {
                    warnings.push(rescue_removed(path));
                }
            }
        } else if took_over {
            writer.fence()?;
        }
        warnings.into_iter().for_each(|warning| self.observer.warn(warning));
        Ok((writer, state))
    }
}

fn rescue_removed(path: &Path) -> Diagnostic {
    Diagnostic::warning(Code::RescueRemoved, "A rescued state is no longer needed")
        .detail(format!("The stored state holds all that {} did, so that file was removed.", path.display()))
}

fn still_held(holder: &Holder) -> Diagnostic {
    Diagnostic::warning(Code::LockIgnored, "Another run holds the state lock")
        .detail(format!(
            "{} has it, and has written a journal. If that run is alive, what is called recovered or in doubt here is its work in progress.",
            holder.who()
        ))
        .help("To wait for it, use -lock-timeout=10m in place of -lock=false.")
}

fn not_pushed(path: &Path) -> Diagnostic {
    let path = path.display();
    Diagnostic::error(Code::RescuedState, "An earlier run could not store its state")
        .detail(format!(
            "{path} is newer than the stored state. Going on without it would create its objects a second time."
        ))
        .help(format!("Store it, then run this command again:\n  terrane state push {}", shell_word(&path)))
        .help("If it is not wanted, delete the file.")
}

fn diverged(path: &Path) -> Diagnostic {
    let path = path.display();
    Diagnostic::warning(Code::RescuedState, "An earlier run could not store its state")
        .detail(format!("It saved {path}, and the stored state has been written since. The file may name objects that the state does not."))
        .help(format!("Compare the two, import what is missing, then delete the file:\n  terrane state diff {}", shell_word(&path)))
}
