//! Earlier snapshots: copies among the side files, and the versions that a store keeps itself.

use terrane_state::State;

use crate::recovery::Stored;
use crate::{Entry, Result, SideFiles, StoreResult, Version, Workspace};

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

struct CopyName<'a> {
    index: u64,
    serial: u64,
    operation: &'a str,
}

impl<'a> CopyName<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let mut parts = name.strip_prefix(HISTORY)?.splitn(3, '.');
        Some(Self { index: parts.next()?.parse().ok()?, serial: parts.next()?.parse().ok()?, operation: parts.next()? })
    }
}

fn read_copy(side_files: &dyn SideFiles, name: &str) -> StoreResult<Option<Version>> {
    let operation = CopyName::parse(name).map(|name| name.operation.replacen('-', " ", 1));
    Ok(side_files
        .get(name)?
        .map(|bytes| Version { bytes, operation: operation.filter(|operation| operation != FOUND) }))
}

impl Workspace {
    /// Newest first. Each is fetched when the iterator reaches it.
    pub fn history(&self) -> Result<impl Iterator<Item = Result<Snapshot>>> {
        let copies = match self.store.side_files().map(|side_files| side_files.list(HISTORY)) {
            Some(Err(error)) if error.is_denied() && self.store.is_remote() => Vec::new(),
            copies => copies.transpose()?.unwrap_or_default(),
        };
        let versions = match self.awaiting("the state's versions", || self.store.versions()) {
            Err(error) if error.is_denied() && !copies.is_empty() => Vec::new(),
            versions => versions?,
        };
        // A store without versioning still lists the current object as one version.
        let native = versions.len() > 1 || copies.is_empty();
        let entries = if native { versions } else { copies.into_iter().rev().collect() };
        Ok(entries.into_iter().filter_map(move |entry| self.snapshot(&entry, native).transpose()))
    }

    fn snapshot(&self, entry: &Entry, native: bool) -> Result<Option<Snapshot>> {
        let found = self.awaiting("an earlier state", || match self.store.side_files() {
            Some(side_files) if !native => read_copy(side_files, &entry.name),
            _ => self.store.read_version(&entry.name),
        })?;
        let Some(Version { bytes, operation }) = found else { return Ok(None) };
        let opened = self.encryption.open_state(&bytes, &format!("The snapshot {}", entry.name));
        let state = opened.map(|(state, _)| state).map_err(Into::into);
        Ok(Some(Snapshot { state, when: entry.modified, operation }))
    }

    /// Nothing if no copies are kept.
    fn place_for_copies(&self) -> Option<&dyn SideFiles> {
        if self.copies == 0 { None } else { self.store.side_files() }
    }

    /// Adds a snapshot that is about to be replaced, unless it is the newest copy already.
    pub(crate) fn keep_found(&self, stored: &Stored) -> StoreResult<()> {
        let Some(side_files) = self.place_for_copies() else { return Ok(()) };
        if let Some(newest) = side_files.list(HISTORY)?.last()
            && CopyName::parse(&newest.name).is_some_and(|name| name.serial == stored.state.serial)
            && side_files
                .get(&newest.name)?
                .is_some_and(|bytes| bytes.trim_ascii_end() == stored.bytes.trim_ascii_end())
        {
            return Ok(());
        }
        self.keep(stored, FOUND)
    }

    pub(crate) fn keep(&self, stored: &Stored, operation: &str) -> StoreResult<()> {
        let Some(side_files) = self.place_for_copies() else { return Ok(()) };
        let names: Vec<String> = side_files.list(HISTORY)?.into_iter().map(|entry| entry.name).collect();
        let index =
            names.iter().rev().find_map(|name| CopyName::parse(name)).map_or(0, |last| last.index.saturating_add(1));
        let name = format!("{HISTORY}{index:08}.{}.{}", stored.state.serial, operation.replace(' ', "-"));
        side_files.put(&name, &self.copy_of(stored)?)?;
        side_files.remove(&names[..(names.len() + 1).saturating_sub(self.copies)])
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
