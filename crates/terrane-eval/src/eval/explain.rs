//! The notes on an error that say what the values involved were. No marked value is ever shown.

use terrane_base::{Code, Diagnostic, Span, plural, quote};
use terrane_syntax::Expr;
use terrane_value::{Kind, Type, Value};

use super::Evaluator;
use crate::{SECRETS, references};

const MAX_NOTES: usize = 8;
const LONGEST_SHOWN: usize = 80;

/// A statement about a value for [`Diagnostic::value`], such as `is a list of string with 2 elements`.
pub fn describe(value: &Value) -> String {
    let ty = with_article(value.ty());
    match value.kind() {
        _ if value.is_sensitive() || SECRETS.is_in_outline(value) => "has a sensitive value".to_owned(),
        _ if !value.marks().is_empty() => "has an ephemeral value".to_owned(),
        Kind::Unknown(_) if value.ty().is_dynamic() => "will be known only after apply".to_owned(),
        Kind::Unknown(_) => format!("is {ty}, known only after apply"),
        Kind::String(text) if text.len() > LONGEST_SHOWN => {
            format!("is a string that starts {}", quote(&text[..text.floor_char_boundary(LONGEST_SHOWN)]))
        }
        Kind::Null | Kind::Bool(_) | Kind::Number(_) | Kind::String(_) => format!("is {value}"),
        _ if value.children().is_empty() => format!("is an empty {}", value.ty().friendly_name()),
        Kind::Object(entries) => format!("is {ty} with {}", plural(entries.len(), "attribute")),
        _ => format!("is {ty} with {}", plural(value.children().len(), "element")),
    }
}

pub(super) fn with_article(ty: &Type) -> String {
    format!("{} {}", if matches!(ty, Type::Object(_)) { "an" } else { "a" }, ty.friendly_name())
}

/// The text of a span if it is short enough to name a value by, and holds no string that may be a secret.
pub(super) fn short_text(span: &Span) -> Option<&str> {
    let text = span.text();
    let literal = !text.starts_with(char::is_alphabetic) || (text.contains('(') && text.contains('"'));
    if literal || text.len() > LONGEST_SHOWN || text.contains('\n') {
        return None;
    }
    Some(text)
}

impl Evaluator<'_> {
    pub(super) fn statement(&self, value: &Value) -> String {
        if self.hidden { "is not shown, as it may be sensitive".to_owned() } else { describe(value) }
    }

    /// Places the error at `expr`, unless it has a place, and notes the value of each reference there.
    pub(super) fn explained(&mut self, error: Diagnostic, expr: &Expr) -> Diagnostic {
        let mut error = error.or_at(expr.span());
        for used in references(expr).traversals {
            if error.values.len() >= MAX_NOTES {
                break;
            }
            let span = used.span();
            let Some(text) = short_text(&span).filter(|text| error.values.iter().all(|(noted, _)| noted != text))
            else {
                continue;
            };
            if let Ok(value) = self.attempt(|this| this.reference(&used, &used.steps)) {
                error = error.value(text, self.statement(&value));
            }
        }
        error
    }

    pub(super) fn wrong_type(
        &mut self,
        value: &Value,
        wanted: &Type,
        expr: &Expr,
        role: &str,
        summary: &str,
    ) -> Diagnostic {
        let found = match (value.ty(), wanted) {
            (Type::String, Type::Number) => "a string that does not hold one".to_owned(),
            (Type::String, _) => "a string other than \"true\" or \"false\"".to_owned(),
            (ty, _) => with_article(ty),
        };
        let detail = format!("{role} must be {}, and this is {found}.", with_article(wanted));
        let error = self.explained(Diagnostic::error(Code::WrongType, summary).detail(detail), expr);
        error.help(match (value.ty(), wanted) {
            (Type::String, Type::Number) => "To join strings, use a template: \"${a}${b}\".",
            (Type::Bool, Type::Number) => "To count a condition, write `CONDITION ? 1 : 0`.",
            (_, Type::Number) => "For its size, use `length()`; to combine collections, `concat()` or `merge()`.",
            (Type::String, _) => "Compare it with something, as in `VALUE != \"\"`.",
            (Type::Number, _) => "Compare it with something, as in `VALUE > 0`.",
            (_, Type::Bool) => "Test it, as in `length(VALUE) > 0` or `VALUE != null`.",
            _ => "Pick one part of it, or make text of it with `join()` or `jsonencode()`.",
        })
    }
}
