//! Why a request to a store failed. Code branches on the kind, and the words are chosen when it becomes a diagnostic.

use std::io::{self, ErrorKind};
use std::path::Path;

use terrane_base::{Code, Diagnostic};

pub type StoreResult<T, E = StoreError> = Result<T, E>;

/// A missing state and a lock that is held are no errors: [`Store`](crate::Store) gives them as answers.
#[derive(Debug)]
pub enum StoreError {
    /// A service refused for lack of permission.
    Denied(Cause),
    /// The file system refused for lack of permission.
    FileDenied(Cause),
    /// No answer came, so a write may or may not have happened.
    Unreachable(Cause),
    /// A write would have overwritten someone else's.
    Conflict { place: String },
    /// A service answered with any other error.
    Failed(Cause),
    /// What no caller tells apart, already in words. A kind is lost by way of a [`Diagnostic`], so convert last.
    Other(Diagnostic),
}

/// What a store knows about its failure.
#[derive(Debug)]
pub struct Cause {
    detail: String,
    help: Vec<String>,
}

impl Cause {
    pub fn new(detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), help: Vec::new() }
    }

    fn explain(self, error: Diagnostic) -> Diagnostic {
        self.help.into_iter().fold(error.detail(self.detail), Diagnostic::help)
    }
}

impl StoreError {
    pub fn is_denied(&self) -> bool {
        matches!(self, Self::Denied(_) | Self::FileDenied(_))
    }

    /// Adds a next step. A conflict has none of a store's own.
    #[must_use]
    pub fn help(mut self, step: impl Into<String>) -> Self {
        match &mut self {
            Self::Denied(cause) | Self::FileDenied(cause) | Self::Unreachable(cause) | Self::Failed(cause) => {
                cause.help.push(step.into());
            }
            Self::Other(error) => error.help.push(step.into()),
            Self::Conflict { .. } => {}
        }
        self
    }

    /// The cause alone, as a part of another message.
    pub fn into_detail(self) -> String {
        Diagnostic::from(self).detail.clone()
    }
}

impl From<Diagnostic> for StoreError {
    fn from(error: Diagnostic) -> Self {
        Self::Other(error)
    }
}

impl From<StoreError> for Diagnostic {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Denied(cause) => {
                cause.explain(Self::error(Code::StoreDenied, "The state store refused access"))
            }
            StoreError::FileDenied(cause) => {
                cause.explain(Self::error(Code::StoreDenied, "No permission for a state file"))
            }
            StoreError::Unreachable(cause) => {
                cause.explain(Self::error(Code::StoreUnreachable, "The state store cannot be reached"))
            }
            StoreError::Conflict { place } => Self::error(Code::StateConflict, "The state was changed by another run")
                .detail(format!("{place} is no longer the state that this run read, so it was not overwritten.")),
            StoreError::Failed(cause) => {
                cause.explain(Self::error(Code::StoreError, "The state store reported an error"))
            }
            StoreError::Other(error) => error,
        }
    }
}

/// `action` completes "terrane could not", as in "write".
pub(crate) fn io_error(action: &str, path: &Path, error: &io::Error) -> StoreError {
    let detail = format!("terrane could not {action} {}: {error}.", path.display());
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            Diagnostic::error(Code::DiskFull, "The disk is full")
                .detail(format!("{detail} What was stored before is intact."))
                .help("Free some space, then run the command again.")
                .into()
        }
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            StoreError::FileDenied(Cause::new(detail)).help("Check who owns the file and its directory.")
        }
        _ => Diagnostic::error(Code::StateIo, "A state file cannot be used").detail(detail).into(),
    }
}

/// For what a run can do without: a request that is denied counts as one that found nothing.
pub(crate) fn empty_if_denied<T: Default>(result: StoreResult<T>) -> StoreResult<T> {
    match result {
        Err(error) if error.is_denied() => Ok(T::default()),
        other => other,
    }
}
