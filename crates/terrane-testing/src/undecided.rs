//! `check` blocks that a plan cannot decide. Terraform and OpenTofu fail one in a run that only plans.

use terrane_base::{Code, Diagnostic, Diagnostics};
use terrane_engine::Evaluation;

/// An error for each assertion of a `check` block that the plan reached and found unknown.
pub(crate) fn checks(evaluation: Evaluation<'_>) -> Diagnostics {
    let error = Diagnostic::error(Code::CheckUndecided, "Check block assertion known after apply")
        .detail("The run only plans, and the condition depends on something that an apply decides.")
        .help(
            "Use `command = apply`, or give the value in an `override_resource` block with `override_during = plan`.",
        );
    evaluation.unknown_assertions(&error)
}
