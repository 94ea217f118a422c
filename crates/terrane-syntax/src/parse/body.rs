//! Arguments and blocks, and finding the next one after an error.

use terrane_base::{Diagnostic, Diagnostics};

use super::{Parsed, Parser, syntax_error};
use crate::body::drop_repeats;
use crate::lex::{Kind, Token};
use crate::{Attribute, Block, BlockLabel, Body, Content, Expr, ExprKind};

/// After this many errors a file is not worth reading on.
const MAX_ERRORS: usize = 25;

impl Parser<'_> {
    pub(super) fn file(mut self, diagnostics: &mut Diagnostics) -> Body {
        self.lines_matter = true;
        let mut errors = Diagnostics::new();
        let content = self.items(Kind::End, &mut errors);
        // With CR alone as its line ending, all of a file after its first `#` would pass for one comment.
        if errors.is_empty()
            && !self.source.text.contains('\n')
            && let Some(at) = self.source.text.find('\r')
        {
            let error =
                syntax_error("Invalid character", "This line ends with CR alone.", &self.source.span(at..at + 1));
            errors.push(error.help("Save the file with LF or CRLF endings."));
        }
        diagnostics.extend(errors.into_iter().take(MAX_ERRORS));
        Body::new(content, self.source.span(0..self.source.text.len()))
    }

    /// Reads up to, and not including, `close` or the end of the text.
    fn items(&mut self, close: Kind, errors: &mut Diagnostics) -> Content {
        let mut content = Content::default();
        loop {
            while self.eat(Kind::Newline) {}
            if self.peek() == close || self.peek() == Kind::End {
                drop_repeats(&mut content.attributes, "Attribute redefined", errors);
                return content;
            }
            let start = self.significant(self.at);
            if let Err(error) = self.item(&mut content, errors) {
                errors.push(error);
                if errors.len() >= MAX_ERRORS || self.at_conflict_marker() {
                    self.at = self.tokens.len() - 1;
                } else {
                    self.skip_item(start);
                }
            }
        }
    }

    fn item(&mut self, content: &mut Content, errors: &mut Diagnostics) -> Parsed<()> {
        let name = match self.peek() {
            Kind::Name => self.take(),
            Kind::OpenQuote => {
                let span = self.span(self.peek_token());
                return Err(syntax_error("Invalid argument name", "An argument's name is not quoted.", &span)
                    .help("Remove the quotes or, if this is meant as a map, put `=` before its opening brace."));
            }
            _ => return Err(self.unexpected("Argument or block definition required", "an argument or a block")),
        };
        match self.peek() {
            Kind::Equals => {
                self.attribute(name, content)?;
                if self.peek() == Kind::Comma {
                    let error = self.unexpected("Unexpected comma after argument", "a new line");
                    return Err(error.help("Remove the comma: in a block, each argument has a line of its own."));
                }
                self.end_of_line("Missing newline after argument")
            }
            Kind::OpenQuote | Kind::OpenBrace | Kind::Name => {
                let block = self.nested(|parser| parser.block(name, errors))?;
                content.blocks.push(block);
                self.end_of_line("Missing newline after block definition")
            }
            _ => Err(self
                .unexpected("Argument or block definition required", "`=` or a block's labels and `{`")
                .help("Write an argument as `name = value`, and a block as `name { ... }`.")),
        }
    }

    fn end_of_line(&mut self, summary: &str) -> Parsed<()> {
        if self.eat(Kind::Newline) || self.peek() == Kind::End {
            Ok(())
        } else {
            Err(self.unexpected(summary, "a new line"))
        }
    }

    /// An argument whose value does not parse is kept, so that it is not reported as missing too.
    fn attribute(&mut self, name: Token, content: &mut Content) -> Parsed<()> {
        let equals = self.take();
        let (value, result) = match self.expression() {
            Ok(value) => (value, Ok(())),
            Err(error) => (Expr::new(ExprKind::Invalid, self.span_from(equals)), Err(error)),
        };
        content.attributes.push(Attribute { name: self.text(name).into(), name_span: self.span(name), value });
        result
    }

    fn block(&mut self, kind: Token, errors: &mut Diagnostics) -> Parsed<Block> {
        let labels = self.labels()?;
        let header = self.span_from(kind);
        let open = self.take();
        let reported = errors.len();
        let content = match self.peek() {
            Kind::Newline | Kind::CloseBrace | Kind::End => self.items(Kind::CloseBrace, errors),
            _ => self.single_line()?,
        };
        let is_closed = self.eat(Kind::CloseBrace);
        // An earlier error may have swallowed the brace.
        if !is_closed && errors.len() == reported {
            errors.push(self.unexpected_in(open, "Unclosed configuration block", "`}`"));
        }
        let body = Body::new(content, self.span_from(open));
        Ok(Block { kind: self.text(kind).into(), kind_span: self.span(kind), labels, header, body })
    }

    fn labels(&mut self) -> Parsed<Vec<BlockLabel>> {
        let mut labels = Vec::new();
        loop {
            let first = self.peek_token();
            let text = match first.kind {
                Kind::OpenBrace => return Ok(labels),
                Kind::Name => self.name("", "")?,
                Kind::OpenQuote => {
                    self.take();
                    self.template(Some(first))?.as_string().cloned().ok_or_else(|| {
                        let detail = "A block's label cannot hold `${ }` or `%{ }`.";
                        syntax_error("Invalid string literal", detail, &self.span_from(first))
                            .help("Use a fixed label; to make several blocks, use `for_each`.")
                    })?
                }
                _ => return Err(self.bad_header()),
            };
            labels.push(BlockLabel { text, span: self.span_from(first) });
        }
    }

    fn bad_header(&self) -> Diagnostic {
        self.unexpected("Invalid block definition", "a label or `{`").help(match self.peek() {
            Kind::Equals => "Remove the `=`: a block's content follows its labels directly.",
            _ => "Write the block's type, its quoted labels and its `{` on one line.",
        })
    }

    fn single_line(&mut self) -> Parsed<Content> {
        const HELP: &str = "A block on one line holds one argument. For anything else, start a new line after the `{`.";
        let mut content = Content::default();
        let name = self.expect(Kind::Name, "Argument or block definition required", "an argument or a new line")?;
        if self.peek() != Kind::Equals {
            return Err(self.unexpected("Argument definition required", "`=`").help(HELP));
        }
        self.attribute(name, &mut content)?;
        if self.peek() != Kind::CloseBrace {
            return Err(self.unexpected("Invalid single-argument block definition", "`}`").help(HELP));
        }
        Ok(content)
    }

    /// Moves past the item that begins at token `start`: to the first line ending after the error that is outside all
    /// of the item's brackets, or to the brace that closes the body around it.
    fn skip_item(&mut self, start: usize) {
        let mut braces = 0;
        let mut others = 0;
        for (at, token) in self.tokens.iter().enumerate().skip(start) {
            let stop = match token.kind {
                Kind::End => true,
                Kind::CloseBrace => braces == 0 && at > start,
                Kind::Newline | Kind::LineComment => braces <= 0 && others <= 0,
                _ => false,
            };
            if stop && at >= self.at {
                self.at = at;
                return;
            }
            let open = if matches!(token.kind, Kind::OpenBrace | Kind::CloseBrace) { &mut braces } else { &mut others };
            *open = (*open + token.kind.nesting()).max(0);
        }
    }
}
