//! Finding the providers that `init` installed, for the commands that run them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use terrane_base::addr::ProviderSource;
use terrane_base::{Code, Diagnostic, Diagnostics};
use terrane_config::{Requirement, Version};

use super::checksum::Checksums;
use super::origin::{Release, executable_in};
use super::{LOCK_FILE, LockedProvider, Platform, Requirements, blame, combined};
use crate::Workspace;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Installed {
    /// `checksum` is the package's `h1:`, which the lock file vouches for.
    Package { executable: PathBuf, version: Version, checksum: String },
    /// From `dev_overrides`. It may change between any two runs.
    DevOverride { executable: PathBuf },
    /// From `TF_REATTACH_PROVIDERS`: running already, and not ours to stop. `network` is `unix` or `tcp`.
    Reattach { protocol: u32, network: String, address: String },
}

pub(crate) fn installed(
    workspace: &Workspace,
    needed: &Requirements,
) -> Result<BTreeMap<ProviderSource, Installed>, Diagnostics> {
    let unmanaged = Unmanaged::read(workspace)?;
    let (mut found, mut errors) = (BTreeMap::new(), Diagnostics::new());
    for (source, requirements) in needed.iter().filter(|(source, _)| !source.is_builtin()) {
        let installed = find(workspace, &unmanaged, source, requirements).map_err(|error| blame(error, requirements));
        found.extend(errors.keep(installed).map(|installed| (source.clone(), installed)));
    }
    let others = workspace.lock.providers.keys().chain(unmanaged.running.iter().map(|(source, _)| source));
    for source in others.filter(|source| !needed.contains_key(source)) {
        found.extend(find(workspace, &unmanaged, source, &[]).map(|installed| (source.clone(), installed)));
    }
    if errors.is_empty() { Ok(found) } else { Err(errors) }
}

fn find(
    workspace: &Workspace,
    unmanaged: &Unmanaged,
    source: &ProviderSource,
    requirements: &[Requirement],
) -> Result<Installed, Diagnostic> {
    super::refuse_unqualified(source)?;
    if let Some(running) = unmanaged.get(source) {
        return Ok(running.clone());
    }
    if let Some(dir) = workspace.settings.dev_override(source) {
        return executable_in(&workspace.dirs.root.join(dir), source)
            .map(|executable| Installed::DevOverride { executable });
    }
    let inconsistent = |detail: String, command: &str| {
        Diagnostic::error(Code::LockFileInconsistent, "Inconsistent dependency lock file")
            .detail(detail)
            .help(format!("Choose a version and install it:\n  {command}"))
    };
    let Some(LockedProvider { version, hashes, .. }) = workspace.lock.providers.get(source) else {
        return Err(inconsistent(format!("{LOCK_FILE} selects no version of {source}."), "terrane init"));
    };
    let constraints = combined(requirements);
    if !constraints.is_empty() && !constraints.allows(version) {
        let detail =
            format!("{LOCK_FILE} selects {} {version}, which the configuration does not allow.", source.short());
        return Err(inconsistent(detail, "terrane init -upgrade"));
    }
    let release = Release { source: source.clone(), version: version.clone(), platform: Platform::current() };
    let dir = release.dir_in(&workspace.dirs.providers());
    let missing = |detail: String| {
        Diagnostic::error(Code::ProviderNotInstalled, "Required plugins are not installed")
            .detail(detail)
            .help("Install it:\n  terrane init")
    };
    if !dir.is_dir() {
        return Err(missing(format!("{release} is not in {}.", workspace.dirs.providers().display())));
    }
    let checksums = Checksums::new(&workspace.dirs);
    let checksum = checksums.of_dir(&dir)?;
    if !hashes.is_empty() && !checksums.vouches(hashes, &checksum) {
        return Err(missing(format!("The copy of {release} in {} matches no checksum in {LOCK_FILE}.", dir.display())));
    }
    Ok(Installed::Package { executable: executable_in(&dir, source)?, version: version.clone(), checksum })
}

/// The providers in `TF_REATTACH_PROVIDERS`, which a debugger or a provider's own tests have started.
pub(super) struct Unmanaged {
    running: Vec<(ProviderSource, Installed)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Reattach {
    protocol_version: Option<u32>,
    addr: Address,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Address {
    network: String,
    string: String,
}

impl Unmanaged {
    pub(super) fn read(workspace: &Workspace) -> Result<Self, Diagnostic> {
        let invalid = |reason: String| {
            Diagnostic::error(Code::InvalidReattach, "Invalid value for TF_REATTACH_PROVIDERS")
                .detail(format!("{reason}."))
                .help("Copy the value that the provider printed when it started, or unset the variable.")
        };
        let text = workspace.reattach.as_deref().unwrap_or("{}");
        let all: BTreeMap<String, Reattach> = serde_json::from_str(text).map_err(|error| invalid(error.to_string()))?;
        let running = all.into_iter().map(|(source, Reattach { protocol_version, addr })| {
            let source =
                ProviderSource::parse(&source, &workspace.registry).map_err(|error| invalid(error.to_string()))?;
            let protocol = protocol_version.filter(|version| *version != 0).unwrap_or(5);
            Ok((source, Installed::Reattach { protocol, network: addr.network, address: addr.string }))
        });
        Ok(Self { running: running.collect::<Result<_, Diagnostic>>()? })
    }

    pub(super) fn get(&self, source: &ProviderSource) -> Option<&Installed> {
        self.running.iter().find(|(known, _)| known.same_provider(source)).map(|(_, running)| running)
    }
}
