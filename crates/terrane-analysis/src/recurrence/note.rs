//! The note that a change leaves in the state: a short digest for each reason why it may not last.
//!
//! No sensitive, ephemeral or write-only value goes into a digest, so none can be guessed from one. Nor does the
//! address, so a note follows its object through a move.

use sha2::{Digest, Sha256};
use terrane_value::{Path, Value};

const DIGEST_BYTES: usize = 6;
const MOST_DIGESTS: usize = 16;

pub(super) enum Suspicion<'a> {
    /// The object was made again, after something else deleted it.
    Deleted,
    /// A drift was undone. The argument is left out if it is secret.
    Undone {
        path: &'a Path,
        argument: Option<&'a Value>,
    },
    /// The provider was given one value and stored another.
    Respelt {
        path: &'a Path,
        argument: &'a Value,
        stored: &'a Value,
    },
    Impure {
        path: &'a Path,
        function: &'a str,
    },
}

impl Suspicion<'_> {
    pub fn is_in(&self, note: &str) -> bool {
        let digest = self.digest();
        note.split(' ').any(|other| other == digest)
    }

    /// A value's `Display` hides whatever is marked in it.
    fn digest(&self) -> String {
        let text = match self {
            Self::Deleted => "deleted".to_owned(),
            Self::Undone { path, argument: None } => format!("undone\n{path}"),
            Self::Undone { path, argument: Some(argument) } => format!("undone\n{path}\n{argument}"),
            Self::Respelt { path, argument, stored } => format!("respelt\n{path}\n{argument}\n{stored}"),
            Self::Impure { path, function } => format!("impure\n{path}\n{function}"),
        };
        hex::encode(&Sha256::digest(text)[..DIGEST_BYTES])
    }
}

/// Digests with a space between each two.
#[derive(Default)]
pub(super) struct Note(String);

impl From<String> for Note {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl Note {
    pub fn add(&mut self, suspicion: &Suspicion<'_>) {
        if self.0.split(' ').count() < MOST_DIGESTS {
            self.0.extend([if self.0.is_empty() { "" } else { " " }, &suspicion.digest()]);
        }
    }

    pub fn into_text(self) -> Option<String> {
        (!self.0.is_empty()).then_some(self.0)
    }
}
