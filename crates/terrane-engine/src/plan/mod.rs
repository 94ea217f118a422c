//! A plan, as plain data. Planning makes it; views, the plan file and applying only read it.

mod hazard;
mod results;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use terrane_base::addr::{BlockAddr, DeposedKey, InstanceAddr, ModuleInstance, ObjectAddr, ProviderConfigAddr, Target};
use terrane_base::{Name, Span};
use terrane_state::{CheckResult, ProviderInstance, State};
use terrane_value::{Path, Value};

use crate::{Input, Inputs};
pub use hazard::{Acceptance, Hazard, HazardCode};
pub use results::{Applied, Planned, Tally};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub mode: Mode,
    /// Whether it is applied in the order of Terraform and OpenTofu.
    pub classic: bool,
    /// When its run began, in RFC 3339 form: the result of `plantimestamp()`.
    pub timestamp: String,
    /// The root variables as they were given or defaulted, without marks. Ephemeral ones are left out.
    pub variables: BTreeMap<Name, Value>,
    /// The ephemeral variables that were given, which the apply must be given again.
    pub ephemeral_variables: Vec<Name>,
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    /// In order of address. Managed objects that stay as they are have an entry too.
    pub changes: Vec<Change>,
    /// What the refresh found: [`Action::Update`], [`Action::Delete`], or in a refresh-only plan
    /// [`Action::NoOp`] for a move alone.
    pub drift: Vec<Change>,
    pub outputs: BTreeMap<Name, OutputChange>,
    /// The outputs of called modules that are wholly known, with their marks. As in the peers, a saved plan lacks them.
    pub module_outputs: BTreeMap<(ModuleInstance, Name), Value>,
    /// The ephemeral instances that planning opened, in order of address.
    pub opened: Vec<(InstanceAddr, ProviderConfigAddr)>,
    /// The blocks left for a later round, in order of address.
    pub deferred: Vec<Deferred>,
    /// Replacements that are due to instances of deferred blocks, each with whether a trigger asked for it.
    pub owed_replacements: BTreeMap<InstanceAddr, bool>,
    pub round: Round,
    /// The harm that the plan is known to do. It is not applied until `accepted` covers each.
    pub hazards: Vec<Hazard>,
    pub accepted: Vec<Acceptance>,
    /// For each change that may not last, the note that it is to leave in the state.
    pub change_notes: BTreeMap<InstanceAddr, String>,
    pub checks: Vec<CheckResult>,
    /// The attributes that feed a change, which is the drift worth showing.
    pub relevant_attributes: Vec<(InstanceAddr, Path)>,
    /// The module instances that were planned.
    pub modules: Vec<ModuleInstance>,
    /// The state after moves, imports, the refresh and the reads. Its lineage and serial are the stored state's.
    pub prior_state: State,
    /// Whether `prior_state` differs from the stored state in a way that a refresh-only apply would save.
    pub state_changed: bool,
    /// Planning failed, and this is only the part that was planned. It cannot be applied.
    pub errored: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Normal,
    Destroy,
    RefreshOnly,
}

/// Where a plan stands in a run of rounds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Round {
    /// How many rounds were applied before this one.
    pub earlier: u32,
    /// Whether the same command applied the round before, so that only what that left over is planned.
    #[serde(default)]
    pub skips_settled: bool,
    /// How many rounds in a row, this one included, settle none of the deferred blocks.
    #[serde(default)]
    pub stalled: u32,
    /// The `-replace` addresses that this round or an earlier one acts on.
    #[serde(default)]
    pub replaced: BTreeSet<InstanceAddr>,
    /// The values that cannot be had again, and whose users are not all in one round. Each is given by its address.
    #[serde(default)]
    pub shared: BTreeMap<String, SharedValue>,
}

/// The users of a value that a command has to keep from one round to the next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedValue {
    /// In this round or an earlier one.
    pub given_to: BTreeSet<InstanceAddr>,
    pub awaited_by: BTreeSet<BlockAddr>,
    pub at: Option<Place>,
}

