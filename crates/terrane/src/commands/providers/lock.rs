//! `terrane providers lock`.

use terrane_base::Diagnostic;
use terrane_base::addr::ProviderSource;
use terrane_install::{LOCK_FILE, MethodKind, ProviderInstaller, Requirements};

use crate::cli::{Command, Context, Exit, Flag, Outcome, flags};
use crate::install::{self, Report};

pub const COMMAND: Command = Command {
    name: "providers lock",
    summary: "Add checksums for other platforms to the lock file",
    operands: "[PROVIDER...]",
    about: "Fetches each provider for each platform, and records its checksums in .terraform.lock.hcl. It installs \
            nothing. It asks each provider's own registry, whatever the CLI configuration says, unless a flag names a mirror.",
    example: "terrane providers lock -platform=linux_amd64 -platform=darwin_arm64",
    flags: &[
        &[
            install::PLATFORM,
            Flag::value("fs-mirror", "DIR", "Take the packages from this mirror directory."),
            Flag::value("net-mirror", "URL", "Take the packages from this network mirror."),
            Flag::switch("enable-plugin-cache", ""),
            install::TEST_DIRECTORY,
        ],
        flags::VARIABLES,
    ],
    run,
};

fn run(cx: &Context) -> Outcome {
    let origin = match (cx.args.value("fs-mirror"), cx.args.value("net-mirror")) {
        (None, None) => MethodKind::Direct,
        (Some(dir), None) => MethodKind::FilesystemMirror(dir.into()),
        (None, Some(url)) => MethodKind::NetworkMirror(url.to_owned()),
        (Some(_), Some(_)) => {
            let error = Diagnostic::error("lock-flags", "Invalid installation method options");
            return Err(error.detail("Only one of -fs-mirror and -net-mirror can be given.").into());
        }
    };
    let (report, platforms) = (Report::new(cx, false), install::platforms(cx)?);
    let mut root = install::root(cx, &report)?;
    let mut needed = install::from_one_origin(&mut root, origin, &report)?;
    if !cx.args.operands.is_empty() {
        let named = cx.args.operands.iter().map(|text| named(text, &root.installation.registry, &needed));
        let named = named.collect::<Result<Vec<_>, _>>()?;
        needed.retain(|source, _| named.contains(source));
    }
    let found = ProviderInstaller::new(&root.installation, &report, false).lock(&needed, &platforms)?;
    let lock = &mut root.installation.lock;
    if found.providers.iter().all(|(source, entry)| lock.providers.get(source) == Some(entry)) {
        report.heading(&format!("Success! {LOCK_FILE} needed no change."));
    } else {
        lock.providers.extend(found.providers);
        lock.write()?;
        report.heading(&format!("Success! {LOCK_FILE} has been updated."));
    }
    Ok(Exit::Success)
}

fn named(text: &str, registry: &str, needed: &Requirements) -> Result<ProviderSource, Diagnostic> {
    ProviderSource::parse(text, registry).ok().filter(|source| needed.contains_key(source)).ok_or_else(|| {
        Diagnostic::error("provider-not-needed", "Invalid provider argument")
            .detail(format!("The configuration needs no provider {text:?}."))
            .suggest(text, needed.keys().map(ProviderSource::short))
            .help("To see those that it needs:\n  terrane providers")
    })
}
