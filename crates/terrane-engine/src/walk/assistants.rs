//! What the core asks of the features above it. None of it changes what is planned or applied.

use std::collections::BTreeMap;

use terrane_base::addr::{InstanceAddr, InstanceKey};
use terrane_base::{Diagnostics, Name, Span};
use terrane_state::{Recorder, State};
use terrane_value::{Path, Value};

use super::{Client, FrameId, Subject, Walk};
use crate::graph::NodeId;
use crate::{Change, Plan};

/// The features that an engine was made with.
#[derive(Clone, Copy)]
pub struct Assistants {
    pub explainer: &'static dyn Explainer,
    /// Each walk gets new ones.
    pub observers: fn() -> Vec<Box<dyn Observer>>,
}

/// Finds the causes that an error gives.
pub trait Explainer: Sync {
    /// Why the argument at `span`, which decides a node's instances, is not known. Each line follows a line break.
    fn why_unknown(&self, walk: &Walk<'_>, node: NodeId, span: &Span) -> String;

    /// The sources of one part of an instance's arguments.
    fn sources(&self, subject: &Subject<'_>, path: &Path) -> Vec<Source>;

    /// The sources of the configuration of an instance's provider.
    fn provider_sources(&self, subject: &Subject<'_>) -> Vec<Source>;
}

/// Something that an argument reads, and that can change while the configuration and the variables stay as they are.
pub enum Source {
    /// A call that looks outside the configuration, with its first argument if that can be had.
    Call {
        function: Name,
        argument: Option<Value>,
        span: Span,
    },
    WorkingDirectory(Span),
    /// A part of the objects of a resource block, in one instance of its module. No key stands for any.
    Object {
        node: NodeId,
        frame: FrameId,
        key: Option<InstanceKey>,
        path: Path,
    },
}

/// Is told of each change in one walk, from many threads.
pub trait Observer: Send + Sync {
    /// A data source will be read in the apply.
    fn read_delayed(&self, _subject: &Subject<'_>, _config: &Value) {}

    fn change_planned(&self, _subject: &Subject<'_>, _change: &Change, _drift: Option<&Change>, _config: &Value) {}

    /// Gives warnings. A note that it leaves for an instance goes with the plan, and comes back in [`MadeChange`].
    fn plan_ended(&self, _walk: &Walk<'_>, _notes: &mut BTreeMap<InstanceAddr, String>) -> Diagnostics {
        Diagnostics::new()
    }

    fn change_made(&self, _subject: &Subject<'_>, _made: &MadeChange<'_>) {}

    /// The client's subject has the provider's error, to which help may be added.
    fn create_failed(&self, _client: &Client<'_>, _create: &FailedCreate<'_>) {}

    fn apply_ended(&self, _plan: &Plan, _recorder: &dyn Recorder) {}
}

/// A create or update that a provider has made.
pub struct MadeChange<'a> {
    /// What an observer of the plan left for the instance.
    pub note: Option<&'a str>,
    pub config: &'a Value,
    pub planned: &'a Value,
    pub result: &'a Value,
    /// Whether the result is known to agree with what was planned, which the old SDK need not see to.
    pub kept_plan: bool,
}

/// A create that left no object.
pub struct FailedCreate<'a> {
    pub change: &'a Change,
    pub config: &'a Value,
    pub planned: &'a Value,
    pub state_before_apply: &'a State,
    pub state_so_far: &'a dyn Fn() -> State,
}
