//! Explaining a token that does not belong. Messages never quote a name or text, which may be part of a secret.

use terrane_base::Diagnostic;

use super::{Parser, syntax_error};
use crate::lex::{Kind, Token};

impl Parser<'_> {
    /// The error for a next token that is not what is `wanted`.
    pub(super) fn unexpected(&self, summary: &str, wanted: &str) -> Diagnostic {
        let token = self.peek_token();
        let found = match token.kind {
            Kind::Invalid => return self.invalid(token),
            Kind::End => "the end of the text".to_owned(),
            Kind::Newline | Kind::LineComment => "the end of the line".to_owned(),
            Kind::Name => "a name".to_owned(),
            Kind::Number => "a number".to_owned(),
            Kind::OpenQuote | Kind::OpenHeredoc | Kind::Text => "a string".to_owned(),
            _ => format!("`{}`", self.text(token).trim()),
        };
        syntax_error(summary, format!("Expected {wanted} here, but found {found}."), &self.span(token))
    }

    /// The same, inside brackets: at the end of the text it is the opening bracket that helps.
    pub(super) fn unexpected_in(&self, open: Token, summary: &str, wanted: &str) -> Diagnostic {
        let error = self.unexpected(summary, wanted);
        let open_span = self.span(open);
        if self.peek() == Kind::End {
            let detail = format!("This `{}` is still open at the end of the text.", self.text(open));
            syntax_error(summary, detail, &open_span).help("Close it, and check that the brackets inside it balance.")
        } else if self.span(self.peek_token()).line() == open_span.line() {
            error
        } else {
            error.label(&open_span, "opened here")
        }
    }

    pub(super) fn at_conflict_marker(&self) -> bool {
        self.source.text[self.peek_token().range().start..].starts_with("<<<<<<<")
    }

    fn invalid(&self, token: Token) -> Diagnostic {
        let text = self.text(token);
        let first = text.chars().next().unwrap_or_default();
        let not_used = format!("The character {first:?} (U+{:04X}) is not used in the language.", u32::from(first));
        let (summary, detail, help) = match first {
            '<' if self.at_conflict_marker() => (
                "Argument or block definition required",
                "This is a marker left by a merge conflict.",
                "Resolve the conflict and remove its markers.",
            ),
            '<' => (
                "Invalid expression",
                "A heredoc opens with `<<NAME` or `<<-NAME`, and nothing may follow on that line.",
                "Put the text on the next line, and remove any quotes around the name or spaces after it.",
            ),
            '/' => ("Unterminated comment", "This comment is never closed.", "End it with `*/`."),
            '“' | '”' | '‘' | '’' => (
                "Invalid character",
                "This is a curly quote, as word processors and web pages make them.",
                "Replace it with a straight double quote.",
            ),
            '\'' | '`' => ("Invalid character", &*not_used, "Put strings in double quotes, or in a heredoc."),
            ';' => ("Invalid character", &*not_used, "Separate arguments with line breaks, and items with commas."),
            '$' => ("Invalid character", &*not_used, "Outside a string, write the expression without `${` and `}`."),
            '&' | '|' | '^' | '~' => {
                ("Unsupported operator", "There are no bitwise operators.", "For logic, use `&&`, `||` and `!`.")
            }
            '\r' => ("Invalid character", "This line ends with CR alone.", "Save the file with LF or CRLF endings."),
            _ if first.is_whitespace() => ("Invalid character", &*not_used, "Replace it with an ordinary space."),
            _ => ("Invalid character", &*not_used, "Remove it, or put it inside a string."),
        };
        let start = token.range().start;
        syntax_error(summary, detail, &self.source.span(start..start + first.len_utf8())).help(help)
    }
}
