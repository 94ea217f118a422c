//! How commands reach the state: the configured backend, the selected workspace, the flags and the keys.

mod arguments;
mod encryption;
mod init;
mod migrate;
mod peer_hash;
mod record;
mod remote_state;
mod selection;

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use encryption::Keys;
pub use init::{INIT_FLAGS, init};
pub use selection::{check_workspace_name, select_workspace, workspace, workspace_override};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use terrane_backend::local::{self, Local, LocalStore};
use terrane_backend::{
    BackendKind, DEFAULT_WORKSPACE, Directory, LockOptions, Observer, Session, SessionOptions, Settings, Store,
    Workspace, awaiting,
};
use terrane_base::{Diagnostic, Diagnostics};
use terrane_config::Module;
use terrane_eval::Scope;
use terrane_state::{Action, Recorder, State};

use crate::cli::Context;
use crate::secrets;
use crate::signals::{self, Listener, Stop};
use crate::view::notices::Notices;

const KINDS: &[&BackendKind] = &[
    &local::KIND,
    #[cfg(feature = "stores")]
    &terrane_remote::aws::KIND,
    #[cfg(feature = "stores")]
    &terrane_remote::azure::KIND,
    #[cfg(feature = "stores")]
    &terrane_remote::google::KIND,
    #[cfg(feature = "stores")]
    &terrane_remote::http::KIND,
    #[cfg(feature = "stores")]
    &terrane_remote::postgres::KIND,
];

/// The backends of either peer, for telling one that is not supported from a mistyped one.
const PEERS_KINDS: &[&str] =
    &["azurerm", "consul", "cos", "gcs", "http", "kubernetes", "oci", "oss", "pg", "remote", "s3"];

const LOCAL_COPIES: usize = 20;

fn kind(name: &str) -> Result<&'static BackendKind, Diagnostic> {
    KINDS.iter().copied().find(|kind| kind.name == name).ok_or_else(|| {
        let names = || KINDS.iter().map(|kind| kind.name);
        let what = if PEERS_KINDS.contains(&name) {
            "This build of terrane does not support the backend"
        } else {
            "There is no backend"
        };
        Diagnostic::error("backend-type", "Unsupported backend type")
            .detail(format!("{what} {name:?}."))
            .suggest(name, names())
            .help(format!("The backends are {}.", names().collect::<Vec<_>>().join(", ")))
    })
}

/// Which state a plan was made from. It may hold credentials, as the peers' plans do.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Description {
    #[serde(rename = "type")]
    pub kind: String,
    pub config: Map<String, Json>,
    pub workspace: String,
}

/// A backend with one workspace selected. Making one sends no request.
pub struct Backend {
    pub description: Description,
    pub keys: Keys,
    stores: Box<dyn terrane_backend::Backend>,
    /// Set for the local backend, whose files the flags can replace.
    local: Option<Local>,
    files: StateFiles,
    lock: Option<LockOptions>,
    notices: Notices,
    data_dir: PathBuf,
}

/// `-state`, `-state-out` and `-backup`.
#[derive(Default)]
struct StateFiles {
    state: Option<PathBuf>,
    state_out: Option<PathBuf>,
    backup: Option<PathBuf>,
}

/// The backend that `init` set up. `scope` has what is known before a plan: variables, locals and paths.
pub fn open(cx: &Context, root: &Module, scope: &dyn Scope) -> Result<Backend, Diagnostics> {
    let keys = Keys::of(root, scope)?;
    let (kind, settings) = record::current(cx, root, scope)?;
    Ok(Backend::new(cx, kind, &settings, workspace(cx)?, keys)?)
}

/// The backend that a saved plan names.
pub fn reopen(cx: &Context, description: &Description, keys: Keys) -> Result<Backend, Diagnostic> {
    let kind = kind(&description.kind)?;
    check_workspace_name(&description.workspace)?;
    Backend::new(
        cx,
        kind,
        &Settings::from_json(kind.arguments, &description.config)?,
        description.workspace.clone(),
        keys,
    )
}

