//! How a run locks its state, and which files it uses in place of the backend's.

use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone)]
pub struct StateOptions {
    pub lock: bool,
    /// How long to wait for a lock that another run holds.
    pub lock_timeout: Duration,
    pub files: StateFiles,
}

impl Default for StateOptions {
    fn default() -> Self {
        Self { lock: true, lock_timeout: Duration::ZERO, files: StateFiles::default() }
    }
}

/// Files in place of the local backend's own.
#[derive(Clone, Default)]
pub struct StateFiles {
    /// The state to read, and to write unless there is a `state_out`.
    pub state: Option<PathBuf>,
    pub state_out: Option<PathBuf>,
    pub backup: Backup,
}

/// Where the state as it was is kept, before the first write.
#[derive(Clone, Default)]
pub enum Backup {
    /// Wherever the operation keeps it.
    #[default]
    Usual,
    File(PathBuf),
    Nowhere,
}

/// What an edit by hand may do that others may not.
#[derive(Clone, Copy, Default)]
pub struct EditOptions {
    /// Another state will be put in this one's place, so a rescued state is no reason to stop.
    pub overwrites: bool,
    /// A damaged state counts as one that holds nothing.
    pub accepts_damaged_state: bool,
}
