//! `check` blocks that a plan cannot decide. The peers count one as failed in a run that only plans.

use terrane_base::{Diagnostic, Diagnostics};

use crate::graph::Kind;
use crate::walk::Walk;

pub(super) const CODE: &str = "check-undecided";

/// An error for each assertion of a `check` block that the finished walk reached and found unknown.
pub(super) fn checks(walk: &Walk<'_>) -> Diagnostics {
    let mut found = Diagnostics::new();
    for (node, block) in walk.graph.nodes.iter().enumerate() {
        let Kind::Check(check) = &block.kind else { continue };
        let frames = walk.frames(block.module).map_or(&[][..], |frames| &frames.all);
        for (position, frame) in frames.iter().enumerate() {
            let address = format!("{}check.{}", frame.prefix(), check.name);
            if !walk.checks.was_judged(node, &address) {
                continue;
            }
            let at = walk.at(node, position);
            for rule in check.asserts.iter().filter(|rule| at.verdict(rule, &mut Diagnostics::new()) == Some(None)) {
                let error = Diagnostic::error(CODE, "Check block assertion known after apply")
                    .detail("The run only plans, and the condition depends on something that an apply decides.")
                    .at(rule.condition.span())
                    .about(&address)
                    .help("Use `command = apply`, or give the value in an `override_resource` block with `override_during = plan`.");
                found.push(at.with_values(error, &rule.condition));
            }
        }
    }
    found
}
