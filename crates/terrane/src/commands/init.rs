//! `terrane init`: the backend, then modules, then providers.

use std::path::Path;

use terrane_base::addr::ProviderSource;
use terrane_base::{Diagnostic, Diagnostics};
use terrane_config::{Disk, Files, module_files};
use terrane_install::{LOCK_FILE, Lock, MethodKind, ModuleInstaller, ProviderInstaller, Workspace};

use crate::backend;
use crate::cli::{Command, Context, Exit, Flag, Outcome, flags};
use crate::install::{self, Report};

pub const COMMAND: Command = Command {
    name: "init",
    summary: "Set up the backend, and install modules and providers",
    operands: "",
    about: "Prepares the working directory for the other commands. Run it in a new checkout, and after a change to \
            the backend, a module's source or the providers. It is safe to run at any time.\n\n\
            The provider versions that it chooses are kept in .terraform.lock.hcl, and used again until -upgrade.",
    example: "terrane init\nterrane init -upgrade\nterrane init -backend-config=prod.tfbackend -lockfile=readonly",
    flags: &[
        &[
            Flag::switch("upgrade", "Take the newest modules and providers that the constraints allow."),
            Flag::value(
                "lockfile",
                "MODE",
                "With `readonly`, check providers against the lock file but never change it.",
            ),
            Flag::value("plugin-dir", "DIR", "Take providers only from this mirror directory. May be repeated."),
            Flag::value(
                "from-module",
                "SOURCE",
                "First copy this module into the working directory, which must be empty.",
            ),
            Flag::switch("get", "With -get=false, use the modules that are installed and fetch none."),
            Flag::switch("backend", "With -backend=false, leave the backend alone, which is enough for `validate`."),
            Flag::switch("json", "Print one JSON object a line."),
            Flag::switch("ignore-remote-version", ""),
            install::TEST_DIRECTORY,
            flags::INPUT,
            flags::COMPACT_WARNINGS,
        ],
        backend::INIT_FLAGS,
        flags::LOCKING,
        flags::VARIABLES,
    ],
    run,
};

fn run(cx: &Context) -> Outcome {
    let report = Report::new(cx, cx.args.flag("json"));
    report.conclude(initialize(cx, &report))
}

fn initialize(cx: &Context, report: &Report) -> Outcome {
    let read_only = read_only(cx)?;
    if let Some(source) = cx.args.value("from-module") {
        copy_module(cx, source, report)?;
    }
    let mut root = install::root(cx, report)?;
    if root.module.files.is_empty() && !root.has_tests() {
        report.heading("terrane initialized in an empty directory!");
        report.line("There are no .tf files here yet. Run `terrane init` again once there are.");
        return Ok(Exit::Success);
    }
    let sets_up_backend = cx.args.flag_or("backend", true);
    let in_state = if sets_up_backend {
        report.heading("Initializing the backend...");
        install::providers_in(&root.scope(|scope| backend::init(cx, &root.module, scope))?.read()?)
    } else {
        Vec::new()
    };
    let plugin_dirs: Vec<_> = cx.args.values("plugin-dir").filter(|dir| !dir.is_empty()).collect();
    if !plugin_dirs.is_empty() {
        let mirrors = plugin_dirs.into_iter().map(|dir| MethodKind::FilesystemMirror(dir.into()).into());
        root.installation.settings.methods = Some(mirrors.collect());
    }
    install::settle_registry(&mut root, &in_state);
    let (config, suite) = if cx.args.flag_or("get", true) {
        if !root.module.calls.is_empty() {
            report.heading("Initializing modules...");
        }
        install::modules(&root, report, cx.args.flag("upgrade"))?
    } else {
        install::installed_with_tests(&root, report)?
    };

    report.heading("Initializing provider plugins...");
    let workspace = &root.installation;
    report.warn(workspace.settings.dev_override_warning());
    let needed = install::requirements(&config, &suite, &in_state);
    let mut lock = ProviderInstaller::new(workspace, report, cx.args.flag("upgrade")).install(&needed)?;
    if !sets_up_backend && may_have_state(cx) {
        // The state was not read, and may need a provider that the configuration has dropped.
        lock.providers = workspace.lock.providers.clone().into_iter().chain(lock.providers).collect();
    }
    record(&workspace.lock, &lock, read_only, report)?;
    report.heading("terrane has been successfully initialized!");
    Ok(Exit::Success)
}

