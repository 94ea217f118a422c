//! What planning and applying give back.

use terrane_base::Diagnostics;

use super::Plan;

pub struct Planned {
    /// Marked as errored if there is an error in `diagnostics`.
    pub plan: Plan,
    pub diagnostics: Diagnostics,
}

pub struct Applied {
    pub tally: Tally,
    pub diagnostics: Diagnostics,
}

/// How many managed objects a plan will affect, or an apply did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub added: usize,
    pub changed: usize,
    pub destroyed: usize,
    pub imported: usize,
    pub forgotten: usize,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.added += other.added;
        self.changed += other.changed;
        self.destroyed += other.destroyed;
        self.imported += other.imported;
        self.forgotten += other.forgotten;
    }
}
