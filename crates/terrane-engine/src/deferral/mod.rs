//! Why a block is left for a later round.
//!
//! To add a reason:
//!
//! 1. Add a variant to [`Cause`]. The compiler then asks for its words in `words.rs` and its stored form in `stored.rs`.
//! 2. Give it in `planning/deferring.rs`: from `before_keys` if it is known before the block's objects are planned, or
//!    from `after_jobs` if it shows in how that went.
//!
//! Nothing else has to change. Dependents wait with the block, destroys beneath it are held, a later round plans it, and
//! every view shows the words. `why` shows them too, and follows [`Cause::awaited_block`].

mod stored;
mod words;

use crate::Place;
pub use stored::StoredCause;

#[derive(Clone, Debug, PartialEq, Eq)]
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
#[derive(Clone, Debug, PartialEq, Eq)]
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

/// A node of a walk that waits, and what it hands on to those that wait for it.
#[derive(Clone, Debug)]
pub struct Deferral {
    pub cause: Cause,
    /// What the blocks downstream say that they wait for.
    pub source: String,
    /// Whether a resource is left out by it. If only a module's keys are unknown, the apply still works them out.
    pub withholds: bool,
}

impl Deferral {
    /// For a resource block's own cause. The block is named as the source once it is found to have work.
    pub(crate) fn of(cause: Cause) -> Self {
        Self { cause, source: String::new(), withholds: true }
    }
}

impl Cause {
    /// The deferred block that this one waits for although no edge leads there.
    pub fn awaited_block(&self) -> Option<&str> {
        match self {
            Self::Move { from, .. } => Some(from),
            Self::Sharing { with, .. } => Some(with),
            Self::Unknown { .. } | Self::Provider { .. } | Self::Upstream { .. } => None,
        }
    }
}
