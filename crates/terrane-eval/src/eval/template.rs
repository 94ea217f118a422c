//! Joining a template's parts as text.

use terrane_syntax::{Expr, JsonString};
use terrane_value::{Refinements, Type, Value, safe_prefix};

use super::{Evaluator, Influence, Role};

/// The peers keep this many bytes of the known start of an unknown string.
const LONGEST_PREFIX: usize = 128;
const INVALID_PART: &str = "Invalid template interpolation value";
const PART: Role = Role { name: "A value in a template", null_summary: INVALID_PART, type_summary: INVALID_PART };

impl Evaluator<'_> {
    pub(super) fn json_string(&mut self, string: &JsonString, expr: &Expr) -> Value {
        let template = if self.scope.json_is_literal() { None } else { string.template(expr.span()) };
        match template {
            None => Value::string(string.text().clone()),
            Some(Ok(template)) => self.value(template),
            Some(Err(error)) => self.fail(|_| error.clone()),
        }
    }

    pub(super) fn template(&mut self, parts: &[Expr]) -> Value {
        let mut influence = Influence::default();
        let mut text = String::new();
        for part in parts {
            if let Some(literal) = part.as_string() {
                if influence.unknown.is_none() {
                    text.push_str(literal);
                }
                continue;
            }
            let mut value = self.value(part);
            influence.marks |= value.marks();
            if value.is_known() {
                value = self.primitive(value, &Type::String, part, &PART);
            }
            influence.note(&value);
            if influence.unknown.is_none()
                && let Some(more) = value.as_str()
            {
                self.check_length(text.len() + more.len(), part);
                if self.past_limit.is_none() {
                    text.push_str(more);
                }
            }
        }
        let result = match influence.unknown {
            None => Value::string(text),
            Some(origins) => {
                let prefix = safe_prefix(&text[..text.floor_char_boundary(LONGEST_PREFIX)]);
                Value::refined(Type::String, Refinements { prefix, ..Refinements::not_null() }, origins)
            }
        };
        result.with_marks(influence.marks)
    }

    /// Reports a string that would be past the limit.
    fn check_length(&mut self, bytes: usize, expr: &Expr) {
        if bytes > self.limits.text_bytes {
            self.exceed(format!("a string of {} MiB", self.limits.text_bytes >> 20), expr);
        }
    }

    /// Each result of the loop is a template, and so a string.
    pub(super) fn template_loop(&mut self, each: &Expr) -> Value {
        let pieces = self.value(each);
        if pieces.has_unknown() {
            let joined = Value::unknown_from(Type::String, pieces.origins());
            return if pieces.is_unknown() { joined } else { joined.with_marks(pieces.marks()) };
        }
        let texts = pieces.children().iter().filter_map(Value::as_str);
        self.check_length(texts.clone().map(str::len).sum(), each);
        let joined = if self.past_limit.is_some() {
            Value::unknown(Type::String)
        } else {
            Value::string(texts.collect::<String>())
        };
        joined.with_marks(pieces.deep_marks())
    }
}
