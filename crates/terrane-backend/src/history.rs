//! Earlier snapshots: copies on the shelf, and the versions that a store keeps itself.

use terrane_state::State;

use crate::recovery::Stored;
use crate::{DENIED, Entry, Result, Workspace};

/// A copy is named `history.INDEX.SERIAL.OPERATION`. The index orders them, since a push can lower the serial.
/// That is version 1 of the format; another would need another prefix.
pub(crate) const HISTORY: &str = "history.";
/// The operation of a snapshot that terrane found and did not write.
const FOUND: &str = "found";

pub struct Snapshot {
    /// An error if this one cannot be read, as after a change of key.
    pub state: Result<State>,
    pub when: Option<jiff::Timestamp>,
    /// The command that wrote it, where that is known.
    pub operation: Option<String>,
}

/// The index, serial and operation in a copy's name.
fn parts(name: &str) -> Option<(u64, u64, &str)> {
    let mut parts = name.strip_prefix(HISTORY)?.splitn(3, '.');
    Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?, parts.next()?))
}

impl Workspace {
    /// Newest first. Each is fetched when the iterator reaches it.
    pub fn history(&self) -> Result<impl Iterator<Item = Result<Snapshot>>> {
        let copies = match self.store.shelf().map(|shelf| shelf.list(HISTORY)) {
            Some(Err(error)) if error.code == DENIED && self.store.is_remote() => Vec::new(),
            copies => copies.transpose()?.unwrap_or_default(),
        };
        let versions = match self.awaiting("the state's versions", || self.store.versions()) {
            Err(error) if error.code == DENIED && !copies.is_empty() => Vec::new(),
            versions => versions?,
        };
        // A store without versioning still lists the current object as one version.
        let native = versions.len() > 1 || copies.is_empty();
        let entries = if native { versions } else { copies.into_iter().rev().collect() };
        Ok(entries.into_iter().filter_map(move |entry| self.snapshot(&entry, native).transpose()))
    }

    fn snapshot(&self, entry: &Entry, native: bool) -> Result<Option<Snapshot>> {
        let found = self.awaiting("an earlier state", || match self.store.shelf().filter(|_| !native) {
            None => self.store.read_version(&entry.name),
            Some(shelf) => {
                let operation = parts(&entry.name).map(|(_, _, name)| name.replacen('-', " ", 1));
                Ok(shelf.get(&entry.name)?.map(|bytes| (bytes, operation.filter(|name| name != FOUND))))
            }
        })?;
        Ok(found.map(|(bytes, operation)| {
            let state = self.encryption.open_state(&bytes, &format!("The snapshot {}", entry.name));
            Snapshot { state: state.map(|(state, _)| state), when: entry.modified, operation }
        }))
    }

    /// Adds a snapshot that is about to be replaced, unless it is the newest copy already.
    pub(crate) fn keep_found(&self, stored: &Stored) -> Result<()> {
        let Some(shelf) = self.store.shelf().filter(|_| self.copies > 0) else { return Ok(()) };
        let copies = shelf.list(HISTORY)?;
        let newest =
            copies.last().filter(|newest| parts(&newest.name).is_some_and(|parts| parts.1 == stored.state.serial));
        let newest = newest.map(|newest| shelf.get(&newest.name)).transpose()?.flatten();
        let known = newest.is_some_and(|bytes| bytes.trim_ascii_end() == stored.bytes.trim_ascii_end());
        if known { Ok(()) } else { self.keep(stored, FOUND) }
    }

    pub(crate) fn keep(&self, stored: &Stored, operation: &str) -> Result<()> {
        let Some(shelf) = self.store.shelf().filter(|_| self.copies > 0) else { return Ok(()) };
        let names: Vec<String> = shelf.list(HISTORY)?.into_iter().map(|entry| entry.name).collect();
        let index = names.iter().rev().find_map(|name| parts(name)).map_or(0, |(index, ..)| index.saturating_add(1));
        let name = format!("{HISTORY}{index:08}.{}.{}", stored.state.serial, operation.replace(' ', "-"));
        shelf.put(&name, &self.copy_of(stored)?)?;
        shelf.remove(&names[..(names.len() + 1).saturating_sub(self.copies)])
    }

    /// The bytes for a copy or backup, under the encryption that is configured now.
    pub(crate) fn copy_of<'a>(&self, stored: &'a Stored) -> Result<std::borrow::Cow<'a, [u8]>> {
        Ok(if stored.outdated {
            self.encryption.seal_state(&stored.state)?.into()
        } else {
            stored.bytes.as_slice().into()
        })
    }
}