impl Backend {
    fn new(
        cx: &Context,
        kind: &BackendKind,
        settings: &Settings,
        workspace: String,
        keys: Keys,
    ) -> Result<Self, Diagnostic> {
        let path = |flag| cx.args.value(flag).filter(|path| !path.is_empty()).map(PathBuf::from);
        let mut lock =
            LockOptions { timeout: cx.args.duration("lock-timeout")?.unwrap_or_default(), ..LockOptions::default() };
        if let Some(seconds) = number_from_env("TERRANE_LOCK_LEASE", 1)? {
            lock.lease = Duration::from_secs(seconds as u64);
        }
        Ok(Self {
            description: Description { kind: kind.name.into(), config: settings.json().clone(), workspace },
            keys,
            stores: (kind.build)(settings)?,
            local: (kind.name == local::KIND.name).then(|| Local::new(settings)),
            files: StateFiles { state: path("state"), state_out: path("state-out"), backup: path("backup") },
            lock: cx.args.flag_or("lock", true).then_some(lock),
            notices: Notices(cx.ui),
            data_dir: cx.data_dir.clone(),
        })
    }

    /// The state without its lock; an empty one if there is none yet.
    pub fn read(&self) -> Result<State, Diagnostic> {
        let state = self.read_existing()?.unwrap_or_default();
        secrets::learn_state(&state, &self.keys);
        Ok(state)
    }

    pub fn read_existing(&self) -> Result<Option<State>, Diagnostic> {
        self.selected()?.read()
    }

    /// Locks the state for a command such as `plan`, `apply` or `import`, and reads it.
    pub fn lock(&self, operation: &str) -> Result<Locked, Diagnostic> {
        let backup = self.state_path().map(|path| terrane_backend::with_suffix(&path, ".backup"));
        let locked = Locked::open(&self.selected()?, &self.options(operation, backup))?;
        secrets::learn_state(&locked.state(), &self.keys);
        if matches!(operation, "plan" | "apply" | "destroy") {
            creates_in_doubt(&locked.state()).into_iter().for_each(|warning| self.notices.warn(warning));
        }
        Ok(locked)
    }

    /// Locks the state for an edit by hand, which always leaves a dated backup. `-state` applies to any backend.
    pub fn lock_for_edit(
        &self,
        operation: &str,
        adjust: impl FnOnce(&mut SessionOptions),
    ) -> Result<Locked, Diagnostic> {
        let name = &self.description.workspace;
        let path = self.files.state.clone().or_else(|| self.local.as_ref().map(|local| local.path(name)));
        let mut options = self.options(operation, None);
        options.backup.get_or_insert_with(|| dated_backup(path.as_deref()));
        adjust(&mut options);
        Locked::open(&path.map_or_else(|| self.workspace(name), |path| self.file(&path))?, &options)
    }

    /// `default` first, then the others by name.
    pub fn workspaces(&self) -> Result<Vec<String>, Diagnostic> {
        let place = format!("the {} backend", self.description.kind);
        let list = || self.stores.workspaces();
        let mut names =
            if self.local.is_some() { list() } else { awaiting(&self.notices, "the workspaces", &place, list) }?;
        names.retain(|name| name != DEFAULT_WORKSPACE);
        names.sort_unstable();
        names.dedup();
        names.insert(0, DEFAULT_WORKSPACE.into());
        Ok(names)
    }

    /// Whoever gives `-state` a real state means that one, and a run on the backend's could destroy the wrong objects.
    pub fn refuse_ignored_state_file(&self) -> Result<(), Diagnostic> {
        let Some(path) = &self.files.state else { return Ok(()) };
        if self.local.is_some() || !std::fs::metadata(path).is_ok_and(|file| file.len() > 0) {
            return Ok(());
        }
        Err(Diagnostic::error("state-flag", "-state has no effect with this backend")
            .detail(format!(
                "The run would use the state in the {} backend, and not {}.",
                self.description.kind,
                path.display()
            ))
            .help(
                "To use the backend's state, leave out -state. To use the file, run in a copy with no `backend` block.",
            ))
    }

    /// The selected workspace, or the file that the flags put in its place.
    pub fn selected(&self) -> Result<Workspace, Diagnostic> {
        let (Some(local), Some(path)) = (&self.local, self.state_path()) else {
            if self.files.state.is_some() || self.files.state_out.is_some() {
                self.notices.warn(Diagnostic::warning("state-flag", "-state and -state-out have no effect").detail(
                    format!(
                        "They apply to the local backend, and the state is in the {} backend.",
                        self.description.kind
                    ),
                ));
            }
            return self.workspace(&self.description.workspace);
        };
        let source = self.files.state.clone().unwrap_or_else(|| local.path(&self.description.workspace));
        let store = LocalStore::new(&path);
        self.around(Arc::new(if source == path { store } else { store.reading_from(&source) }))
    }

