//! The JSON syntax. JSON values become the same tree as native expressions, keeping the order of properties, repeated
//! names and spans, which is why no general JSON library reads them.

use std::sync::{Arc, OnceLock};

use terrane_base::{Diagnostic, Diagnostics, Name, SourceFile, Span};

use crate::parse::{Source, syntax_error, too_deep};
use crate::{Body, Expr, ExprKind, MAX_NESTING, ObjectItem};

/// Parses a file in the JSON syntax.
pub fn parse_json(file: &Arc<SourceFile>, diagnostics: &mut Diagnostics) -> Body {
    let root = parse_json_expression(file).and_then(|root| match root.kind() {
        ExprKind::Object(_) | ExprKind::Tuple(_) => Ok(root),
        _ => Err(syntax_error("Root value must be object", "The file must hold a JSON object.", root.span())),
    });
    match diagnostics.keep(root) {
        Some(root) => Body::from_json(&root, diagnostics),
        None => Body::empty(Span::new(file, 0..0)),
    }
}

/// Parses text that is one JSON value.
pub fn parse_json_expression(file: &Arc<SourceFile>) -> Result<Expr, Diagnostic> {
    let mut parser = JsonParser { file, at: 0 };
    let value = parser.value(0)?;
    match parser.peek() {
        None => Ok(value),
        Some(_) => Err(parser.error("Extraneous data after value", "Nothing may follow the outermost JSON value.")),
    }
}

/// A JSON string. It is a template where a value is expected, plain text where only constants are allowed, and a
/// native expression where a reference or type is expected. The methods take the span of the string's own `Expr`.
#[derive(Debug)]
pub struct JsonString {
    text: Name,
    template: OnceLock<Result<Expr, Diagnostic>>,
    expression: OnceLock<Option<Expr>>,
}

impl JsonString {
    pub fn text(&self) -> &Name {
        &self.text
    }

    /// The string as a template, or `None` if it has no template syntax and so means its text.
    pub fn template(&self, span: &Span) -> Option<Result<&Expr, &Diagnostic>> {
        let plain = !self.text.contains("${") && !self.text.contains("%{");
        if plain {
            return None;
        }
        Some(self.template.get_or_init(|| self.parse(span, |source| source.template())).as_ref())
    }

    pub(crate) fn expression(&self, span: &Span) -> Option<&Expr> {
        self.expression.get_or_init(|| self.parse(span, |source| source.expression()).ok()).as_ref()
    }

    fn parse<T>(&self, span: &Span, parse: impl FnOnce(Source<'_>) -> T) -> T {
        let mut offsets = Vec::with_capacity(self.text.len() + 1);
        let mut at = span.range().start + 1;
        while let Some((character, length)) = span.file().text().get(at..).and_then(string_character) {
            offsets.extend(std::iter::repeat_n(at, character.len_utf8()));
            at += length;
        }
        offsets.push(at);
        parse(Source { file: span.file(), text: &self.text, offsets: &offsets })
    }
}

struct JsonParser<'a> {
    file: &'a Arc<SourceFile>,
    at: usize,
}

