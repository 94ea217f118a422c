//! What the core asks of the features above it. None of it changes what is planned or applied.

use terrane_base::addr::InstanceKey;
use terrane_base::{Name, Span};
use terrane_provider::Provider;
use terrane_state::{Recorder, State};
use terrane_value::{Path, Value};

use super::{Subject, Walk};
use crate::graph::NodeId;
use crate::{Change, Plan};

/// The features that an engine was made with.
#[derive(Clone, Copy)]
pub struct Assistants {
    pub(crate) explainer: &'static dyn Explainer,
    /// Each walk gets new ones.
    pub(crate) observers: fn() -> Vec<Box<dyn Observer>>,
}

/// Finds the causes that an error gives.
pub(crate) trait Explainer: Sync {
    /// Why the argument at `span`, which decides a node's instances, is not known. Each line follows a line break.
    fn why_unknown(&self, walk: &Walk<'_>, node: NodeId, span: &Span) -> String;

    /// The sources of one part of an instance's arguments.
    fn sources(&self, subject: &Subject<'_, '_>, path: &Path) -> Vec<Source>;

    /// The sources of the configuration of an instance's provider.
    fn provider_sources(&self, subject: &Subject<'_, '_>) -> Vec<Source>;
}

/// Something that an argument reads, and that can change while the configuration and the variables stay as they are.
pub(crate) enum Source {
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
        frame: usize,
        key: Option<InstanceKey>,
        path: Path,
    },
}

/// Is told of each change in one walk, from many threads. It may add diagnostics, and notes for the next plan.
pub(crate) trait Observer: Send + Sync {
    /// A data source will be read in the apply.
    fn read_delayed(&self, _subject: &Subject<'_, '_>, _config: &Value) {}

    fn change_planned(&self, _subject: &Subject<'_, '_>, _change: &Change, _drift: Option<&Change>, _config: &Value) {}

    fn plan_ended(&self, _walk: &Walk<'_>, _plan: &mut Plan) {}

    fn change_made(&self, _subject: &Subject<'_, '_>, _made: &MadeChange<'_>) {}

    /// The subject has the provider's error.
    fn create_failed(&self, _subject: &Subject<'_, '_>, _create: &FailedCreate<'_>) {}

    fn apply_ended(&self, _plan: &Plan, _recorder: &dyn Recorder) {}
}

/// A create or update that a provider has made.
pub(crate) struct MadeChange<'a> {
    pub plan: &'a Plan,
    pub config: &'a Value,
    pub planned: &'a Value,
    pub result: &'a Value,
    /// Whether the result is known to agree with what was planned, which the old SDK need not see to.
    pub kept_plan: bool,
}

/// A create that left no object.
pub(crate) struct FailedCreate<'a> {
    pub provider: &'a dyn Provider,
    pub change: &'a Change,
    pub config: &'a Value,
    pub planned: &'a Value,
    /// Gives the state before the apply, and the one so far.
    pub states: &'a dyn Fn() -> [State; 2],
}
