//! What happens when the installed providers are not those that the lock file selects.

use terrane_base::addr::ProviderSource;
use terrane_base::{Code, Diagnostic, RootDir};
use terrane_install::{LOCK_FILE, Lock};

use super::Reporter;

/// Missing checksums can be done without, but a provider that comes or goes is an error.
pub fn leave_unchanged(old: &Lock, new: &Lock, reporter: &dyn Reporter) -> Result<(), Diagnostic> {
    let all = old.providers.keys().chain(new.providers.keys());
    let differing = names(all.filter(|it| old.providers.contains_key(it) != new.providers.contains_key(it)));
    let advice = "Run `terrane init` without -lockfile=readonly, and commit the lock file.";
    if !differing.is_empty() {
        return Err(Diagnostic::error(Code::LockFileReadOnly, "Provider dependency changes detected")
            .detail(format!("{LOCK_FILE} and the configuration disagree on whether these are needed: {differing}."))
            .help(advice));
    }
    let warning = Diagnostic::warning(Code::LockFileReadOnly, "Provider lock file not updated");
    reporter.warnings(warning.detail("It lacks some checksums for this platform.").help(advice).into());
    Ok(())
}

pub fn replace(root_dir: &RootDir, old: &Lock, new: &Lock, reporter: &dyn Reporter) -> Result<(), Diagnostic> {
    new.write(root_dir)?;
    reporter.step(&format!("\nThe provider versions are recorded in {LOCK_FILE}. Keep that file in version control."));
    let changed = (new.providers.iter())
        .filter(|(source, new)| old.providers.get(source).is_none_or(|old| old.hashes != new.hashes));
    let partial = names(changed.filter(|(_, locked)| locked.hashes.len() == 1).map(|(source, _)| source));
    if !partial.is_empty() {
        let warning = Diagnostic::warning(Code::LockFilePartial, "Incomplete lock file information for providers")
            .detail(format!(
                "These came from a mirror or cache, so only this platform's checksum is recorded: {partial}."
            ))
            .help("For each other platform that will use the lock file:\n  terrane providers lock -platform=OS_ARCH")
            .help("That asks the providers' registries. To use a mirror, add -fs-mirror=DIR or -net-mirror=URL.");
        reporter.warnings(warning.into());
    }
    Ok(())
}

fn names<'a>(sources: impl Iterator<Item = &'a ProviderSource>) -> String {
    sources.map(ProviderSource::short).collect::<Vec<_>>().join(", ")
}
