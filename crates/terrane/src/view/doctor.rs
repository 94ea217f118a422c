//! The report of `doctor`, for people and as JSON.

use serde_json::{Value as Json, json};
use terrane_base::plural;
use terrane_unstick::doctor::{Check, Finding, Report, Status};

use super::diagnostics::{self, DiagnosticStyle};
use super::style::{Ink, Palette, inert_line, put};
use crate::cli::advice;

/// The findings in full, then the checklist, which is what stays on the screen.
pub fn render(report: &Report, palette: Palette) -> String {
    let style = DiagnosticStyle { color: palette.color, compact_warnings: false };
    // One at a time, or findings of one kind would be folded together.
    let mut out: String =
        report.findings.iter().map(|it| diagnostics::render(std::slice::from_ref(&it.diagnostic), &style)).collect();
    out.push_str(if out.is_empty() { "" } else { "\n" });
    for check in Check::ALL {
        let count = report.findings.iter().filter(|finding| finding.check == check).count();
        let (ink, word, remark) = match report.status(check) {
            Status::Passed => (Ink::Green, "ok", String::new()),
            Status::Found => (Ink::BoldYellow, "found", format!(": {}", plural(count, "finding"))),
            Status::Failed => (Ink::BoldRed, "failed", String::new()),
            Status::Skipped(reason) => (Ink::Grey, "skipped", format!(", since {}", inert_line(reason))),
        };
        put!(out, "  {}  {}{remark}\n", palette.paint(ink, format_args!("{word:7}")), check.title());
    }
    let verdict = match report.findings.len() {
        0 => "Healthy.".to_owned(),
        count if report.is_complete() => format!("{}.", plural(count, "finding")),
        count => format!("{}, and not everything could be examined.", plural(count, "finding")),
    };
    put!(out, "\n{}\n", palette.paint(Ink::Bold, verdict));
    out
}

pub fn to_json(report: &Report) -> Json {
    let check = |check: Check| {
        let (status, reason) = match report.status(check) {
            Status::Passed => ("passed", None),
            Status::Found => ("found", None),
            Status::Failed => ("failed", None),
            Status::Skipped(reason) => ("skipped", Some(reason)),
        };
        json!({"name": check.name(), "status": status, "reason": reason})
    };
    let finding = |finding: &Finding| {
        let mut entry = diagnostics::to_json(&finding.diagnostic);
        entry["check"] = finding.check.name().into();
        entry["code"] = finding.diagnostic.code.as_str().into();
        entry["addresses"] = json!(finding.addresses);
        entry["commands"] = finding.commands().map(advice::complete_command).collect();
        entry
    };
    json!({
        "format_version": "1.0",
        "healthy": report.findings.is_empty(),
        "complete": report.is_complete(),
        "checks": Check::ALL.map(check),
        "findings": report.findings.iter().map(finding).collect::<Json>(),
    })
}
