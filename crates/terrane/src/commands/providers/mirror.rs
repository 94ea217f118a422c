//! `terrane providers mirror`.

use std::path::Path;

use terrane_install::{MethodKind, ProviderInstaller};

use crate::cli::{Command, Context, Exit, Flag, Outcome, flags};
use crate::install::{self, Report};

pub const COMMAND: Command = Command {
    name: "providers mirror",
    summary: "Copy the providers into a mirror directory",
    operands: "DIR",
    about: "Downloads the providers that the configuration needs from their own registries. The directory can be a \
            filesystem_mirror, or be served over HTTPS as a network_mirror. What it already holds is kept.",
    example: "terrane providers mirror -platform=linux_amd64 -platform=darwin_arm64 /srv/providers",
    flags: &[
        &[install::PLATFORM, Flag::switch("lock-file", "With -lock-file=false, take the newest versions allowed.")],
        flags::VARIABLES,
    ],
    run,
};

fn run(cx: &Context) -> Outcome {
    let (report, platforms) = (Report::new(cx, false), install::platforms(cx)?);
    let mut root = install::root(cx, &report)?;
    let needed = install::from_one_origin(&mut root, MethodKind::Direct, &report)?;
    let installer = ProviderInstaller::new(&root.installation, &report, !cx.args.flag_or("lock-file", true));
    installer.mirror(&needed, &platforms, Path::new(cx.args.operand(0).unwrap_or_default()))?;
    Ok(Exit::Success)
}
