//! What `-target` and `-exclude` leave of the graph.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::addr::{BlockAddr, InstanceAddr, ModuleInstance, Target};
use terrane_state::State;

use super::{Graph, Kind, NodeId};

pub(crate) struct Selection {
    nodes: Vec<bool>,
    /// The blocks that a target names, in which only the named instances count.
    named: Vec<bool>,
    targets: TargetSet,
    excludes: TargetSet,
}

/// Targets that can be matched without trying each, since a file of them may name thousands.
struct TargetSet {
    modules: Vec<Target>,
    exact: FxHashSet<Target>,
    blocks: FxHashSet<BlockAddr>,
}

impl TargetSet {
    fn new(targets: &[Target]) -> Self {
        Self {
            modules: targets.iter().filter(|target| target.resource().is_none()).cloned().collect(),
            exact: targets.iter().cloned().collect(),
            blocks: targets.iter().filter_map(Target::block).collect(),
        }
    }

    fn is_empty(&self) -> bool {
        self.exact.is_empty()
    }

    fn touches(&self, block: &BlockAddr) -> bool {
        self.blocks.contains(block) || self.modules.iter().any(|target| target.touches(block))
    }

    fn contains(&self, addr: &InstanceAddr) -> bool {
        !self.is_empty()
            && (self.exact.contains(&Target::Instance(addr.clone()))
                || self.exact.contains(&Target::Resource(addr.resource_addr()))
                || self.modules.iter().any(|target| target.contains(addr)))
    }

    /// Whether a target with no key stands for the whole block.
    fn covers(&self, block: &BlockAddr) -> bool {
        let module: ModuleInstance = block.module.unkeyed();
        self.contains(&InstanceAddr { module, resource: block.resource.clone(), key: Default::default() })
    }
}

impl Selection {
    /// Targets bring all that they depend on; an excluded block takes all that depends on it.
    pub fn new(graph: &Graph<'_>, targets: &[Target], excludes: &[Target]) -> Self {
        let mut selection = Self::everything(graph, targets, excludes);
        if !targets.is_empty() {
            selection.nodes = graph.with_ancestors((0..graph.nodes.len()).filter(|&node| selection.named[node]));
            let is_derived = |&node: &NodeId| {
                graph.upstream(node).next().is_some() && graph.upstream(node).all(|upstream| selection.nodes[upstream])
            };
            let outputs: Vec<_> = graph.root_outputs().map(|(_, node)| node).filter(is_derived).collect();
            selection.include(graph, outputs);
        }
        if !excludes.is_empty() {
            let touched = || graph.resources().filter(|(_, resource)| selection.excludes.touches(&resource.addr));
            let whole =
                touched().filter(|(_, resource)| selection.excludes.covers(&resource.addr)).map(|(node, _)| node);
            let dependents = touched().flat_map(|(node, _)| graph.dag.followers(node).iter().copied());
            selection.nodes = graph.with_descendants(whole.chain(dependents)).into_iter().map(|out| !out).collect();
            for (_, node) in graph.root_outputs() {
                selection.nodes[node] &= graph.upstream(node).next().is_some();
            }
        }
        selection
    }

    /// For a destroy, which needs values only for providers: the blocks of the given objects, and what they wait for.
    pub fn for_destroy<'a>(
        graph: &Graph<'_>,
        targets: &[Target],
        excludes: &[Target],
        doomed: impl Iterator<Item = &'a InstanceAddr>,
    ) -> Self {
        let mut selection = Self::everything(graph, targets, excludes);
        selection.named.fill(false);
        selection.nodes = graph.with_ancestors(doomed.filter_map(|addr| graph.blocks.get(&addr.block()).copied()));
        selection
    }

    fn everything(graph: &Graph<'_>, targets: &[Target], excludes: &[Target]) -> Self {
        let (targets, excludes) = (TargetSet::new(targets), TargetSet::new(excludes));
        let named = (0..graph.nodes.len()).map(|node| match &graph.nodes[node].kind {
            Kind::Resource(resource) => targets.touches(&resource.addr),
            Kind::Check(_) => {
                targets.modules.iter().any(|target| target.module().path().contains(&graph.module_of(node).path))
            }
            _ => false,
        });
        Self { nodes: vec![true; graph.nodes.len()], named: named.collect(), targets, excludes }
    }

    fn include(&mut self, graph: &Graph<'_>, more: Vec<NodeId>) {
        for (selected, added) in self.nodes.iter_mut().zip(graph.with_ancestors(more)) {
            *selected |= added;
        }
    }

    pub fn has_node(&self, node: NodeId) -> bool {
        self.nodes[node]
    }

    /// Whether an instance of a selected block is selected too.
    pub fn has_instance(&self, node: NodeId, addr: &InstanceAddr) -> bool {
        (!self.named[node] || self.targets.contains(addr)) && !self.excludes.contains(addr)
    }

    /// Whether a stored instance whose block has no node is selected.
    pub fn has_stray(&self, addr: &InstanceAddr) -> bool {
        (self.targets.is_empty() || self.targets.contains(addr)) && !self.excludes.contains(addr)
    }
}

impl Graph<'_> {
    /// The stored instances that a destroy takes: targets with their dependents, or all but the excluded ones and
    /// what those depend on. A dependency that only the configuration has can spare an object, but not doom one.
    pub fn doomed(&self, state: &State, targets: &[Target], excludes: &[Target]) -> FxHashSet<InstanceAddr> {
        let is_targeted = !targets.is_empty();
        let named = TargetSet::new(if is_targeted { targets } else { excludes });
        let mut doomed: FxHashSet<_> = state.instances().map(|(addr, _)| addr).collect();
        if named.is_empty() {
            return doomed;
        }
        let dependencies = |addr: &InstanceAddr| {
            let stored =
                state.instance(addr).into_iter().flat_map(|it| it.objects()).flat_map(|(_, it)| it.dependencies.iter());
            let configured =
                self.blocks.get(&addr.block()).into_iter().flat_map(|&node| self.dependencies(node).iter());
            stored.chain(configured.filter(|_| !is_targeted)).cloned().collect::<Vec<_>>()
        };
        // Instances of one module are independent of each other, so a block is noted with the module instances concerned.
        let mut noted = FxHashMap::<BlockAddr, FxHashSet<Option<ModuleInstance>>>::default();
        let mut reached: FxHashSet<_> = doomed.iter().filter(|addr| named.contains(addr)).cloned().collect();
        let mut fresh: Vec<_> = reached.iter().cloned().collect();
        while !fresh.is_empty() {
            for addr in fresh {
                for block in if is_targeted { vec![addr.block()] } else { dependencies(&addr) } {
                    let within = (block.module == addr.module.path()).then(|| addr.module.clone());
                    noted.entry(block).or_default().insert(within);
                }
            }
            let is_noted = |block: &BlockAddr, addr: &InstanceAddr| {
                noted.get(block).is_some_and(|within| {
                    block.module != addr.module.path()
                        || within.contains(&None)
                        || within.contains(&Some(addr.module.clone()))
                })
            };
            let follows = |addr: &&InstanceAddr| {
                if is_targeted {
                    dependencies(addr).iter().any(|block| is_noted(block, addr))
                } else {
                    is_noted(&addr.block(), addr)
                }
            };
            fresh = doomed.difference(&reached).filter(follows).cloned().collect();
            reached.extend(fresh.iter().cloned());
        }
        doomed.retain(|addr| reached.contains(addr) == is_targeted);
        doomed
    }
}
