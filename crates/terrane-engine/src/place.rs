//! A place in the configuration that outlasts the loaded files.

use serde::{Deserialize, Serialize};
use terrane_base::Span;

/// A file and line. It displays as `file:line`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub line: usize,
}

impl From<&Span> for Place {
    fn from(span: &Span) -> Self {
        Self { file: span.file().name().to_owned(), line: span.line() }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A place as a saved plan holds it.
#[derive(Serialize, Deserialize)]
pub struct StoredPlace {
    file: String,
    line: usize,
}

impl From<Place> for StoredPlace {
    fn from(Place { file, line }: Place) -> Self {
        Self { file, line }
    }
}

impl From<StoredPlace> for Place {
    fn from(StoredPlace { file, line }: StoredPlace) -> Self {
        Self { file, line }
    }
}
