//! The parser of the native syntax. An error abandons the argument or block that it is in; the rest is still read.

mod body;
mod expr;
mod template;
mod unexpected;

use std::ops::Range;
use std::sync::Arc;

use terrane_base::{Code, Diagnostic, Diagnostics, Name, SourceFile, Span};

use crate::lex::{Kind, Mode, Token, lex};
use crate::{Body, Expr, ExprKind, MAX_NESTING};

/// Parses a file in the native syntax.
pub fn parse_native(file: &Arc<SourceFile>, diagnostics: &mut Diagnostics) -> Body {
    Parser::new(Source::whole(file), Mode::Code(0)).file(diagnostics)
}

/// Parses text that is one expression, such as a line of the console or the value of `-var`.
pub fn parse_expression(file: &Arc<SourceFile>) -> Result<Expr, Diagnostic> {
    Source::whole(file).expression()
}

/// Parses text that is a template with no quotes around it, such as the file given to `templatefile`.
pub fn parse_template(file: &Arc<SourceFile>) -> Result<Expr, Diagnostic> {
    Source::whole(file).template()
}

type Parsed<T> = Result<T, Diagnostic>;

/// Text to parse, and where it is in its file.
pub(crate) struct Source<'a> {
    pub file: &'a Arc<SourceFile>,
    pub text: &'a str,
    /// For the decoded text of a JSON string, the place in the file of each byte and of the end. Otherwise empty.
    pub offsets: &'a [usize],
}

impl<'a> Source<'a> {
    fn whole(file: &'a Arc<SourceFile>) -> Self {
        Self { file, text: file.text(), offsets: &[] }
    }

    pub fn expression(self) -> Parsed<Expr> {
        let mut parser = Parser::new(self, Mode::Code(0));
        let expr = parser.expression()?;
        parser.expect(Kind::End, "Extra characters after expression", "nothing more")?;
        Ok(expr)
    }

    pub fn template(self) -> Parsed<Expr> {
        Parser::new(self, Mode::Bare).template(None)
    }

    fn span(&self, range: Range<usize>) -> Span {
        let place = |byte: usize| self.offsets.get(byte).copied().unwrap_or(byte);
        Span::new(self.file, place(range.start)..place(range.end))
    }
}

struct Parser<'a> {
    source: Source<'a>,
    tokens: Vec<Token>,
    /// The next token; never past `End`.
    at: usize,
    /// Where the last token taken ends.
    taken_end: usize,
    /// Whether a line ending is a token here, as in a body or object, or only space, as in brackets.
    lines_matter: bool,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn new(source: Source<'a>, mode: Mode<'a>) -> Self {
        Self { tokens: lex(source.text, mode), source, at: 0, taken_end: 0, lines_matter: false, depth: 0 }
    }

    /// The position of the first token from `at` that is neither a comment nor a line ending to be ignored.
    fn significant(&self, mut at: usize) -> usize {
        loop {
            match self.tokens[at].kind {
                Kind::BlockComment => at += 1,
                Kind::Newline | Kind::LineComment if !self.lines_matter => at += 1,
                _ => return at,
            }
        }
    }

    fn peek_token(&self) -> Token {
        self.tokens[self.significant(self.at)]
    }

    fn peek(&self) -> Kind {
        match self.peek_token().kind {
            Kind::LineComment => Kind::Newline,
            kind => kind,
        }
    }

    fn take(&mut self) -> Token {
        let at = self.significant(self.at);
        let token = self.tokens[at];
        self.at = at + usize::from(token.kind != Kind::End);
        self.taken_end = token.range().end;
        token
    }

    fn eat(&mut self, kind: Kind) -> bool {
        let found = self.peek() == kind;
        if found {
            self.take();
        }
        found
    }

    fn at_word(&self, word: &str) -> bool {
        self.peek() == Kind::Name && self.text(self.peek_token()) == word
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let found = self.at_word(word);
        if found {
            self.take();
        }
        found
    }

    fn expect(&mut self, kind: Kind, summary: &str, wanted: &str) -> Parsed<Token> {
        if self.peek() == kind { Ok(self.take()) } else { Err(self.unexpected(summary, wanted)) }
    }

    fn name(&mut self, summary: &str, wanted: &str) -> Parsed<Name> {
        self.expect(Kind::Name, summary, wanted).map(|token| self.text(token).into())
    }

    fn text(&self, token: Token) -> &'a str {
        &self.source.text[token.range()]
    }

    fn span(&self, token: Token) -> Span {
        self.source.span(token.range())
    }

    /// From the start of a token to the end of the last one taken.
    fn span_from(&self, first: Token) -> Span {
        self.source.span(first.range().start..self.taken_end)
    }

    fn finish(&self, first: Token, kind: ExprKind) -> Expr {
        Expr::new(kind, self.span_from(first))
    }

    /// Parses with line endings taken as space, as they are inside brackets.
    fn ignoring_lines<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.lines_matter, false);
        let result = parse(self);
        self.lines_matter = before;
        result
    }

    /// Every recursion goes through here.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let depth = self.depth;
        self.deepen()?;
        let result = parse(self);
        self.depth = depth;
        result
    }

    fn deepen(&mut self) -> Parsed<()> {
        if self.depth >= MAX_NESTING {
            return Err(too_deep(&self.span(self.peek_token())));
        }
        self.depth += 1;
        Ok(())
    }
}

pub(crate) fn syntax_error(summary: &str, detail: impl Into<String>, span: &Span) -> Diagnostic {
    Diagnostic::error(Code::Syntax, summary).detail(detail).at(span)
}

pub(crate) fn too_deep(span: &Span) -> Diagnostic {
    Diagnostic::error(Code::NestingLimit, "Nesting too deep")
        .detail(format!("Blocks and expressions may nest at most {MAX_NESTING} levels deep."))
        .at(span)
        .help("Move the inner parts into local values.")
}
