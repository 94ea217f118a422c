//! Modules: their source addresses, fetching them, and the list of those installed.

mod fetch;
mod git;
mod install;
mod manifest;
mod objects;
pub(crate) mod source;

pub use install::ModuleInstaller;
pub(crate) use manifest::Manifest;
pub use objects::{FetchObject, StoredObject};
use terrane_base::{Code, Diagnostic};

/// The error for a package that could not be obtained.
pub(crate) fn not_fetched(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::ModuleDownload, "Failed to download module").detail(detail)
}
