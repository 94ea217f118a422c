//! One state, with all that is needed to read it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use terrane_base::Diagnostic;
use terrane_state::State;
use terrane_state::encryption::Encryption;
use terrane_state::file::ReadError;

use crate::recovery::IfDamaged;
use crate::{Directory, Result, SideFiles, Store};

/// How a workspace reaches the user while it works.
pub trait Observer: Send + Sync {
    fn warn(&self, warning: Diagnostic);

    /// One line about what is being waited for.
    fn progress(&self, message: &str);

    /// Whether the user has asked to stop.
    fn interrupted(&self) -> bool;
}

#[derive(Clone)]
pub struct Workspace {
    pub store: Arc<dyn Store>,
    pub encryption: Encryption,
    pub observer: Arc<dyn Observer>,
    /// Holds the journal when the store does not.
    pub spare: Arc<Directory>,
    /// Where a state that the store would not take is saved.
    pub rescue_dir: PathBuf,
    /// How many snapshots to keep as copies beside the state.
    pub copies: usize,
}

/// Where a side file is kept.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Location {
    Store,
    /// In [`Workspace::spare`].
    Spare,
}

const SILENCE_BEFORE_A_NOTICE: Duration = Duration::from_secs(10);

impl Workspace {
    /// The state with its journal replayed. It takes no lock and writes nothing.
    pub fn read(&self) -> Result<Option<State>> {
        Ok(self.try_read()?)
    }

    /// As [`Self::read`], for a caller that needs to know what is wrong with a state that cannot be read.
    pub fn try_read(&self) -> Result<Option<State>, ReadError> {
        let loaded = self.load(IfDamaged::Fail)?;
        let Some(mut state) = loaded.recovered.clone() else { return Ok(None) };
        let unsettled = loaded.stored.as_ref().is_none_or(|stored| !stored.state.same_content(&state));
        // While a run holds the lock, the journal and what is in flight are its work in progress.
        if (unsettled || !state.notes.in_flight.is_empty() || !loaded.warnings.is_empty()) && self.holder()?.is_none() {
            state = loaded.settled();
            loaded.warnings.into_iter().for_each(|warning| self.observer.warn(warning));
        }
        Ok(Some(state))
    }

    /// Removes the state, with its journal and copies.
    pub fn delete(&self) -> Result<()> {
        self.awaiting("the state's removal", || {
            self.store.delete()?;
            for (_, side_files) in self.all_side_files() {
                match side_files.list("") {
                    Err(error) if error.is_denied() => {}
                    entries => side_files.remove(&entries?.into_iter().map(|entry| entry.name).collect::<Vec<_>>())?,
                }
            }
            Ok(())
        })
    }

    pub(crate) fn side_files_in(&self, location: Location) -> Option<&dyn SideFiles> {
        match location {
            Location::Store => self.store.side_files(),
            Location::Spare => Some(&*self.spare),
        }
    }

    pub(crate) fn all_side_files(&self) -> impl Iterator<Item = (Location, &dyn SideFiles)> {
        [Location::Store, Location::Spare]
            .into_iter()
            .filter_map(|location| Some((location, self.side_files_in(location)?)))
    }

    pub(crate) fn awaiting<T>(&self, what: &str, request: impl FnOnce() -> T) -> T {
        if self.store.is_remote() { awaiting(&*self.observer, what, &self.store.place(), request) } else { request() }
    }
}

/// Runs a request to a store, and tells the user while it goes unanswered.
pub fn awaiting<T>(observer: &dyn Observer, what: &str, place: &str, request: impl FnOnce() -> T) -> T {
    let (running, finished) = mpsc::channel::<()>();
    let start = Instant::now();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while finished.recv_timeout(SILENCE_BEFORE_A_NOTICE) == Err(RecvTimeoutError::Timeout) {
                let seconds = start.elapsed().as_secs();
                observer.progress(&format!("Still waiting for {what}: {place} has not answered in {seconds}s."));
            }
        });
        let _running = running;
        request()
    })
}
