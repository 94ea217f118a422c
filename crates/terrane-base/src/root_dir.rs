//! The directory of a root module.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

/// Where a root module's relative paths start, and where its providers and provisioners run.
///
/// Values and messages keep paths as they are written. A path is joined to this only to reach the disk, so that one
/// process can work on several roots.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RootDir {
    /// `None` stands for the process's directory.
    absolute: Option<Arc<Path>>,
}

impl RootDir {
    /// The process's directory, whichever that is when a path is used. Relative paths stay relative.
    pub const CURRENT: Self = Self { absolute: None };

    /// A directory that stays the same if the process changes its own.
    pub fn at(path: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self { absolute: Some(std::path::absolute(path)?.into()) })
    }

    pub fn path(&self) -> &Path {
        self.absolute.as_deref().unwrap_or(Path::new("."))
    }

    pub fn absolute(&self) -> io::Result<PathBuf> {
        match &self.absolute {
            Some(dir) => Ok(dir.to_path_buf()),
            None => std::env::current_dir(),
        }
    }

    /// The path by which the process reaches a file of this root. An empty path names no file, and stays empty.
    pub fn join(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        match &self.absolute {
            Some(dir) if !path.as_os_str().is_empty() => dir.join(path),
            _ => path.to_owned(),
        }
    }

    /// What `join` puts before a relative path. It is empty for the process's directory.
    pub fn prefix(&self) -> &Path {
        self.absolute.as_deref().unwrap_or(Path::new(""))
    }

    /// A path from `join`, as it was written.
    pub fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        let Some(dir) = &self.absolute else { return path };
        path.strip_prefix(dir).unwrap_or(path)
    }

    /// Makes this the working directory of a child process.
    pub fn enter(&self, command: &mut Command) {
        if let Some(dir) = &self.absolute {
            // Go's `os.Getwd` and the shells prefer `PWD` where it fits.
            command.current_dir(dir).env("PWD", &**dir);
        }
    }
}
