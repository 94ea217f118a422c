//! The block graph. Its nodes are blocks, never instances, so its size follows the configuration's.

mod build;
mod closure;
mod cycle;
mod functions;
mod link;
pub(crate) mod reference;
mod selection;
mod traversal;

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use terrane_base::addr::{BlockAddr, InstanceKey, ModulePath, ProviderConfigAddr, ResourceMode};
use terrane_base::{Diagnostic, Name, Span};
use terrane_config::{
    Check, Import, Local, Module, ModuleCall, Output, ProviderBlock, ProviderKey, Removed, ResourceBlock, Variable,
};
use terrane_provider::{ProviderSchema, ResourceSchema};
use terrane_value::Path;

use crate::dag::Dag;
pub(crate) use functions::find_function;
pub(crate) use selection::Selection;

pub(crate) type NodeId = usize;
pub(crate) type ModuleId = usize;

pub(crate) const ROOT: ModuleId = 0;

pub(crate) const UNUSED_PROVIDER: &str = "This is no error while no resource uses the provider block.";

pub(crate) struct Graph<'c> {
    pub nodes: Vec<Node<'c>>,
    /// Each module before those that it calls.
    pub modules: Vec<ModuleNodes<'c>>,
    pub module_ids: FxHashMap<ModulePath, ModuleId>,
    pub blocks: FxHashMap<BlockAddr, NodeId>,
    pub providers: FxHashMap<ProviderConfigAddr, NodeId>,
    pub dag: Dag,
    /// Every node, after all that it waits for.
    pub sorted: Vec<NodeId>,
    /// The errors of references that are only warned of until they are evaluated, by the span of the first name.
    dormant: FxHashMap<(ModuleId, Span), Diagnostic>,
    closure: OnceLock<closure::Closure>,
}

/// The nodes of one module, by the names that its expressions use.
pub(crate) struct ModuleNodes<'c> {
    pub path: ModulePath,
    pub config: &'c Module,
    /// The calling module and its call; nothing for the root.
    pub caller: Option<(ModuleId, &'c ModuleCall)>,
    pub entry: NodeId,
    pub exit: NodeId,
    pub variables: FxHashMap<&'c str, NodeId>,
    pub locals: FxHashMap<&'c str, NodeId>,
    pub outputs: FxHashMap<&'c str, NodeId>,
    pub resources: FxHashMap<(ResourceMode, &'c str, &'c str), NodeId>,
    pub children: FxHashMap<&'c str, ModuleId>,
}

pub(crate) struct Node<'c> {
    /// For a block that the configuration lacks, the root.
    pub module: ModuleId,
    pub kind: Kind<'c>,
    /// What it waits for.
    pub edges: Vec<Edge>,
}

