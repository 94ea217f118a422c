//! Making the graph's nodes from the configuration and the state.

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::addr::{BlockAddr, ProviderConfigAddr, Target};
use terrane_base::{Diagnostic, Diagnostics, Span};
use terrane_config::{Config, Removed, ResolvedProvider, ResourceBlock};
use terrane_provider::Providers;
use terrane_state::State;

use super::{Graph, Kind, ModuleId, ModuleNodes, Node, NodeId, ProviderNode, ROOT, ResourceNode, Selection};
use crate::dag::Dag;

impl<'c> Graph<'c> {
    /// Gives no graph if there is an error.
    pub fn build(
        config: &'c Config,
        providers: &dyn Providers,
        state: &State,
        diagnostics: &mut Diagnostics,
    ) -> Option<Self> {
        let (graph, found) = Self::unsorted(config, providers, state);
        graph.finish(found, diagnostics)
    }

    /// For a look at the values that can be had: a bad reference spoils only what depends on it.
    pub fn build_despite_references(
        config: &'c Config,
        providers: &dyn Providers,
        state: &State,
        diagnostics: &mut Diagnostics,
    ) -> Option<Self> {
        let (mut graph, mut found) = Self::unlinked(config, providers, state);
        if !found.has_errors() {
            let mut faults = Diagnostics::new();
            graph.link(providers, &mut faults);
            // Evaluating such a reference reports it.
            found.extend(faults.into_iter().filter(|fault| !fault.is_error()));
        }
        graph.finish(found, diagnostics)
    }

    fn finish(self, mut found: Diagnostics, diagnostics: &mut Diagnostics) -> Option<Self> {
        let mut graph = self;
        if !found.has_errors() {
            graph.sort(&mut found);
        }
        let sound = !found.has_errors();
        diagnostics.extend(found);
        sound.then(|| {
            graph.spread_create_before_destroy(|_| true);
            graph
        })
    }

    pub(super) fn unsorted(config: &'c Config, providers: &dyn Providers, state: &State) -> (Self, Diagnostics) {
        let (mut graph, mut found) = Self::unlinked(config, providers, state);
        if !found.has_errors() {
            graph.link(providers, &mut found);
        }
        (graph, found)
    }

    fn unlinked(config: &'c Config, providers: &dyn Providers, state: &State) -> (Self, Diagnostics) {
        let graph = Graph {
            nodes: Vec::new(),
            modules: Vec::new(),
            module_ids: FxHashMap::default(),
            blocks: FxHashMap::default(),
            providers: FxHashMap::default(),
            dag: Dag::new(0, std::iter::empty()),
            sorted: Vec::new(),
            dormant: FxHashMap::default(),
            closure: OnceLock::new(),
        };
        let mut builder = Builder { graph, config, providers, diagnostics: Diagnostics::new() };
        builder.add_modules();
        builder.add_resources();
        builder.add_imports();
        builder.add_stored(state);
        builder.attach_removed();
        (builder.graph, builder.diagnostics)
    }

    /// As in the peers, a block that `-target` or `-exclude` leaves out passes `create_before_destroy` to nothing.
    pub fn limited_to(mut self, targets: &[Target], excludes: &[Target]) -> Self {
        if !targets.is_empty() || !excludes.is_empty() {
            let selection = Selection::new(&self, targets, excludes);
            self.spread_create_before_destroy(|node| selection.has_node(node));
        }
        self
    }

    /// Whatever a create-before-destroy block depends on must be replaced in that order too, or no order exists.
    fn spread_create_before_destroy(&mut self, counts: impl Fn(NodeId) -> bool) {
        let seeds =
            self.resources().filter(|(node, it)| it.declares_create_first() && counts(*node)).map(|(node, _)| node);
        let spread = self.with_ancestors(seeds);
        for (node, spread) in self.nodes.iter_mut().zip(spread) {
            if let Kind::Resource(resource) = &mut node.kind {
                resource.create_before_destroy = spread && resource.addr.resource.is_managed();
            }
        }
    }
}

