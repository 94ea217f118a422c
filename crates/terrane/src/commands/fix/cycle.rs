//! `terrane fix cycle`.

use terrane_unstick::fix;

use crate::cli::Command;
use crate::commands::adopt::environment;

pub const COMMAND: Command = Command {
    name: "fix cycle",
    summary: "Move the inline rules of security groups that name each other into rule resources",
    operands: "",
    about: "Where an `ingress` or `egress` block is part of a loop, all of that group's blocks of that direction become \
            `aws_vpc_security_group_ingress_rule` or `_egress_rule` resources. Rules that exist get `import` blocks in \
            imports.tf, so that no traffic is interrupted.",
    example: "terrane fix cycle\nterrane fix cycle -write",
    flags: super::FLAGS,
    run: |cx| super::run(cx, |bench, backend| fix::cycle(bench, &environment(cx, backend))),
};
