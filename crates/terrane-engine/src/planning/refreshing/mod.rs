//! Reading stored objects: which are read, when, and how many at once.
//!
//! A read needs only the object and its provider. So `ahead` has a `pool` of threads make it as soon as the provider is
//! configured, and the object's job later picks up the answer. The `queue` decides which read starts next, and `width` how
//! many one service gets. With a `-parallelism`, there is no pool, and each job makes its own read.
//!
//! The plan is the same either way. An answer is used only by the job that would have asked for it, and a job that fails
//! while more than ten calls were under way is done again with the pool at rest.

mod ahead;
mod pool;
mod queue;
mod width;

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_base::Failed;
use terrane_base::addr::ObjectAddr;
use terrane_provider::Provider;
use terrane_state::Object;
use terrane_value::Value;

use super::blocks::Outcome;
use super::planner::Planner;
use super::treatment::{Standing, Treatment};
use crate::Event;
use crate::graph::{NodeId, ResourceNode};
use crate::walk::{Client, Findings, Prior, Walk, internal_error, stored};
use ahead::{Ahead, AheadReader, Due, acts_locally};

/// A stored object as it was, in its provider's current schema, and as it is.
#[derive(Clone)]
pub(super) struct Reading {
    pub before: Prior,
    pub now: Prior,
}

/// Where a job gets its stored object's present value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// From the pool, if that reads it.
    ReadAhead,
    Provider,
}

#[derive(Default)]
pub(super) struct Refresher {
    ahead: Option<Ahead>,
}

/// What earlier walks of one plan have read, so that starting again costs the cloud nothing.
#[derive(Default)]
pub(super) struct Answers {
    objects: Mutex<FxHashMap<ObjectAddr, Remembered<Arc<Object>, Reading>>>,
    data: Mutex<FxHashMap<ObjectAddr, Remembered<Value, Value>>>,
}

struct Remembered<Q, A> {
    provider: Arc<dyn Provider>,
    question: Q,
    answer: A,
    findings: Findings,
}

impl Refresher {
    pub fn new(planner: &Planner<'_>) -> Self {
        let engine = planner.walk.engine;
        let due = due_objects(planner);
        if due.is_empty() {
            return Self::default();
        }
        engine.events.emit(&Event::Refreshing { objects: due.len() });
        if !engine.widens_reads || engine.stand_ins.is_some() {
            return Self::default();
        }
        Self { ahead: Some(Ahead::new(planner.walk.graph, due)) }
    }

    /// A provider has been configured, or a block is about to be planned.
    pub fn reached(&self, walk: &Walk<'_>, node: NodeId) {
        if let Some(ahead) = &self.ahead {
            ahead.release(walk, node);
        }
    }

    fn may_doubt(&self, walk: &Walk<'_>, resource: &ResourceNode<'_>) -> bool {
        self.ahead.is_some() && ahead::may_be_too_early(walk.graph, resource)
    }

    /// Runs the job of one object, and again if it may have failed for the width.
    pub fn run_job(&self, walk: &Walk<'_>, resource: &ResourceNode<'_>, job: impl Fn(Source) -> Outcome) -> Outcome {
        let Some(ahead) = &self.ahead else { return job(Source::ReadAhead) };
        let outcome = ahead.pool.beside(|| job(Source::ReadAhead));
        if outcome.failed_in.is_none() || walk.engine.stop.is_requested() {
            return outcome;
        }
        // A program must not run twice, and no provider fails for the width of another.
        let may_be_for_width = ahead.reads_through(resource.provider) && !acts_locally(walk.graph, resource);
        if may_be_for_width && ahead.pool.has_been_wide() {
            ahead.pool.paused(|| job(Source::Provider))
        } else {
            outcome
        }
    }
}

/// Runs the walk, with objects being read ahead of it.
pub(super) fn during(planner: &Planner<'_>, walk: impl FnOnce()) {
    let Some(ahead) = &planner.refresher.ahead else { return walk() };
    if let Err(error) = ahead.pool.during(&AheadReader { planner, ahead }, walk) {
        planner.walk.note(internal_error(format_args!("no thread could be started ({error})")));
    }
}

