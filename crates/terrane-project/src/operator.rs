//! How a root reaches whoever runs it.

use terrane_backend::Observer;
use terrane_base::Diagnostic;
use terrane_config::{Module, Variable};

/// A person at a terminal, or a program in their place. The defaults are those of a run that nobody attends.
pub trait Operator: Observer {
    /// The text for a required variable that nothing sets. With `None` it is reported as missing; an error ends the run.
    fn variable_text(&self, _variable: &Variable) -> Result<Option<String>, Diagnostic> {
        Ok(None)
    }

    /// Is told of the root module, before any of its variables is used.
    fn root_module_loaded(&self, _module: &Module) {}

    /// Is told of each variable that the backend, the encryption or a module's source uses.
    fn variable_needed_early(&self, _variable: &Variable) {}

    /// Arranges for `save` to be called if the process is about to be cut short. While the registration is kept, an
    /// interrupt must not simply end the process, since a lock is held.
    fn before_abrupt_exit(&self, _save: Box<dyn Fn() + Send + Sync>) -> Registration {
        Box::new(())
    }
}

/// Dropping it withdraws a callback.
pub type Registration = Box<dyn Send + Sync>;
