//! Expressions, by precedence climbing.

use terrane_base::Name;

use super::{Parsed, Parser, syntax_error};
use crate::lex::{Kind, Token};
use crate::{BinaryOp, Call, Conditional, Expr, ExprKind, For, ObjectItem, Step, StepKind, Traversal, UnaryOp};

const STAR: Kind = Kind::Operator(BinaryOp::Multiply);
const BAD_FOR: &str = "Invalid 'for' expression";

/// `k, v in collection`.
pub(super) struct ForHeader {
    pub key_name: Option<Name>,
    pub value_name: Name,
    pub collection: Expr,
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.nested(|parser| {
            let first = parser.peek_token();
            let condition = parser.operators(0)?;
            if parser.eat(Kind::Question) { parser.branches(first, condition) } else { Ok(condition) }
        })
    }

    fn branches(&mut self, first: Token, condition: Expr) -> Parsed<Expr> {
        let then = self.expression()?;
        self.expect(
            Kind::Colon,
            "Missing false expression in conditional",
            "`:` and the result for a false condition",
        )?;
        let otherwise = self.expression()?;
        Ok(self.finish(first, ExprKind::Conditional(Conditional { condition, then, otherwise })))
    }

    /// Operands joined by operators that bind tighter than `above`.
    fn operators(&mut self, above: u8) -> Parsed<Expr> {
        let first = self.peek_token();
        let left = self.operand()?;
        let mut rest = Vec::new();
        while let Kind::Operator(op) = self.peek()
            && op.precedence() > above
        {
            self.take();
            rest.push((op, self.nested(|parser| parser.operators(op.precedence()))?));
        }
        Ok(if rest.is_empty() { left } else { self.finish(first, ExprKind::Binary(left, rest)) })
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let first = self.peek_token();
        let parse: fn(&mut Self, Token) -> Parsed<Expr> = match first.kind {
            Kind::Name => Self::named,
            Kind::Number => Self::number,
            Kind::OpenQuote | Kind::OpenHeredoc => |parser, open| parser.template(Some(open)),
            Kind::OpenParen => |parser, open| parser.ignoring_lines(|parser| parser.parentheses(open)),
            Kind::OpenBracket => |parser, open| parser.ignoring_lines(|parser| parser.tuple(open)),
            Kind::OpenBrace => |parser, open| parser.ignoring_lines(|parser| parser.object(open)),
            Kind::Bang | Kind::Operator(BinaryOp::Subtract) => Self::unary,
            _ => return Err(self.missing_expression()),
        };
        self.take();
        let base = parse(self, first)?;
        let steps = self.steps()?;
        Ok(if steps.is_empty() { base } else { self.finish(first, ExprKind::Access(base, steps)) })
    }

    fn missing_expression(&self) -> terrane_base::Diagnostic {
        let summary = if self.peek() == Kind::End { "Missing expression" } else { "Invalid expression" };
        let error = self.unexpected(summary, "an expression");
        match self.peek() {
            Kind::Newline => error.help("Write the value on this line, or put the whole expression in parentheses."),
            _ => error,
        }
    }

    fn unary(&mut self, sign: Token) -> Parsed<Expr> {
        let op = if sign.kind == Kind::Bang { UnaryOp::Not } else { UnaryOp::Negate };
        let operand = self.nested(Self::operand)?;
        Ok(self.finish(sign, ExprKind::Unary(op, operand)))
    }

    fn number(&mut self, token: Token) -> Parsed<Expr> {
        let text = self.text(token);
        let kind = match text.parse() {
            Ok(integer) => ExprKind::Integer(integer),
            Err(_) if text.parse::<f64>().is_ok() => ExprKind::Decimal(text.into()),
            Err(_) => {
                return Err(syntax_error("Invalid number literal", "This is not a number.", &self.span(token))
                    .help("If it is a version or an address, put it in double quotes."));
            }
        };
        Ok(Expr::new(kind, self.span(token)))
    }

    fn named(&mut self, name: Token) -> Parsed<Expr> {
        let kind = match self.text(name) {
            _ if matches!(self.peek(), Kind::OpenParen | Kind::DoubleColon) => return self.call(name),
            "null" => ExprKind::Null,
            "true" => ExprKind::Bool(true),
            "false" => ExprKind::Bool(false),
            root => {
                ExprKind::Reference(Traversal { root: root.into(), root_span: self.span(name), steps: self.steps()? })
            }
        };
        Ok(self.finish(name, kind))
    }

    fn call(&mut self, first: Token) -> Parsed<Expr> {
        let mut name = self.text(first).to_owned();
        while self.eat(Kind::DoubleColon) {
            name = name + "::" + &self.name("Missing function name", "a function's name")?;
        }
        let name_span = self.span_from(first);
        let open = self.expect(Kind::OpenParen, "Missing open parenthesis", "`(` and the function's arguments")?;
        let mut call = Call { name: name.into(), name_span, arguments: Vec::new(), expand_last: false };
        self.ignoring_lines(|parser| parser.arguments(open, &mut call))?;
        Ok(self.finish(first, ExprKind::Call(call)))
    }

    fn arguments(&mut self, open: Token, call: &mut Call) -> Parsed<()> {
        while !self.eat(Kind::CloseParen) {
            call.arguments.push(self.expression()?);
            if self.eat(Kind::Ellipsis) {
                call.expand_last = true;
                return self.close(open, Kind::CloseParen, "Missing closing parenthesis", "`)` after `...`");
            }
            if !self.eat(Kind::Comma) {
                let summary =
                    if self.peek() == Kind::End { "Unterminated function call" } else { "Missing argument separator" };
                return self.close(open, Kind::CloseParen, summary, "a comma or `)`");
            }
        }
        Ok(())
    }

    pub(super) fn close(&mut self, open: Token, kind: Kind, summary: &str, wanted: &str) -> Parsed<()> {
        if self.eat(kind) { Ok(()) } else { Err(self.unexpected_in(open, summary, wanted)) }
    }

    fn parentheses(&mut self, open: Token) -> Parsed<Expr> {
        let inner = self.expression()?;
        self.close(open, Kind::CloseParen, "Unbalanced parentheses", "`)`")?;
        Ok(self.finish(open, ExprKind::Parentheses(inner)))
    }

    fn tuple(&mut self, open: Token) -> Parsed<Expr> {
        if self.eat_word("for") {
            return self.for_expression(open, Kind::CloseBracket);
        }
        let mut items = Vec::new();
        while !self.eat(Kind::CloseBracket) {
            items.push(self.expression()?);
            if !self.eat(Kind::Comma) {
                let summary = match self.peek() {
                    Kind::End => "Unterminated tuple constructor expression",
                    _ => "Missing item separator",
                };
                self.close(open, Kind::CloseBracket, summary, "a comma or `]`")?;
                break;
            }
        }
        Ok(self.finish(open, ExprKind::Tuple(items)))
    }

    fn object(&mut self, open: Token) -> Parsed<Expr> {
        if self.eat_word("for") {
            return self.for_expression(open, Kind::CloseBrace);
        }
        self.lines_matter = true;
        let mut items = Vec::new();
        loop {
            while self.eat(Kind::Newline) {}
            if matches!(self.peek(), Kind::CloseBrace | Kind::End) {
                self.close(open, Kind::CloseBrace, "Unterminated object constructor expression", "`}`")?;
                return Ok(self.finish(open, ExprKind::Object(items)));
            }
            items.push(self.object_item()?);
            match self.peek() {
                Kind::Comma => _ = self.take(),
                Kind::Newline | Kind::CloseBrace | Kind::End => {}
                _ => return Err(self.unexpected("Missing attribute separator", "a comma, a new line or `}`")),
            }
        }
    }

    fn object_item(&mut self) -> Parsed<ObjectItem> {
        let mut key = self.expression()?;
        if let Some(word) = key.as_keyword() {
            key = Expr::new(ExprKind::String(word.into()), key.span().clone());
        }
        if !matches!(self.peek(), Kind::Equals | Kind::Colon) {
            let summary = match self.peek() {
                Kind::Newline | Kind::Comma => "Missing attribute value",
                _ => "Missing key/value separator",
            };
            return Err(self.unexpected(summary, "`=` and a value").help("Write each item as `key = value`."));
        }
        self.take();
        Ok(ObjectItem { key, value: self.expression()? })
    }

    /// Reads `k, v in collection`, which follows the word `for` in an expression or a template.
    pub(super) fn for_header(&mut self, summary: &str) -> Parsed<ForHeader> {
        let mut key_name = None;
        let mut value_name = self.name(summary, "a name for each element")?;
        if self.eat(Kind::Comma) {
            key_name = Some(value_name);
            value_name = self.name(summary, "a name for each value")?;
        }
        if !self.eat_word("in") {
            return Err(self.unexpected(summary, "`in`"));
        }
        Ok(ForHeader { key_name, value_name, collection: self.expression()? })
    }

    fn for_expression(&mut self, open: Token, close: Kind) -> Parsed<Expr> {
        let ForHeader { key_name, value_name, collection } = self.for_header(BAD_FOR)?;
        self.expect(Kind::Colon, BAD_FOR, "`:` after the collection")?;
        let makes_object = close == Kind::CloseBrace;
        let mut key = None;
        let mut value = self.expression()?;
        if makes_object {
            self.expect(Kind::Arrow, BAD_FOR, "`=>` between the key and the value")
                .map_err(|error| error.help("To make a list, use `[for ...]`."))?;
            key = Some(std::mem::replace(&mut value, self.expression()?));
        } else if matches!(self.peek(), Kind::Arrow | Kind::Ellipsis) {
            return Err(self.unexpected(BAD_FOR, "`if` or `]`").help("To make a map, use `{ for ... }`."));
        }
        let group = self.eat(Kind::Ellipsis);
        let condition = if self.eat_word("if") { Some(self.expression()?) } else { None };
        self.close(open, close, BAD_FOR, if makes_object { "`}`" } else { "`]`" })?;
        Ok(self.finish(open, ExprKind::For(For { key_name, value_name, collection, key, value, group, condition })))
    }

    fn steps(&mut self) -> Parsed<Vec<Step>> {
        let mut steps: Vec<Step> = Vec::new();
        let depth = self.depth;
        // The `.*` that dotted steps still belong to, and every `[*]`.
        let mut dotted_splat = None;
        let mut full_splats = Vec::new();
        while let Kind::Dot | Kind::OpenBracket = self.peek() {
            let first = self.take();
            let kind = match first.kind {
                Kind::Dot => self.dotted_step(dotted_splat.is_some())?,
                _ => self.ignoring_lines(|parser| parser.bracketed_step(first))?,
            };
            match (first.kind, &kind) {
                (Kind::Dot, StepKind::Splat { .. }) => dotted_splat = Some(steps.len()),
                (Kind::Dot, _) => {
                    if let Some(at) = dotted_splat {
                        steps[at].kind = StepKind::Splat { reach: steps.len() - at };
                    }
                }
                (_, StepKind::Splat { .. }) => {
                    // Evaluation recurses once for each.
                    self.deepen()?;
                    full_splats.push(steps.len());
                    dotted_splat = None;
                }
                _ => dotted_splat = None,
            }
            steps.push(Step { kind, span: self.span_from(first) });
        }
        for at in full_splats {
            steps[at].kind = StepKind::Splat { reach: steps.len() - at - 1 };
        }
        self.depth = depth;
        Ok(steps)
    }

    fn dotted_step(&mut self, in_splat: bool) -> Parsed<StepKind> {
        match self.peek() {
            Kind::Number if self.text(self.peek_token()).contains('.') => {
                let span = self.span(self.peek_token());
                Err(syntax_error("Invalid legacy index syntax", "Two dotted indexes cannot follow each other.", &span)
                    .help("Put each index in brackets, as in `[0][1]`."))
            }
            Kind::Number => {
                let token = self.take();
                self.number(token).map(StepKind::Index)
            }
            STAR if in_splat => Err(self
                .unexpected("Nested splat expression not allowed", "an attribute's name")
                .help("Write both splats as `[*]`.")),
            STAR => {
                self.take();
                Ok(StepKind::Splat { reach: 0 })
            }
            _ => self.name("Invalid attribute name", "an attribute's name").map(StepKind::Attribute),
        }
    }

    fn bracketed_step(&mut self, open: Token) -> Parsed<StepKind> {
        let (kind, summary) = if self.eat(STAR) {
            (StepKind::Splat { reach: 0 }, "Missing close bracket on splat index")
        } else {
            (StepKind::Index(self.expression()?), "Missing close bracket on index")
        };
        self.close(open, Kind::CloseBracket, summary, "`]`")?;
        Ok(kind)
    }
}
