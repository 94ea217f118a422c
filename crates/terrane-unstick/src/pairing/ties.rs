//! Telling objects with equal arguments apart by what stayed the same in their addresses.

use std::collections::HashMap;

use terrane_base::Name;
use terrane_base::addr::{InstanceAddr, InstanceKey};

use super::keys_of;

/// Which names must stay the same, besides the keys.
#[derive(Clone, Copy)]
enum Names {
    Neither,
    Resource,
    Call,
    Both,
}

/// The parts of an address that are compared.
#[derive(PartialEq, Eq, Hash)]
struct Parts<'a> {
    keys: Vec<&'a InstanceKey>,
    resource: Option<&'a Name>,
    call: Option<&'a Name>,
}

/// For each new address, the position of its old one. The keys, with the resource's or its module's name if need be,
/// must pair all of both sides, and in one way only.
pub(super) fn untie(old: &[&InstanceAddr], new: &[&InstanceAddr]) -> Option<Vec<usize>> {
    if old.len() != new.len() {
        return None;
    }
    if old.len() == 1 {
        return Some(vec![0]);
    }
    let is_one_block = |addrs: &[&InstanceAddr]| addrs.iter().all(|addr| addr.block() == addrs[0].block());
    let has_text_key = |addr: &&InstanceAddr| keys_of(addr).any(|key| matches!(key, InstanceKey::Str(_)));
    let mut ways = vec![Names::Resource, Names::Call, Names::Both];
    // Between blocks, an equal position or the lack of any key is chance.
    if (is_one_block(old) && is_one_block(new)) || old.iter().all(has_text_key) {
        ways.push(Names::Neither);
    }
    let mut results = ways.into_iter().filter_map(|names| pair_by(names, old, new));
    let first = results.next()?;
    if results.all(|other| other == first) { Some(first) } else { None }
}

fn pair_by(names: Names, old: &[&InstanceAddr], new: &[&InstanceAddr]) -> Option<Vec<usize>> {
    let mut positions: HashMap<_, _> = old.iter().enumerate().map(|(at, addr)| (parts(addr, names), at)).collect();
    new.iter().map(|addr| positions.remove(&parts(addr, names))).collect()
}

fn parts(addr: &InstanceAddr, names: Names) -> Parts<'_> {
    let keys = keys_of(addr).collect();
    let resource = Some(&addr.resource.name);
    let call = addr.module.steps().last().map(|step| &step.call);
    match names {
        Names::Neither => Parts { keys, resource: None, call: None },
        Names::Resource => Parts { keys, resource, call: None },
        Names::Call => Parts { keys, resource: None, call },
        Names::Both => Parts { keys, resource, call },
    }
}
