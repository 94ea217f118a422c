//! Rewriting a state file whose name cannot be given to another, as when the file is a mount of its own.
//!
//! A whole copy is made durable first. Until the file is whole again, its first line says where that copy is: every
//! reader then takes the copy, and the next holder of the lock puts it back.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use terrane_os::files::{read_exact_at, sync_directory, write_all_at};

use super::side_directory;
use super::state_file::{SPOILED, overwrite};
use crate::files::{found, parent};

const UNFINISHED: &[u8] = b"# Cut off in a rewrite. `terrane plan` puts it back from .terrane/*/whole.\n";
// That much of a file is what `overwrite` writes last.
const _: () = assert!(UNFINISHED.len() <= SPOILED.len());

fn whole_copy(path: &Path) -> PathBuf {
    side_directory(path).join("whole")
}

/// `draft` is a durable file among the state's side files that holds `bytes`.
pub fn rewrite(file: &File, path: &Path, bytes: &[u8], draft: &Path) -> io::Result<()> {
    begin(file, path, draft)?;
    finish(file, path, bytes)
}

fn begin(file: &File, path: &Path, draft: &Path) -> io::Result<()> {
    let whole = whole_copy(path);
    fs::rename(draft, &whole)?;
    sync_directory(parent(&whole));
    write_all_at(file, UNFINISHED, 0).and_then(|()| file.sync_data()).map_err(|error| naming(&whole, &error))
}

fn finish(file: &File, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let whole = whole_copy(path);
    overwrite(file, bytes).map_err(|error| naming(&whole, &error))?;
    _ = fs::remove_file(whole);
    Ok(())
}

fn naming(whole: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{error}. The whole state is in {}", whole.display()))
}

/// Finishes a rewrite that was cut off. The caller holds the lock.
pub fn mend(file: &File, path: &Path) -> io::Result<()> {
    let mut start = [0; UNFINISHED.len()];
    if read_exact_at(file, &mut start, 0).is_err() || start != UNFINISHED {
        return Ok(());
    }
    found(fs::read(whole_copy(path)))?.map_or(Ok(()), |bytes| finish(file, path, &bytes))
}

/// What was read from the file, unless it is being rewritten.
pub fn or_whole_copy(bytes: Vec<u8>, path: &Path) -> io::Result<Vec<u8>> {
    if !bytes.starts_with(UNFINISHED) {
        return Ok(bytes);
    }
    Ok(found(fs::read(whole_copy(path)))?.unwrap_or(bytes))
}

#[cfg(test)]
mod tests {
    use super::super::state_file::{self, LockedFile};
    use super::*;

    /// An old state, and a draft of the new.
    fn prepared(directory: &Path) -> (PathBuf, PathBuf) {
        let path = directory.join("state");
        let draft = side_directory(&path).join("next");
        fs::create_dir_all(parent(&draft)).unwrap();
        fs::write(&path, "old ".repeat(100)).unwrap();
        fs::write(&draft, "new").unwrap();
        (path, draft)
    }

    #[test]
    fn a_rewrite_that_is_cut_off_is_read_from_its_copy_and_mended_under_the_lock() {
        let directory = tempfile::tempdir().unwrap();
        let (path, draft) = prepared(directory.path());
        begin(&File::options().write(true).open(&path).unwrap(), &path, &draft).unwrap();
        assert_eq!(state_file::read(&path).unwrap().unwrap(), b"new");
        assert!(fs::read(&path).unwrap().starts_with(UNFINISHED));
        LockedFile::try_lock(&path).unwrap().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert!(!whole_copy(&path).exists());
    }

    #[test]
    fn a_rewrite_that_fails_names_its_copy() {
        let directory = tempfile::tempdir().unwrap();
        let (path, draft) = prepared(directory.path());
        let error = rewrite(&File::open(&path).unwrap(), &path, b"new", &draft).unwrap_err();
        assert!(error.to_string().ends_with("state.files/whole"), "{error}");
        assert_eq!(fs::read(whole_copy(&path)).unwrap(), b"new");
    }
}
