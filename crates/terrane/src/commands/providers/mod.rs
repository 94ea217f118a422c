//! `terrane providers`: which module needs which provider.

pub mod lock;
pub mod mirror;
pub mod schema;

use std::collections::BTreeSet;

use terrane_base::Diagnostic;
use terrane_base::addr::ModulePath;
use terrane_config::{Config, Constraints};
use terrane_install::Platform;
use terrane_project::{StateOptions, install};

use super::init::load_root;
use crate::cli::{Command, Context, Exit, Flag, Handler, Outcome, declare_flags, flags};
use crate::view::install::Report;

pub const COMMAND: Command = Command {
    name: "providers",
    summary: "Show the providers that the configuration and the state need",
    operands: "",
    about: "Shows the tree of modules, with the providers and version constraints of each.",
    example: "terrane providers",
    run: &Handler(run),
};

declare_flags! {
    struct Flags {
        test_directory: Option<String> = flags::TEST_DIRECTORY,
        variables: flags::Variables,
    }
}

fn run(cx: &Context, flags: &Flags) -> Outcome {
    let report = Report::new(cx, false);
    let root = load_root(cx.settings_with_tests(&flags.variables, &flags.test_directory), &report)?;
    let config = install::installed_config(&root, &report)?;
    let in_state = install::providers_in(&root.backend(&StateOptions::default())?.read()?);
    let mut text = "\nProviders required by configuration:\n.\n".to_owned();
    branches(&config, &ModulePath::root(), "", &mut text);
    text.push('\n');
    if !in_state.is_empty() {
        text.push_str("Providers required by state:\n\n");
        text.extend(in_state.iter().map(|source| format!("    provider[{source}]\n\n")));
    }
    cx.ui.print(text);
    Ok(Exit::Success)
}

fn branches(config: &Config, path: &ModulePath, indent: &str, text: &mut String) {
    let providers = config.requirements_of(path).into_iter().map(|(source, requirements)| {
        let constraints: Constraints = requirements.iter().map(|requirement| &requirement.constraints).collect();
        (format!("provider[{source}] {constraints}").trim_end().to_owned(), None)
    });
    let calls = config.module(path).into_iter().flat_map(|module| module.calls.keys());
    let mut lines = providers.chain(calls.map(|call| (format!("module.{call}"), Some(path.child(call))))).peekable();
    while let Some((line, child)) = lines.next() {
        let (branch, below) = if lines.peek().is_some() { ("├── ", "│   ") } else { ("└── ", "    ") };
        text.push_str(&format!("{indent}{branch}{line}\n"));
        if let Some(child) = child {
            branches(config, &child, &format!("{indent}{below}"), text);
        }
    }
}

const PLATFORM: Flag = Flag::value("platform", "OS_ARCH", "A platform in place of this one. May be repeated.");

fn platforms(given: &[String]) -> Result<Vec<Platform>, Diagnostic> {
    let given: BTreeSet<_> = given.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
    Ok(if given.is_empty() { vec![Platform::current()] } else { given.into_iter().collect() })
}
