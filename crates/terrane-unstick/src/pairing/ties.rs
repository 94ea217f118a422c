//! Telling objects with equal arguments apart by what stayed the same in their addresses.

use std::collections::HashMap;

use terrane_base::Name;
use terrane_base::addr::{InstanceAddr, InstanceKey};

#[derive(PartialEq, Eq, Hash)]
struct Traits<'a> {
    keys: Vec<&'a InstanceKey>,
    name: Option<&'a Name>,
    call: Option<&'a Name>,
}

/// For each new address, the position of its old one. The keys, with the resource's or its module's name if need be,
/// must pair all of both sides, and in one way only.
pub(super) fn untie(old: &[&InstanceAddr], new: &[&InstanceAddr]) -> Option<Vec<usize>> {
    if old.len() != new.len() {
        return None;
    } else if old.len() == 1 {
        return Some(vec![0]);
    }
    // Between blocks, an equal position or the lack of any key is chance.
    let is_one_block = |addrs: &[&InstanceAddr]| addrs.iter().all(|it| it.block() == addrs[0].block());
    let has_text_key =
        |addr: &&InstanceAddr| traits(addr, (false, false)).keys.iter().any(|it| matches!(it, InstanceKey::Str(_)));
    let keys_suffice = (is_one_block(old) && is_one_block(new)) || old.iter().all(has_text_key);
    let ways = [(true, false), (false, true), (true, true)].into_iter().chain(keys_suffice.then_some((false, false)));
    let mut ways = ways.filter_map(|by| {
        let mut positions: HashMap<_, _> = old.iter().enumerate().map(|(at, addr)| (traits(addr, by), at)).collect();
        new.iter().map(|addr| positions.remove(&traits(addr, by))).collect::<Option<Vec<_>>>()
    });
    ways.next().filter(|first| ways.all(|other| other == *first))
}

fn traits(addr: &InstanceAddr, (by_name, by_call): (bool, bool)) -> Traits<'_> {
    let steps = addr.module.steps();
    Traits {
        keys: super::keys_of(addr).collect(),
        name: by_name.then_some(&addr.resource.name),
        call: steps.last().filter(|_| by_call).map(|step| &step.call),
    }
}
