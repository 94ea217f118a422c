//! What a caller asks of the engine.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_base::addr::{InstanceAddr, Target};
use terrane_base::{Name, Span};
use terrane_value::Value;

use crate::{Mode, Search};

/// Values for root variables. The engine converts them, applies defaults and reports those that are missing.
pub type Inputs = BTreeMap<Name, Input>;

#[derive(Clone, Debug)]
pub struct Input {
    pub value: Value,
    /// Where a variables file sets it.
    pub span: Option<Span>,
}

#[derive(Clone, Debug)]
pub struct PlanOptions {
    pub mode: Mode,
    pub variables: Inputs,
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    pub replace: Vec<InstanceAddr>,
    pub refresh: bool,
    /// Whether unknown keys defer a block, or are an error.
    pub defer: bool,
    /// Plans everything afresh, even if the state notes an unfinished run.
    pub restart: bool,
    /// Lets an `import` block lead to a resource that no block declares.
    pub generate_config: bool,
    /// Whether other programs may read the plan. If not, it has relevant attributes only where there is drift.
    pub exported: bool,
    /// Set by [`crate::Engine::search`] alone.
    pub search: Option<Arc<Search>>,
}

impl Default for PlanOptions {
    fn default() -> Self {
        Self {
            mode: Mode::Normal,
            variables: Inputs::new(),
            targets: Vec::new(),
            excludes: Vec::new(),
            replace: Vec::new(),
            refresh: true,
            defer: true,
            restart: false,
            generate_config: false,
            exported: true,
            search: None,
        }
    }
}

/// One object for the `import` command.
#[derive(Clone, Debug)]
pub struct ImportRequest {
    pub addr: InstanceAddr,
    pub id: String,
}
