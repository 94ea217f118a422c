//! Saving a rewrite: every file or none.
//!
//! All new texts, and the old ones for going back, are first written beside their files. Only renames come after.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};
use terrane_base::{Code, Diagnostic};

use super::{FileChange, Rewrite};

const BYTE_ORDER_MARK: &str = "\u{feff}";

struct Staged<'r> {
    name: &'r str,
    /// With links followed, so that a link stays one.
    target: PathBuf,
    new: TempPath,
    old: Option<TempPath>,
}

impl Rewrite {
    /// Refuses if a file is no longer as it was read.
    pub fn save(&self) -> Result<(), Diagnostic> {
        self.save_with(|| Ok(()))
    }

    /// Saves, and puts the old files back if `alongside` then fails.
    pub fn save_with(&self, alongside: impl FnOnce() -> Result<(), Diagnostic>) -> Result<(), Diagnostic> {
        let staged = self.files.iter().map(|(name, change)| stage(name, change)).collect::<Result<Vec<_>, _>>()?;
        let mut targets = BTreeSet::new();
        for Staged { name, target, .. } in &staged {
            if !targets.insert(target) {
                return Err(not_saved(format!("{name} is a link to another file that would change too."))
                    .help("Make the change by hand."));
            }
        }
        let mut done = Vec::new();
        let renamed = staged.into_iter().try_for_each(|Staged { name, target, new, old }| {
            let result = if old.is_some() { new.persist(&target) } else { new.persist_noclobber(&target) };
            result.map_err(|failure| unwritable(name, &failure.error))?;
            done.push((name, target, old));
            Ok(())
        });
        renamed.and_then(|()| alongside()).map_err(|mut error| {
            for (name, target, old) in done {
                let undone = match old {
                    Some(old) => old.persist(&target).map_err(io::Error::from),
                    None => fs::remove_file(&target),
                };
                if let Err(cause) = undone {
                    error.help.push(format!("{name} was changed, and not put back: {cause}."));
                }
            }
            error
        })
    }
}

fn stage<'r>(name: &'r str, FileChange { before, after }: &FileChange) -> Result<Staged<'r>, Diagnostic> {
    let failed = |error: io::Error| unwritable(name, &error);
    let changed = || not_saved(format!("{name} has changed since it was read.")).help("Run the command again.");
    let Some(before) = before else {
        if fs::symlink_metadata(name).is_ok() {
            return Err(changed());
        }
        let new = beside(Path::new(name), &[after.as_bytes()], None).map_err(failed)?;
        return Ok(Staged { name, target: name.into(), new, old: None });
    };
    let target = fs::canonicalize(name).map_err(|_| changed())?;
    let bytes = fs::read(&target).map_err(failed)?;
    let permissions = fs::metadata(&target).map_err(failed)?.permissions();
    let mark = bytes.strip_suffix(before.as_bytes());
    let mark = mark.filter(|mark| mark.is_empty() || *mark == BYTE_ORDER_MARK.as_bytes()).ok_or_else(changed)?;
    if permissions.readonly() {
        return Err(not_saved(format!("{name} is read-only.")).help("Make it writable, and run the command again."));
    }
    let new = beside(&target, &[mark, after.as_bytes()], Some(&permissions)).map_err(failed)?;
    let old = beside(&target, &[&bytes], Some(&permissions)).map_err(failed)?;
    Ok(Staged { name, target, new, old: Some(old) })
}

/// A hidden file in the same directory, which is removed unless it is renamed.
fn beside(path: &Path, parts: &[&[u8]], permissions: Option<&fs::Permissions>) -> io::Result<TempPath> {
    let directory = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Made as any file is, so that a new one has the user's usual permissions.
    let mut file = Builder::new().prefix(".terrane-").make_in(directory, |path| fs::File::create_new(path))?;
    if let Some(permissions) = permissions {
        file.as_file().set_permissions(permissions.clone())?;
    }
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}

fn not_saved(cause: String) -> Diagnostic {
    Diagnostic::error(Code::FixNotSaved, "No file was changed").detail(cause)
}

fn unwritable(name: &str, error: &io::Error) -> Diagnostic {
    not_saved(format!("{name} cannot be written: {error}."))
        .help("Check the permissions of the file and its directory, and the space on the disk.")
}
