//! Judging a run's `assert` blocks.

use terrane_base::{Code, Diagnostic, Diagnostics};
use terrane_config::{Condition, TestStep};
use terrane_eval::references;

use terrane_value::Value;

use crate::Status;
use terrane_engine::{FailureText, RootScope};

pub(crate) fn judge(at: &RootScope<'_>, rule: &Condition, summary: &str, diagnostics: &mut Diagnostics) -> Status {
    // `try` and `can` would swallow the error of a reference to something that is not declared.
    let mut found = Diagnostics::new();
    for used in [&rule.condition, &rule.error_message].into_iter().flat_map(|expr| references(expr).traversals) {
        found.keep(at.lookup(&used.root, &used.root_span, &used.steps));
    }
    if found.has_errors() {
        diagnostics.extend(found);
        return Status::Error;
    }
    let verdict = at.verdict(rule, diagnostics);
    let message = at.error_message(rule, diagnostics);
    let Ok(verdict) = verdict else { return Status::Error };
    // A message that cannot be evaluated is an error even if the condition holds.
    let status = match verdict {
        Some(true) if message.is_ok() => Status::Pass,
        Some(false) if message.is_ok() => Status::Fail,
        _ => Status::Error,
    };
    let error = match verdict {
        Some(true) => return status,
        Some(false) => {
            let text = FailureText::of(message.as_ref().ok()).shown;
            Diagnostic::error(Code::TestAssertionFailed, summary).detail(text)
        }
        None => Diagnostic::error(Code::UnknownCondition, "Unknown condition value"),
    };
    diagnostics.push(at.with_values(error.at(rule.condition.span()), &rule.condition));
    status
}

/// Judges every assertion, and gives the worst result.
pub(crate) fn judge_all(
    at: &RootScope<'_>,
    asserts: &[Condition],
    command: TestStep,
    diagnostics: &mut Diagnostics,
) -> Status {
    let mut worst = Status::Pass;
    for rule in asserts {
        worst = worst.max(judge(at, rule, "Test assertion failed", diagnostics));
        if let Some(last) =
            diagnostics.last_mut().filter(|last| last.code == Code::UnknownCondition && last.detail.is_empty())
        {
            *last = explained(at, rule, command, last.clone());
        }
    }
    worst
}

fn explained(at: &RootScope<'_>, rule: &Condition, command: TestStep, error: Diagnostic) -> Diagnostic {
    let origins = at.evaluate(&rule.condition, &mut Diagnostics::new()).unwrap_or_else(|_| Value::dynamic()).origins();
    let waits_for: Vec<_> = origins.iter().map(ToString::to_string).collect();
    if command == TestStep::Apply || waits_for.is_empty() {
        return error
            .detail("The condition depends on something that this run did not reach, or that a plan cannot know.")
            .help("Assert on what comes before any expected failure, and is within any `target`.");
    }
    error.detail(format!("The run only plans, and the condition waits for {}.", waits_for.join(", "))).help(
        "Use `command = apply`. Or give it a `mock_resource` or `override_resource` block with `override_during = plan`.",
    )
}
