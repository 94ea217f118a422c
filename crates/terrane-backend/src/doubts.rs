//! A copy of the creates in doubt, beside the state. A peer that writes the state drops terrane's notes, and the
//! next apply would then make those objects a second time without a word.

use terrane_state::journal::{self, Journal, Position};
use terrane_state::{Action, Record, State};

use crate::recovery::{JournalFile, Stored};
use crate::{DENIED, Result, Workspace};

/// One group of intents, named so that listing the journal finds it.
pub(crate) const DOUBTS: &str = "journal.doubts";

impl Workspace {
    /// Notes again each doubt that was dropped, unless its address has been filled since, as by an import.
    pub(crate) fn restore_doubts(&self, copy: &JournalFile, digest: &str, state: &mut State) {
        let mut journal = Journal::default();
        // It may be under a key that is gone, and that must not stop every command.
        if journal.add(&copy.bytes, DOUBTS, &self.encryption).is_err() {
            return;
        }
        for record in journal.overtaken(&state.lineage.clone(), digest) {
            if let Record::Intent { addr, intent } = record
                && state.object(addr).is_none()
            {
                state.notes.in_doubt.entry(addr.clone()).or_insert_with(|| intent.clone());
            }
        }
    }

    /// Makes `copies` hold the doubts of the stored snapshot, on the shelf with this index, or removes them.
    pub(crate) fn keep_doubts(&self, stored: &Stored, shelf: usize, copies: &mut Vec<JournalFile>) -> Result<()> {
        let creates = stored.state.notes.in_doubt.iter().filter(|(_, intent)| intent.action == Action::Create);
        let records: Vec<_> =
            creates.map(|(addr, intent)| Record::Intent { addr: addr.clone(), intent: intent.clone() }).collect();
        if records.is_empty() {
            return self.retire(&std::mem::take(copies), false);
        }
        let follows = journal::digest(&stored.bytes);
        if matches!(copies.as_slice(), [copy] if journal::follows(&copy.bytes, &follows)) {
            return Ok(());
        }
        let position = Position { lock: String::new(), follows, sequence: 0 };
        let bytes = journal::encode_group(&position, &stored.state, &records, &self.encryption)?;
        let copy = JournalFile { shelf, name: DOUBTS.into(), bytes };
        self.retire(&std::mem::take(copies), false)?;
        let Some(shelf) = self.shelves().nth(shelf) else { return Ok(()) };
        // One that could never be removed would bring back doubts that were dismissed.
        match shelf.remove(&[DOUBTS.into()]).and_then(|()| shelf.put(DOUBTS, &copy.bytes)) {
            Err(error) if error.code == DENIED => Ok(()),
            stored => stored.map(|()| copies.push(copy)),
        }
    }
}
