//! Reading stored objects ahead of the walk, on the pool's threads.

use std::sync::{Arc, OnceLock};

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::Failed;
use terrane_base::addr::{InstanceKey, ObjectAddr, ResourceMode};
use terrane_state::{Object, ProviderInstance};

use super::pool::{Pool, Reader};
use super::queue::{Queue, ReadId};
use super::{Reading, read_now};
use crate::Event;
use crate::graph::{Graph, Link, NodeId, ResourceNode};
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
    providers: FxHashSet<NodeId>,
}

struct Slot {
    due: Due,
    /// Nothing if the job has to make the read itself.
    answer: OnceLock<Option<Answer>>,
}

struct Answer {
    provider: ProviderInstance,
    reading: Result<Reading, Failed>,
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
        let providers = configurations.into_keys().map(|(provider, _)| provider).collect();
        Self { pool: Pool::new(queue), reads, ids, released_by, providers }
    }

    /// The node has been reached.
    pub fn release(&self, walk: &Walk<'_>, node: NodeId) {
        let Some(ids) = self.released_by.get(&node) else { return };
        let provider = walk.graph.resource(node).map_or(node, |resource| resource.provider);
        if walk.deferral(provider).is_none() && walk.provider_waits_for(provider).is_empty() {
            self.pool.release(ids.iter().copied());
        }
    }

    pub fn reads_through(&self, provider: NodeId) -> bool {
        self.providers.contains(&provider)
    }

    /// Waits for the read of the client's object, and gives its diagnostics to the subject. Nothing if the job has to make
    /// the read itself.
    pub fn take(&self, client: &Client<'_>) -> Option<Result<Reading, Failed>> {
        let subject = client.subject;
        let id = *self.ids.get(subject.addr)?;
        let slot = &self.reads[id];
        let answer = slot.answer.get().unwrap_or_else(|| self.pool.hurry(id, || slot.answer.wait())).as_ref()?;
        // An object that was not found may only have been looked for too early.
        let was_found = answer.reading.as_ref().is_ok_and(|reading| !reading.now.value.is_null());
        let is_doubtful = !was_found && may_be_too_early(subject.walk.graph, subject.resource);
        if answer.provider != client.instance || is_doubtful {
            return None;
        }
        subject.take_over(&answer.findings);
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
        let reading = read_now(self.planner, &client, &due.object);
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
        let has_worked = answer.as_ref().is_none_or(|answer| answer.reading.is_ok());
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

/// Whether the block may run a program or write a file, rather than only ask a cloud.
pub(super) fn acts_locally(graph: &Graph<'_>, resource: &ResourceNode<'_>) -> bool {
    let provider = &graph.provider_of(resource).addr.source.type_name;
    resource.mode() == ResourceMode::Data && matches!(&**provider, "external" | "local" | "archive" | "shell")
}

/// The data sources and ephemeral resources that come between a block's provider and the block.
fn between<'g>(graph: &'g Graph<'g>, resource: &'g ResourceNode<'g>) -> impl Iterator<Item = &'g ResourceNode<'g>> {
    let before_provider: FxHashSet<_> = graph.upstream(resource.provider).collect();
    let upstream = graph.upstream(resource.node).filter(move |node| !before_provider.contains(node));
    upstream.filter_map(|node| graph.resource(node)).filter(|other| !other.is_managed())
}

pub(super) fn may_be_too_early(graph: &Graph<'_>, resource: &ResourceNode<'_>) -> bool {
    between(graph, resource).next().is_some()
}

/// Something that the block waits for may open the tunnel, or mount the disk, through which its objects are reached.
fn releaser(graph: &Graph<'_>, resource: &ResourceNode<'_>) -> NodeId {
    let edges = &graph.nodes[resource.node].edges;
    let is_named = |node| edges.iter().any(|edge| edge.link == Link::DependsOn && edge.to == node);
    let may_prepare = |other: &ResourceNode<'_>| {
        other.mode() == ResourceMode::Ephemeral || acts_locally(graph, other) || is_named(other.node)
    };
    if between(graph, resource).any(may_prepare) { resource.node } else { resource.provider }
}
