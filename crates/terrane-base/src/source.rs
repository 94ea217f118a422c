//! Source text and ranges of it. A span holds its file, so a diagnostic can be rendered with nothing else at hand.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// The text of one file, and the name that messages call it by.
pub struct SourceFile {
    name: String,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
}

/// A place in a file. Lines and columns count from 1; a column counts characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    pub byte: usize,
}

impl SourceFile {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into(), line_starts: OnceLock::new() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn position(&self, byte: usize) -> Position {
        let byte = self.text.floor_char_boundary(byte);
        let starts = self.line_starts();
        let line = starts.partition_point(|&start| start <= byte);
        Position { line, column: self.text[starts[line - 1]..byte].chars().count() + 1, byte }
    }

    /// The bytes of a line, without its line ending.
    pub fn line_range(&self, line: usize) -> Option<Range<usize>> {
        let starts = self.line_starts();
        let start = *starts.get(line.checked_sub(1)?)?;
        let end = starts.get(line).copied().unwrap_or(self.text.len());
        Some(start..start + self.text[start..end].trim_end_matches(['\r', '\n']).len())
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts
            .get_or_init(|| std::iter::once(0).chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect())
    }
}

impl fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A range of bytes in a file. It displays as `file:line`.
#[derive(Clone)]
pub struct Span {
    file: Arc<SourceFile>,
    start: u32,
    end: u32,
}

impl Span {
    pub fn new(file: &Arc<SourceFile>, range: Range<usize>) -> Self {
        let clamp = |byte: usize| u32::try_from(byte.min(file.text.len())).unwrap_or(u32::MAX);
        Self { file: file.clone(), start: clamp(range.start), end: clamp(range.end.max(range.start)) }
    }

    pub fn file(&self) -> &Arc<SourceFile> {
        &self.file
    }

    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn text(&self) -> &str {
        self.file.text.get(self.range()).unwrap_or_default()
    }

    pub fn start(&self) -> Position {
        self.file.position(self.start as usize)
    }

    pub fn end(&self) -> Position {
        self.file.position(self.end as usize)
    }

    pub fn line(&self) -> usize {
        self.file.line_starts().partition_point(|&start| start <= self.start as usize)
    }

    /// The smallest span that covers both, which must be in one file.
    pub fn to(&self, other: &Span) -> Span {
        Self { file: self.file.clone(), start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub fn contains(&self, other: &Span) -> bool {
        self.start <= other.start && other.end <= self.end && self.file.name == other.file.name
    }

    fn key(&self) -> (u32, u32, &str) {
        (self.start, self.end, &self.file.name)
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Span {}

impl Hash for Span {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl Ord for Span {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (&self.file.name, self.start, self.end).cmp(&(&other.file.name, other.start, other.end))
    }
}

impl PartialOrd for Span {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.line())
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}..{}", self.file.name, self.start, self.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_and_lines_drop_their_endings() {
        let file = SourceFile::new("a.tf", "é = 1\r\nb = 2");
        assert_eq!(file.position(3), Position { line: 1, column: 3, byte: 3 });
        assert_eq!(file.line_range(1), Some(0..6));
        assert_eq!(Span::new(&file, 8..99).to_string(), "a.tf:2");
        assert_eq!(file.line_range(3), None);
    }
}
