//! `terrane providers mirror`.

use std::path::Path;

use terrane_install::{MethodKind, ProviderInstaller};
use terrane_project::install;

use crate::cli::{Command, Context, Exit, Flag, Handler, Outcome, declare_flags, flags};
use crate::commands::init::load_root;
use crate::view::install::Report;

pub const COMMAND: Command = Command {
    name: "providers mirror",
    summary: "Copy the providers into a mirror directory",
    operands: "DIR",
    about: "Downloads the providers that the configuration needs from their own registries. The directory can be a \
            filesystem_mirror, or be served over HTTPS as a network_mirror. What it already holds is kept.",
    example: "terrane providers mirror -platform=linux_amd64 -platform=darwin_arm64 /srv/providers",
    run: &Handler(run),
};

declare_flags! {
    struct Flags {
        platforms: Vec<String> = super::PLATFORM,
        lock_file: bool = Flag::on_by_default("lock-file", "With -lock-file=false, take the newest versions allowed."),
        variables: flags::Variables,
    }
}

fn run(cx: &Context, flags: &Flags) -> Outcome {
    let report = Report::new(cx, false);
    let platforms = super::platforms(&flags.platforms)?;
    let mut root = load_root(cx.settings(&flags.variables), &report)?;
    let needed = install::from_one_origin(&mut root, MethodKind::Direct, &report)?;
    let installer = ProviderInstaller::new(&root.installation, &report, !flags.lock_file);
    installer.mirror(&needed, &platforms, Path::new(cx.args.operand(0).unwrap_or_default()))?;
    Ok(Exit::Success)
}
