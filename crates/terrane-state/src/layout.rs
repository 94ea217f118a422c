//! Lays valid JSON out afresh, escaping `<`, `>`, `&` and the Unicode line separators as Go does.

use std::io;

/// Indentation stops growing here, so that deep nesting cannot make the output quadratic.
const DEEPEST_INDENT: usize = 200;

/// Takes JSON in pieces, none of which may end inside a character or an escape. A serializer's never do.
#[derive(Default)]
pub(crate) struct Layout {
    out: Vec<u8>,
    indented: bool,
    depth: usize,
    just_opened: bool,
    in_string: bool,
}

impl Layout {
    pub fn compact(json: &str) -> Vec<u8> {
        let mut layout = Self { out: Vec::with_capacity(json.len()), ..Self::default() };
        layout.add(json.as_bytes());
        layout.out
    }

    pub fn indented(expected_bytes: usize) -> Self {
        Self { out: Vec::with_capacity(expected_bytes), indented: true, ..Self::default() }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.out
    }

    fn add(&mut self, mut json: &[u8]) {
        loop {
            if self.in_string {
                json = self.copy_string(json);
            }
            let Some((&byte, rest)) = json.trim_ascii_start().split_first() else { return };
            json = rest;
            let closes = matches!(byte, b'}' | b']');
            self.depth = self.depth.saturating_sub(usize::from(closes));
            if closes != self.just_opened {
                self.new_line();
            }
            self.out.push(byte);
            self.just_opened = matches!(byte, b'{' | b'[');
            self.depth += usize::from(self.just_opened);
            match byte {
                b'"' => self.in_string = true,
                b',' => self.new_line(),
                b':' if self.indented => self.out.push(b' '),
                _ => {}
            }
        }
    }

    fn new_line(&mut self) {
        if self.indented {
            self.out.push(b'\n');
            self.out.resize(self.out.len() + 2 * self.depth.min(DEEPEST_INDENT), b' ');
        }
    }

    /// Copies up to the end of the string or of the piece, and gives what is left.
    fn copy_string<'a>(&mut self, mut json: &'a [u8]) -> &'a [u8] {
        while self.in_string && !json.is_empty() {
            let plain = json.iter().position(|byte| matches!(byte, b'"' | b'\\' | b'<' | b'>' | b'&' | 0xe2));
            let (plain, rest) = json.split_at(plain.unwrap_or(json.len()));
            self.out.extend_from_slice(plain);
            let (written, after): (&[u8], _) = match rest {
                [b'"', after @ ..] => {
                    self.out.push(b'"');
                    self.in_string = false;
                    return after;
                }
                [b'<', after @ ..] => (b"\\u003c", after),
                [b'>', after @ ..] => (b"\\u003e", after),
                [b'&', after @ ..] => (b"\\u0026", after),
                [0xe2, 0x80, 0xa8, after @ ..] => (b"\\u2028", after),
                [0xe2, 0x80, 0xa9, after @ ..] => (b"\\u2029", after),
                _ => rest.split_at(rest.len().min(2)),
            };
            self.out.extend_from_slice(written);
            json = after;
        }
        json
    }
}

impl io::Write for Layout {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        self.add(piece);
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_give_the_layout_of_the_whole() {
        let json = serde_json::json!({"a": [], "b": [{}, 1, " \"<\\ €\u{2028}, ["]});
        let (mut whole, mut pieces) = (Layout::indented(0), Layout::indented(0));
        whole.add(json.to_string().as_bytes());
        serde_json::to_writer(&mut pieces, &json).unwrap();
        let expected = "{\n  \"a\": [],\n  \"b\": [\n    {},\n    1,\n    \" \\\"\\u003c\\\\ €\\u2028, [\"\n  ]\n}";
        assert_eq!([whole, pieces].map(|layout| String::from_utf8(layout.out).unwrap()), [expected; 2]);
    }
}
