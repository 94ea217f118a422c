//! What each kind of store provides.

use std::path::Path;
use std::sync::Arc;

use terrane_base::Diagnostic;

use crate::{Holder, LockInfo, Result};

/// The code of an error that says the store refused a request for lack of permission.
pub const DENIED: &str = "store-denied";
/// The code of [`conflict`].
pub const CONFLICT: &str = "state-conflict";

pub trait Backend: Send + Sync {
    /// The workspaces other than the default one, in any order.
    fn workspaces(&self) -> Result<Vec<String>>;

    fn has_workspaces(&self) -> bool {
        true
    }

    /// Makes no request and creates nothing.
    fn store(&self, workspace: &str) -> Result<Arc<dyn Store>>;
}

/// What ends a lock whose holder has died.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locking {
    /// There is no lock.
    None,
    /// It ends with the holder's process or connection.
    Process,
    /// It is taken over once its heartbeat has stopped for a lease.
    Lease,
    /// Only `force-unlock`.
    Manual,
}

/// One workspace's state and lock.
pub trait Store: Send + Sync {
    /// Where the state is, for messages and lock information. It holds no credential.
    fn place(&self) -> String;

    /// The state's name in lock information, where the peers give it another than its place.
    fn lock_path(&self) -> String {
        self.place()
    }

    /// The file that a local store writes.
    fn file(&self) -> Option<&Path> {
        None
    }

    fn is_remote(&self) -> bool {
        self.file().is_none()
    }

    /// The stored bytes. The store remembers their version for [`Store::write`].
    fn read(&self) -> Result<Option<Vec<u8>>>;

    /// Replaces the state at one stroke. Where the store can tell, it fails with [`conflict`] if the state is no
    /// longer the one last read or written through `self`.
    fn write(&self, bytes: &[u8], operation: &str) -> Result<()>;

    fn delete(&self) -> Result<()>;

    fn locking(&self) -> Locking;

    /// Takes the lock, or returns who has it.
    fn try_lock(&self, info: &LockInfo) -> Result<Option<Holder>>;

    fn holder(&self) -> Result<Option<Holder>>;

    /// Releases the lock that `self` took, unless it has passed to someone else.
    fn unlock(&self) -> Result<()>;

    /// Removes someone else's lock.
    fn break_lock(&self, holder: &Holder) -> Result<()>;

    /// With [`Locking::Process`]: an error if the connection that holds the lock has ended.
    fn still_locked(&self) -> Result<()> {
        Ok(())
    }

    /// With [`Locking::Lease`]: rewrites the lock that `self` holds, or says that it no longer does.
    fn renew(&self, _info: &LockInfo) -> Result<bool> {
        Ok(true)
    }

    /// With [`Locking::Lease`]: takes the lock if it is still exactly as `holder` shows it.
    fn take_over(&self, _holder: &Holder, _info: &LockInfo) -> Result<bool> {
        Ok(false)
    }

    /// The place beside the state for the journal and for copies, if the store has one.
    fn shelf(&self) -> Option<&dyn Shelf>;

    /// The versions of the state that the store itself keeps, newest first.
    fn versions(&self) -> Result<Vec<Entry>> {
        Ok(Vec::new())
    }

    /// One of [`Store::versions`], with the operation that wrote it if that is known.
    fn read_version(&self, _name: &str) -> Result<Option<(Vec<u8>, Option<String>)>> {
        Ok(None)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub modified: Option<jiff::Timestamp>,
}

/// Named files. Names hold only letters, digits, dots and dashes.
pub trait Shelf: Send + Sync {
    fn place_of(&self, name: &str) -> String;

    /// Ordered by name.
    fn list(&self, prefix: &str) -> Result<Vec<Entry>>;

    fn get(&self, name: &str) -> Result<Option<Vec<u8>>>;

    fn put(&self, name: &str, bytes: &[u8]) -> Result<()>;

    /// Removes files, and passes over those that are gone.
    fn remove(&self, names: &[String]) -> Result<()>;

    /// Durably adds a part to a log, and returns the name of the file that holds it.
    fn append(&self, log: &str, sequence: u64, bytes: &[u8]) -> Result<String> {
        let name = format!("{log}.{sequence:08}");
        self.put(&name, bytes).map(|()| name)
    }
}

/// The error for a write that would have overwritten someone else's.
pub fn conflict(place: &str) -> Diagnostic {
    Diagnostic::error(CONFLICT, "The state was changed by another run")
        .detail(format!("{place} is no longer the state that this run read, so it was not overwritten."))
}
