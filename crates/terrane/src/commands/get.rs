//! `terrane get`.

use terrane_project::install;

use super::init::load_root;
use crate::cli::{Command, Context, Exit, Flag, Handler, Outcome, declare_flags, flags};
use crate::view::install::Report;

pub const COMMAND: Command = Command {
    name: "get",
    summary: "Install modules only",
    operands: "",
    about: "Installs the modules that the configuration calls, as `init` does, and touches neither backend nor providers.",
    example: "terrane get -update",
    run: &Handler(run),
};

declare_flags! {
    struct Flags {
        update: bool = Flag::switch("update", "Fetch modules again, at the newest versions allowed."),
        test_directory: Option<String> = flags::TEST_DIRECTORY,
        variables: flags::Variables,
    }
}

fn run(cx: &Context, flags: &Flags) -> Outcome {
    let report = Report::new(cx, false);
    let root = load_root(cx.settings_with_tests(&flags.variables, &flags.test_directory), &report)?;
    install::modules(&root, &report, flags.update)?;
    Ok(Exit::Success)
}
