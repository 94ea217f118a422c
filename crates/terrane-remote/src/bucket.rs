//! What S3, Cloud Storage and Azure Blob Storage have in common, and the side files and state object built on it.

use std::sync::Arc;

use parking_lot::Mutex;
use terrane_backend::{Entry, SideFiles, StoreError, Version};

use crate::Result;

pub struct Blob {
    pub bytes: Vec<u8>,
    /// Changes with each write: an ETag or a generation.
    pub version: String,
    /// The terrane command that wrote it.
    pub operation: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Condition<'a> {
    Always,
    Absent,
    Version(&'a str),
}

/// What is being stored, where the settings treat them differently.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose<'a> {
    State { operation: &'a str },
    Lock,
    SideFile,
}

pub trait Bucket: Send + Sync {
    fn place(&self, key: &str) -> String;

    /// The object, or one of its [`Bucket::versions`].
    fn get(&self, key: &str, version: Option<&str>) -> Result<Option<Blob>>;

    /// The new version, or nothing if the condition does not hold.
    fn put(&self, key: &str, bytes: &[u8], condition: Condition<'_>, purpose: Purpose<'_>) -> Result<Option<String>>;

    /// Says whether the object is gone, which it is not if it has another version.
    fn delete(&self, key: &str, version: Option<&str>) -> Result<bool>;

    /// Whole keys, in order.
    fn list(&self, prefix: &str) -> Result<Vec<Entry>>;

    /// Newest first.
    fn versions(&self, key: &str) -> Result<Vec<Entry>>;

    fn delete_all(&self, keys: &[String]) -> Result<()> {
        terrane_base::in_parallel(keys, |key| self.delete(key, None)).into_iter().try_for_each(|done| done.map(drop))
    }
}

/// The objects under `KEY.terrane/`. No peer takes a key there for a workspace.
pub struct BucketSideFiles {
    bucket: Arc<dyn Bucket>,
    prefix: String,
}

impl BucketSideFiles {
    pub fn beside(bucket: Arc<dyn Bucket>, key: &str) -> Self {
        Self { bucket, prefix: format!("{key}.terrane/") }
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}

impl SideFiles for BucketSideFiles {
    fn place_of(&self, name: &str) -> String {
        self.bucket.place(&self.key(name))
    }

    fn list(&self, prefix: &str) -> Result<Vec<Entry>> {
        let entries = self.bucket.list(&self.key(prefix))?.into_iter();
        Ok(entries
            .filter_map(|entry| Some(Entry { name: entry.name.strip_prefix(&self.prefix)?.to_owned(), ..entry }))
            .collect())
    }

    fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.bucket.get(&self.key(name), None)?.map(|blob| blob.bytes))
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.bucket.put(&self.key(name), bytes, Condition::Always, Purpose::SideFile).map(drop)
    }

    fn remove(&self, names: &[String]) -> Result<()> {
        self.bucket.delete_all(&names.iter().map(|name| self.key(name)).collect::<Vec<_>>())
    }
}

/// A state object whose writes are conditional on the version last seen.
pub struct StateObject {
    pub bucket: Arc<dyn Bucket>,
    pub key: String,
    /// Nothing while the object is absent.
    seen: Mutex<Option<String>>,
}

impl StateObject {
    pub fn new(bucket: Arc<dyn Bucket>, key: String) -> Self {
        Self { bucket, key, seen: Mutex::new(None) }
    }

    pub fn place(&self) -> String {
        self.bucket.place(&self.key)
    }

    pub fn read(&self) -> Result<Option<Vec<u8>>> {
        let (bytes, version) = self.bucket.get(&self.key, None)?.map(|blob| (blob.bytes, blob.version)).unzip();
        *self.seen.lock() = version;
        Ok(bytes)
    }

    pub fn write(&self, bytes: &[u8], operation: &str) -> Result<()> {
        let mut seen = self.seen.lock();
        let condition = seen.as_deref().map_or(Condition::Absent, Condition::Version);
        let version = match self.bucket.put(&self.key, bytes, condition, Purpose::State { operation })? {
            Some(version) => Some(version),
            // If the reply to an attempt was lost, its retry fails on the version that the attempt itself made.
            None => self.bucket.get(&self.key, None)?.filter(|blob| blob.bytes == bytes).map(|blob| blob.version),
        };
        *seen = Some(version.ok_or_else(|| StoreError::Conflict { place: self.place() })?);
        Ok(())
    }

    pub fn delete(&self) -> Result<()> {
        self.bucket.delete(&self.key, None).map(drop)
    }

    pub fn read_version(&self, name: &str) -> Result<Option<Version>> {
        Ok(self.bucket.get(&self.key, Some(name))?.map(|blob| Version { bytes: blob.bytes, operation: blob.operation }))
    }
}