impl<'a> JsonParser<'a> {
    fn rest(&self) -> &'a str {
        &self.file.text()[self.at..]
    }

    fn peek(&mut self) -> Option<u8> {
        self.at += self.rest().bytes().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n')).count();
        self.rest().bytes().next()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn error(&self, summary: &str, detail: &str) -> Diagnostic {
        let span = Span::new(self.file, self.at..self.at + self.rest().ceil_char_boundary(1));
        let error = syntax_error(summary, detail, &span);
        match span.text() {
            "/" | "#" => error.help("JSON has no comments. In a block, a property named \"//\" is ignored."),
            _ => error,
        }
    }

    fn value(&mut self, depth: usize) -> Result<Expr, Diagnostic> {
        let first = self.peek();
        let start = self.at;
        let kind = match first {
            _ if depth > MAX_NESTING => return Err(too_deep(&Span::new(self.file, start..start))),
            Some(b'{') => ExprKind::Object(self.items(b'}', "object", |parser| parser.property(depth))?),
            Some(b'[') => ExprKind::Tuple(self.items(b']', "array", |parser| parser.value(depth + 1))?),
            Some(b'"') => self.string()?,
            _ => self.word()?,
        };
        Ok(Expr::new(kind, Span::new(self.file, start..self.at)))
    }

    fn items<T>(
        &mut self,
        close: u8,
        what: &str,
        item: impl Fn(&mut Self) -> Result<T, Diagnostic>,
    ) -> Result<Vec<T>, Diagnostic> {
        let open = self.at;
        self.at += 1;
        let mut items = Vec::new();
        while !self.eat(close) {
            if self.peek().is_none() {
                self.at = open;
                return Err(self.error(&format!("Unclosed {what}"), "This is still open at the end of the file."));
            }
            let comma = self.at;
            if !items.is_empty() && !self.eat(b',') {
                let detail = format!("Expected a comma or `{}` here.", char::from(close));
                return Err(self.error("Missing attribute seperator comma", &detail));
            }
            if self.peek() == Some(close) {
                self.at = comma;
                let error =
                    self.error(&format!("Trailing comma in {what}"), "JSON allows no comma after the last item.");
                return Err(error.help("Remove the comma."));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn property(&mut self, depth: usize) -> Result<ObjectItem, Diagnostic> {
        if self.peek() != Some(b'"') {
            return Err(self.error("Invalid object property name", "Expected a name in double quotes here."));
        }
        let key = self.value(depth)?;
        if !self.eat(b':') {
            return Err(self.error("Missing property value colon", "Expected `:` and the property's value here."));
        }
        Ok(ObjectItem { key, value: self.value(depth + 1)? })
    }

    fn string(&mut self) -> Result<ExprKind, Diagnostic> {
        self.at += 1;
        let mut text = String::new();
        while let Some((character, length)) = string_character(self.rest()) {
            text.push(character);
            self.at += length;
        }
        let detail = match self.rest().bytes().next() {
            Some(b'"') => {
                self.at += 1;
                let string = JsonString { text: text.into(), template: OnceLock::new(), expression: OnceLock::new() };
                return Ok(ExprKind::JsonString(string));
            }
            Some(b'\\') => r"This is not a JSON escape. For a backslash, write `\\`.",
            Some(_) => r"A JSON string cannot hold a line break or tab. Close the string, or write `\n` or `\t`.",
            None => "The file ends inside a string.",
        };
        Err(self.error("Invalid JSON string", detail))
    }

    /// A keyword or number.
    fn word(&mut self) -> Result<ExprKind, Diagnostic> {
        let rest = self.rest();
        let word = &rest[..rest.find(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c)).unwrap_or(rest.len())];
        let kind = match word {
            "null" => ExprKind::Null,
            "true" => ExprKind::Bool(true),
            "false" => ExprKind::Bool(false),
            "" => return Err(self.error("Missing JSON value", "Expected a JSON value here.")),
            _ if word.starts_with(char::is_alphabetic) => {
                let detail = "JSON's only bare words are true, false and null. Put text in double quotes.";
                return Err(self.error("Invalid JSON keyword", detail));
            }
            _ if !is_number(word) => return Err(self.error("Invalid JSON number", "This is not a JSON number.")),
            _ => word.parse().map_or_else(|_| ExprKind::Decimal(word.into()), ExprKind::Integer),
        };
        self.at += word.len();
        Ok(kind)
    }
}

fn is_number(word: &str) -> bool {
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let word = word.strip_prefix('-').unwrap_or(word);
    let (mantissa, exponent) = word.split_once(['e', 'E']).unwrap_or((word, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    [whole, fraction, exponent.strip_prefix(['+', '-']).unwrap_or(exponent)].into_iter().all(digits)
        && (whole == "0" || !whole.starts_with('0'))
}

/// The next character inside a string and the bytes that spell it; `None` at the closing quote or a fault.
fn string_character(text: &str) -> Option<(char, usize)> {
    let escaped = match text.chars().next()? {
        '"' | '\0'..='\x1f' => return None,
        '\\' => text.as_bytes().get(1)?,
        plain => return Some((plain, plain.len_utf8())),
    };
    let character = match escaped {
        b'"' | b'\\' | b'/' => char::from(*escaped),
        b'b' => '\x08',
        b'f' => '\x0c',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        _ => {
            let unit = |at: usize| u16::try_from(hexadecimal(text.get(at..at + 6)?.strip_prefix("\\u")?)?).ok();
            let decoded = char::decode_utf16(std::iter::once(unit(0)?).chain(unit(6))).next()?;
            let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((character, 6 * character.len_utf16()));
        }
    };
    Some((character, 2))
}

pub(crate) fn hexadecimal(digits: &str) -> Option<u32> {
    digits.chars().try_fold(0, |sum, digit| Some(sum << 4 | digit.to_digit(16)?))
}
