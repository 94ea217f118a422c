//! Telling a change that this run has already made from one that an edit or a drift calls for.
//!
//! A command that continues a run plans everything, so two kinds of change would come back in every round:
//!
//! - One fed by `timestamp()` or `uuid()`. The apply notes what the calls gave. The next plan evaluates the arguments
//!   with those results, so only a real edit leaves a difference.
//! - One that does not last, because the provider stores or reads back another value than it was given. The apply notes
//!   a digest of each difference that it has seen come back. A plan with only such differences is a repeat.
//!
//! A sensitive value goes into no digest, so a difference in one is never taken for a repeat.

use std::collections::BTreeSet;

use terrane_state::Done;
use terrane_value::{Path, Value};

use crate::parts::{changed, overlap, part, short_digest};

/// An object as it is, and as a plan wants it.
#[derive(Clone, Copy)]
pub(crate) struct Difference<'a> {
    pub now: &'a Value,
    pub wanted: &'a Value,
}

impl Difference<'_> {
    /// Whether the run has already tried to remove every part of it.
    pub fn is_repeat_of(self, done: &Done) -> bool {
        let paths = self.causes();
        !paths.is_empty() && paths.iter().all(|path| self.digest(path).is_some_and(|it| done.differences.contains(&it)))
    }

    /// The parts that are expected to come back once the change is made: those that it undoes a drift in, and those
    /// that the provider plans to change although no argument does.
    pub fn returning(self, drift: Option<Difference<'_>>) -> BTreeSet<String> {
        let drifted = drift.map(|drift| changed(drift.now, drift.wanted)).unwrap_or_default();
        let returns = |path: &&Path| {
            part(self.wanted, path).has_unknown() || drifted.iter().any(|drifted| overlap(drifted, path))
        };
        self.causes().iter().filter(returns).filter_map(|path| self.digest(path)).collect()
    }

    /// For the result of an apply and its plan: the parts that the provider stored otherwise than it had planned.
    pub fn respelt(self) -> BTreeSet<String> {
        self.known_parts().iter().filter_map(|path| self.digest(path)).collect()
    }

    /// What the provider will decide follows from the known parts that change, if there are any.
    fn causes(self) -> Vec<Path> {
        let known = self.known_parts();
        if known.is_empty() { changed(self.now, self.wanted) } else { known }
    }

    fn known_parts(self) -> Vec<Path> {
        let mut paths = changed(self.now, self.wanted);
        paths.retain(|path| {
            let (now, wanted) = (part(self.now, path), part(self.wanted, path));
            // Older providers store a zero for an argument that is not set.
            let is_filler = wanted.is_null() && (now.as_bool() == Some(false) || now.as_i64() == Some(0));
            wanted.is_wholly_known() && !is_filler
        });
        paths
    }

    fn digest(self, path: &Path) -> Option<String> {
        let (now, wanted) = (part(self.now, path), part(self.wanted, path));
        let text = if wanted.has_unknown() {
            path.to_string()
        } else if now.has_marks() || wanted.has_marks() {
            return None;
        } else {
            format!("{path}\n{now}\n{wanted}")
        };
        Some(short_digest(text))
    }
}
