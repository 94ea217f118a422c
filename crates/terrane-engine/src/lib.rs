//! The block graph, planning, applying and rounds. Internal to terrane, with no stable API.

mod applying;
mod archives;
mod assembly;
pub mod dag;
pub mod decode;
mod entry;
mod event;
mod existing;
mod graph;
mod inputs;
mod names;
mod parts;
mod plan;
pub mod planfile;
mod planning;
mod recurrence;
mod rehearsal;
mod repeats;
mod rounds;
pub mod scheduler;
mod split;
mod stand_ins;
mod stop;
mod survey;
mod trace;
mod validate;
mod verify;
mod walk;

pub use applying::Clash;
pub use event::{Activity, Event, Events, Phase};
pub use existing::{Found, ImportKey, Lookup, Obstacle, Searched};
pub use inputs::{Input, Inputs};
pub use names::patterns::Effort;
pub use names::{ObjectKind, ObjectName, fingerprint, given_name};
pub use plan::*;
pub use planning::{Guards, ImportRequest, Leftover, PlanOptions};
pub use recurrence::COMING_BACK;
pub use rehearsal::Casting;
pub use rounds::{Ending, Reviewer, Rounds, Run};
pub use split::{Crossing, Split, StateGroup};
pub use stand_ins::{ProvidedObject, StandIns};
pub use stop::Stop;
pub use survey::{KeysFault, KeysProblem, Survey, Vantage};
pub use trace::{Chain, Hop, HopKind, MAX_HOPS, Replay};
pub use walk::{
    Assistants, Engine, Evaluation, NameLookup, Names, Peer, RootScope, Rule, declared_marks, failure_text, settle,
};
