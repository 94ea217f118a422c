//! Native syntax as tokens. Lexing never fails: what is not HCL becomes a token that the parser reports.
//! Every byte but the spaces and tabs between tokens is in a token, so the formatter works from these too.

use crate::BinaryOp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token {
    pub kind: Kind,
    start: u32,
    end: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Name,
    Number,
    Newline,
    /// `#` or `//`, with the line ending.
    LineComment,
    BlockComment,
    OpenBrace,
    CloseBrace,
    OpenBracket,
    CloseBracket,
    OpenParen,
    CloseParen,
    OpenQuote,
    CloseQuote,
    /// An empty token where a line ends inside quotes.
    MissingQuote,
    /// `<<NAME` with the line ending.
    OpenHeredoc,
    /// The closing name with the space around it.
    CloseHeredoc,
    /// Literal text in a template; at most one line of it.
    Text,
    /// `${` or `${~`.
    OpenInterpolation,
    /// `%{` or `%{~`.
    OpenDirective,
    /// `}` or `~}` in a template.
    CloseSequence,
    Operator(BinaryOp),
    Bang,
    Equals,
    Arrow,
    Question,
    Colon,
    DoubleColon,
    Comma,
    Dot,
    Ellipsis,
    Invalid,
    End,
}

#[derive(Clone, Copy)]
pub(crate) enum Mode<'a> {
    /// Expressions, with the number of braces open.
    Code(usize),
    Quoted,
    Heredoc(&'a str),
    /// A template that is the whole text.
    Bare,
}

impl Token {
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl Kind {
    /// 1 for a token that opens something, -1 for one that closes something.
    pub fn nesting(self) -> isize {
        use Kind::*;
        match self {
            OpenBrace | OpenBracket | OpenParen | OpenQuote | OpenHeredoc | OpenInterpolation | OpenDirective => 1,
            CloseBrace | CloseBracket | CloseParen | CloseQuote | MissingQuote | CloseHeredoc | CloseSequence => -1,
            _ => 0,
        }
    }
}

/// The tokens of `text`, the last of them `End`.
pub(crate) fn lex<'a>(text: &'a str, outermost: Mode<'a>) -> Vec<Token> {
    let mut lexer =
        Lexer { text, at: 0, mode: outermost, outer: Vec::new(), tokens: Vec::with_capacity(text.len() / 6) };
    while lexer.at < text.len() {
        match lexer.mode {
            Mode::Code(braces) => lexer.code(braces),
            _ => lexer.template(),
        }
    }
    lexer.emit(Kind::End, 0);
    lexer.tokens
}

struct Lexer<'a> {
    text: &'a str,
    at: usize,
    mode: Mode<'a>,
    outer: Vec<Mode<'a>>,
    tokens: Vec<Token>,
}

impl<'a> Lexer<'a> {
    fn emit(&mut self, kind: Kind, length: usize) {
        self.tokens.push(Token { kind, start: self.at as u32, end: (self.at + length) as u32 });
        self.at += length;
    }

    fn enter(&mut self, mode: Mode<'a>, kind: Kind, length: usize) {
        self.outer.push(std::mem::replace(&mut self.mode, mode));
        self.emit(kind, length);
    }

    fn leave(&mut self, kind: Kind, length: usize) {
        self.mode = self.outer.pop().unwrap_or(self.mode);
        self.emit(kind, length);
    }

