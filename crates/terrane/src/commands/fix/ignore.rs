//! `terrane fix ignore`.

use terrane_unstick::fix;

use super::moves::target;
use crate::cli::Command;

pub const COMMAND: Command = Command {
    name: "fix ignore",
    summary: "Add an attribute to ignore_changes",
    operands: "ADDRESS ATTRIBUTE",
    about: "For an attribute that something else keeps rewriting. It applies to every instance of the block.",
    example: "terrane fix ignore -write aws_autoscaling_group.web desired_capacity\nterrane fix ignore aws_instance.web 'tags[\"Owner\"]'",
    flags: super::FLAGS,
    run: |cx| super::run(cx, |bench, _| fix::ignore(bench, &target(cx)?, &cx.args.operands[1])),
};
