//! Writing YAML with the peers' layout: strings always quoted or in `|` blocks, and folded after column 80.

use std::fmt::Write;

use terrane_value::{Kind, Value};

const WIDTH: usize = 80;
/// A longer key is written after `?`.
const LONGEST_SIMPLE_KEY: usize = 128;

pub(super) fn document(value: &Value) -> String {
    let mut writer = Writer { out: String::new(), column: 0 };
    writer.node(value, None, Position::Inline);
    writer.new_line(0);
    if value.as_str().is_none() && (value.is_null() || value.ty().is_primitive()) {
        writer.put("...\n");
    }
    writer.out
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

fn suits_block(text: &str) -> bool {
    let space_before_break = text.split(is_break).any(|line| line.ends_with(' '));
    text.contains('\n') && text.chars().all(is_printable) && !space_before_break
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    /// After a `key:`, where a collection starts on a new line.
    AfterKey,
    /// At the start, or after `-`, `?` or a lone `:`, where it starts on the same one.
    Inline,
}

struct Writer {
    out: String,
    column: usize,
}

impl Writer {
    fn put(&mut self, text: &str) {
        self.out += text;
        self.column += text.chars().count();
    }

    /// Writes the text as a new word of the line.
    fn word(&mut self, text: &str) {
        if self.column > 0 && !self.out.ends_with(' ') {
            self.put(" ");
        }
        self.put(text);
    }

    fn line_break(&mut self, c: char) {
        self.out.push(c);
        self.column = 0;
    }

    fn new_line(&mut self, indent: usize) {
        if self.column > 0 {
            self.line_break('\n');
        }
        self.put(&" ".repeat(indent));
    }

    /// `outer` is the indent of the collection that holds the value.
    fn node(&mut self, value: &Value, outer: Option<usize>, position: Position) {
        let inner = outer.map_or(0, |outer| outer + 2);
        let start = |writer: &mut Self, index: usize, indent: usize| {
            if index > 0 || position == Position::AfterKey { writer.new_line(indent) } else { writer.word("") }
        };
        match (value.kind(), value.as_slice(), value.as_entries()) {
            (Kind::String(text), ..) => self.string(text, inner.max(2)),
            (_, Some(items @ [_, ..]), _) => {
                let indent = if position == Position::AfterKey { outer.unwrap_or(inner) } else { inner };
                for (index, item) in items.iter().enumerate() {
                    start(self, index, indent);
                    self.put("-");
                    self.node(item, Some(indent), Position::Inline);
                }
            }
            (_, _, Some(entries)) if !entries.is_empty() => {
                for (index, (key, item)) in entries.iter().enumerate() {
                    start(self, index, inner);
                    let simple = key.len() <= LONGEST_SIMPLE_KEY && !key.contains(is_break);
                    if simple {
                        self.quoted(key, None);
                    } else {
                        self.put("?");
                        self.string(key, inner + 2);
                        self.new_line(inner);
                    }
                    self.put(":");
                    self.node(item, Some(inner), if simple { Position::AfterKey } else { Position::Inline });
                }
            }
            _ => self.word(&value.to_string()),
        }
    }

    fn string(&mut self, text: &str, indent: usize) {
        if !suits_block(text) {
            return self.quoted(text, Some(indent));
        }
        self.word(if text.starts_with(|c| c == ' ' || is_break(c)) { "|2" } else { "|" });
        self.put(match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        });
        self.line_break('\n');
        for c in text.chars() {
            if is_break(c) {
                self.line_break(c);
                continue;
            }
            if self.column == 0 {
                self.new_line(indent);
            }
            self.put(c.encode_utf8(&mut [0; 4]));
        }
    }

    /// With an indent, a long string is folded at its spaces.
    fn quoted(&mut self, text: &str, indent: Option<usize>) {
        const NAMED: [(char, char); 14] = [
            ('\0', '0'),
            ('\x07', 'a'),
            ('\x08', 'b'),
            ('\t', 't'),
            ('\n', 'n'),
            ('\x0b', 'v'),
            ('\x0c', 'f'),
            ('\r', 'r'),
            ('\x1b', 'e'),
            ('"', '"'),
            ('\\', '\\'),
            ('\u{85}', 'N'),
            ('\u{2028}', 'L'),
            ('\u{2029}', 'P'),
        ];
        self.word("\"");
        for (index, c) in text.char_indices() {
            let folds =
                c == ' ' && self.column > WIDTH && index > 0 && index + 1 < text.len() && !text[..index].ends_with(' ');
            if folds && let Some(indent) = indent {
                self.new_line(indent);
                self.put(if text[index + 1..].starts_with(' ') { "\\" } else { "" });
                continue;
            }
            let mut written = String::new();
            _ = match (NAMED.iter().find(|(own, _)| *own == c), u32::from(c)) {
                (Some((_, name)), _) => write!(written, "\\{name}"),
                _ if is_printable(c) => write!(written, "{c}"),
                (_, code @ ..=0xff) => write!(written, "\\x{code:02X}"),
                (_, code @ ..=0xffff) => write!(written, "\\u{code:04X}"),
                (_, code) => write!(written, "\\U{code:08X}"),
            };
            self.put(&written);
        }
        self.put("\"");
    }
}
