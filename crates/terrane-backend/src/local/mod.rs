//! The `local` backend: the peers' files and the peers' lock.

mod in_place;
mod state_file;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use state_file::LockedFile;
use terrane_base::{Diagnostic, RootDir};

use crate::files::{found, io_error, parent, with_suffix};
use crate::{
    Argument, Backend, BackendKind, DEFAULT_WORKSPACE, Directory, Holder, LockInfo, Locking, Result, Settings, Shelf,
    Store,
};

pub const KIND: BackendKind = BackendKind {
    name: "local",
    arguments: &[("path", Argument::Text), ("workspace_dir", Argument::Text)],
    build: |settings| Ok(Box::new(Local::new(settings))),
};

pub(crate) const STATE_FILE: &str = "terraform.tfstate";
pub(crate) const WORKSPACE_DIR: &str = "terraform.tfstate.d";

pub struct Local {
    path: PathBuf,
    workspace_dir: PathBuf,
}

impl Local {
    pub fn new(settings: &Settings) -> Self {
        Self {
            path: settings.text("path").unwrap_or(STATE_FILE).into(),
            workspace_dir: settings.text("workspace_dir").unwrap_or(WORKSPACE_DIR).into(),
        }
    }

    /// The same backend, with relative paths that start at a root's directory.
    #[must_use]
    pub fn within(self, root_dir: &RootDir) -> Self {
        Self { path: root_dir.join(self.path), workspace_dir: root_dir.join(self.workspace_dir) }
    }

    pub fn path(&self, workspace: &str) -> PathBuf {
        match workspace {
            DEFAULT_WORKSPACE => self.path.clone(),
            _ => self.workspace_dir.join(workspace).join(STATE_FILE),
        }
    }
}

impl Backend for Local {
    fn workspaces(&self) -> Result<Vec<String>> {
        let entries = found(fs::read_dir(&self.workspace_dir));
        let entries = entries.map_err(|error| io_error("list", &self.workspace_dir, &error))?;
        let directories = entries.into_iter().flatten().flatten().filter(|entry| entry.path().is_dir());
        Ok(directories.filter_map(|entry| entry.file_name().into_string().ok()).collect())
    }

    fn store(&self, workspace: &str) -> Result<Arc<dyn Store>> {
        let mut store = LocalStore::new(&self.path(workspace));
        store.owns_directory = workspace != DEFAULT_WORKSPACE;
        Ok(Arc::new(store))
    }
}

pub struct LocalStore {
    path: PathBuf,
    /// Where to read until the first write, if `-state` and `-state-out` differ.
    source: Mutex<Option<PathBuf>>,
    shelf: Directory,
    locked: Mutex<Option<LockedFile>>,
    owns_directory: bool,
}

impl LocalStore {
    pub fn new(path: &Path) -> Self {
        // A link stays a link: what it points at is replaced.
        let target = path
            .is_symlink()
            .then(|| fs::canonicalize(path).or_else(|_| fs::read_link(path).map(|to| parent(path).join(to))));
        let path = target.and_then(Result::ok).unwrap_or_else(|| path.to_owned());
        let shelf = Directory(shelf_for(&path));
        Self { path, source: Mutex::new(None), shelf, locked: Mutex::new(None), owns_directory: false }
    }

    /// Reads the state from another file than the one that it locks and writes.
    #[must_use]
    pub fn reading_from(self, source: &Path) -> Self {
        Self { source: Mutex::new(Some(source.to_owned())), ..self }
    }

    fn info_path(&self) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        parent(&self.path).join(format!(".{}.lock.info", name.strip_prefix('.').unwrap_or(&name)))
    }

    fn described_holder(&self) -> Holder {
        Holder::parse(&fs::read(self.info_path()).unwrap_or_default(), String::new())
    }
}

/// `.terrane/STATE.files` beside the state, where patterns such as `terraform.tfstate*` and `*.tfstate` do not find it.
pub(crate) fn shelf_for(state: &Path) -> PathBuf {
    // The first release used this one, and it may hold a journal.
    let earlier = with_suffix(state, ".terrane");
    if earlier.is_dir() {
        return earlier;
    }
    with_suffix(&state.with_file_name(".terrane").join(state.file_name().unwrap_or_default()), ".files")
}

impl Store for LocalStore {
    fn place(&self) -> String {
        self.source.lock().as_ref().unwrap_or(&self.path).display().to_string()
    }

    fn file(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn read(&self) -> Result<Option<Vec<u8>>> {
        let source = self.source.lock();
        let bytes = match (&*source, &*self.locked.lock()) {
            (None, Some(locked)) => locked.read(),
            (source, _) => state_file::read(source.as_ref().unwrap_or(&self.path)),
        };
        bytes.map_err(|error| io_error("read", source.as_ref().unwrap_or(&self.path), &error))
    }

    fn write(&self, bytes: &[u8], _operation: &str) -> Result<()> {
        let written = match &mut *self.locked.lock() {
            Some(locked) => locked.write(bytes, &self.shelf),
            None => state_file::write_unlocked(&self.path, bytes, &self.shelf),
        };
        written.map(|()| *self.source.lock() = None).map_err(|error| io_error("write", &self.path, &error))
    }

    fn delete(&self) -> Result<()> {
        let removed = match self.owns_directory {
            true => fs::remove_dir_all(parent(&self.path)),
            false => fs::remove_file(&self.path),
        };
        found(removed).map_err(|error| io_error("remove", &self.path, &error))?;
        self.locked.lock().iter().for_each(LockedFile::spoil);
        Ok(())
    }

    fn locking(&self) -> Locking {
        Locking::Process
    }

    fn try_lock(&self, info: &LockInfo) -> Result<Option<Holder>> {
        let locked = LockedFile::try_lock(&self.path).map_err(|error| io_error("lock", &self.path, &error))?;
        let Some(locked) = locked else { return Ok(Some(self.described_holder())) };
        let info_path = self.info_path();
        state_file::write_info(&info_path, info.to_json().as_bytes())
            .map_err(|error| io_error("write", &info_path, &error))?;
        *self.locked.lock() = Some(locked);
        Ok(None)
    }

    fn holder(&self) -> Result<Option<Holder>> {
        let held = self.locked.lock().is_some() || state_file::is_locked(&self.path);
        Ok(held.then(|| self.described_holder()))
    }

    fn unlock(&self) -> Result<()> {
        // The information goes first: once the lock is free, the file may be the next holder's.
        if let Some(_locked) = self.locked.lock().take() {
            _ = fs::remove_file(self.info_path());
        }
        Ok(())
    }

    fn break_lock(&self, holder: &Holder) -> Result<()> {
        Err(Diagnostic::error("lock-live", "Failed to unlock state")
            .detail(format!(
                "A running process of {} holds the lock on {}, and a local lock ends only with its process.",
                holder.info.who,
                self.place()
            ))
            .help("Wait for that run, or stop it."))
    }

    fn shelf(&self) -> Option<&dyn Shelf> {
        Some(&self.shelf)
    }
}