/// What happens to one object.
#[derive(Clone, Debug)]
pub struct Change {
    pub addr: ObjectAddr,
    pub moved_from: Option<InstanceAddr>,
    pub provider: ProviderInstance,
    pub action: Action,
    pub reason: Option<Reason>,
    /// Both values carry their sensitive marks, the schema's included. Each is null where there is no object.
    pub before: Value,
    pub after: Value,
    pub before_identity: Option<Value>,
    pub after_identity: Option<Value>,
    /// The attributes whose change forces the replacement.
    pub replace_paths: Vec<Path>,
    /// The provider's own bytes, which a delete hands back to it.
    pub private: Vec<u8>,
    pub importing: Option<Importing>,
    /// For [`Action::CreateThenDelete`], the key under which the old object is set aside.
    pub depose_as: Option<DeposedKey>,
    /// The deferred or held blocks that depend on the old object. If there are any, its destroy waits for a later
    /// round; the create of a [`Action::CreateThenDelete`] still happens in this one.
    pub held_by: Vec<BlockAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    NoOp,
    Create,
    /// A data source that is read during the apply.
    Read,
    Update,
    DeleteThenCreate,
    CreateThenDelete,
    Delete,
    /// Leaves the state, and stays where it is.
    Forget,
}

impl Action {
    pub fn is_replace(self) -> bool {
        matches!(self, Self::DeleteThenCreate | Self::CreateThenDelete)
    }

    pub fn creates(self) -> bool {
        self == Self::Create || self.is_replace()
    }

    pub fn destroys(self) -> bool {
        self == Self::Delete || self.is_replace()
    }
}

/// Why an action was chosen, where the values do not show it. It serialises as the peers' `action_reason`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    ReplaceBecauseTainted,
    ReplaceBecauseCannotUpdate,
    ReplaceByTriggers,
    /// Also on a [`Action::Delete`] of a deferred instance, whose successor comes in a later round.
    ReplaceByRequest,
    DeleteBecauseNoResourceConfig,
    DeleteBecauseNoModule,
    DeleteBecauseWrongRepetition,
    DeleteBecauseCountIndex,
    DeleteBecauseEachKey,
    DeleteBecauseEnabledFalse,
    DeleteBecauseNoMoveTarget,
    ReadBecauseConfigUnknown,
    ReadBecauseDependencyPending,
    ReadBecauseCheckNested,
}

#[derive(Clone, Debug)]
pub struct Importing {
    pub id: Option<String>,
    pub identity: Option<Value>,
    /// No block declares the object; one is to be written from [`Change::before`].
    pub generate_config: bool,
}

#[derive(Clone, Debug)]
pub struct OutputChange {
    /// [`Action::NoOp`], [`Action::Create`], [`Action::Update`] or [`Action::Delete`].
    pub action: Action,
    /// Each is marked sensitive as a whole if the output is or was sensitive.
    pub before: Value,
    pub after: Value,
    /// Whether the output is sensitive from now on.
    pub sensitive: bool,
}

/// A resource block that is left, in all its module instances, for a later round.
#[derive(Clone, Debug)]
pub struct Deferred {
    pub block: BlockAddr,
    pub provider: ProviderConfigAddr,
    pub cause: Cause,
    /// What is known of its instances: each address, with `[*]` for a key that is not known, and its arguments.
    pub instances: Vec<(String, Value)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// An argument that decides what there is to plan is not known.
    Unknown {
        /// `count`, `for_each`, `enabled`, or for an import also `id`, `identity` or `to`.
        argument: String,
        owner: Owner,
        at: Place,
        /// The attributes that it waits for, such as `aws_instance.web[*].id`.
        waits_for: Vec<String>,
    },
    /// Its provider failed while its own configuration was not known.
    Provider { error: String, at: Option<Place>, waits_for: Vec<String> },
    /// It depends on something that is deferred: a resource block or a module call.
    Upstream { on: String },
    /// A `moved` block leads here from a block whose keys are not known.
    Move { from: String, at: Place },
    /// It shares a value that cannot be had again with a deferred block, so the two are applied in one round.
    Sharing { value: String, with: String },
}

