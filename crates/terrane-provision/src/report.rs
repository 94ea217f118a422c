//! All that a provisioner tells the user passes through here, so that a sensitive one tells nothing.

use std::collections::VecDeque;

use terrane_base::{Code, Diagnostic};

/// How much of the latest output an error repeats.
const KEPT_BYTES: usize = 8 << 10;
/// Longer lines are split, so that output with no line breaks takes bounded memory.
const LONGEST_LINE: usize = 64 << 10;

pub struct Report<'a> {
    kind: &'a str,
    sensitive: bool,
    output: &'a dyn Fn(&str),
    partial_line: Vec<u8>,
    latest: VecDeque<u8>,
}

impl<'a> Report<'a> {
    pub fn new(kind: &'a str, sensitive: bool, output: &'a dyn Fn(&str)) -> Self {
        if sensitive {
            output("(output suppressed due to sensitive value in config)");
        }
        Self { kind, sensitive, output, partial_line: Vec::new(), latest: VecDeque::new() }
    }

    pub fn say(&self, line: &str) {
        if !self.sensitive {
            (self.output)(line);
        }
    }

    /// Takes the next piece of a command's output.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.latest.extend(bytes);
        self.latest.drain(..self.latest.len().saturating_sub(KEPT_BYTES));
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.partial_line.extend(piece);
            if piece.ends_with(b"\n") || self.partial_line.len() > LONGEST_LINE {
                self.flush();
            }
        }
    }

    /// Passes on a last line that had no line break.
    pub fn flush(&mut self) {
        let line = std::mem::take(&mut self.partial_line);
        if !line.is_empty() {
            self.say(String::from_utf8_lossy(&line).trim_end());
        }
    }

    /// A piece of the configuration, for a message.
    pub fn show(&self, text: &str) -> String {
        if self.sensitive { "(sensitive value)".to_owned() } else { format!("'{text}'") }
    }

    /// The caller must have put whatever comes from the configuration through [`Self::show`].
    pub fn error(&self, detail: impl Into<String>) -> Diagnostic {
        Diagnostic::error(Code::ProvisionerFailed, format!("{} provisioner error", self.kind)).detail(detail)
    }

    /// The error for a command that ended badly, with the end of its output.
    pub fn command_failed(&mut self, command: &str, how: &str) -> Diagnostic {
        let mut detail = format!("Error running command {}: {how}.", self.show(command));
        if !self.sensitive && !self.latest.is_empty() {
            detail = format!("{detail} Output: {}", String::from_utf8_lossy(self.latest.make_contiguous()).trim_end());
        }
        self.error(detail).help("Fix the command and apply again, or set `on_failure = continue` if it may fail.")
    }

    pub fn interrupted(&self) -> Diagnostic {
        Diagnostic::error(Code::ProvisionerInterrupted, format!("{} provisioner error", self.kind))
            .detail("The provisioner was interrupted before it finished.")
            .help("Apply again to run it from its start.")
    }
}
