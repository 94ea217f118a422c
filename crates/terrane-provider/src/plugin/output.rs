//! What a provider prints. Log lines go to terrane's log; the rest is also kept, to explain a crash.
//!
//! Log lines are never kept, since providers log request bodies and those hold secrets.

use std::collections::VecDeque;
use std::fmt::Write;
use std::io::{BufRead, BufReader, Read};

use serde_json::{Map, Value as Json};
use tracing::Level;

/// The `tracing` target of the lines that providers log.
pub const LOG_TARGET: &str = "provider";
/// Longer lines are split, so that a flood with no line breaks takes bounded memory.
const LONGEST_LINE: u64 = 1 << 20;
const KEPT_LINES: usize = 40;
const KEPT_WIDTH: usize = 300;

pub fn logs_wanted() -> bool {
    tracing::enabled!(target: LOG_TARGET, Level::ERROR)
}

/// Calls `each` for every line until the end of the stream.
pub fn read_lines(stream: impl Read, mut each: impl FnMut(&str)) {
    let mut reader = BufReader::new(stream);
    let mut line = Vec::new();
    while reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        each(String::from_utf8_lossy(&line).trim_end());
        line.clear();
    }
}

/// The last lines that were not logs; after a panic, the first lines of it, which hold its cause.
#[derive(Default)]
pub struct Tail {
    lines: VecDeque<String>,
    panicked: bool,
}

impl Tail {
    pub fn push(&mut self, line: &str) {
        if line.starts_with("{\"@") || labelled_level(line).is_some() {
            return;
        }
        if !self.panicked && (line.starts_with("panic: ") || line.starts_with("fatal error: ")) {
            self.panicked = true;
            self.lines.clear();
        }
        if self.lines.len() == KEPT_LINES {
            if self.panicked {
                return;
            }
            self.lines.pop_front();
        }
        self.lines.push_back(printable(line));
    }

    /// The lines, indented.
    pub fn text(&self) -> String {
        self.lines.iter().fold(String::new(), |text, line| text + "\n  " + line).trim_end().to_owned()
    }
}

/// The start of a line, without anything that a terminal would act on.
pub fn printable(line: &str) -> String {
    line.chars().take(KEPT_WIDTH).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// Passes a line on to the log, at the level that it names.
pub fn log(provider: &str, line: &str) {
    if line.is_empty() || !logs_wanted() {
        return;
    }
    let (level, message) = parse(line);
    match level {
        Level::ERROR => tracing::error!(target: LOG_TARGET, "{provider}: {message}"),
        Level::WARN => tracing::warn!(target: LOG_TARGET, "{provider}: {message}"),
        Level::INFO => tracing::info!(target: LOG_TARGET, "{provider}: {message}"),
        Level::DEBUG => tracing::debug!(target: LOG_TARGET, "{provider}: {message}"),
        Level::TRACE => tracing::trace!(target: LOG_TARGET, "{provider}: {message}"),
    }
}

pub fn parse(line: &str) -> (Level, String) {
    let Ok(mut fields) = serde_json::from_str::<Map<String, Json>>(line) else {
        return (labelled_level(line).unwrap_or(Level::DEBUG), line.to_owned());
    };
    let mut take = |key| fields.remove(key).and_then(|field| field.as_str().map(str::to_owned)).unwrap_or_default();
    let level = take("@level").parse().unwrap_or(Level::DEBUG);
    let mut message = take("@message");
    fields.remove("@timestamp");
    fields.iter().for_each(|(key, field)| _ = write!(message, " {key}={field}"));
    (level, message)
}

/// The level of a line from Go's plain logger: `[DEBUG] text`, perhaps after a date and time.
fn labelled_level(line: &str) -> Option<Level> {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit() || "/:.-+TZ ".contains(c));
    let (label, _) = rest.strip_prefix('[')?.split_once(']')?;
    label.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn log_lines_keep_their_level_and_fields() {
        let line = r#"{"@level":"warn","@message":"slow","@timestamp":"t","tf_rpc":"Read"}"#;
        assert_eq!(parse(line), (Level::WARN, r#"slow tf_rpc="Read""#.to_owned()));
        assert_eq!(parse("2026/01/02 03:04:05 [ERROR] bad").0, Level::ERROR);
        assert_eq!(parse("plain").0, Level::DEBUG);
    }

    #[test]
    fn the_tail_holds_the_start_of_a_panic_and_no_logs() {
        let mut tail = Tail::default();
        for line in ["noise", "panic: \u{1b}boom", r#"{"@level":"debug","@message":"secret"}"#, "[DEBUG] secret"] {
            tail.push(line);
        }
        (0..1000).for_each(|_| tail.push("frame"));
        assert_eq!(tail.text(), format!("\n  panic:  boom{}", "\n  frame".repeat(KEPT_LINES - 1)));
    }
}
