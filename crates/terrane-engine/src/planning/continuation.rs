//! Whether a plan continues a run that left work for a later round, and what follows from that.
//!
//! A new command plans everything with its own flags, and takes from the state's note only what the run has done.
//! A later round of one command also skips the blocks that are settled.

use std::collections::BTreeSet;
use std::sync::Arc;

use terrane_base::addr::{BlockAddr, InstanceAddr, ObjectAddr};
use terrane_state::{State, Unfinished};

use super::Task;
use crate::walk::Memory;
use crate::{Plan, Round};

/// What one round leaves for the next of the same command.
pub struct Leftover {
    pub(crate) blocks: BTreeSet<BlockAddr>,
    pub(crate) held: BTreeSet<ObjectAddr>,
    pub(crate) memory: Arc<Memory>,
}

impl std::fmt::Debug for Leftover {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Leftover").field("blocks", &self.blocks).finish_non_exhaustive()
    }
}

pub(super) struct Continuation<'a> {
    /// The note of the run that this plan continues, as it was before any move.
    pub run: Option<&'a Unfinished>,
    leftover: Option<&'a Leftover>,
}

impl<'a> Continuation<'a> {
    pub fn new(Task { purpose, state, options, .. }: Task<'a>) -> Self {
        let leftover = options.leftover.as_deref();
        let continues = leftover.is_some() || (purpose.is_normal_plan() && !options.restart && !options.classic);
        Self { run: if continues { state.notes.unfinished.as_ref() } else { None }, leftover }
    }

    /// The round as it stands before anything is planned.
    pub fn round(&self) -> Round {
        let Some(run) = self.run else { return Round::default() };
        Round {
            earlier: run.round.max(1),
            skips_settled: self.leftover.is_some(),
            replaced: run.replaced.clone(),
            ..Round::default()
        }
    }

    pub fn timestamp(&self) -> String {
        match self.run {
            Some(run) => run.timestamp.clone(),
            None => format!("{:.0}", jiff::Timestamp::now()),
        }
    }

    pub fn memory(&self, state: &State) -> Option<Arc<Memory>> {
        match self.leftover {
            Some(leftover) => Some(leftover.memory.clone()),
            None => self.run.map(|_| Arc::new(Memory::of_run(self.round().earlier, state))),
        }
    }

    pub fn is_of_same_command(&self) -> bool {
        self.leftover.is_some()
    }

    pub fn has_replaced(&self, addr: &InstanceAddr) -> bool {
        self.run.is_some_and(|run| run.replaced.contains(addr))
    }

    /// Whether an earlier round of this command has dealt with the block.
    pub fn is_settled(&self, block: &BlockAddr) -> bool {
        self.leftover.is_some_and(|leftover| !leftover.blocks.contains(block))
    }

    pub fn was_held(&self, addr: &ObjectAddr) -> bool {
        self.leftover.is_some_and(|leftover| leftover.held.contains(addr))
    }

    /// Whether the plan takes on a block that the round before deferred.
    pub fn settles_any(&self, plan: &Plan) -> bool {
        let deferred: BTreeSet<_> = plan.deferred.iter().map(|deferred| &deferred.block).collect();
        self.run.is_some_and(|run| run.blocks.iter().any(|block| !deferred.contains(block)))
    }

    /// How many rounds in a row, this one included, have settled nothing.
    pub fn stalled(&self, plan: &Plan) -> u32 {
        match self.run {
            Some(run) if !plan.deferred.is_empty() && !self.settles_any(plan) => run.stalled.saturating_add(1),
            _ => 0,
        }
    }
}
