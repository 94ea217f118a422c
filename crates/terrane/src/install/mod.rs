//! What `init`, `get` and the `providers` commands share.

mod buckets;
mod report;

use std::collections::BTreeSet;

pub use buckets::fetch as fetch_object;
pub use report::Report;
use terrane_base::addr::ProviderSource;
use terrane_base::{Diagnostic, Diagnostics};
use terrane_config::{Config, Suite};
use terrane_install::{MethodKind, ModuleInstaller, Platform, Requirements};
use terrane_state::State;

use crate::cli::{Context, Flag};
use crate::project::Root;

pub const PLATFORM: Flag = Flag::value("platform", "OS_ARCH", "A platform in place of this one. May be repeated.");
pub const TEST_DIRECTORY: Flag = Flag::value("test-directory", "DIR", "Look for test files here, in place of tests/.");

pub fn platforms(cx: &Context) -> Result<Vec<Platform>, Diagnostic> {
    let given: BTreeSet<_> = cx.args.values("platform").map(str::parse).collect::<Result<_, _>>()?;
    Ok(if given.is_empty() { vec![Platform::current()] } else { given.into_iter().collect() })
}

/// Loads the root module, and shows its warnings.
pub fn root<'a>(cx: &'a Context, report: &Report) -> Result<Root<'a>, Diagnostics> {
    let mut root = Root::load(cx)?;
    report.warn(std::mem::take(&mut root.warnings));
    Ok(root)
}

/// Installs the modules that the root and its tests call, and loads them.
pub fn modules(root: &Root, report: &Report, upgrade: bool) -> Result<(Config, Suite), Diagnostics> {
    let mut diagnostics = Diagnostics::new();
    let mut installer = ModuleInstaller::new(&root.installation, fetch_object, report, upgrade);
    let mut loader = root.installation.loader();
    let config = root.early(|inputs| loader.tree(root.module.clone(), inputs, &mut installer, &mut diagnostics));
    let suite = root.early(|inputs| loader.suite(&root.test_directory(), inputs, &mut installer, &mut diagnostics));
    diagnostics.extend(installer.finish().err());
    report.pass(diagnostics).map(|()| (config, suite))
}

/// Loads the modules that are installed, without the checks that only planning needs.
pub fn installed_modules(root: &Root, report: &Report) -> Result<Config, Diagnostics> {
    let mut diagnostics = Diagnostics::new();
    let config = root.early(|inputs| root.installation.load_calls(root.module.clone(), inputs, &mut diagnostics));
    report.pass(diagnostics).map(|()| config)
}

/// The same, with the tests and their modules.
pub fn installed_with_tests(root: &Root, report: &Report) -> Result<(Config, Suite), Diagnostics> {
    let (config, mut diagnostics) = (installed_modules(root, report)?, Diagnostics::new());
    let suite = root.load_suite(&mut diagnostics);
    report.pass(diagnostics).map(|()| (config, suite))
}

pub fn providers_in(state: &State) -> Vec<ProviderSource> {
    let sources: BTreeSet<_> = state.resources().map(|(_, resource)| &resource.provider.source).collect();
    sources.into_iter().cloned().collect()
}

/// Chooses the registry host again, now that the state and any `-plugin-dir` are known.
pub fn settle_registry(root: &mut Root, in_state: &[ProviderSource]) {
    root.installation.choose_registry(in_state);
    if root.installation.registry != root.module.registry {
        // Whatever is wrong with it has been said.
        root.module = root.installation.load_root(&mut Diagnostics::new());
    }
}

/// What the configuration and its tests need, and what the state needs in order to destroy objects that are no longer in it.
pub fn requirements(config: &Config, suite: &Suite, in_state: &[ProviderSource]) -> Requirements {
    let mut needed = suite.requirements(config);
    for source in in_state {
        if !needed.keys().any(|known| known.same_provider(source)) {
            needed.insert(source.clone(), Vec::new());
        }
    }
    needed
}

/// The configuration's providers, with the settings changed so that all come from one origin.
pub fn from_one_origin(root: &mut Root, origin: MethodKind, report: &Report) -> Result<Requirements, Diagnostics> {
    let settings = &mut root.installation.settings;
    settings.dev_overrides.clear();
    let is_directory = matches!(origin, MethodKind::FilesystemMirror(_));
    settings.methods = Some(vec![origin.into()]);
    if is_directory {
        settle_registry(root, &[]);
    }
    installed_with_tests(root, report).map(|(config, suite)| suite.requirements(&config))
}