/// Whose argument is unknown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    /// The block's own.
    Resource,
    /// That of a module call that it is in, by address.
    Module(String),
    /// That of an `import` block that leads to it.
    Import,
    /// That of its `provider` block, by name.
    Provider(String),
}

/// A file and line. It displays as `file:line`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: usize,
}

impl From<&Span> for Place {
    fn from(span: &Span) -> Self {
        Self { file: span.file().name().to_owned(), line: span.line() }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl Change {
    /// Whether the object has `skip_destroy`, so that its provider only forgets it.
    pub fn skips_destroy(&self) -> bool {
        self.before.get("skip_destroy").and_then(Value::as_bool) == Some(true)
    }

    /// A change with nothing special about it.
    pub fn new(addr: ObjectAddr, provider: ProviderInstance, action: Action, before: Value, after: Value) -> Self {
        Self {
            addr,
            moved_from: None,
            provider,
            action,
            reason: None,
            before,
            after,
            before_identity: None,
            after_identity: None,
            replace_paths: Vec::new(),
            private: Vec::new(),
            importing: None,
            depose_as: None,
            held_by: Vec::new(),
        }
    }

    pub fn is_held(&self) -> bool {
        !self.held_by.is_empty()
    }

    /// Whether applying this plan destroys an object for it.
    pub fn destroys_now(&self) -> bool {
        self.action.destroys() && !self.is_held()
    }

    /// Whether applying it changes anything, be it only the state.
    pub fn matters(&self) -> bool {
        self.action != Action::NoOp || self.moved_from.is_some() || self.importing.is_some()
    }

    /// The address that the old object has when it is destroyed.
    pub fn departing(&self) -> ObjectAddr {
        ObjectAddr {
            instance: self.addr.instance.clone(),
            deposed: self.depose_as.clone().or_else(|| self.addr.deposed.clone()),
        }
    }
}

impl Plan {
    pub fn change(&self, addr: &ObjectAddr) -> Option<&Change> {
        find_change(&self.changes, addr)
    }

    pub fn defers(&self, block: &BlockAddr) -> bool {
        self.deferred.binary_search_by(|deferred| deferred.block.cmp(block)).is_ok()
    }

    /// Whether there is anything to apply: what `-detailed-exitcode` reports as 2.
    ///
    /// A plan that continues a run always has, since only applying it ends the run.
    pub fn has_changes(&self) -> bool {
        self.changes.iter().any(Change::matters)
            || self.outputs.values().any(|output| output.action != Action::NoOp)
            || (self.mode == Mode::RefreshOnly && self.state_changed)
            || !self.deferred.is_empty()
            || self.round.earlier > 0
    }

    /// Whether applying it leaves nothing for a later plan.
    pub fn is_complete(&self) -> bool {
        !self.errored && self.deferred.is_empty() && self.targets.is_empty() && self.excludes.is_empty()
    }

    /// The numbers of the summary line. A held destroy is not counted.
    pub fn tally(&self) -> Tally {
        let count = |test: fn(&Change) -> bool| {
            self.changes.iter().filter(|change| change.addr.instance.resource.is_managed() && test(change)).count()
        };
        Tally {
            added: count(|change| change.action.creates()),
            changed: count(|change| change.action == Action::Update),
            destroyed: count(Change::destroys_now),
            imported: count(|change| change.importing.is_some()),
            forgotten: count(|change| change.action == Action::Forget),
        }
    }
}

/// `changes` must be in order of address.
pub(crate) fn find_change<'p>(changes: &'p [Change], addr: &ObjectAddr) -> Option<&'p Change> {
    changes.binary_search_by(|change| change.addr.cmp(addr)).ok().map(|position| &changes[position])
}

impl Plan {
    /// The variables that the plan was made with, and the ephemeral ones from `given`. A plan holds no marks, so a
    /// value that a test gives with some comes from there too.
    pub fn inputs(&self, given: &Inputs) -> Inputs {
        let stored = self
            .variables
            .iter()
            .filter(|(name, _)| !given.get(*name).is_some_and(|input| input.value.has_marks()))
            .map(|(name, value)| (name.clone(), Input { value: value.clone(), span: None }));
        given.clone().into_iter().chain(stored).collect()
    }
}
