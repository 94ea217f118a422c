//! Where an object stands in a `count`: its own, or that of a module call that it is in.

use terrane_base::Span;
use terrane_base::addr::{InstanceAddr, InstanceKey, ModuleInstance, ModuleStep, Resource};
use terrane_config::Config;

use super::Pair;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub row: Row,
    pub index: i64,
}

/// The instances of one counted block or call, in one instance of its module.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Row {
    Resource(ModuleInstance, Resource),
    Call(ModuleInstance, terrane_base::Name),
}

/// A change of position within one row.
pub(crate) struct Shift {
    pub from: Position,
    pub new_index: i64,
}

impl Shift {
    /// The outermost count in which a pair's two addresses differ, if they are in one block and differ so.
    pub fn of(pair: &Pair<'_>) -> Option<Self> {
        let from = &pair.from.addr.instance;
        let to = &pair.to.addr.instance;
        if from.block() != to.block() {
            return None;
        }
        let old_steps = from.module.steps();
        let new_steps = to.module.steps();
        let (row, old, new) = match old_steps.iter().zip(new_steps).position(|(old, new)| old != new) {
            Some(depth) => {
                let row = Row::Call(old_steps[..depth].iter().cloned().collect(), old_steps[depth].call.clone());
                (row, &old_steps[depth].key, &new_steps[depth].key)
            }
            None => (Row::Resource(from.module.clone(), from.resource.clone()), &from.key, &to.key),
        };
        match (old, new) {
            (InstanceKey::Int(old), InstanceKey::Int(new)) => {
                Some(Self { from: Position { row, index: *old }, new_index: *new })
            }
            _ => None,
        }
    }
}

impl Position {
    /// Each position that an instance has, from the outermost in.
    pub fn all_of(addr: &InstanceAddr) -> Vec<Self> {
        let steps = addr.module.steps();
        let mut positions = Vec::new();
        for (depth, step) in steps.iter().enumerate() {
            if let InstanceKey::Int(index) = step.key {
                positions
                    .push(Self { row: Row::Call(steps[..depth].iter().cloned().collect(), step.call.clone()), index });
            }
        }
        if let InstanceKey::Int(index) = addr.key {
            positions.push(Self { row: Row::Resource(addr.module.clone(), addr.resource.clone()), index });
        }
        positions
    }

    /// The address of the counted block or call, and where it is written.
    pub fn owner<'c>(&self, config: &'c Config) -> Option<(String, &'c Span)> {
        match &self.row {
            Row::Resource(module, resource) => {
                let block = terrane_base::addr::BlockAddr { module: module.path(), resource: resource.clone() };
                Some((block.to_string(), &config.resource(&block)?.span))
            }
            Row::Call(module, call) => {
                let path = module.path().child(call);
                Some((path.to_string(), &config.call(&path)?.span))
            }
        }
    }
}

impl Row {
    /// The address that an instance in this row has at another index.
    pub fn at(&self, addr: &InstanceAddr, index: i64) -> InstanceAddr {
        let key = InstanceKey::Int(index);
        match self {
            Self::Resource(..) => InstanceAddr { key, ..addr.clone() },
            Self::Call(parent, call) => {
                let mut steps = addr.module.steps().to_vec();
                steps[parent.steps().len()] = ModuleStep { call: call.clone(), key };
                InstanceAddr { module: steps.into_iter().collect(), ..addr.clone() }
            }
        }
    }
}

/// The keys in an address, from the outermost in.
pub(crate) fn keys_of(addr: &InstanceAddr) -> impl Iterator<Item = &InstanceKey> {
    addr.module.steps().iter().map(|step| &step.key).chain([&addr.key]).filter(|key| !key.is_none())
}
