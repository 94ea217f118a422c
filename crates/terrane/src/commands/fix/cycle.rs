//! `terrane fix cycle`.

use terrane_unstick::fix;

use super::{Changes, Flags};
use crate::cli::{Command, Context, Handler, Outcome};
use crate::commands::adopt::environment;

pub const COMMAND: Command = Command {
    name: "fix cycle",
    summary: "Move the inline rules of security groups that name each other into rule resources",
    operands: "",
    about: "Where an `ingress` or `egress` block is part of a loop, all of that group's blocks of that direction become \
            `aws_vpc_security_group_ingress_rule` or `_egress_rule` resources. Rules that exist get `import` blocks in \
            imports.tf, so that no traffic is interrupted.",
    example: "terrane fix cycle\nterrane fix cycle -write",
    run: &Handler(run),
};

fn run(cx: &Context, flags: &Flags) -> Outcome {
    super::run(cx, flags, Changes::Files, |bench, backend| {
        fix::cycle(bench, &environment(backend, &flags.saving.state))
    })
}
