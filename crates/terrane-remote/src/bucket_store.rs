//! A state that is one object and is locked by cells: the store of the `s3` and `gcs` backends.

use std::sync::Arc;

use terrane_backend::{Entry, Holder, LockInfo, Locking, SideFiles, Store, Version};

use crate::Result;
use crate::bucket::{Bucket, BucketSideFiles, StateObject};
use crate::lock_cells::{Cell, CellLock};

/// How the state's bytes are read and changed, for a backend that keeps something in step with them.
pub trait Access: Send + Sync {
    fn read(&self, state: &StateObject) -> Result<Option<Vec<u8>>> {
        state.read()
    }

    fn write(&self, state: &StateObject, bytes: &[u8], operation: &str) -> Result<()> {
        state.write(bytes, operation)
    }

    fn delete(&self, state: &StateObject) -> Result<()> {
        state.delete()
    }
}

struct Direct;

impl Access for Direct {}

pub struct BucketStore {
    state: StateObject,
    lock: CellLock,
    side_files: BucketSideFiles,
    pub access: Box<dyn Access>,
    pub lock_path: String,
}

impl BucketStore {
    pub fn new(bucket: Arc<dyn Bucket>, key: String, cells: Vec<Box<dyn Cell>>) -> Self {
        Self {
            lock_path: bucket.place(&key),
            side_files: BucketSideFiles::beside(bucket.clone(), &key),
            state: StateObject::new(bucket, key),
            lock: CellLock::new(cells),
            access: Box::new(Direct),
        }
    }
}

impl Store for BucketStore {
    fn place(&self) -> String {
        self.state.place()
    }

    fn lock_path(&self) -> String {
        self.lock_path.clone()
    }

    fn read(&self) -> Result<Option<Vec<u8>>> {
        self.access.read(&self.state)
    }

    fn write(&self, bytes: &[u8], operation: &str) -> Result<()> {
        self.access.write(&self.state, bytes, operation)
    }

    fn delete(&self) -> Result<()> {
        self.access.delete(&self.state)
    }

    fn locking(&self) -> Locking {
        self.lock.locking()
    }

    fn holder(&self) -> Result<Option<Holder>> {
        self.lock.holder()
    }

    fn try_lock(&self, info: &LockInfo) -> Result<Option<Holder>> {
        self.lock.acquire(info, None)
    }

    fn take_over(&self, holder: &Holder, info: &LockInfo) -> Result<bool> {
        Ok(self.lock.acquire(info, Some(&holder.info))?.is_none())
    }

    fn renew(&self, info: &LockInfo) -> Result<bool> {
        self.lock.renew(info)
    }

    fn unlock(&self) -> Result<()> {
        self.lock.release()
    }

    fn break_lock(&self, holder: &Holder) -> Result<()> {
        self.lock.break_lock(holder)
    }

    fn side_files(&self) -> Option<&dyn SideFiles> {
        Some(&self.side_files)
    }

    fn versions(&self) -> Result<Vec<Entry>> {
        self.state.bucket.versions(&self.state.key)
    }

    fn read_version(&self, name: &str) -> Result<Option<Version>> {
        self.state.read_version(name)
    }
}