/// Whether a backend was set up here before, or there is a local state.
fn may_have_state(cx: &Context) -> bool {
    cx.data_dir.join("terraform.tfstate").exists()
        || ["terraform.tfstate", "terraform.tfstate.d"].map(Path::new).iter().any(|path| path.exists())
}

fn read_only(cx: &Context) -> Result<bool, Diagnostic> {
    let invalid = |detail: &str| Diagnostic::error("init-flags", "Invalid -lockfile option").detail(detail);
    match cx.args.value("lockfile") {
        None | Some("") => Ok(false),
        Some("readonly") if cx.args.flag("upgrade") => {
            Err(invalid("-upgrade changes the lock file, and -lockfile=readonly forbids that.")
                .help("Drop one of the two."))
        }
        Some("readonly") => Ok(true),
        Some(_) => Err(invalid("The only mode is `readonly`.")),
    }
}

fn copy_module(cx: &Context, source: &str, report: &Report) -> Result<(), Diagnostics> {
    if let Some(file) = module_files(Disk.list(".").unwrap_or_default()).first() {
        return Err(Diagnostic::error("directory-not-empty", "Can't populate non-empty directory")
            .detail(format!("The working directory already holds a configuration, in {file}."))
            .help("Use -from-module in a directory that has no .tf files.")
            .into());
    }
    report.heading("Copying the configuration...");
    // Loading the copy gives any warning again.
    let workspace = Workspace::open(&cx.data_dir, &mut Diagnostics::new())?;
    Ok(ModuleInstaller::new(&workspace, install::fetch_object, report, false).copy_into(source, Path::new("."))?)
}

fn record(old: &Lock, new: &Lock, read_only: bool, report: &Report) -> Result<(), Diagnostic> {
    let names =
        |sources: Vec<&ProviderSource>| sources.iter().map(|source| source.short()).collect::<Vec<_>>().join(", ");
    if old.selects_same(new) {
        return Ok(());
    }
    if read_only {
        let all = old.providers.keys().chain(new.providers.keys());
        let differing =
            names(all.filter(|it| old.providers.contains_key(it) != new.providers.contains_key(it)).collect());
        let advice = "Run `terrane init` without -lockfile=readonly, and commit the lock file.";
        if !differing.is_empty() {
            return Err(Diagnostic::error("lock-file-read-only", "Provider dependency changes detected")
                .detail(format!("{LOCK_FILE} and the configuration disagree on whether these are needed: {differing}."))
                .help(advice));
        }
        let warning = Diagnostic::warning("lock-file-read-only", "Provider lock file not updated");
        report.warn([warning.detail("It lacks some checksums for this platform.").help(advice)]);
        return Ok(());
    }
    new.write()?;
    report.line(&format!("\nThe provider versions are recorded in {LOCK_FILE}. Keep that file in version control."));
    let changed = new
        .providers
        .iter()
        .filter(|(source, new)| old.providers.get(source).is_none_or(|old| old.hashes != new.hashes));
    let partial = names(changed.filter(|(_, locked)| locked.hashes.len() == 1).map(|(source, _)| source).collect());
    report.warn((!partial.is_empty()).then(|| {
        Diagnostic::warning("lock-file-partial", "Incomplete lock file information for providers")
            .detail(format!(
                "These came from a mirror or cache, so only this platform's checksum is recorded: {partial}."
            ))
            .help("For each other platform that will use the lock file:\n  terrane providers lock -platform=OS_ARCH")
    }));
    Ok(())
}
