//! What a walk is for, and all that follows from that. Only `Start::classic` changes an evaluation too.

use super::Missing;
use crate::graph::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Every variable is unknown, and each module and block stands once for all its instances.
    Validate,
    /// A normal plan. Unless it may defer, unknown keys are an error.
    Plan {
        may_defer: bool,
    },
    PlanDestroy,
    /// A refresh-only plan.
    Refresh,
    /// Bringing one object into the state, and leaving the others as they are.
    Import,
    /// Evaluating the configuration against the state, with no provider configured.
    Look,
    Apply,
    ApplyDestroy,
    /// Telling from the schemas alone what a first plan would know.
    Foresee,
    /// Evaluating again with the objects of a finished plan or a state. With `defers`, blocks wait as they did in it.
    Revisit {
        defers: bool,
    },
}

/// What becomes of a `count`, `for_each` or `enabled` that is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnknownKeys {
    Refuse,
    Defer,
    /// The instances in the state stand in. References to others give unknowns rather than errors.
    UseStored,
    /// One instance stands in, as it does for keys that are in error.
    Suppose,
}

impl Purpose {
    pub(crate) fn unknown_keys(self) -> UnknownKeys {
        match self {
            Self::Plan { may_defer: false } => UnknownKeys::Refuse,
            Self::Validate | Self::Plan { may_defer: true } | Self::Apply | Self::Revisit { defers: true } => {
                UnknownKeys::Defer
            }
            Self::PlanDestroy
            | Self::Refresh
            | Self::Import
            | Self::Look
            | Self::ApplyDestroy
            | Self::Revisit { defers: false } => UnknownKeys::UseStored,
            Self::Foresee => UnknownKeys::Suppose,
        }
    }

    pub(crate) fn may_defer(self) -> bool {
        self.unknown_keys() == UnknownKeys::Defer
    }

    /// Whether an apply is still to come, and may be waited for.
    pub(crate) fn may_wait(self) -> bool {
        matches!(self, Self::Validate | Self::Plan { may_defer: true } | Self::Foresee | Self::Revisit { defers: true })
    }

    pub(crate) fn is_normal_plan(self) -> bool {
        matches!(self, Self::Plan { .. })
    }

    /// Whether it ends in a plan that can be applied.
    pub(crate) fn makes_plan(self) -> bool {
        matches!(self, Self::Plan { .. } | Self::PlanDestroy | Self::Refresh)
    }

    pub(crate) fn is_applying(self) -> bool {
        matches!(self, Self::Apply | Self::ApplyDestroy)
    }

    /// Whether `uuid()` and its like give values, rather than unknowns.
    pub(crate) fn calls_impure_functions(self) -> bool {
        matches!(self, Self::Look | Self::Apply | Self::ApplyDestroy)
    }

    /// Whether a failed precondition or postcondition is an error, rather than a warning.
    pub(crate) fn enforces_conditions(self) -> bool {
        matches!(self, Self::Validate | Self::Plan { .. } | Self::Apply)
    }

    /// What a block's value has for an instance that the run leaves out.
    pub(crate) fn missing_instances(self) -> Missing {
        match self {
            Self::Plan { .. } | Self::Refresh | Self::Apply => Missing::Omitted,
            _ => Missing::Unknown,
        }
    }

    /// The others call no provider, and end soon by themselves.
    pub(crate) fn heeds_stop(self) -> bool {
        !matches!(self, Self::Validate | Self::Foresee | Self::Revisit { .. })
    }

    /// Whether what waits for a node that failed is visited all the same. The node then gives unknowns.
    pub(crate) fn goes_on_after(self, failed: &Kind<'_>) -> bool {
        match self {
            Self::Validate => !matches!(failed, Kind::Entry),
            Self::Look | Self::Foresee | Self::Revisit { .. } => true,
            _ => false,
        }
    }
}
