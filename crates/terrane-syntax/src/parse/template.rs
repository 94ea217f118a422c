//! Quoted strings, heredocs and template files. A template is first read as a flat list of pieces, since strip markers
//! and a heredoc's indent work on lines whatever the directives around them; the directives are then paired up.

use std::borrow::Cow;
use std::ops::Range;

use terrane_base::Diagnostic;

use super::expr::ForHeader;
use super::{Parsed, Parser, syntax_error};
use crate::lex::{Kind, Token};
use crate::{Conditional, Expr, ExprKind, For};

enum Piece<'a> {
    Text(Cow<'a, str>),
    Value(Expr),
    If(Expr),
    For(ForHeader),
    /// `else`, `endif` or `endfor`.
    Close(&'a str),
}

type Placed<'a> = (Piece<'a>, Range<usize>);
type Pieces<'a> = std::iter::Peekable<std::vec::IntoIter<Placed<'a>>>;

impl<'a> Parser<'a> {
    /// Reads what follows the token `open`; with none, the whole text.
    pub(super) fn template(&mut self, open: Option<Token>) -> Parsed<Expr> {
        let first = open.unwrap_or(self.tokens[0]);
        if let [text @ Token { kind: Kind::Text, .. }, Token { kind: Kind::CloseQuote, .. }, ..] =
            self.tokens[self.at..]
        {
            self.take();
            self.take();
            return Ok(self.finish(first, ExprKind::String(self.unescape(text, true)?.into())));
        }
        let mut pieces = self.ignoring_lines(|parser| parser.pieces(open))?;
        if open.is_some_and(|open| self.text(open).starts_with("<<-")) {
            remove_indent(&mut pieces);
        }
        if let [(Piece::Value(only), _)] = &pieces[..] {
            return Ok(self.finish(first, ExprKind::Interpolation(only.clone())));
        }
        let mut pieces = pieces.into_iter().peekable();
        let parts = self.parts(&mut pieces)?;
        match pieces.next() {
            Some((Piece::Close(word), range)) => Err(self.stray(word, range)),
            _ => Ok(self.finish(first, joined(parts))),
        }
    }

