//! Gathers lines until they make a whole entry: one with no bracket, comment or heredoc still open.
//! It only decides when to parse, so text that is wrong anyway may end early.

#[derive(Default)]
pub struct Entry {
    text: String,
    open: Vec<Open>,
    has_code: bool,
}

#[derive(PartialEq)]
enum Open {
    Bracket,
    Quote,
    Comment,
    Heredoc(String),
}

impl Entry {
    /// Adds a line, and gives the entry if that ends it. An entry of only comments is empty.
    pub fn push(&mut self, line: &str) -> Option<String> {
        self.text.extend([line, "\n"]);
        match self.open.last() {
            Some(Open::Heredoc(marker)) if line.trim() == marker => _ = self.open.pop(),
            Some(Open::Heredoc(_)) => {}
            _ => self.scan(line),
        }
        match self.open.last() {
            None | Some(Open::Quote) => Some(self.take()),
            Some(_) => None,
        }
    }

    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn take(&mut self) -> String {
        let entry = std::mem::take(self);
        if entry.has_code { entry.text.trim().to_owned() } else { String::new() }
    }

    fn scan(&mut self, line: &str) {
        let mut at = 0;
        while at < line.len() {
            let (mut close, mut open, mut length) = (false, None, 1);
            match (self.open.last(), &line.as_bytes()[at..]) {
                (Some(Open::Comment), [b'*', b'/', ..]) => (close, length) = (true, 2),
                (Some(Open::Quote), [b'\\', ..] | [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..]) => length = 2,
                (Some(Open::Quote), [b'$' | b'%', b'{', ..]) => (open, length) = (Some(Open::Bracket), 2),
                (Some(Open::Quote), [b'"', ..]) => close = true,
                (Some(Open::Comment | Open::Quote), _) | (_, [b' ' | b'\t', ..]) => {}
                (_, [b'#', ..] | [b'/', b'/', ..]) => return,
                (_, [b'/', b'*', ..]) => (open, length) = (Some(Open::Comment), 2),
                (_, code) => {
                    self.has_code = true;
                    match code {
                        [b'<', b'<', ..] => {
                            let marker = line[at + 2..].trim_start_matches('-').trim();
                            if terrane_base::is_identifier(marker) {
                                open = Some(Open::Heredoc(marker.into()));
                            }
                        }
                        [b'"', ..] => open = Some(Open::Quote),
                        [b'(' | b'[' | b'{', ..] => open = Some(Open::Bracket),
                        [b')' | b']' | b'}', ..] => close = true,
                        _ => {}
                    }
                }
            }
            if close {
                self.open.pop();
            }
            self.open.extend(open);
            at += length;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_ends_on_its_last_line() {
        for text in [
            "1 + 1",
            "[1,\n2]",
            "\"[ \\\" $${ é\"",
            "\"${join(\"(\", [\n\"a\"])}\"",
            "f( # )\n/* ]\n */ 1)",
            "<<-EOT\n  ( \"\n  EOT",
            "\"never closed",
        ] {
            let mut entry = Entry::default();
            let ends: Vec<_> = text.lines().map(|line| entry.push(line)).skip_while(Option::is_none).collect();
            assert_eq!(ends, [Some(text.to_owned())]);
        }
        assert_eq!(Entry::default().push("  # only a comment"), Some(String::new()));
    }
}
