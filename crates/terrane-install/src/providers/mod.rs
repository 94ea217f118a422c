//! Providers: choosing versions, obtaining and checking packages, and the lock file.

pub(crate) mod checksum;
mod export;
mod install;
mod installed;
mod lock;
pub(crate) mod origin;
mod search;
mod store;

use std::collections::BTreeMap;

pub use install::ProviderInstaller;
pub use installed::Installed;
pub(crate) use installed::installed;
pub use lock::{LOCK_FILE, Lock, LockedProvider};
pub use origin::Platform;
use terrane_base::addr::ProviderSource;
use terrane_base::{Code, Diagnostic};
use terrane_config::{Constraints, Requirement};

/// Each provider that is needed, and where. One that only the state needs has no places.
pub type Requirements = BTreeMap<ProviderSource, Vec<Requirement>>;

fn combined(requirements: &[Requirement]) -> Constraints {
    requirements.iter().map(|requirement| &requirement.constraints).collect()
}

/// Points an error at the places that need a provider, and names each module that limits its version.
fn blame(mut error: Diagnostic, requirements: &[Requirement]) -> Diagnostic {
    let mut seen = std::collections::HashSet::new();
    for Requirement { module, constraints, span } in requirements.iter().filter(|it| !it.constraints.is_empty()) {
        if !seen.insert(span) {
            continue;
        }
        let module = if module.is_root() { "the root module".to_owned() } else { module.to_string() };
        error.detail += &format!("\n  {module} requires {constraints} ({span})");
        error = error.or_at(span);
    }
    error.or_at(requirements.first().map(|first| &first.span))
}

/// A state from before Terraform 0.13 names its providers with no namespace, which is read as `-`.
fn refuse_unqualified(source: &ProviderSource) -> Result<(), Diagnostic> {
    if &*source.namespace != "-" {
        return Ok(());
    }
    let name = &source.type_name;
    Err(Diagnostic::error(Code::LegacyProvider, "Invalid legacy provider address")
        .detail(format!("The state names the provider \"{name}\" with no namespace, as Terraform did before 0.13."))
        .help(format!(
            "Give it one, which is `hashicorp` for that company's own providers:\n  \
             terrane state replace-provider -- -/{name} hashicorp/{name}"
        )))
}
