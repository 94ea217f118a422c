//! Addresses that stand for a set of instances, as `-target` and the `state` commands take them.

use std::fmt;

use super::{BlockAddr, InstanceAddr, ModuleInstance, Resource, ResourceAddr};

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Target {
    /// A last step with no key stands for every instance of that call.
    Module(ModuleInstance),
    /// Every instance of a resource.
    Resource(ResourceAddr),
    Instance(InstanceAddr),
}

impl Target {
    pub fn module(&self) -> &ModuleInstance {
        match self {
            Self::Module(module) => module,
            Self::Resource(addr) => &addr.module,
            Self::Instance(addr) => &addr.module,
        }
    }

    pub fn resource(&self) -> Option<&Resource> {
        match self {
            Self::Module(_) => None,
            Self::Resource(addr) => Some(&addr.resource),
            Self::Instance(addr) => Some(&addr.resource),
        }
    }

    /// Nothing for a module.
    pub fn block(&self) -> Option<BlockAddr> {
        Some(BlockAddr { module: self.module().path(), resource: self.resource()?.clone() })
    }

    pub fn contains(&self, addr: &InstanceAddr) -> bool {
        match self {
            Self::Instance(own) => own == addr,
            Self::Resource(own) => own.resource == addr.resource && own.module == addr.module,
            Self::Module(own) => {
                let Some((last, parents)) = own.steps().split_last() else { return true };
                let theirs = addr.module.steps().strip_prefix(parents).and_then(<[_]>::first);
                theirs.is_some_and(|step| step.call == last.call && (last.key.is_none() || step.key == last.key))
            }
        }
    }

    /// Whether some instance of the block could be in the set.
    pub fn touches(&self, block: &BlockAddr) -> bool {
        let path = self.module().path();
        match self.resource() {
            None => path.contains(&block.module),
            Some(resource) => *resource == block.resource && path == block.module,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Module(module) => module.fmt(f),
            Self::Resource(addr) => addr.fmt(f),
            Self::Instance(addr) => addr.fmt(f),
        }
    }
}
