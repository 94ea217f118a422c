//! Deciding the spaces before each token: indents, gaps, and the columns of `=` and of trailing comments.

use std::ops::Range;

use terrane_base::characters;

use crate::BinaryOp;
use crate::lex::{Kind, Mode, lex};

const INDENT: usize = 2;
const MINUS: Kind = Kind::Operator(BinaryOp::Subtract);

struct Word<'a> {
    kind: Kind,
    text: &'a str,
    spaces: usize,
}

/// A line's words, and where its aligned parts start. A heredoc is all on the line that opens it.
struct Line {
    words: Range<usize>,
    equals: Option<usize>,
    comment: Option<usize>,
}

pub(super) fn lay_out(text: &str) -> String {
    let word = |token: crate::lex::Token| Word { kind: token.kind, text: &text[token.range()], spaces: 0 };
    let tokens = lex(text, Mode::Code(0));
    // The peers keep the space after the last token.
    let trailing = text.len() - tokens.iter().nth_back(1).map_or(0, |last| last.range().end);
    let mut words: Vec<Word<'_>> = tokens.into_iter().filter(|token| token.kind != Kind::End).map(word).collect();
    let lines = split_lines(&words);
    let mut indents = Vec::new();
    for line in &lines {
        let end = line.comment.unwrap_or(line.words.end);
        let (lead, value) = words[line.words.start..end].split_at_mut(line.equals.unwrap_or(end) - line.words.start);
        if lead[0].kind != Kind::Newline {
            lead[0].spaces = INDENT * indent(&mut indents, opened_before_heredoc(lead) + opened(value));
        }
        space_out(lead);
        space_out(value);
    }
    align(&mut words, &lines, |line| line.equals);
    align(&mut words, &lines, |line| line.comment);
    let mut formatted = String::with_capacity(text.len());
    for word in &words {
        formatted.extend(std::iter::repeat_n(' ', word.spaces));
        formatted.push_str(word.text);
    }
    formatted.extend(std::iter::repeat_n(' ', trailing));
    formatted
}

fn split_lines(words: &[Word<'_>]) -> Vec<Line> {
    let mut start = 0;
    let lines = words.split_inclusive(|word| matches!(word.kind, Kind::Newline | Kind::LineComment)).map(|line| {
        let commented = matches!(line, [_, .., Word { kind: Kind::LineComment | Kind::BlockComment, .. }]);
        let code = &line[..line.len() - usize::from(commented)];
        // A value that goes on to further lines is not aligned with its neighbours.
        let equals =
            code.iter().position(|word| word.kind == Kind::Equals).filter(|at| *at > 0 && opened(&code[*at..]) == 0);
        let words = start..start + line.len();
        start = words.end;
        let comment = if commented { Some(words.end - 1) } else { None };
        Line { equals: equals.map(|at| words.start + at), comment, words }
    });
    lines.collect()
}

fn bracket(word: &Word<'_>) -> isize {
    use Kind::*;
    if matches!(word.kind, OpenQuote | CloseQuote | OpenHeredoc | CloseHeredoc) { 0 } else { word.kind.nesting() }
}

/// Brackets opened less brackets closed.
fn opened(words: &[Word<'_>]) -> isize {
    words.iter().map(bracket).sum()
}

/// The peers do not indent for what a heredoc's text opens, although they outdent when a later line closes it.
fn opened_before_heredoc(words: &[Word<'_>]) -> isize {
    words.iter().take_while(|word| word.kind != Kind::OpenHeredoc).map(bracket).sum()
}

/// The level of a line. However many brackets a line opens, they add one level, which lasts until all are closed.
fn indent(levels: &mut Vec<isize>, mut opened: isize) -> usize {
    if opened > 0 {
        levels.push(opened);
        return levels.len() - 1;
    }
    while opened < 0
        && let Some(open) = levels.pop()
    {
        opened += open;
    }
    if opened > 0 {
        levels.push(opened);
    }
    levels.len()
}

fn space_out(words: &mut [Word<'_>]) {
    for at in 1..words.len() {
        let before = at.checked_sub(2).map(|before| words[before].kind);
        words[at].spaces = usize::from(needs_space(before, &words[at - 1], &words[at]));
    }
}

/// Whether a space goes between `left` and `right`. The first rule that applies decides.
fn needs_space(before: Option<Kind>, left: &Word<'_>, right: &Word<'_>) -> bool {
    use Kind::*;
    match (left.kind, right.kind) {
        (_, Newline | Dot | Comma | Ellipsis) | (Dot, _) | (Name, OpenParen | DoubleColon) | (DoubleColon, Name) => {
            false
        }
        (Comma, _) => true,
        (Text | OpenQuote | OpenHeredoc, _) | (_, Text | CloseQuote | CloseHeredoc) => false,
        (Name, _) if left.text == "in" && before == Some(Name) => true,
        (Name | Number | CloseBrace | CloseBracket | CloseParen | CloseSequence, OpenBracket) | (Bang, _) => false,
        // A minus sign that follows no operand is a negation.
        (MINUS, _) => !matches!(
            before,
            None | Some(OpenParen | OpenBrace | OpenBracket | Equals | Colon | Comma | Question | Bang | Operator(_))
        ),
        (OpenBrace, CloseBrace) => false,
        (OpenBrace, _)
        | (_, CloseBrace)
        | (OpenInterpolation | OpenDirective, OpenBrace)
        | (CloseBrace, CloseSequence) => true,
        (CloseSequence, OpenInterpolation | OpenDirective) => false,
        _ => bracket(left) <= 0 && bracket(right) >= 0,
    }
}

/// Puts the word that `part` picks in one column, through each run of lines that have one.
fn align(words: &mut [Word<'_>], lines: &[Line], part: impl Fn(&Line) -> Option<usize>) {
    for run in lines.split(|line| part(line).is_none()) {
        let width_before = |line: &Line| part(line).map(|at| (at, words[line.words.start..at].iter().map(width).sum()));
        let widths: Vec<(usize, usize)> = run.iter().filter_map(width_before).collect();
        let widest = widths.iter().map(|(_, width)| *width).max().unwrap_or(0);
        for (at, width) in widths {
            words[at].spaces = widest - width + 1;
        }
    }
}

fn width(word: &Word<'_>) -> usize {
    word.spaces + characters(word.text).count()
}