    pub fn workspace(&self, name: &str) -> Result<Workspace, Diagnostic> {
        self.around(self.stores.store(name)?)
    }

    /// A local state file, whatever the backend.
    pub fn file(&self, path: &Path) -> Result<Workspace, Diagnostic> {
        self.around(Arc::new(LocalStore::new(path)))
    }

    /// The file that the local backend writes.
    pub fn state_path(&self) -> Option<PathBuf> {
        let own = self.local.as_ref()?.path(&self.description.workspace);
        Some(self.files.state_out.clone().or_else(|| self.files.state.clone()).unwrap_or(own))
    }

    /// A session's options as the flags give them. `backup` is the place to use unless `-backup` names another.
    pub fn options(&self, operation: &str, backup: Option<PathBuf>) -> SessionOptions {
        SessionOptions {
            lock: self.lock,
            backup: self.files.backup.clone().or(backup).filter(|path| path != Path::new("-")),
            journal: !std::env::var("TERRANE_JOURNAL").is_ok_and(|setting| setting == "off"),
            ..SessionOptions::new(operation)
        }
    }

    fn around(&self, store: Arc<dyn Store>) -> Result<Workspace, Diagnostic> {
        let name = terrane_state::journal::digest(store.place().as_bytes());
        Ok(Workspace {
            copies: number_from_env("TERRANE_HISTORY", 0)?.unwrap_or(if store.is_remote() { 0 } else { LOCAL_COPIES }),
            store,
            encryption: self.keys.state.clone(),
            observer: Arc::new(self.notices),
            spare: Arc::new(Directory(self.data_dir.join("journals").join(&name[..16]))),
            rescue_dir: PathBuf::new(),
        })
    }
}

/// A locked state, and the run's [`terrane_state::Recorder`]. `close` stores and unlocks, and so does dropping it.
/// A first signal leaves it alone; a second stores what has finished and unlocks before the process ends.
pub struct Locked {
    pub session: Arc<Session>,
    _on_signal: Listener,
}

impl Locked {
    pub fn open(workspace: &Workspace, options: &SessionOptions) -> Result<Self, Diagnostic> {
        let _while_locking = signals::listen(|_| {});
        let session = Arc::new(workspace.open(options)?);
        let (abort, observer) = (session.abort_handle(), workspace.observer.clone());
        let _on_signal = signals::listen(move |stop| {
            if stop == Stop::Now
                && let Err(error) = abort()
            {
                observer.warn(error);
            }
        });
        Ok(Self { session, _on_signal })
    }
}

impl Deref for Locked {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

/// A refresh settles any doubt about an update or a delete, but cannot find an object whose ID was never learnt.
fn creates_in_doubt(state: &State) -> Option<Diagnostic> {
    let creates = state.notes.in_doubt.iter().filter(|(_, intent)| intent.action == Action::Create);
    let list: String = creates.map(|(addr, intent)| format!("\n  {addr} is in doubt, since {}", intent.when)).collect();
    (!list.is_empty()).then(|| {
        Diagnostic::warning("in-doubt", "Objects may exist that the state does not track")
            .detail(format!("A run ended while it was creating these. Creating them again could fail, or make a second of each.\n{list}"))
            .help("Look for them, and get import blocks for those that exist:\n  terrane adopt")
            .help("If one does not exist, apply creates it. If it is no longer wanted:\n  terrane state rm -doubts ADDRESS")
    })
}

/// A new name for the backup of a state that is about to be edited by hand: beside it, or else in this directory.
pub fn dated_backup(state_path: Option<&Path>) -> PathBuf {
    let path = state_path.unwrap_or(Path::new("terraform.tfstate"));
    let names = (jiff::Timestamp::now().as_second()..)
        .map(|second| terrane_backend::with_suffix(path, &format!(".{second}.backup")));
    { names }.find(|name| !name.exists()).unwrap_or_default()
}

fn number_from_env(name: &str, least: usize) -> Result<Option<usize>, Diagnostic> {
    let Some(text) = std::env::var(name).ok().filter(|text| !text.is_empty()) else { return Ok(None) };
    text.parse().ok().filter(|number| *number >= least).map(Some).ok_or_else(|| {
        Diagnostic::error("environment", format!("Invalid {name}"))
            .detail(format!("It is {text:?}, and must be a whole number, {least} or more."))
    })
}
