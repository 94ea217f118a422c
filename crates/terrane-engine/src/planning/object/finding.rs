//! Planning a create again as an import, if the caller can find an object for it.

use terrane_base::Diagnostic;
use terrane_value::Value;

use super::{Job, managed};
use crate::Change;
use crate::planning::blocks::Outcome;
use crate::walk::{Client, Prior};

/// Where an instance's prior object may come from, besides the state and `import` blocks.
pub trait Finder: Sync {
    /// The object that is to take the place of the create. `plan_with` plans the instance as if it had that object.
    fn find(&self, create: &Create<'_>, plan_with: &dyn Fn(&Prior) -> Trial) -> Option<Adoption>;
}

/// A create that has just been planned.
pub struct Create<'a> {
    pub client: &'a Client<'a>,
    pub planned: &'a Value,
}

/// How far an instance could be planned with an object.
pub struct Trial {
    pub change: Option<Box<Change>>,
    /// What references to the instance would give.
    pub value: Option<Value>,
    pub error: Option<Diagnostic>,
}

pub struct Adoption {
    pub object: Prior,
    pub change: Box<Change>,
    pub value: Option<Value>,
}

/// If an object is found, gives it, and puts its import in the place of the create in `outcome`.
pub(super) fn adopt(job: Job<'_, '_>, client: &Client<'_>, outcome: &mut Outcome) -> Option<Prior> {
    let finder = job.planner.task.finder?;
    let plan_with = |object: &Prior| {
        let mut trial = Outcome::default();
        let error = job.subject.quietly(|| managed::plan_change(job, client, object, &mut trial)).err();
        Trial { change: trial.change, value: trial.value, error }
    };
    let adoption = finder.find(&Create { client, planned: outcome.value.as_ref()? }, &plan_with)?;
    outcome.change = Some(adoption.change);
    outcome.value = adoption.value;
    Some(adoption.object)
}
