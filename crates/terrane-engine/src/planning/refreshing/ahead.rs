//! Reading stored objects ahead of the walk, on the pool's threads.

use std::sync::{Arc, OnceLock};

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use terrane_base::addr::{InstanceKey, ObjectAddr, ResourceMode};
use terrane_state::{Object, ProviderInstance};

use super::pool::{Pool, Reader};
use super::queue::{Queue, ReadId};
use super::{Reading, read_now};
use crate::Event;
use crate::graph::{Graph, NodeId, ResourceNode};
use crate::planning::planner::Planner;
use crate::walk::{Client, Each, Findings, Subject, Walk, stored_instance};

/// A stored object that the plan will read.
pub(super) struct Due {
    pub node: NodeId,
    pub addr: ObjectAddr,
    pub object: Arc<Object>,
    pub provider_key: InstanceKey,
}

pub(super) struct Ahead {
    pub pool: Pool,
    reads: IndexVec<ReadId, Slot>,
    ids: FxHashMap<ObjectAddr, ReadId>,
    /// By the node that releases them: their provider or, if they must wait for more, their block.
    released_by: FxHashMap<NodeId, Vec<ReadId>>,
}

struct Slot {
    due: Due,
    /// Nothing if the job has to make the read itself.
    answer: OnceLock<Option<Answer>>,
}

struct Answer {
    provider: ProviderInstance,
    reading: Option<Reading>,
    findings: Findings,
}

impl Ahead {
    pub fn new(graph: &Graph<'_>, all: Vec<Due>) -> Self {
        let mut queue = Queue::default();
        let (mut configurations, mut lanes) = (FxHashMap::default(), FxHashMap::default());
        let mut releasers = FxHashMap::default();
        let (mut reads, mut ids) = (IndexVec::new(), FxHashMap::default());
        let mut released_by = FxHashMap::<_, Vec<_>>::default();
        for due in all {
            let Some(resource) = graph.resource(due.node) else { continue };
            let instance = (resource.provider, due.provider_key.clone());
            let configuration = *configurations.entry(instance).or_insert_with(|| queue.add_configuration());
            let service = (configuration, service_of(resource.type_name()));
            let lane = *lanes.entry(service).or_insert_with(|| queue.add_lane(configuration));
            let id = queue.add_read(lane, resource.type_name());
            let releaser = *releasers.entry(due.node).or_insert_with(|| releaser(graph, resource));
            released_by.entry(releaser).or_default().push(id);
            ids.insert(due.addr.clone(), id);
            reads.push(Slot { due, answer: OnceLock::new() });
        }
        Self { pool: Pool::new(queue), reads, ids, released_by }
    }

    /// The node has been reached.
    pub fn release(&self, walk: &Walk<'_>, node: NodeId) {
        let Some(ids) = self.released_by.get(&node) else { return };
        let provider = walk.graph.resource(node).map_or(node, |resource| resource.provider);
        if walk.deferral(provider).is_none() && walk.provider_waits_for(provider).is_empty() {
            self.pool.release(ids.iter().copied());
        }
    }

    /// Waits for the read of the client's object, and gives its diagnostics to the subject. Nothing if there is no such
    /// read, and `Some(None)` if it has failed.
    pub fn take(&self, client: &Client<'_>) -> Option<Option<Reading>> {
        let id = *self.ids.get(client.subject.addr)?;
        let slot = &self.reads[id];
        let answer = slot.answer.get().unwrap_or_else(|| self.pool.hurry(id, || slot.answer.wait())).as_ref()?;
        if answer.provider != client.instance {
            return None;
        }
        client.subject.take_over(&answer.findings);
        Some(answer.reading.clone())
    }
}

pub(super) struct AheadReader<'p, 'a> {
    pub planner: &'p Planner<'a>,
    pub ahead: &'p Ahead,
}

impl AheadReader<'_, '_> {
    fn answer(&self, due: &Due) -> Option<Answer> {
        let walk = self.planner.walk;
        if walk.engine.stop.is_requested() || walk.deferral(due.node).is_some() {
            return None;
        }
        let subject = Subject::new(walk, walk.graph.resource(due.node)?, None, &due.addr, &Each::None);
        // Only the job has the values that a `provider_meta` block may refer to.
        if subject.meta().is_some_and(|meta| meta.has_unknown()) || subject.check().is_err() {
            return None;
        }
        let client = Client::new(&subject, stored_instance(&subject, due.provider_key.clone())).ok()?;
        let reading = read_now(self.planner, &client, &due.object).ok();
        Some(Answer { provider: client.instance, reading, findings: subject.findings() })
    }
}

/// Wakes the job that waits for a read even if making it panics.
struct Unanswered<'a>(&'a Slot);

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        _ = self.0.answer.set(None);
    }
}

impl Reader for AheadReader<'_, '_> {
    fn read(&self, id: ReadId) -> bool {
        let slot = &self.ahead.reads[id];
        let _unanswered = Unanswered(slot);
        let answer = self.answer(&slot.due);
        let has_worked = answer.as_ref().is_none_or(|answer| answer.reading.is_some());
        _ = slot.answer.set(answer);
        has_worked
    }

    fn narrowed(&self, id: ReadId) {
        let type_name = &self.ahead.reads[id].due.addr.instance.resource.type_name;
        self.planner.walk.engine.events.emit(&Event::Slowed { service: service_of(type_name) });
    }
}

/// Such as `aws_ssm` for `aws_ssm_parameter`. One service may have several names, each of which then finds its limit.
fn service_of(type_name: &str) -> &str {
    type_name.match_indices('_').nth(1).map_or(type_name, |(at, _)| &type_name[..at])
}

/// An ephemeral resource or an outside program may open the tunnel through which a block's objects are reached.
fn releaser(graph: &Graph<'_>, resource: &ResourceNode<'_>) -> NodeId {
    let may_prepare = |other: &&ResourceNode<'_>| {
        other.mode() == ResourceMode::Ephemeral || (!other.is_managed() && &**other.type_name() == "external")
    };
    let mut preparing = graph.upstream(resource.node).filter_map(|node| graph.resource(node)).filter(may_prepare);
    let are_all_done = preparing.all(|it| graph.upstream(resource.provider).any(|node| node == it.node));
    if are_all_done { resource.provider } else { resource.node }
}
