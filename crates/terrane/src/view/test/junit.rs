//! Tests as a JUnit report: a suite for each file, and a case for each run and each failed clean-up.

use terrane_base::Diagnostic;
use terrane_testing::Status;

use super::{FileReport, RunReport};
use crate::view::diagnostics::{DiagnosticStyle, render};
use crate::view::style::{inert, put};

pub fn junit(files: &[FileReport]) -> String {
    let mut out = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n".to_owned();
    for file in files {
        let (path, clean_ups) = (attribute(&file.path), file.leftovers.len());
        put!(
            out,
            "  <testsuite name=\"{path}\" tests=\"{}\" skipped=\"{}\" failures=\"{}\" errors=\"{}\">\n",
            file.runs.len() + clean_ups,
            file.count(Status::Skip),
            file.count(Status::Fail),
            file.count(Status::Error) + clean_ups,
        );
        let mut case = |name: &str, seconds: f64, result: String| {
            let name = attribute(name);
            put!(out, "    <testcase name=\"{name}\" classname=\"{path}\" time=\"{seconds:.3}\">{result}</testcase>\n");
        };
        for run in &file.runs {
            case(&run.name, run.elapsed.as_secs_f64(), result(run));
        }
        for leftover in &file.leftovers {
            let text =
                format!("{}\n{}", rendered(&leftover.diagnostics), leftover.advice(&file.path).unwrap_or_default());
            case(&format!("{} (clean-up)", leftover.run), 0.0, element("error", "The clean-up failed", &text));
        }
        out.push_str("  </testsuite>\n");
    }
    out + "</testsuites>\n"
}

fn result(run: &RunReport) -> String {
    let (text, first) = (rendered(&run.diagnostics), run.diagnostics.iter().find(|found| found.is_error()));
    match run.status {
        Status::Pass if text.is_empty() => text,
        Status::Pass => format!("<system-err>{}</system-err>", escaped(&text)),
        Status::Skip => element("skipped", "Skipped after an error or an interrupt", ""),
        Status::Fail => element("failure", first.map_or("", |error| &error.detail), &text),
        Status::Error => element("error", first.map_or("", |error| &error.summary), &text),
    }
}

fn rendered(diagnostics: &[Diagnostic]) -> String {
    render(diagnostics, &DiagnosticStyle::default())
}

fn element(name: &str, message: &str, text: &str) -> String {
    format!("<{name} message=\"{}\">{}</{name}>", attribute(message), escaped(text))
}

/// XML has no way to write control characters or the two non-characters, so those are spelt out or replaced.
fn escaped(text: &str) -> String {
    inert(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn attribute(text: &str) -> String {
    escaped(text).replace('"', "&quot;").replace('\n', "&#10;")
}
