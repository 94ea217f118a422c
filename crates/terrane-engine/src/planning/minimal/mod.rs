//! `-minimal-refresh`: a plan that reads only what its changes rest on.
//!
//! The first walk reads nothing, and plans against the state. `uses` then gives the objects that would change or go, and
//! all whose values those changes are built on. Planning starts again with those read. Drift in them may change more, which
//! is read in turn, until a walk finds nothing new. Each change is then what a full plan would give.
//!
//! `presumed` spares the provider most of the objects that have not changed.

mod presumed;
mod uses;

use rustc_hash::FxHashSet;
use terrane_base::addr::InstanceAddr;

use super::planner::Planner;
pub(super) use presumed::Presumptions;

/// The instances that a minimal refresh reads.
pub(super) enum ToRead {
    These(FxHashSet<InstanceAddr>),
    All,
}

impl Default for ToRead {
    fn default() -> Self {
        Self::These(FxHashSet::default())
    }
}

impl ToRead {
    pub fn has(&self, addr: &InstanceAddr) -> bool {
        match self {
            Self::These(addresses) => addresses.contains(addr),
            Self::All => true,
        }
    }

    pub fn add(&mut self, more: Self) {
        match (&mut *self, more) {
            (Self::These(addresses), Self::These(more)) => addresses.extend(more),
            _ => *self = Self::All,
        }
    }
}

/// What the finished walk has relied on and not read, if anything.
pub(super) fn more_to_read(planner: &Planner<'_>) -> Option<ToRead> {
    let walk = planner.walk;
    if !planner.task.is_minimal() || planner.reads_all() || walk.engine.stop.is_requested() {
        return None;
    }
    // An error may come from anything that is out of date.
    if walk.has_errors() {
        return Some(ToRead::All);
    }
    let is_unread = |addr: &InstanceAddr| {
        let stored = planner.stored.state.instance(addr).zip(walk.graph.block(&addr.block()));
        stored.is_some_and(|(instance, resource)| {
            resource.is_managed()
                && instance.objects().any(|(_, object)| !planner.reads(resource, &addr.current(), object))
        })
    };
    let more: FxHashSet<_> = uses::of_changes(planner).into_iter().filter(is_unread).collect();
    if more.is_empty() { None } else { Some(ToRead::These(more)) }
}
