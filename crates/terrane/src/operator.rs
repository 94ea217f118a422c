//! The person who runs terrane, as a root reaches them: through notices, prompts and signals.

use terrane_base::Diagnostic;
use terrane_config::{Module, Variable};
use terrane_project::{Observer, Operator, Registration};

use crate::cli::advice;
use crate::signals::{self, Stop};
use crate::ui::Ui;
use crate::view::notices;

pub struct Person(pub Ui);

impl Observer for Person {
    fn warn(&self, warning: Diagnostic) {
        notices::warn(self.0, warning);
    }

    fn progress(&self, message: &str) {
        notices::progress(self.0, message);
    }

    fn interrupted(&self) -> bool {
        signals::interrupted()
    }
}

impl Operator for Person {
    fn variable_text(&self, variable: &Variable) -> Result<Option<String>, Diagnostic> {
        let question = format!("var.{}", variable.name);
        let description = variable.description.as_deref().unwrap_or("");
        let answer = if variable.sensitive || variable.ephemeral {
            self.0.ask_secret(&question, description)
        } else {
            self.0.ask(&question, description)
        };
        match answer {
            Err(error) if signals::interrupted() => Err(error),
            answer => Ok(answer.ok()),
        }
    }

    fn root_module_loaded(&self, module: &Module) {
        advice::note_root_module(module);
    }

    fn variable_needed_early(&self, variable: &Variable) {
        advice::note_early_variable(&variable.name);
    }

    /// A first signal leaves a locked state alone, and a second saves it.
    fn before_abrupt_exit(&self, save: Box<dyn Fn() + Send + Sync>) -> Registration {
        Box::new(signals::listen(move |stop| {
            if stop == Stop::Now {
                save();
            }
        }))
    }
}
