//! The objects in the state after the moves, by the block that they belong to.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use index_vec::IndexVec;
use rustc_hash::FxHashSet;
use terrane_base::addr::{BlockAddr, ObjectAddr, ResourceAddr};
use terrane_state::{Object, ResourceState, State};

use crate::graph::{Graph, NodeId, ResourceNode};

pub(super) struct StoredObjects<'a> {
    pub state: &'a State,
    by_block: IndexVec<NodeId, Vec<(&'a ResourceAddr, &'a ResourceState)>>,
    /// For each block, all that its objects depend on.
    dependencies: IndexVec<NodeId, OnceLock<FxHashSet<BlockAddr>>>,
}

impl<'a> StoredObjects<'a> {
    pub fn new(graph: &Graph<'_>, state: &'a State) -> Self {
        let mut by_block = graph.per_node::<Vec<_>>();
        for (addr, resource) in state.resources() {
            if let Some(&node) = graph.blocks.get(&addr.block()) {
                by_block[node].push((addr, resource));
            }
        }
        Self { state, by_block, dependencies: graph.per_node() }
    }

    /// The block's resource in each module instance where the state has it.
    pub fn resources_of(&self, node: NodeId) -> impl Iterator<Item = &ResourceAddr> {
        self.by_block[node].iter().map(|(addr, _)| *addr)
    }

    pub fn objects_of(&self, node: NodeId) -> impl Iterator<Item = (ObjectAddr, &Arc<Object>)> {
        self.by_block[node].iter().flat_map(|(addr, stored)| {
            stored.instances.iter().flat_map(move |(key, instance)| {
                instance.objects().map(move |(deposed, object)| {
                    (ObjectAddr { instance: addr.instance(key.clone()), deposed: deposed.cloned() }, object)
                })
            })
        })
    }

    /// An object's stored dependencies and the configured ones, less any that the state has the other way round: the
    /// objects were built in the stored order, and must be destroyed in its reverse.
    pub fn merged_dependencies(&self, graph: &Graph<'_>, own: &ResourceNode<'_>, object: &Object) -> Arc<[BlockAddr]> {
        if object.dependencies == *graph.dependencies(own.node) {
            return object.dependencies.clone();
        }
        let mut merged: BTreeSet<_> = object.dependencies.iter().collect();
        for other in graph.upstream(own.node).filter_map(|node| graph.resource(node)) {
            if !self.dependencies_of(other.node).contains(&own.addr) {
                merged.insert(&other.addr);
            }
        }
        merged.into_iter().cloned().collect()
    }

    fn dependencies_of(&self, node: NodeId) -> &FxHashSet<BlockAddr> {
        self.dependencies[node]
            .get_or_init(|| self.objects_of(node).flat_map(|(_, it)| it.dependencies.iter()).cloned().collect())
    }
}
