//! The working directory as commands need it: the root module alone, or the whole configuration with an engine.

mod providers;
mod saved;
mod suite;
mod tfvars;
mod variables;

use std::ops::Deref;
use std::sync::Arc;

use terrane_base::{Diagnostic, Diagnostics};
use terrane_config::{Config, Module, StaticScope};
use terrane_engine::{Engine, Inputs, Peer};
use terrane_eval::Scope;
use terrane_provider::Providers;

pub use self::saved::SavedPlanFile;
pub use self::variables::TestVariables;
use self::variables::Variables;
use crate::backend::{self, Backend, Keys};
use crate::cli::{Args, Context};

/// Whether this names a state or configuration file, and so is taken for a slip where something is to be written.
pub fn is_precious(path: &str) -> bool {
    const ENDINGS: &[&str] = &[".tfstate", ".tf", ".tofu", ".tfvars", ".tf.json", ".tofu.json", ".tfvars.json", ".hcl"];
    ENDINGS.iter().any(|ending| path.ends_with(ending))
}

/// The root module: enough to reach the state. It needs no installed module or provider, and no file at all.
pub struct Root<'a> {
    cx: &'a Context,
    pub installation: terrane_install::Workspace,
    pub module: Arc<Module>,
    pub workspace: String,
    variables: Variables<'a>,
    /// Found while loading, for the command to show.
    pub warnings: Diagnostics,
}

impl<'a> Root<'a> {
    pub fn load(cx: &'a Context) -> Result<Self, Diagnostics> {
        let mut root = Self::load_despite_errors(cx)?;
        root.note(Diagnostics::new())?;
        Ok(root)
    }

    /// Leaves the root module's errors among the warnings.
    pub fn load_despite_errors(cx: &'a Context) -> Result<Self, Diagnostics> {
        let mut warnings = Diagnostics::new();
        let installation = terrane_install::Workspace::open(&cx.data_dir, &mut warnings)?;
        let module = installation.load_root(&mut warnings);
        let variables = Variables::new(cx, &module);
        Ok(Self { cx, installation, module, workspace: backend::workspace(cx)?, variables, warnings })
    }

    /// Keeps warnings for later. With an error, gives all that was found so far.
    fn note(&mut self, found: Diagnostics) -> Result<(), Diagnostics> {
        self.warnings.extend(found);
        if !self.warnings.has_errors() {
            return Ok(());
        }
        self.warnings.tidy();
        Err(std::mem::take(&mut self.warnings))
    }

    /// Lends the workspace and variables that early evaluation may use.
    pub fn early<T>(&self, with: impl FnOnce(&terrane_config::Inputs<'_>) -> T) -> T {
        with(&terrane_config::Inputs {
            workspace: &self.workspace,
            variables: &|variable| self.variables.early(variable),
        })
    }

    /// Lends the scope of `backend` and `encryption` blocks.
    pub fn scope<T>(&self, with: impl FnOnce(&dyn Scope) -> T) -> T {
        self.early(|inputs| with(&StaticScope::root(&self.module, inputs)))
    }

    pub fn backend(&self) -> Result<Backend, Diagnostics> {
        self.scope(|scope| backend::open(self.cx, &self.module, scope))
    }

    pub fn keys(&self) -> Result<Keys, Diagnostics> {
        self.scope(|scope| Keys::of(&self.module, scope))
    }
}

/// The whole configuration, loaded and checked.
pub struct Project<'a> {
    root: Root<'a>,
    pub config: Arc<Config>,
}

impl<'a> Project<'a> {
    pub fn load(cx: &'a Context) -> Result<Self, Diagnostics> {
        let mut root = Root::load(cx)?;
        let mut found = Diagnostics::new();
        let config = root.early(|inputs| root.installation.load_tree(root.module.clone(), inputs, &mut found));
        root.note(found)?;
        Ok(Self { root, config: Arc::new(config) })
    }

    /// The values given for root variables. With `ask`, the user is asked for required ones that have none.
    pub fn inputs(&mut self, ask: bool) -> Result<Inputs, Diagnostics> {
        let mut found = Diagnostics::new();
        let inputs = self.root.variables.inputs(ask, &mut found);
        self.root.note(found).map(|()| inputs)
    }

    pub fn take_warnings(&mut self) -> Diagnostics {
        std::mem::take(&mut self.root.warnings)
    }

    /// An engine that reports no events. `keys` open the states that `terraform_remote_state` reads.
    pub fn engine(&self, keys: &Keys) -> Result<Engine, Diagnostics> {
        Ok(Engine {
            workspace: self.workspace.as_str().into(),
            original_dir: self.cx.original_dir.to_string_lossy().into_owned(),
            peer: self.peer(),
            parallelism: parallelism(&self.cx.args)?,
            ..Engine::new(self.config.clone(), self.providers_of(&self.config, keys)?)
        })
    }

    /// The hosts in the lock file do not count, since terrane may have chosen them itself.
    fn peer(&self) -> Option<Peer> {
        if self.installation.lock.by_opentofu {
            return Some(Peer::OpenTofu);
        }
        let preferred = self.installation.preferred.as_ref()?;
        Peer::of_registry(preferred).filter(|_| *preferred == self.installation.registry)
    }

    /// The providers, for their schemas.
    pub fn providers(&self) -> Result<Arc<dyn Providers>, Diagnostics> {
        self.providers_of(&self.config, &Keys::default())
    }
}

impl<'a> Deref for Project<'a> {
    type Target = Root<'a>;

    fn deref(&self) -> &Root<'a> {
        &self.root
    }
}

fn parallelism(args: &Args) -> Result<usize, Diagnostic> {
    match args.number("parallelism")? {
        Some(0) => Err(Diagnostic::error("invalid-parallelism", "Invalid parallelism value")
            .detail("-parallelism must be 1 or more.")),
        given => Ok(given.unwrap_or(10)),
    }
}
