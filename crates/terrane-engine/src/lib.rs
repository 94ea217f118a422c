//! The block graph, planning, applying and rounds. Internal to terrane, with no stable API.

mod applying;
mod dag;
pub mod decode;
mod engine;
mod event;
mod existing;
mod graph;
mod options;
mod plan;
pub mod planfile;
mod planning;
mod provision;
mod recurrence;
mod rehearsal;
mod rounds;
mod scheduler;
mod split;
mod survey;
pub mod testing;
mod trace;
mod validate;
mod verify;
mod walk;

pub use engine::{Applied, Engine, Inspection, Planned, Stop, Tally};
pub use event::{Activity, Event, Events, Phase};
pub use existing::{Effort, Found, ImportKey, Lookup, Obstacle, Search, Searched};
pub use options::{ImportRequest, Input, Inputs, PlanOptions};
pub use plan::*;
pub use recurrence::COMING_BACK;
pub use rehearsal::Casting;
pub use rounds::{Ending, Reviewer, Rounds, Run};
pub use split::{Crossing, Split, StateGroup};
pub use survey::{KeysFault, KeysProblem, Survey, Vantage};
pub use trace::{Chain, Hop, HopKind, MAX_HOPS, Replay};