/// The client's object, which is read unless the plan trusts the state for it.
pub(super) fn read(
    planner: &Planner<'_>,
    client: &Client<'_>,
    object: &Arc<Object>,
    source: Source,
) -> Result<Reading, Failed> {
    let subject = client.subject;
    if !planner.reads(subject.resource, subject.addr, object) {
        let before = stored::upgrade(subject, &*client.provider, object)?;
        return Ok(Reading { now: before.clone(), before });
    }
    if source == Source::ReadAhead
        && let Some(answer) = planner.refresher.ahead.as_ref().and_then(|ahead| ahead.take(client))
    {
        return answer.inspect(|reading| subject.keep_secret(&reading.before.value));
    }
    read_now(planner, client, object)
}

fn read_now(planner: &Planner<'_>, client: &Client<'_>, object: &Arc<Object>) -> Result<Reading, Failed> {
    let ask = || {
        let before = stored::upgrade(client.subject, &*client.provider, object)?;
        let now = if before.value.is_null() { before.clone() } else { client.refresh(&before)? };
        Ok(Reading { before, now })
    };
    if client.subject.provider_source().is_builtin() {
        return ask();
    }
    let reading = remembering(&planner.answers.objects, client, object, ask)?;
    // Whether it is gone is asked again by whoever doubts the answer.
    if reading.now.value.is_null() && planner.refresher.may_doubt(planner.walk, client.subject.resource) {
        planner.answers.objects.lock().remove(client.subject.addr);
    }
    client.subject.keep_secret(&reading.before.value);
    Ok(reading)
}

pub(super) fn read_data(planner: &Planner<'_>, client: &Client<'_>, config: &Value) -> Result<Value, Failed> {
    remembering(&planner.answers.data, client, config, || client.read_data(config))
}

/// A provider is the same in two walks only if its settings are.
fn remembering<Q: Clone + PartialEq, A: Clone>(
    memory: &Mutex<FxHashMap<ObjectAddr, Remembered<Q, A>>>,
    client: &Client<'_>,
    question: &Q,
    ask: impl FnOnce() -> Result<A, Failed>,
) -> Result<A, Failed> {
    let subject = client.subject;
    if let Some(earlier) = memory.lock().get(subject.addr)
        && Arc::ptr_eq(&earlier.provider, &client.provider)
        && earlier.question == *question
    {
        subject.take_over(&earlier.findings);
        return Ok(earlier.answer.clone());
    }
    let answer = ask()?;
    let provider = client.provider.clone();
    let remembered =
        Remembered { provider, question: question.clone(), answer: answer.clone(), findings: subject.findings() };
    memory.lock().insert(subject.addr.clone(), remembered);
    Ok(answer)
}

/// The objects that the plan is likely to read from outside, in the order of the graph.
fn due_objects(planner: &Planner<'_>) -> Vec<Due> {
    let graph = planner.walk.graph;
    let mut due = Vec::new();
    for resource in graph.sorted.iter().filter_map(|&node| graph.resource(node)) {
        let provider = graph.provider_of(resource);
        let is_read_outside = resource.is_managed() && resource.removed.is_none() && !provider.addr.source.is_builtin();
        if !is_read_outside || provider.needs_stand_in() || !planner.coverage.has_node(resource.node) {
            continue;
        }
        for (addr, object) in planner.stored.objects_of(resource.node) {
            // Which instances are declared is not known yet, and orphans are read too.
            let may_be_declared = resource.config.is_some() && addr.deposed.is_none();
            let standing = if may_be_declared { Standing::Declared } else { Standing::Undeclared };
            let is_kept = planner.coverage.treatment(resource, &addr, standing) == Treatment::Keep;
            if !is_kept && planner.reads(resource, &addr, object) {
                let stored = planner.stored.state.instance(&addr.instance);
                let provider_key = stored.map(|it| it.provider_key.clone()).unwrap_or_default();
                due.push(Due { node: resource.node, addr, object: object.clone(), provider_key });
            }
        }
    }
    due
}
