//! A locked state.

use std::ops::Deref;
use std::sync::Arc;

use terrane_backend::{Session, SessionOptions, Workspace};
use terrane_base::Diagnostic;

use crate::{Operator, Registration};

/// A locked state, and the run's [`terrane_state::Recorder`]. `close` stores and unlocks, and so does dropping it.
/// If the process is cut short, what has finished is stored and the lock is released first.
pub struct Locked {
    pub session: Arc<Session>,
    _before_exit: Registration,
}

impl Locked {
    pub(super) fn open(
        workspace: &Workspace,
        options: &SessionOptions,
        operator: &dyn Operator,
    ) -> Result<Self, Diagnostic> {
        // The lock is held before there is a session to save.
        let _while_locking = operator.before_abrupt_exit(Box::new(|| {}));
        let session = Arc::new(workspace.open(options)?);
        let (abort, observer) = (session.abort_handle(), workspace.observer.clone());
        let _before_exit = operator.before_abrupt_exit(Box::new(move || {
            if let Err(error) = abort() {
                observer.warn(error);
            }
        }));
        Ok(Self { session, _before_exit })
    }
}

impl Deref for Locked {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}
