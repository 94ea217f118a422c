//! Local files that hold state: private to their owner, and whole or absent.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use terrane_base::Diagnostic;

use crate::{DENIED, Entry, Result, Shelf};

/// `action` completes "terrane could not", as in "write".
pub(crate) fn io_error(action: &str, path: &Path, error: &io::Error) -> Diagnostic {
    let detail = format!("terrane could not {action} {}: {error}.", path.display());
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            Diagnostic::error("disk-full", "The disk is full")
                .detail(format!("{detail} What was stored before is intact."))
                .help("Free some space, then run the command again.")
        }
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            Diagnostic::error(DENIED, "No permission for a state file")
                .detail(detail)
                .help("Check who owns the file and its directory.")
        }
        _ => Diagnostic::error("state-io", "A state file cannot be used").detail(detail),
    }
}

/// Turns "no such file" into `None`.
pub(crate) fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Makes a directory's entries survive a power cut.
pub(crate) fn sync_directory(path: &Path) {
    // Some file systems cannot, and there the entry is as safe as it can be made.
    _ = File::open(path).and_then(|directory| directory.sync_all());
}

/// Durably writes a file that only its owner can read. A reader sees the old content or the new.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = with_suffix(path, &format!(".{}{DRAFT}", uuid::Uuid::new_v4().simple()));
    let write = || {
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
        file.write_all(bytes)?;
        file.sync_data()?;
        fs::rename(&draft, path)
    };
    write().map(|()| sync_directory(parent(path))).map_err(|error| {
        _ = fs::remove_file(&draft);
        io_error("write", path, &error)
    })
}

const DRAFT: &str = ".draft";

/// A private directory as a shelf. It is created by the first write.
pub struct Directory(pub PathBuf);

impl Directory {
    pub(crate) fn create(&self) -> io::Result<()> {
        if !self.0.is_dir() {
            fs::create_dir_all(parent(&self.0))?;
            DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            // It holds secrets, and is beside files that are committed.
            fs::write(self.0.join(".gitignore"), "*\n")?;
            sync_directory(parent(&self.0));
        }
        Ok(())
    }
}

impl Shelf for Directory {
    fn place_of(&self, name: &str) -> String {
        self.0.join(name).display().to_string()
    }

    fn list(&self, prefix: &str) -> Result<Vec<Entry>> {
        let failed = |error| io_error("list", &self.0, &error);
        let mut entries = Vec::new();
        for entry in found(fs::read_dir(&self.0)).map_err(failed)?.into_iter().flatten() {
            let entry = entry.map_err(failed)?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(prefix) && !name.ends_with(DRAFT) {
                let modified = entry.metadata().and_then(|data| data.modified()).ok();
                entries.push(Entry { name, modified: modified.and_then(|time| time.try_into().ok()) });
            }
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.0.join(name);
        found(fs::read(&path)).map_err(|error| io_error("read", &path, &error))
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.create().map_err(|error| io_error("create", &self.0, &error))?;
        write_private(&self.0.join(name), bytes)
    }

    fn remove(&self, names: &[String]) -> Result<()> {
        names.iter().map(|name| self.0.join(name)).try_for_each(|path| {
            found(fs::remove_file(&path)).map(drop).map_err(|error| io_error("remove", &path, &error))
        })
    }

    fn append(&self, log: &str, _sequence: u64, bytes: &[u8]) -> Result<String> {
        let path = self.0.join(log);
        let append = || {
            self.create()?;
            let mut file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
            let length = file.metadata()?.len();
            // Half a group followed by a whole one would read as damage.
            file.write_all(bytes).and_then(|()| file.sync_data()).inspect_err(|_| _ = file.set_len(length))?;
            if length == 0 {
                sync_directory(&self.0);
            }
            Ok(log.to_owned())
        };
        append().map_err(|error| io_error("write", &path, &error))
    }
}
