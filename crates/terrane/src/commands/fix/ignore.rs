//! `terrane fix ignore`.

use terrane_unstick::fix;

use super::moves::target;
use super::{Changes, Flags};
use crate::cli::{Command, Context, Handler, Outcome};

pub const COMMAND: Command = Command {
    name: "fix ignore",
    summary: "Add an attribute to ignore_changes",
    operands: "ADDRESS ATTRIBUTE",
    about: "For an attribute that something else keeps rewriting. It applies to every instance of the block.",
    example: "terrane fix ignore -write aws_autoscaling_group.web desired_capacity\nterrane fix ignore aws_instance.web 'tags[\"Owner\"]'",
    run: &Handler(run),
};

fn run(cx: &Context, flags: &Flags) -> Outcome {
    super::run(cx, flags, Changes::Files, |bench, _| fix::ignore(bench, &target(cx)?, &cx.args.operands[1]))
}