    fn code(&mut self, braces: usize) {
        use {BinaryOp::*, Kind::*};
        let rest = &self.text[self.at..];
        let closes_sequence = braces == 0 && !self.outer.is_empty();
        let (kind, length) = match rest.as_bytes() {
            bytes @ [b' ' | b'\t', ..] => {
                self.at += bytes.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
                return;
            }
            [b'\n', ..] => (Newline, 1),
            [b'\r', b'\n', ..] => (Newline, 2),
            [b'#', ..] | [b'/', b'/', ..] => (LineComment, line_length(rest)),
            [b'/', b'*', ..] => rest[2..].find("*/").map_or((Invalid, rest.len()), |end| (BlockComment, end + 4)),
            [b'"', ..] => return self.enter(Mode::Quoted, OpenQuote, 1),
            [b'<', b'<', ..] => match heredoc_opening(rest) {
                Some((marker, length)) => return self.enter(Mode::Heredoc(marker), OpenHeredoc, length),
                None => (Invalid, 2),
            },
            [b'}', ..] if closes_sequence => return self.leave(CloseSequence, 1),
            [b'~', b'}', ..] if closes_sequence => return self.leave(CloseSequence, 2),
            [b'{', ..] => {
                self.mode = Mode::Code(braces + 1);
                (OpenBrace, 1)
            }
            [b'}', ..] => {
                self.mode = Mode::Code(braces.saturating_sub(1));
                (CloseBrace, 1)
            }
            bytes @ [b'0'..=b'9', ..] => (Number, number_length(bytes)),
            [b'[', ..] => (OpenBracket, 1),
            [b']', ..] => (CloseBracket, 1),
            [b'(', ..] => (OpenParen, 1),
            [b')', ..] => (CloseParen, 1),
            [b'=', b'=', ..] => (Operator(Equal), 2),
            [b'=', b'>', ..] => (Arrow, 2),
            [b'=', ..] => (Equals, 1),
            [b'!', b'=', ..] => (Operator(NotEqual), 2),
            [b'!', ..] => (Bang, 1),
            [b'<', b'=', ..] => (Operator(LessOrEqual), 2),
            [b'<', ..] => (Operator(Less), 1),
            [b'>', b'=', ..] => (Operator(GreaterOrEqual), 2),
            [b'>', ..] => (Operator(Greater), 1),
            [b'&', b'&', ..] => (Operator(And), 2),
            [b'|', b'|', ..] => (Operator(Or), 2),
            [b'+', ..] => (Operator(Add), 1),
            [b'-', ..] => (Operator(Subtract), 1),
            [b'*', ..] => (Operator(Multiply), 1),
            [b'/', ..] => (Operator(Divide), 1),
            [b'%', ..] => (Operator(Modulo), 1),
            [b'?', ..] => (Question, 1),
            [b':', b':', ..] => (DoubleColon, 2),
            [b':', ..] => (Colon, 1),
            [b',', ..] => (Comma, 1),
            [b'.', b'.', b'.', ..] => (Ellipsis, 3),
            [b'.', ..] => (Dot, 1),
            _ => match name_length(rest) {
                0 => (Invalid, rest.ceil_char_boundary(1)),
                length => (Name, length),
            },
        };
        self.emit(kind, length);
    }

    fn template(&mut self) {
        let rest = &self.text[self.at..];
        let quoted = matches!(self.mode, Mode::Quoted);
        if let Mode::Heredoc(marker) = self.mode
            && self.text[..self.at].ends_with('\n')
            && let Some(line) = rest[..line_length(rest)].strip_suffix('\n')
            && line.trim() == marker
        {
            return self.leave(Kind::CloseHeredoc, line.strip_suffix('\r').unwrap_or(line).len());
        }
        match rest.as_bytes() {
            [sigil @ (b'$' | b'%'), b'{', after @ ..] => {
                let kind = if *sigil == b'$' { Kind::OpenInterpolation } else { Kind::OpenDirective };
                self.enter(Mode::Code(0), kind, 2 + usize::from(after.starts_with(b"~")));
            }
            [b'"', ..] if quoted => self.leave(Kind::CloseQuote, 1),
            [b'\n' | b'\r', ..] if quoted => self.leave(Kind::MissingQuote, 0),
            bytes => self.emit(Kind::Text, text_length(bytes, quoted)),
        }
    }
}

fn text_length(bytes: &[u8], quoted: bool) -> usize {
    let mut length = 0;
    loop {
        length += match &bytes[length..] {
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => 3,
            [] | [b'$' | b'%', b'{', ..] => return length,
            [b'"' | b'\n' | b'\r', ..] if quoted => return length,
            [b'\\', b'"' | b'\\', ..] if quoted => 2,
            [b'\n', ..] => return length + 1,
            _ => 1,
        };
    }
}

fn line_length(text: &str) -> usize {
    text.find('\n').map_or(text.len(), |end| end + 1)
}

fn name_length(text: &str) -> usize {
    if !text.starts_with(|c| c == '_' || unicode_ident::is_xid_start(c)) {
        return 0;
    }
    text.find(|c| c != '-' && !unicode_ident::is_xid_continue(c)).unwrap_or(text.len())
}

/// Takes every dot that has more of a number after it, so that `1.2.3` is reported as one bad number.
fn number_length(bytes: &[u8]) -> usize {
    let mut at = 0;
    let mut length = 0;
    loop {
        match bytes[at..] {
            [b'.', ..] => {
                at += 1;
                continue;
            }
            [b'0'..=b'9', ..] => at += 1,
            [b'e' | b'E', b'0'..=b'9', ..] => at += 2,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => at += 3,
            _ => return length,
        }
        length = at;
    }
}

/// The closing name and the length of the opening line.
fn heredoc_opening(text: &str) -> Option<(&str, usize)> {
    let after = text.strip_prefix("<<-").unwrap_or(&text[2..]);
    let (marker, after) = after.split_at(name_length(after));
    let body = after.strip_prefix('\r').unwrap_or(after).strip_prefix('\n')?;
    if marker.is_empty() {
        return None;
    }
    Some((marker, text.len() - body.len()))
}
