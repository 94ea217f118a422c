//! Why a state could not be read.

use std::ops::Deref;

use terrane_base::Diagnostic;

/// The diagnostic for the user, with the kind of fault for code to branch on.
#[derive(Debug)]
pub struct ReadError {
    pub fault: Fault,
    diagnostic: Diagnostic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Empty,
    CutShort,
    Garbled,
    /// It is encrypted, and no encryption is configured.
    Encrypted,
    /// The bytes may be sound: they are of another format, or under another key, or could not be fetched.
    Other,
}

impl ReadError {
    pub(super) fn new(fault: Fault, diagnostic: Diagnostic) -> Self {
        Self { fault, diagnostic }
    }

    /// Whether no run could read the file, as against this one alone.
    pub fn is_damage(&self) -> bool {
        matches!(self.fault, Fault::Empty | Fault::CutShort | Fault::Garbled)
    }
}

impl Deref for ReadError {
    type Target = Diagnostic;

    fn deref(&self) -> &Diagnostic {
        &self.diagnostic
    }
}

impl From<Diagnostic> for ReadError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(Fault::Other, diagnostic)
    }
}

impl From<ReadError> for Diagnostic {
    fn from(error: ReadError) -> Self {
        error.diagnostic
    }
}
