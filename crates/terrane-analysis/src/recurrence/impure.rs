//! Finding the arguments that come from a call whose result differs on every run.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_base::addr::BlockAddr;
use terrane_base::{Name, Span};
use terrane_config::IgnoreChanges;
use terrane_provider::rules;
use terrane_value::{Origin, Path, PathStep, Value};

use super::Watched;
use crate::trace::{Tracing, sources_in_any_instance};
use terrane_engine::graph::NodeId;
use terrane_engine::parts::{changed, overlap, part};
use terrane_engine::walk::{Explainer, Source};

/// The one impure function whose result is known in the plan, and so carries no origin.
const PLAN_TIME: &str = "plantimestamp";
/// Tracing one instance can cost as much as its whole block, so past this many the others are taken to be like them.
const MOST_TRACED: usize = 20;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Call {
    pub function: Name,
    pub span: Span,
}

#[derive(Default)]
pub(super) struct Calls {
    /// The data sources that an impure argument keeps from being read in any plan.
    behind_reads: Mutex<FxHashMap<BlockAddr, Call>>,
    mentions_plan_time: OnceLock<bool>,
    /// For each block, the arguments that hold the plan's time in some instance.
    timed: Mutex<FxHashMap<NodeId, Vec<Path>>>,
    traced: Mutex<FxHashMap<NodeId, Traced>>,
}

/// How many of a block's instances have been traced, and the parts that held the plan's time in any of them.
#[derive(Default)]
struct Traced {
    instances: usize,
    parts: BTreeMap<String, Call>,
}

impl Watched<'_> {
    /// Notes a data source whose arguments are impure, since all that it gives then is too.
    pub fn watch_read(&self, config: &Value) {
        if let Some(call) = self.call_behind(config) {
            self.watch.impure.behind_reads.lock().insert(self.subject.resource.addr.clone(), call);
        }
    }

    pub(super) fn may_be_impure(&self, config: &Value) -> bool {
        self.call_behind(config).is_some() || !self.timed_arguments().is_empty()
    }

    /// Each impure part of the arguments that `ignore_changes` does not cover, with its call.
    pub(super) fn impure_arguments(&self, config: &Value) -> Vec<(Path, Call)> {
        let unknown = rules::unknown_paths(config).into_iter();
        let unknown = unknown.filter_map(|path| Some((nameable(config, &path), self.call_behind(config.at(&path)?)?)));
        let mut found: Vec<_> =
            unknown.chain(self.timed_parts(config)).filter(|(path, _)| !self.ignores(path)).collect();
        found.dedup();
        found
    }

    fn timed_parts(&self, config: &Value) -> Vec<(Path, Call)> {
        let paths: Vec<_> = self.timed_arguments().iter().flat_map(|argument| leaves(config, argument)).collect();
        if paths.is_empty() {
            return Vec::new();
        }
        let mut all = self.watch.impure.traced.lock();
        let traced = all.entry(self.subject.resource.node).or_default();
        traced.instances += 1;
        let mut call_in = |path: &Path| match traced.instances {
            ..=MOST_TRACED => plan_time(Tracing.sources(self.subject, path))
                .inspect(|call| _ = traced.parts.insert(path.to_string(), call.clone())),
            _ => traced.parts.get(&path.to_string()).cloned(),
        };
        paths.into_iter().filter_map(|path| call_in(&path).map(|call| (path, call))).collect()
    }

    fn ignores(&self, path: &Path) -> bool {
        self.subject.resource.config.is_none_or(|block| match &block.lifecycle.ignore_changes {
            IgnoreChanges::All => true,
            IgnoreChanges::Paths(ignored) => ignored.iter().any(|ignored| overlap(&ignored.value, path)),
        })
    }

    fn call_behind(&self, value: &Value) -> Option<Call> {
        value.origins().iter().find_map(|origin| match origin {
            Origin::Impure { function, span } => Some(Call { function: function.clone(), span: span.clone() }),
            Origin::Attribute { block, .. } if !block.resource.is_managed() => {
                self.watch.impure.behind_reads.lock().get(block).cloned()
            }
            _ => None,
        })
    }

    /// Tracing is dear, so it is done once a block, and only in a configuration that has the function's name.
    fn timed_arguments(&self) -> Vec<Path> {
        let calls = &self.watch.impure;
        let files = || self.subject.walk.engine.config.modules().values().flat_map(|module| &module.files);
        if !calls.mentions_plan_time.get_or_init(|| files().any(|file| file.text().contains(PLAN_TIME))) {
            return Vec::new();
        }
        let trace = || {
            let names = self.subject.schema().attributes().keys().chain(self.subject.schema().blocks().keys());
            let paths = names.map(|name| Path::root().attribute(name.clone()));
            paths.filter(|path| plan_time(sources_in_any_instance(self.subject, path)).is_some()).collect()
        };
        calls.timed.lock().entry(self.subject.resource.node).or_insert_with(trace).clone()
    }
}

fn plan_time(sources: Vec<Source>) -> Option<Call> {
    sources.into_iter().find_map(|source| match source {
        Source::Call { function, span, .. } if &*function == PLAN_TIME => Some(Call { function, span }),
        _ => None,
    })
}

/// The parts of an argument that can be traced one by one.
fn leaves(config: &Value, argument: &Path) -> Vec<Path> {
    let value = part(config, argument);
    let inner = changed(&value, &value.transform(|_, it| if it.children().is_empty() { Value::dynamic() } else { it }));
    inner.into_iter().map(|inner| argument.iter().chain(inner.iter()).cloned().collect()).collect()
}

/// As much of a path as leads into neither a set nor a secret.
fn nameable(value: &Value, path: &Path) -> Path {
    let is_open = |&(position, step): &(usize, &PathStep)| {
        !matches!(step, PathStep::Element(_)) && value.at(&path[..position]).is_some_and(|it| it.marks().is_empty())
    };
    path.iter().enumerate().take_while(is_open).map(|(_, step)| step.clone()).collect()
}
