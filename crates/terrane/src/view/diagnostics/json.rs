//! The peers' JSON form of a diagnostic, with terrane's `code` and `labels` added.

use serde_json::{Value, json};
use terrane_base::{Diagnostic, Position, Span};
use terrane_eval::SECRETS;

use super::excerpt::Excerpt;
use crate::cli::advice;

/// The most source text, in bytes, that a snippet carries.
const LONGEST_SNIPPET: usize = 4096;

pub fn to_json(diagnostic: &Diagnostic) -> Value {
    // Tools show the detail alone, so it carries the next steps too.
    let help: Vec<_> = diagnostic.help.iter().map(|help| advice::complete(help)).collect();
    let paragraphs = std::iter::once(&diagnostic.detail).chain(&help).filter(|text| !text.is_empty());
    let mut entry = json!({
        "severity": if diagnostic.is_error() { "error" } else { "warning" },
        "summary": SECRETS.hide(&diagnostic.summary),
        "detail": SECRETS.hide(&paragraphs.map(String::as_str).collect::<Vec<_>>().join("\n\n")),
        "code": diagnostic.code.as_str(),
    });
    if let Some(address) = &diagnostic.address {
        entry["address"] = json!(SECRETS.hide(address));
    }
    if let Some(span) = &diagnostic.span {
        entry["range"] = range(span);
        if let Some(snippet) = snippet(diagnostic, span) {
            entry["snippet"] = snippet;
        }
    }
    if !diagnostic.labels.is_empty() {
        let labels = diagnostic.labels.iter();
        entry["labels"] =
            labels.map(|label| json!({"message": SECRETS.hide(&label.message), "range": range(&label.span)})).collect();
    }
    entry
}

pub fn range(span: &Span) -> Value {
    let position = |at: Position| json!({"line": at.line, "column": at.column, "byte": at.byte});
    json!({"filename": span.file().name(), "start": position(span.start()), "end": position(span.end())})
}

fn snippet(diagnostic: &Diagnostic, span: &Span) -> Option<Value> {
    let excerpt = Excerpt::of(span)?;
    let highlight = span.start().byte..span.end().byte;
    let file = span.file();
    let start = file.line_range(span.line())?.start;
    let end = file.line_range(file.position(highlight.end).line)?.end.max(highlight.end);
    if end - start > LONGEST_SNIPPET {
        return None;
    }
    let values = diagnostic.values.iter().map(|(name, is)| json!({"traversal": name, "statement": SECRETS.hide(is)}));
    Some(json!({
        "context": excerpt.context(span),
        "code": excerpt.text.get(start..end)?,
        "start_line": span.line(),
        "highlight_start_offset": highlight.start - start,
        "highlight_end_offset": highlight.end - start,
        "values": values.collect::<Value>(),
    }))
}
