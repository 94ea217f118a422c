//! Ordering destroys, by the dependencies that the state records.
//!
//! An object is destroyed before what it depends on. An *early* destroy also comes before changes to what it depends
//! on, and before changes to what depends on it. `create_before_destroy` makes a destroy *late*, which turns those two
//! round. Instances of one module do not wait for each other.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::addr::{BlockAddr, ModuleInstance};

use super::order::{Builder, Step, StepId, Strength};
use crate::graph::NodeId;
use crate::{Action, Change};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Class {
    Make,
    Early,
    Late,
}

/// Two steps that some operations lie between.
#[derive(Clone, Copy)]
struct Bracket {
    start: StepId,
    end: StepId,
}

/// The operations of a class in a block: in one module instance, or with none in all of them.
type Hubs<'b> = FxHashMap<(NodeId, Class, Option<&'b ModuleInstance>), Bracket>;

/// Operations that wait for the same things.
type Cluster<'b> = (NodeId, Class, &'b ModuleInstance, &'b [BlockAddr]);

impl<'b> Builder<'b, '_> {
    pub(super) fn add_destroys(&mut self) {
        let (graph, plan) = (self.graph, self.plan);
        let node_of = |change: &Change| graph.blocks.get(&change.addr.instance.block()).copied();
        let stored = |change: &Change| plan.prior_state.object(&change.addr).map(|object| &object.dependencies[..]);
        let mut operations = Vec::new();
        let late_blocks = self.late_blocks();
        for (index, change) in
            plan.changes.iter().enumerate().filter(|(_, it)| it.destroys_now() || it.action == Action::Forget)
        {
            let step = self.step(Step::Destroy { change: index });
            self.destroys[index] = Some(step);
            let is_remote = change.action != Action::Forget && change.addr.instance.resource.is_managed();
            let Some((node, resource)) =
                node_of(change).filter(|_| is_remote).and_then(|node| Some((node, graph.resource(node)?)))
            else {
                continue;
            };
            self.edge(resource.provider, step, Strength::Firm);
            let class = match change.action {
                Action::DeleteThenCreate => Class::Early,
                _ if self.is_late(change) || late_blocks.contains(&resource.addr) => Class::Late,
                _ => Class::Early,
            };
            let current = (0..=index)
                .rev()
                .take_while(|&at| plan.changes[at].addr.instance == change.addr.instance)
                .find(|&at| plan.changes[at].addr.deposed.is_none());
            match (current.and_then(|current| self.makes[current]), class) {
                (Some(make), Class::Early) => self.edge(step, make, Strength::Firm),
                (Some(make), _) if change.addr.deposed.is_none() => self.edge(make, step, Strength::Firm),
                (Some(make), _) => self.edge(make, step, Strength::AfterDependentChanges),
                (None, _) => {}
            }
            operations.push((step, (node, class, &change.addr.instance.module, stored(change).unwrap_or_default())));
        }
        if operations.is_empty() {
            return;
        }
        for (change, make) in plan.changes.iter().zip(&self.makes).filter(|(change, _)| change.action != Action::NoOp) {
            if let (Some(make), Some(node)) = (make, node_of(change)) {
                let needs = stored(change)
                    .filter(|_| change.action != Action::Read)
                    .unwrap_or_else(|| graph.dependencies(node));
                operations.push((*make, (node, Class::Make, &change.addr.instance.module, needs)));
            }
        }

        let mut hubs = Hubs::default();
        let mut brackets = FxHashMap::<Cluster<'b>, Bracket>::default();
        let mut clusters = Vec::new();
        for (step, cluster @ (node, class, module, _)) in operations {
            let bracket = *brackets.entry(cluster).or_insert_with(|| {
                let whole = *hubs.entry((node, class, None)).or_insert_with(|| self.bracket(None));
                let within = *hubs.entry((node, class, Some(module))).or_insert_with(|| self.bracket(Some(whole)));
                let bracket = self.bracket(Some(within));
                clusters.push((cluster, bracket));
                bracket
            });
            self.edge(bracket.start, step, Strength::Firm);
            self.edge(step, bracket.end, Strength::Firm);
        }
        for (cluster, bracket) in clusters {
            self.order_cluster(cluster, bracket, &hubs);
        }
    }

    pub(super) fn is_late(&self, change: &Change) -> bool {
        change.action == Action::CreateThenDelete
            || change.addr.deposed.is_some()
            || self.plan.prior_state.object(&change.addr).is_some_and(|object| object.create_before_destroy)
    }

    /// What a late destroy depends on cannot go early, whatever its own flag says.
    fn late_blocks(&self) -> FxHashSet<&'b BlockAddr> {
        let plan = self.plan;
        let late = plan.changes.iter().filter(|change| {
            change.destroys_now() && change.action != Action::DeleteThenCreate && self.is_late(change)
        });
        late.filter_map(|change| plan.prior_state.object(&change.addr))
            .flat_map(|object| object.dependencies.iter())
            .collect()
    }

    fn bracket(&mut self, outer: Option<Bracket>) -> Bracket {
        let bracket = Bracket { start: self.step(Step::Join), end: self.step(Step::Join) };
        if let Some(outer) = outer {
            self.edge(outer.start, bracket.start, Strength::Firm);
            self.edge(bracket.end, outer.end, Strength::Firm);
        }
        bracket
    }

    fn order_cluster(&mut self, (node, class, module, stored): Cluster<'b>, own: Bracket, hubs: &Hubs<'b>) {
        let graph = self.graph;
        let Some(resource) = graph.resource(node) else { return };
        let stored: BTreeSet<_> = stored.iter().filter_map(|block| graph.blocks.get(block).copied()).collect();
        let configured: BTreeSet<_> = graph.upstream(node).collect();
        for &needed in stored.union(&configured).filter(|&&needed| needed != node) {
            let Some(other) = graph.resource(needed) else { continue };
            let within = (other.addr.module == resource.addr.module).then_some(module);
            let hub = |class| hubs.get(&(needed, class, within)).copied();
            let (make, early, late) = (hub(Class::Make), hub(Class::Early), hub(Class::Late));
            if class == Class::Make {
                early.into_iter().for_each(|early| self.edge(early.end, own.start, Strength::DestroyBeforeChange));
                late.into_iter().for_each(|late| self.edge(own.end, late.start, Strength::AfterDependentChanges));
                continue;
            }
            // Only what the state and the configuration agree on, or what the configuration cannot contradict, is firm.
            let is_agreed = stored.contains(&needed)
                && (configured.contains(&needed) || resource.config.is_none() || other.config.is_none());
            let strength = match () {
                () if !stored.contains(&needed) => Strength::DestroyBeforeChange,
                () if is_agreed && other.provider == resource.provider => Strength::Firm,
                () => Strength::DoubtfulDestroy,
            };
            early.into_iter().chain(late).for_each(|theirs| self.edge(own.end, theirs.start, strength));
            match make {
                Some(make) if class == Class::Early => self.edge(own.end, make.start, Strength::DestroyBeforeChange),
                Some(make) => self.edge(make.end, own.start, Strength::AfterDependencyChanges),
                None => {}
            }
        }
    }
}
