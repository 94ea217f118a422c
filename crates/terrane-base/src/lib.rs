//! Source files, spans, diagnostics and addresses. Internal to terrane, with no stable API.

pub mod addr;
mod code;
mod diagnostic;
mod nearby;
mod root_dir;
mod source;
mod text;
mod threads;

pub use code::Code;
pub use diagnostic::{Diagnostic, DiagnosticData, Diagnostics, Failed, Label, Severity};
pub use nearby::nearby;
pub use root_dir::RootDir;
pub use source::{Position, SourceFile, Span};
pub use text::{
    Name, characters, is_identifier, listing, nearest, object_key, plural, quote, shell_quoted, shell_word,
};
pub use threads::{cores, in_parallel, map_runs, roomy_thread};

/// The Terraform release whose behaviour terrane matches. States, plans and providers are given this number.
pub const TERRAFORM_VERSION: &str = "1.15.5";
/// The OpenTofu release whose behaviour terrane matches.
pub const OPENTOFU_VERSION: &str = "1.11.5";
/// terrane's own version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
