//! A leased lock kept in cells that can be compared and swapped: lock files, or a DynamoDB item.
//!
//! A backend may have two cells, while a team moves from one kind to the other. The lock is then held in both.

use std::sync::Arc;

use parking_lot::Mutex;
use terrane_backend::{Holder, LockInfo, Locking};
use terrane_base::{Code, Diagnostic, shell_word};

use crate::Result;
use crate::bucket::{Bucket, Condition, Purpose};

pub trait Cell: Send + Sync {
    fn get(&self) -> Result<Option<Holder>>;

    /// The new version, or nothing if the cell is not at `expected`, where `None` is empty.
    fn swap(&self, expected: Option<&str>, info: &LockInfo) -> Result<Option<String>>;

    /// Says whether the cell is now empty.
    fn clear(&self, expected: &str) -> Result<bool>;
}

pub struct LockFile {
    pub bucket: Arc<dyn Bucket>,
    pub key: String,
}

impl Cell for LockFile {
    fn get(&self) -> Result<Option<Holder>> {
        Ok(self.bucket.get(&self.key, None)?.map(|blob| Holder::parse(&blob.bytes, blob.version)))
    }

    fn swap(&self, expected: Option<&str>, info: &LockInfo) -> Result<Option<String>> {
        let condition = expected.map_or(Condition::Absent, Condition::Version);
        self.bucket.put(&self.key, info.to_json().as_bytes(), condition, Purpose::Lock)
    }

    fn clear(&self, expected: &str) -> Result<bool> {
        self.bucket.delete(&self.key, Some(expected))
    }
}

pub struct CellLock {
    cells: Vec<Box<dyn Cell>>,
    held: Mutex<Held>,
}

/// The lock as this side holds it.
#[derive(Default)]
struct Held {
    id: String,
    /// One for each cell, or none while the lock is not held.
    versions: Vec<String>,
}

/// How often a cell that keeps changing is tried before it is reported as held.
const ATTEMPTS: usize = 5;

impl CellLock {
    pub fn new(cells: Vec<Box<dyn Cell>>) -> Self {
        Self { cells, held: Mutex::default() }
    }

    pub fn locking(&self) -> Locking {
        if self.cells.is_empty() { Locking::None } else { Locking::Lease }
    }

    pub fn holder(&self) -> Result<Option<Holder>> {
        self.cells.iter().find_map(|cell| cell.get().transpose()).transpose()
    }

    /// Fills every cell that is empty or still shows `dead`, or else fills none and returns who is in the way.
    pub fn acquire(&self, info: &LockInfo, dead: Option<&LockInfo>) -> Result<Option<Holder>> {
        let mut versions = Vec::new();
        for cell in &self.cells {
            match fill(&**cell, info, dead) {
                Ok(Ok(version)) => versions.push(version),
                obstacle => {
                    let freed = self.clear(&info.id, versions.len());
                    return obstacle.and_then(|obstacle| freed.map(|()| obstacle.err()));
                }
            }
        }
        *self.held.lock() = Held { id: info.id.clone(), versions };
        Ok(None)
    }

    pub fn renew(&self, info: &LockInfo) -> Result<bool> {
        let mut held = self.held.lock();
        for (cell, version) in self.cells.iter().zip(&mut held.versions) {
            let Some(renewed) = renew(&**cell, version, info)? else { return Ok(false) };
            *version = renewed;
        }
        Ok(true)
    }

    pub fn release(&self) -> Result<()> {
        let Held { id, versions } = std::mem::take(&mut *self.held.lock());
        self.clear(&id, versions.len())
    }

    pub fn break_lock(&self, holder: &Holder) -> Result<()> {
        self.clear(&holder.info.id, self.cells.len())
    }

    /// Empties those of the first cells that hold this ID. It looks first, since some stores ignore a delete's
    /// condition.
    fn clear(&self, id: &str, count: usize) -> Result<()> {
        for cell in self.cells[..count].iter().rev() {
            clear(&**cell, id)?;
        }
        Ok(())
    }
}

/// The cell's new version, or nothing if it no longer holds this lock.
fn renew(cell: &dyn Cell, version: &str, info: &LockInfo) -> Result<Option<String>> {
    if let Some(renewed) = cell.swap(Some(version), info)? {
        return Ok(Some(renewed));
    }
    // A swap whose reply was lost leaves this run's own lock under a version that it never learnt.
    match cell.get()? {
        Some(holder) if holder.info.id == info.id => cell.swap(Some(&holder.version), info),
        _ => Ok(None),
    }
}

fn clear(cell: &dyn Cell, id: &str) -> Result<()> {
    for _ in 0..ATTEMPTS {
        let Some(holder) = cell.get()?.filter(|holder| holder.info.id == id) else { return Ok(()) };
        if cell.clear(&holder.version)? {
            return Ok(());
        }
    }
    Err(Diagnostic::error(Code::LockNotReleased, "Error releasing the state lock")
        .detail(format!("The lock had changed each of the {ATTEMPTS} times that it was to be removed."))
        .help(format!("Once no run holds it:\n  terrane force-unlock {}", shell_word(id)))
        .into())
}

/// The version of the filled cell, or who has it.
fn fill(cell: &dyn Cell, info: &LockInfo, dead: Option<&LockInfo>) -> Result<Result<String, Holder>> {
    let unchanged = |now: &LockInfo, dead: &LockInfo| {
        now.id == dead.id && now.lease.zip(dead.lease).is_some_and(|(now, dead)| now.heartbeat <= dead.heartbeat)
    };
    let mut expected = None;
    for _ in 0..ATTEMPTS {
        if let Some(version) = cell.swap(expected.as_deref(), info)? {
            return Ok(Ok(version));
        }
        expected = match cell.get()? {
            None => None,
            Some(holder) if holder.info.id == info.id => return Ok(Ok(holder.version)),
            Some(holder) if dead.is_some_and(|dead| unchanged(&holder.info, dead)) => Some(holder.version),
            Some(holder) => return Ok(Err(holder)),
        };
    }
    Ok(Err(Holder::default()))
}
