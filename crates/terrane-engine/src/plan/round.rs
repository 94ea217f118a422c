//! What a plan leaves for later rounds, and what it takes over from earlier ones.

use std::collections::{BTreeMap, BTreeSet};

use terrane_base::addr::{BlockAddr, InstanceAddr, ProviderConfigAddr};
use terrane_value::Value;

use crate::{Cause, Place};

/// Where a plan stands in a run of rounds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Round {
    /// How many rounds were applied before this one.
    pub earlier: u32,
    /// Whether the same command applied the round before, so that only what that left over is planned.
    pub skips_settled: bool,
    /// How many rounds in a row, this one included, settle none of the deferred blocks.
    pub stalled: u32,
    /// The `-replace` addresses that this round or an earlier one acts on.
    pub replaced: BTreeSet<InstanceAddr>,
    /// Replacements that are due to instances of deferred blocks, each with whether a trigger asked for it.
    pub owed_replacements: BTreeMap<InstanceAddr, bool>,
    /// The values that cannot be had again, and whose users are not all in one round. Each is given by its address.
    pub shared: BTreeMap<String, SharedValue>,
    /// The blocks whose changes were planned from too little, and go to a later round if they turn out otherwise.
    pub provisional: BTreeMap<BlockAddr, Provisional>,
}

impl Round {
    /// After this many rounds that settle nothing, the next would do no better.
    pub(crate) const MOST_STALLED: u32 = 3;
}

/// What was not known when a block's changes were planned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provisional {
    /// Its provider's settings, which can change any part of a plan.
    Settings,
    /// An argument of an update, or a nested block.
    Arguments,
}

/// The users of a value that a command has to keep from one round to the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedValue {
    /// In this round or an earlier one.
    pub given_to: BTreeSet<InstanceAddr>,
    pub awaited_by: BTreeSet<BlockAddr>,
    pub at: Option<Place>,
}

/// A resource block that is left, in all its module instances, for a later round.
#[derive(Clone, Debug)]
pub struct Deferred {
    pub block: BlockAddr,
    pub provider: ProviderConfigAddr,
    pub cause: Cause,
    pub instances: Vec<DeferredInstance>,
}

#[derive(Clone, Debug)]
pub struct DeferredInstance {
    /// With `[*]` for a key that is not known.
    pub address: String,
    /// The object, as far as its arguments are known.
    pub arguments: Value,
}
