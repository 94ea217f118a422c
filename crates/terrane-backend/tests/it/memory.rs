//! A leased store in memory. Each run has its own connection to it, which a test can cut.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use terrane_backend::{Cause, Entry, Holder, LockInfo, Locking, SideFiles, Store, StoreError, StoreResult};
use terrane_base::{Code, Diagnostic};

#[derive(Default)]
pub struct Server {
    pub state: Option<Vec<u8>>,
    pub lock: Option<LockInfo>,
    pub files: BTreeMap<String, Vec<u8>>,
    pub files_put: usize,
    pub denies_files: bool,
    pub denies_writes: bool,
    pub refuses_takeovers: bool,
    /// How long the answer to a renewal takes.
    pub lag: Duration,
}

pub struct Connection {
    server: Arc<Mutex<Server>>,
    pub cut: Arc<AtomicBool>,
    seen: Mutex<Option<Vec<u8>>>,
    id: Mutex<String>,
}

impl Connection {
    pub fn to(server: &Arc<Mutex<Server>>) -> Self {
        Self { server: server.clone(), cut: Arc::default(), seen: Mutex::default(), id: Mutex::default() }
    }

    fn server(&self) -> StoreResult<MutexGuard<'_, Server>> {
        if self.cut.load(Ordering::SeqCst) {
            Err(Diagnostic::error(Code::Unreachable, "").into())
        } else {
            Ok(self.server.lock())
        }
    }

    fn files(&self) -> StoreResult<MutexGuard<'_, Server>> {
        Some(self.server()?).filter(|server| !server.denies_files).ok_or_else(|| StoreError::Denied(Cause::new("")))
    }

    fn swap(&self, expected: impl Fn(Option<&LockInfo>) -> bool, new: Option<&LockInfo>) -> StoreResult<bool> {
        let mut server = self.server()?;
        let swapped = expected(server.lock.as_ref());
        if swapped {
            server.lock = new.cloned();
            *self.id.lock() = new.map(|info| info.id.clone()).unwrap_or_default();
        }
        Ok(swapped)
    }
}

impl Store for Connection {
    fn place(&self) -> String {
        "memory".into()
    }

    fn read(&self) -> StoreResult<Option<Vec<u8>>> {
        let state = self.server()?.state.clone();
        self.seen.lock().clone_from(&state);
        Ok(state)
    }

    fn write(&self, bytes: &[u8], _: &str) -> StoreResult<()> {
        let (mut server, mut seen) = (self.server()?, self.seen.lock());
        if server.denies_writes {
            return Err(StoreError::Denied(Cause::new("")));
        }
        if server.state != *seen {
            return Err(StoreError::Conflict { place: "memory".into() });
        }
        (server.state, *seen) = (Some(bytes.to_vec()), Some(bytes.to_vec()));
        Ok(())
    }

    fn delete(&self) -> StoreResult<()> {
        self.server().map(|mut server| server.state = None)
    }

    fn locking(&self) -> Locking {
        Locking::Lease
    }

    fn try_lock(&self, info: &LockInfo) -> StoreResult<Option<Holder>> {
        if self.swap(|now| now.is_none(), Some(info))? {
            Ok(None)
        } else {
            Ok(Some(self.holder()?.unwrap_or_default()))
        }
    }

    fn holder(&self) -> StoreResult<Option<Holder>> {
        Ok(self.server()?.lock.clone().map(|info| Holder { info, version: String::new() }))
    }

    fn unlock(&self) -> StoreResult<()> {
        self.swap(|now| now.is_some_and(|now| now.id == *self.id.lock()), None).map(drop)
    }

    fn break_lock(&self, _: &Holder) -> StoreResult<()> {
        self.swap(|_| true, None).map(drop)
    }

    fn renew(&self, info: &LockInfo) -> StoreResult<bool> {
        let lag = self.server()?.lag;
        self.swap(|now| now.is_some_and(|now| now.id == info.id), Some(info)).inspect(|_| std::thread::sleep(lag))
    }

    fn take_over(&self, holder: &Holder, info: &LockInfo) -> StoreResult<bool> {
        let refuses = self.server()?.refuses_takeovers;
        self.swap(|now| now == Some(&holder.info) && !refuses, Some(info))
    }

    fn side_files(&self) -> Option<&dyn SideFiles> {
        Some(self)
    }
}

impl SideFiles for Connection {
    fn place_of(&self, name: &str) -> String {
        name.into()
    }

    fn list(&self, prefix: &str) -> StoreResult<Vec<Entry>> {
        let server = self.files()?;
        Ok(server
            .files
            .keys()
            .filter(|name| name.starts_with(prefix))
            .map(|name| Entry { name: name.clone(), modified: None })
            .collect())
    }

    fn get(&self, name: &str) -> StoreResult<Option<Vec<u8>>> {
        Ok(self.files()?.files.get(name).cloned())
    }

    fn put(&self, name: &str, bytes: &[u8]) -> StoreResult<()> {
        let mut server = self.files()?;
        server.files_put += 1;
        server.files.insert(name.into(), bytes.to_vec());
        Ok(())
    }

    fn remove(&self, names: &[String]) -> StoreResult<()> {
        if names.is_empty() {
            Ok(())
        } else {
            self.files().map(|mut server| server.files.retain(|name, _| !names.contains(name)))
        }
    }
}