struct Builder<'c, 'p> {
    graph: Graph<'c>,
    config: &'c Config,
    providers: &'p dyn Providers,
    diagnostics: Diagnostics,
}

impl<'c> Builder<'c, '_> {
    fn add(&mut self, module: ModuleId, kind: Kind<'c>) -> NodeId {
        self.graph.nodes.push(Node { module, kind, edges: Vec::new() });
        self.graph.nodes.len() - 1
    }

    fn add_modules(&mut self) {
        for (id, (path, config)) in self.config.modules().iter().enumerate() {
            let parent = path.parent().and_then(|(parent, _)| self.graph.module_ids.get(&parent).copied());
            let caller = parent.zip(self.config.call(path));
            if let Some((parent, call)) = caller {
                self.graph.modules[parent].children.insert(&call.name, id);
            }
            let module = ModuleNodes {
                path: path.clone(),
                config,
                caller,
                entry: self.add(id, Kind::Entry),
                exit: self.add(id, Kind::Exit),
                variables: config.variables.values().map(|it| (&*it.name, self.add(id, Kind::Variable(it)))).collect(),
                locals: config.locals.values().map(|it| (&*it.name, self.add(id, Kind::Local(it)))).collect(),
                outputs: config.outputs.values().map(|it| (&*it.name, self.add(id, Kind::Output(it)))).collect(),
                resources: FxHashMap::default(),
                children: FxHashMap::default(),
            };
            for check in config.checks.values() {
                self.add(id, Kind::Check(check));
            }
            self.graph.modules.push(module);
            self.graph.module_ids.insert(path.clone(), id);
        }
        for (addr, block) in self.config.provider_blocks() {
            self.provider(&addr, Some(&block.span));
        }
    }

    fn provider(&mut self, addr: &ProviderConfigAddr, user: Option<&Span>) -> Option<NodeId> {
        if let Some(&node) = self.graph.providers.get(addr) {
            return Some(node);
        }
        let schema = self.diagnostics.keep(self.providers.schema(&addr.source).map_err(|error| error.or_at(user)))?;
        let provider =
            ProviderNode { addr: addr.clone(), config: self.config.provider_block(addr), schema, is_used: false };
        let module = self.graph.module_ids.get(&addr.module).copied().unwrap_or(ROOT);
        let node = self.add(module, Kind::Provider(Box::new(provider)));
        self.graph.providers.insert(addr.clone(), node);
        Some(node)
    }

    fn resource(
        &mut self,
        addr: BlockAddr,
        config: Option<&'c ResourceBlock>,
        provider: ResolvedProvider,
        span: Option<&Span>,
    ) -> Option<NodeId> {
        let provider_node = self.provider(&provider.addr, span)?;
        let Kind::Provider(used) = &mut self.graph.nodes[provider_node].kind else { return None };
        used.is_used = true;
        let schema = used.schema.resource(addr.resource.mode, &addr.resource.type_name).map(Arc::clone);
        let schema = self.diagnostics.keep(schema.map_err(|error| error.or_at(span).about(&addr)))?;
        let module = config.and_then(|_| self.graph.module_ids.get(&addr.module).copied()).unwrap_or(ROOT);
        let resource = ResourceNode {
            addr: addr.clone(),
            config,
            provider: provider_node,
            provider_key: provider.key,
            schema,
            create_before_destroy: false,
            repeating: Vec::new(),
            imports: Vec::new(),
            removed: None,
        };
        let node = self.add(module, Kind::Resource(Box::new(resource)));
        self.graph.blocks.insert(addr, node);
        Some(node)
    }

    fn add_resources(&mut self) {
        for (path, block) in self.config.resources() {
            let addr = BlockAddr { module: path.clone(), resource: block.addr.clone() };
            if let Some(node) =
                self.resource(addr, Some(block), self.config.provider_for(path, block), Some(&block.type_span))
            {
                let module = self.graph.nodes[node].module;
                self.graph.modules[module]
                    .resources
                    .insert((block.addr.mode, &block.addr.type_name, &block.addr.name), node);
            }
        }
    }

    fn add_imports(&mut self) {
        for import in &self.config.root().imports {
            let node = self.add(ROOT, Kind::Import(import));
            let addr = import.to.block();
            let target = match self.graph.blocks.get(&addr) {
                Some(&target) => Some(target),
                None if self.config.resource(&addr).is_some() => None,
                None => {
                    let provider =
                        self.config.provider_for_type(&addr.module, &addr.resource, import.provider.as_ref());
                    self.resource(addr, None, provider, Some(&import.to.span))
                }
            };
            if let Some(Kind::Resource(resource)) = target.map(|target| &mut self.graph.nodes[target].kind) {
                resource.imports.push(node);
            }
        }
    }

    /// Blocks that have left the configuration still need a node, and the provider that the state names.
    fn add_stored(&mut self, state: &State) {
        let mut seen = FxHashSet::default();
        for (addr, stored) in state.resources() {
            let block = addr.block();
            // A data source leaves the state with no provider's help.
            if !block.resource.is_managed() || self.graph.blocks.contains_key(&block) || !seen.insert(block.clone()) {
                continue;
            }
            if self.config.resource(&block).is_none()
                && let Some(provider) = self.diagnostics.keep(self.stored_provider(&block, &stored.provider))
            {
                self.resource(block, None, ResolvedProvider { addr: provider, key: None }, None);
            }
        }
    }

    fn stored_provider(
        &self,
        block: &BlockAddr,
        stored: &ProviderConfigAddr,
    ) -> Result<ProviderConfigAddr, Diagnostic> {
        let mut addr = stored.clone();
        if addr.source.is_public() {
            let known = self.graph.providers.keys().map(|addr| &addr.source);
            let mut twins = known.filter(|source| source.same_provider(&addr.source)).collect::<Vec<_>>();
            twins.sort_by_key(|source| **source != addr.source);
            addr.source = twins.first().map_or(addr.source.clone(), |source| (*source).clone());
        }
        if self.config.module(&addr.module).is_some() {
            addr = self.config.resolve_provider_addr(addr).addr;
        }
        if self.config.provider_block(&addr).is_some() || (addr.module.is_root() && addr.alias.is_none()) {
            return Ok(addr);
        }
        Err(Diagnostic::error("provider-configuration-missing", "Provider configuration not present")
            .detail(format!(
                "The state holds {block}, which was made through {stored}. That provider block is no longer in the \
                 configuration, and the object cannot be read or destroyed without it."
            ))
            .help("Put the provider block back until the object is destroyed, then remove it.")
            .about(block))
    }

    fn attach_removed(&mut self) {
        let mut of_blocks = FxHashMap::<BlockAddr, (ModuleId, &'c Removed)>::default();
        let mut of_modules = FxHashMap::default();
        for (id, module) in self.graph.modules.iter().enumerate() {
            for removed in &module.config.removed {
                let from: &Target = &removed.from.value;
                let path = module.path.calls().iter().chain(from.module().path().calls()).cloned().collect();
                match from.resource() {
                    Some(resource) => {
                        of_blocks.insert(BlockAddr { module: path, resource: resource.clone() }, (id, removed))
                    }
                    None => of_modules.insert(path, (id, removed)),
                };
            }
        }
        for node in &mut self.graph.nodes {
            if let Kind::Resource(resource) = &mut node.kind
                && resource.config.is_none()
            {
                let mut outwards =
                    std::iter::successors(Some(resource.addr.module.clone()), |path| Some(path.parent()?.0));
                resource.removed =
                    of_blocks.get(&resource.addr).or_else(|| outwards.find_map(|path| of_modules.get(&path))).copied();
            }
        }
    }
}
