//! Sessions on the local backend, and on a store in memory that fails on request.
#![allow(clippy::unwrap_used)]

mod faults;
mod formats;
mod local;
mod memory;

use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::TempDir;
use terrane_backend::{Directory, Observer, Session, SessionOptions, Store, Workspace};
use terrane_base::Diagnostic;
use terrane_base::addr::{InstanceAddr, ProviderConfigAddr};
use terrane_state::{Action, Object, RawJson, Record, Recorder, State};

#[derive(Default)]
struct Heard(Mutex<Vec<Diagnostic>>);

impl Observer for Heard {
    fn warn(&self, warning: Diagnostic) {
        self.0.lock().push(warning);
    }

    fn progress(&self, _: &str) {}

    fn interrupted(&self) -> bool {
        false
    }
}

/// A working directory.
struct Machine {
    directory: TempDir,
    heard: Arc<Heard>,
}

impl Machine {
    fn new() -> Self {
        Self { directory: TempDir::new().unwrap(), heard: Arc::default() }
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.directory.path().join(name)
    }

    fn workspace(&self, store: impl Store + 'static) -> Workspace {
        Workspace {
            copies: if store.is_remote() { 0 } else { 20 },
            store: Arc::new(store),
            encryption: Default::default(),
            observer: self.heard.clone(),
            spare: Arc::new(Directory(self.path("spare"))),
            rescue_dir: self.path(""),
        }
    }

    /// The codes of the warnings since the last call.
    fn warnings(&self) -> Vec<&'static str> {
        self.heard.0.lock().drain(..).map(|warning| warning.code.as_str()).collect()
    }
}

fn apply() -> SessionOptions {
    SessionOptions::new("apply")
}

fn intent(name: &str) -> Record {
    Record::intent(format!("t.{name}").parse::<InstanceAddr>().unwrap().current(), Action::Create)
}

fn created(name: &str) -> Record {
    Record::Set {
        addr: format!("t.{name}").parse::<InstanceAddr>().unwrap().current(),
        object: Object::new(0, RawJson::new(format!(r#"{{"id":"{name}"}}"#)).unwrap()).into(),
        provider: r#"provider["example.com/acme/t"]"#.parse::<ProviderConfigAddr>().unwrap().into(),
        depose: None,
    }
}

fn record(session: &Session, record: Record) -> Result<(), &'static str> {
    session.wait(session.append(record)).map_err(|error| error.code.as_str())
}

/// The objects' names, then those in doubt with a question mark.
fn names(state: &State) -> String {
    let objects = state.objects().map(|(addr, _)| addr.instance.resource.name.to_string());
    let doubts = state.notes.in_doubt.keys().map(|addr| format!("{}?", addr.instance.resource.name));
    objects.chain(doubts).collect::<Vec<_>>().join(" ")
}