    fn pieces(&mut self, open: Option<Token>) -> Parsed<Vec<Placed<'a>>> {
        let quoted = open.is_some_and(|open| open.kind == Kind::OpenQuote);
        let mut pieces = Vec::new();
        let mut strip_next = false;
        loop {
            let token = self.take();
            let piece = match (token.kind, open) {
                (Kind::Text, _) => {
                    let text = self.unescape(token, quoted)?;
                    Piece::Text(if std::mem::take(&mut strip_next) {
                        text.trim_start().to_owned().into()
                    } else {
                        text
                    })
                }
                (Kind::OpenInterpolation | Kind::OpenDirective, _) => {
                    if self.text(token).ends_with('~')
                        && let Some((Piece::Text(before), _)) = pieces.last_mut()
                    {
                        *before = before.trim_end().to_owned().into();
                    }
                    let piece = self.sequence(token)?;
                    strip_next = self.source.text[..self.taken_end].ends_with("~}");
                    piece
                }
                (Kind::End | Kind::MissingQuote, Some(open)) => return Err(self.unterminated(open, token)),
                _ => return Ok(pieces),
            };
            pieces.push((piece, token.range().start..self.taken_end));
        }
    }

    /// Reads the inside and the closing brace of `${ }` or `%{ }`.
    fn sequence(&mut self, open: Token) -> Parsed<Piece<'a>> {
        if open.kind == Kind::OpenInterpolation {
            let value = self.expression()?;
            let summary = match self.peek() {
                Kind::End | Kind::OpenQuote => "Unclosed template interpolation sequence",
                _ => "Extra characters after interpolation expression",
            };
            self.close(open, Kind::CloseSequence, summary, "`}`")
                .map_err(|error| error.help("If this `${` is meant for another language, write it as `$${`."))?;
            return Ok(Piece::Value(value));
        }
        let piece = if self.eat_word("if") {
            Piece::If(self.expression()?)
        } else if self.eat_word("for") {
            Piece::For(self.for_header("Invalid 'for' directive")?)
        } else if let Some(word) = ["else", "endif", "endfor"].into_iter().find(|word| self.at_word(word)) {
            self.take();
            Piece::Close(word)
        } else {
            return Err(self
                .unexpected("Invalid template control keyword", "`if`, `else`, `endif`, `for` or `endfor`")
                .help("If this `%{` is meant for another language, write it as `%%{`."));
        };
        self.close(open, Kind::CloseSequence, "Extra characters in template directive", "`}`")?;
        Ok(piece)
    }

    /// Builds parts up to the next closing directive that is not paired among them.
    fn parts(&mut self, pieces: &mut Pieces<'a>) -> Parsed<Vec<Expr>> {
        let mut parts = Vec::new();
        while let Some((piece, mut range)) = pieces.next_if(|(piece, _)| !matches!(piece, Piece::Close(_))) {
            let kind = match piece {
                Piece::Text(mut text) => {
                    while let Some((Piece::Text(more), at)) = pieces.next_if(|(next, _)| matches!(next, Piece::Text(_)))
                    {
                        text.to_mut().push_str(&more);
                        range.end = at.end;
                    }
                    ExprKind::String(text.into())
                }
                Piece::Value(value) => {
                    parts.push(value);
                    continue;
                }
                Piece::If(condition) => {
                    let (then, word) = self.section(pieces, &mut range, &["else", "endif"])?;
                    let otherwise = match word {
                        "else" => self.section(pieces, &mut range, &["endif"])?.0,
                        _ => Expr::new(joined(Vec::new()), self.source.span(range.end..range.end)),
                    };
                    ExprKind::Conditional(Conditional { condition, then, otherwise })
                }
                Piece::For(ForHeader { key_name, value_name, collection }) => {
                    let (value, _) = self.section(pieces, &mut range, &["endfor"])?;
                    let each =
                        For { key_name, value_name, collection, key: None, value, group: false, condition: None };
                    ExprKind::TemplateLoop(Expr::new(ExprKind::For(each), self.source.span(range.clone())))
                }
                Piece::Close(word) => return Err(self.stray(word, range)),
            };
            parts.push(Expr::new(kind, self.source.span(range)));
        }
        Ok(parts)
    }

    /// Reads a directive's content and the one of `closers` that ends it, and stretches `range` over them.
    fn section(
        &mut self,
        pieces: &mut Pieces<'a>,
        range: &mut Range<usize>,
        closers: &[&str],
    ) -> Parsed<(Expr, &'a str)> {
        let parts = self.nested(|parser| parser.parts(pieces))?;
        match pieces.next() {
            Some((Piece::Close(word), at)) if closers.contains(&word) => {
                let span = self.source.span(range.end..at.start);
                range.end = at.end;
                Ok((Expr::new(joined(parts), span), word))
            }
            Some((Piece::Close(word), at)) => Err(self.stray(word, at)),
            _ => {
                let end = self.source.span(self.taken_end..self.taken_end);
                Err(syntax_error("Unexpected end of template", "The template ends with a directive still open.", &end)
                    .label(&self.source.span(range.clone()), "opened here")
                    .help(format!("Close it with `%{{ {} }}`.", closers[closers.len() - 1])))
            }
        }
    }

    fn stray(&self, word: &str, range: Range<usize>) -> Diagnostic {
        let detail = format!("No directive that `{word}` can belong to is open here.");
        syntax_error(&format!("Unexpected {word} directive"), detail, &self.source.span(range))
            .help("Pair each `if` with an `endif`, and each `for` with an `endfor`.")
    }

    fn unterminated(&self, open: Token, end: Token) -> Diagnostic {
        let span = self.span(open);
        let summary = "Unterminated template string";
        if end.kind == Kind::MissingQuote {
            syntax_error(
                "Invalid multi-line string",
                "The line ends before the string's closing quote.",
                &self.span(end),
            )
            .help("Close the string. For a line break, write `\\n` or use a heredoc.")
        } else if open.kind == Kind::OpenQuote {
            syntax_error(summary, "This string has no closing quote.", &span).help("End it with `\"`.")
        } else {
            let marker = self.text(open).trim_start_matches(['<', '-']).trim_end();
            syntax_error(summary, "The text ends inside a heredoc.", &self.span(end))
                .label(&span, "opened here")
                .help(format!("End it with `{marker}` alone on a line, followed by a line break."))
        }
    }

    fn unescape(&self, token: Token, quoted: bool) -> Parsed<Cow<'a, str>> {
        let mut rest = self.text(token);
        if !rest.bytes().any(|byte| byte == b'{' || byte == b'\\') {
            return Ok(rest.into());
        }
        let mut text = String::with_capacity(rest.len());
        while let Some(next) = rest.chars().next() {
            let (next, length) = match rest.as_bytes() {
                [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => (next, 2),
                [b'\\', ..] if quoted => escape(rest).ok_or_else(|| {
                    let start = token.range().end - rest.len();
                    let detail = r#"The escapes are \n, \r, \t, \", \\, \uNNNN and \UNNNNNNNN."#;
                    syntax_error("Invalid escape sequence", detail, &self.source.span(start..start + 1))
                        .help(r"For a backslash, write `\\`; for `${`, write `$${`.")
                })?,
                _ => (next, next.len_utf8()),
            };
            text.push(next);
            rest = &rest[length..];
        }
        Ok(text.into())
    }
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    let code_point = |length| Some((char::from_u32(crate::json::hexadecimal(text.get(2..length)?)?)?, length));
    match text.as_bytes().get(1)? {
        b'n' => Some(('\n', 2)),
        b'r' => Some(('\r', 2)),
        b't' => Some(('\t', 2)),
        same @ (b'"' | b'\\') => Some((char::from(*same), 2)),
        b'u' => code_point(6),
        b'U' => code_point(10),
        _ => None,
    }
}

fn joined(parts: Vec<Expr>) -> ExprKind {
    match &parts[..] {
        [] => ExprKind::String("".into()),
        [only] => only.as_string().cloned().map_or(ExprKind::Template(parts), ExprKind::String),
        _ => ExprKind::Template(parts),
    }
}

/// Removes the indent that all lines of a `<<-` heredoc share. Blank lines neither count nor change.
fn remove_indent(pieces: &mut [Placed<'_>]) {
    let mut lines = Vec::new();
    let mut at_line_start = true;
    for (piece, _) in pieces {
        let Piece::Text(text) = piece else {
            if at_line_start {
                return;
            }
            continue;
        };
        let ends_line = text.ends_with('\n');
        let is_blank_line = ends_line && text.trim_start().is_empty();
        if at_line_start && !is_blank_line {
            lines.push(text);
        }
        at_line_start = ends_line;
    }
    let indent = lines.iter().map(|line| line.chars().take_while(|c| c.is_whitespace()).count()).min().unwrap_or(0);
    for line in lines {
        *line = line.chars().skip(indent).collect::<String>().into();
    }
}
