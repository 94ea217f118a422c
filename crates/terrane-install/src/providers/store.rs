//! Where unpacked packages are kept, so that many directories share one copy.
//!
//! terrane's own cache names each package by its checksum, so an entry is never replaced by different content while
//! a directory links to it. `TF_PLUGIN_CACHE_DIR` has the peers' layout, with one place for each release: it is used
//! when that place is empty or holds the same content.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use terrane_base::Diagnostic;

use super::checksum::{Checksums, Hashes};
use super::origin::Release;
use crate::Workspace;
use crate::dirs::{STAGING_PREFIX, env_text, names_in, replace, staging_for};

pub(super) struct Store<'a> {
    checksums: &'a Checksums,
    /// The release's directory in our own cache, unless that is off or cannot be written.
    own: Option<PathBuf>,
    /// Its place in the plugin cache.
    shared: Option<PathBuf>,
    /// Its place in the working directory.
    local: PathBuf,
    /// Keeps other runs from fetching the same release at the same time.
    _turn: Option<File>,
}

/// Holds a release's directory in the cache until the file is closed. Nothing if the directory cannot be written.
fn wait_for_turn(dir: &Path) -> Option<File> {
    fs::create_dir_all(dir).ok()?;
    let turn = File::create(dir.join("lock")).ok()?;
    // Where locks do not work, renames still keep the cache whole, at the cost of repeated downloads.
    if terrane_os::files::wait_for_lock(&turn).is_ok() {
        // Only a run that was killed can have left these.
        for name in names_in(dir).iter().filter(|name| name.starts_with(STAGING_PREFIX)) {
            let _ = fs::remove_dir_all(dir.join(name));
        }
    }
    Some(turn)
}

impl<'a> Store<'a> {
    /// Waits until no other run is fetching the release.
    pub(super) fn open(workspace: &Workspace, checksums: &'a Checksums, release: &Release) -> Self {
        let enabled = env_text("TERRANE_PROVIDER_CACHE").is_none_or(|value| value != "0" && value != "false");
        let own = release.dir_in(&workspace.dirs.cache.join("providers-v1"));
        let turn = if enabled { wait_for_turn(&own) } else { None };
        Self {
            checksums,
            own: if turn.is_some() { Some(own) } else { None },
            shared: workspace
                .settings
                .plugin_cache_dir
                .as_ref()
                .map(|dir| release.dir_in(&workspace.dirs.root.join(dir))),
            local: release.dir_in(&workspace.dirs.providers()),
            _turn: turn,
        }
    }

    /// A kept copy that one of the checksums vouches for, with its `h1:`.
    pub(super) fn find(&self, hashes: &Hashes) -> Option<(PathBuf, String)> {
        let wanted = self.checksums.vouched_by(hashes);
        if wanted.is_empty() {
            return None;
        }
        let places = self.shared.iter().cloned().chain(wanted.iter().filter_map(|h1| self.own_place(h1)));
        places.filter_map(|dir| self.content(dir)).find(|(_, h1)| wanted.contains(h1))
    }

    /// Whatever the plugin cache holds for the release.
    pub(super) fn find_unchecked(&self) -> Option<(PathBuf, String)> {
        self.content(self.shared.clone()?)
    }

    /// A directory on the file system where the package will be kept.
    pub(super) fn staging(&self) -> Result<TempDir, Diagnostic> {
        staging_for(&self.destination(""))
    }

    /// Takes a package that has been checked, and says where it now is.
    pub(super) fn keep(&self, unpacked: &Path, h1: &str) -> Result<PathBuf, Diagnostic> {
        let kept = || self.find(&Hashes::from([h1.to_owned()])).map(|(dir, _)| dir);
        let destination = self.destination(h1);
        let is_new_home = Some(&destination) == self.shared.as_ref();
        if !is_new_home && let Some(dir) = kept() {
            return Ok(dir);
        }
        // Another program may have filled the place since, and directories may link to what it put there.
        if fs::rename(unpacked, &destination).is_err() {
            match kept() {
                Some(dir) => return Ok(dir),
                None => replace(&destination, unpacked)?,
            }
        }
        Ok(destination)
    }

    fn destination(&self, h1: &str) -> PathBuf {
        let vacant = self.shared.clone().filter(|dir| !dir.exists());
        vacant.or_else(|| self.own_place(h1)).unwrap_or_else(|| self.local.clone())
    }

    fn own_place(&self, h1: &str) -> Option<PathBuf> {
        Some(self.own.as_ref()?.join(format!("h1-{}", h1.trim_start_matches("h1:").replace('/', "_"))))
    }

    fn content(&self, dir: PathBuf) -> Option<(PathBuf, String)> {
        self.checksums.of_dir(&dir).ok().map(|h1| (dir, h1))
    }
}