pub(crate) enum Kind<'c> {
    /// Decides the instances of a module. All in the module waits for it.
    Entry,
    /// Builds the value of a module call. It waits for all in the module but its checks.
    Exit,
    Variable(&'c Variable),
    Local(&'c Local),
    Output(&'c Output),
    Resource(Box<ResourceNode<'c>>),
    Provider(Box<ProviderNode<'c>>),
    Check(&'c Check),
    Import(&'c Import),
}

pub(crate) struct ResourceNode<'c> {
    pub addr: BlockAddr,
    /// Nothing if only the state or an `import` block names it.
    pub config: Option<&'c ResourceBlock>,
    pub provider: NodeId,
    pub provider_key: Option<ProviderKey>,
    pub schema: Arc<ResourceSchema>,
    /// Its own setting, or that of anything which depends on it.
    pub create_before_destroy: bool,
    /// The arguments and nested blocks that read `count` or `each`.
    pub repeating: Vec<Name>,
    pub imports: Vec<NodeId>,
    pub removed: Option<(ModuleId, &'c Removed)>,
}

pub(crate) struct ProviderNode<'c> {
    pub addr: ProviderConfigAddr,
    pub config: Option<&'c ProviderBlock>,
    pub schema: Arc<ProviderSchema>,
    /// Whether a resource uses it. The peers never look inside a block that none does, so its faults are warnings.
    pub is_used: bool,
}

#[derive(Clone)]
pub(crate) struct Edge {
    pub to: NodeId,
    pub link: Link,
    /// The text that makes the edge.
    pub span: Option<Span>,
    /// The one instance that the reference names with a literal key.
    pub key: Option<InstanceKey>,
    /// The part of a resource's object that the reference names.
    pub path: Path,
    /// For an edge into a module, the instance that the reference names with a literal key.
    pub call_key: InstanceKey,
    pub role: Role,
    /// For an edge to a module's exit, the output that the reference names after a computed key.
    pub narrower: Option<NodeId>,
}

/// What a reference is for, in the block that makes it.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Role {
    /// The value of a variable, local or output.
    Value,
    /// An argument or nested block of a resource.
    Argument(Name),
    /// A resource's `count`, `for_each` or `enabled`.
    Repetition,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    Reference,
    DependsOn,
    Provider,
    Import,
    /// From a block to its module's entry, or from an exit to what is in the module.
    Containment,
}

impl Edge {
    fn new(to: NodeId, link: Link, span: Option<&Span>) -> Self {
        Self {
            to,
            link,
            span: span.cloned(),
            key: None,
            path: Path::root(),
            call_key: InstanceKey::None,
            role: Role::Other,
            narrower: None,
        }
    }
}

impl<'c> Graph<'c> {
    pub fn resource(&self, node: NodeId) -> Option<&ResourceNode<'c>> {
        if let Kind::Resource(resource) = &self.nodes[node].kind { Some(resource) } else { None }
    }

    pub fn provider(&self, node: NodeId) -> Option<&ProviderNode<'c>> {
        if let Kind::Provider(provider) = &self.nodes[node].kind { Some(provider) } else { None }
    }

    pub fn resources(&self) -> impl Iterator<Item = (NodeId, &ResourceNode<'c>)> {
        (0..self.nodes.len()).filter_map(|node| Some((node, self.resource(node)?)))
    }

    pub fn module_of(&self, node: NodeId) -> &ModuleNodes<'c> {
        &self.modules[self.nodes[node].module]
    }

    /// Whether a call above the module silences warnings about the deprecated values that it uses.
    pub fn ignores_deprecations(&self, module: ModuleId) -> bool {
        let mut callers =
            std::iter::successors(self.modules[module].caller, |(parent, _)| self.modules[*parent].caller);
        callers.any(|(_, call)| call.ignore_nested_deprecations)
    }

    pub fn awaited(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.nodes[node].edges.iter().map(|edge| edge.to)
    }

    /// Marks the seeds and all that they wait for.
    pub fn with_ancestors(&self, seeds: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        crate::dag::reach(self.nodes.len(), seeds, |node| self.awaited(node))
    }

    /// Marks the seeds and all that waits for them.
    pub fn with_descendants(&self, seeds: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        crate::dag::reach(self.nodes.len(), seeds, |node| self.dag.followers(node).iter().copied())
    }

    pub fn root_outputs(&self) -> impl Iterator<Item = (&'c Name, NodeId)> {
        let root = &self.modules[ROOT];
        root.config.outputs.keys().map(|name| (name, root.outputs[&**name]))
    }

    /// The node's address as a user would write it.
    pub fn name(&self, node: NodeId) -> String {
        let module = &self.module_of(node).path;
        let prefix = module.prefix();
        match &self.nodes[node].kind {
            Kind::Entry | Kind::Exit => module.to_string(),
            Kind::Variable(variable) => format!("{prefix}var.{}", variable.name),
            Kind::Local(local) => format!("{prefix}local.{}", local.name),
            Kind::Output(output) => format!("{prefix}output.{}", output.name),
            Kind::Resource(resource) => resource.addr.to_string(),
            Kind::Provider(provider) => match provider.config {
                Some(block) => format!("{prefix}provider.{}", block.name),
                None => format!("provider.{}", provider.addr.source.type_name),
            },
            Kind::Check(check) => format!("{prefix}check.{}", check.name),
            Kind::Import(import) => format!("the import of {}", import.to.block()),
        }
    }
}

impl ResourceNode<'_> {
    pub fn mode(&self) -> ResourceMode {
        self.addr.resource.mode
    }

    pub fn type_name(&self) -> &Name {
        &self.addr.resource.type_name
    }

    /// The header of its block, or of the `removed` block that stands for it.
    pub fn span(&self) -> Option<&Span> {
        self.config.map(|block| &block.span).or(self.removed.map(|(_, removed)| &removed.span))
    }

    pub fn declares_create_first(&self) -> bool {
        self.config.is_some_and(|block| block.lifecycle.create_before_destroy == Some(true))
    }

    /// Whether it is a data source inside a `check` block.
    pub fn is_scoped(&self) -> bool {
        self.config.is_some_and(|block| block.check.is_some())
    }
}
