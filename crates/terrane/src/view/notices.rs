//! What is said from outside a command's own view: of the lock, the journal, and whatever is being waited for.
//!
//! It joins a stream of JSON events. Otherwise it goes to stderr, since stdout may be a state or a list that a script reads.

use serde_json::json;
use terrane_backend::Observer;
use terrane_base::Diagnostic;

use super::run::json::{diagnostic_line, line};
use super::style::inert;
use crate::signals;
use crate::ui::Ui;

#[derive(Clone, Copy)]
pub struct Notices(pub Ui);

impl Notices {
    /// Something that the command has done, which people read on stdout.
    pub fn done(self, message: &str) {
        if self.0.events { self.progress(message.trim()) } else { self.0.println(inert(message)) }
    }
}

impl Observer for Notices {
    fn warn(&self, warning: Diagnostic) {
        match self.0.events {
            true => self.0.print(diagnostic_line(&warning, json!({}))),
            false => super::diagnostics_on_stderr(&self.0, &[warning]),
        }
    }

    fn progress(&self, message: &str) {
        match self.0.events {
            true => self.0.print(line("log", message, json!({}))),
            false => self.0.eprintln(inert(message)),
        }
    }

    fn interrupted(&self) -> bool {
        signals::interrupted()
    }
}
