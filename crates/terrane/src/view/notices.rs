//! What is said from outside a command's own view: of the lock, the journal, and whatever is being waited for.
//!
//! It joins a stream of JSON events. Otherwise it goes to stderr, since stdout may be a state or a list that a script reads.

use serde_json::json;
use terrane_base::Diagnostic;

use super::run::json::{diagnostic_line, line};
use super::style::inert;
use crate::ui::Ui;

pub fn warn(ui: Ui, warning: Diagnostic) {
    if ui.events {
        ui.print(diagnostic_line(&warning, json!({})));
    } else {
        super::diagnostics_on_stderr(&ui, &[warning]);
    }
}

pub fn progress(ui: Ui, message: &str) {
    if ui.events { ui.print(line("log", message, json!({}))) } else { ui.eprintln(inert(message)) }
}

/// Something that the command has done, which people read on stdout.
pub fn done(ui: Ui, message: &str) {
    if ui.events { progress(ui, message.trim()) } else { ui.println(inert(message)) }
}
