//! Rewriting outdated forms: `"${x}"` as a whole argument, quoted or bare collection types, and unquoted labels.

use std::ops::Range;

use terrane_base::SourceFile;

use crate::lex::{Kind, Mode, lex};
use crate::{Block, BlockLabel, Body, Expr, ExprKind, parse_expression};

struct Edit {
    range: Range<usize>,
    replacement: String,
}

/// Whose body is being read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    File,
    /// A top-level `variable` block.
    Variable,
    OtherBlock,
}

pub(super) fn rewrite(text: &str, body: &Body) -> String {
    let mut edits = Vec::new();
    collect(body, Owner::File, &mut edits);
    edits.sort_by_key(|edit| edit.range.start);
    let mut rewritten = String::with_capacity(text.len());
    let mut copied = 0;
    for Edit { range, replacement } in edits {
        rewritten.extend([&text[copied..range.start], &replacement]);
        copied = range.end;
    }
    rewritten + &text[copied..]
}

fn collect(body: &Body, owner: Owner, edits: &mut Vec<Edit>) {
    let Some(content) = body.as_native() else { return };
    for attribute in &content.attributes {
        let is_type = owner == Owner::Variable && &*attribute.name == "type";
        let replacement = if is_type { modern_type(&attribute.value) } else { unwrapped(&attribute.value) };
        if let Some(replacement) = replacement {
            edits.push(Edit { range: attribute.value.span().range(), replacement });
        }
    }
    for block in &content.blocks {
        edits.extend(quoted_labels(block));
        let is_variable = owner == Owner::File && &*block.kind == "variable";
        collect(&block.body, if is_variable { Owner::Variable } else { Owner::OtherBlock }, edits);
    }
}

fn quoted_labels(block: &Block) -> Option<Edit> {
    let quoted = |label: &BlockLabel| match label.span.text() {
        written if written.starts_with('"') => format!(" {written}"),
        bare => format!(" \"{bare}\""),
    };
    let range = block.kind_span.range().end..block.labels.last()?.span.range().end;
    Some(Edit { range, replacement: block.labels.iter().map(quoted).collect() })
}

fn modern_type(expr: &Expr) -> Option<String> {
    Some(match expr.span().text() {
        bare @ ("list" | "map" | "set") => format!("{bare}(any)"),
        "\"string\"" => "string".to_owned(),
        "\"list\"" => "list(string)".to_owned(),
        "\"map\"" => "map(string)".to_owned(),
        _ => return None,
    })
}

fn unwrapped(expr: &Expr) -> Option<String> {
    let ExprKind::Interpolation(_) = expr.kind() else { return None };
    let text = expr.span().text();
    let tokens = lex(text, Mode::Code(0));
    // Drops the quotes, the `${` and `}`, and the end token.
    let mut inner = tokens.get(2..tokens.len().checked_sub(3)?)?;
    while let [first, rest @ ..] = inner
        && first.kind == Kind::Newline
    {
        inner = rest;
    }
    while let [rest @ .., last] = inner
        && last.kind == Kind::Newline
    {
        inner = rest;
    }
    // The peers do not unwrap around a heredoc that interpolates.
    let mut quotes = 0;
    for token in inner {
        match token.kind {
            Kind::OpenQuote | Kind::CloseQuote => quotes += token.kind.nesting(),
            Kind::CloseSequence if quotes == 0 => return None,
            _ => {}
        }
    }
    let (first, last) = inner.first().zip(inner.last())?;
    let text = &text[first.range().start..last.range().end];
    let has_lines = inner.iter().any(|token| token.kind == Kind::Newline);
    let bracketed = first.kind == Kind::OpenParen && last.kind == Kind::CloseParen;
    let text = if has_lines && !bracketed { format!("({text})") } else { text.to_owned() };
    if text.contains('\n') && !stands_alone(&text) {
        return None;
    }
    Some(text)
}

/// Whether text that spans lines is still one expression with no `${ }` around it. Where it is not, the peers write a
/// file that no longer parses; terrane leaves the argument as it is.
fn stands_alone(text: &str) -> bool {
    let mut depth = 0;
    for token in lex(text, Mode::Code(0)) {
        depth += token.kind.nesting();
        if depth == 0 && matches!(token.kind, Kind::Newline | Kind::LineComment) {
            return false;
        }
    }
    parse_expression(&SourceFile::new("", text)).is_ok()
}
