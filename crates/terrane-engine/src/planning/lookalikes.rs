//! Creates that may be the stored objects of a deferred block, under a new name.
//!
//! Only a plan that has both the create and the destroy can tell that an object is renamed, and say so before there are
//! two. So such a create waits for the deferred block's round. `whole/holds.rs` does the same for a destroy.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use terrane_base::Name;
use terrane_base::addr::{BlockAddr, InstanceAddr};
use terrane_value::Value;

use super::deferring::needed_by_deferrals;
use super::planner::Planner;
use crate::graph::ResourceNode;
use crate::names::NAMING_ARGUMENTS;
use crate::walk::{Each, Subject, stored};
use crate::{Action, Cause};

/// An object of a deferred block, which that block may no longer declare.
struct Candidate {
    addr: InstanceAddr,
    value: Value,
}

pub(super) fn that_must_wait(planner: &Planner<'_>) -> BTreeMap<BlockAddr, Cause> {
    let (walk, graph) = (planner.walk, planner.walk.graph);
    let mut waiting = BTreeMap::new();
    let mut deferred_by_type = FxHashMap::<_, Vec<_>>::default();
    for resource in graph.resources().filter(|it| it.is_managed() && !it.is_forgotten()) {
        if planner.blocks.get(resource.node).is_some_and(|block| block.deferred.is_some()) {
            deferred_by_type.entry(resource.type_name()).or_default().push(resource);
        }
    }
    if deferred_by_type.is_empty() || !walk.may_wait() {
        return waiting;
    }
    let needed_first = needed_by_deferrals(walk);
    let mut candidates = FxHashMap::default();
    // The candidates of a type, by their values for some arguments.
    let mut indexes = FxHashMap::default();
    for resource in graph.resources().filter(|it| it.is_managed() && !needed_first[it.node]) {
        let type_name = resource.type_name();
        let Some((deferred, block)) = deferred_by_type.get(type_name).zip(planner.blocks.get(resource.node)) else {
            continue;
        };
        for change in block.changes.iter().filter(|change| change.action == Action::Create) {
            let names = telling_arguments(resource, &change.after);
            if names.is_empty() {
                continue;
            }
            let index: &FxHashMap<_, _> = indexes.entry((type_name, names.clone())).or_insert_with(|| {
                let all: &Vec<_> = candidates.entry(type_name).or_insert_with(|| candidates_in(planner, deferred));
                all.iter().map(|it| (values_of(&it.value, &names), it.addr.clone())).collect()
            });
            if let Some(object) = index.get(&values_of(&change.after, &names)) {
                let cause = Cause::Lookalike { object: object.to_string(), of: object.block().to_string() };
                waiting.insert(resource.addr.clone(), cause);
                break;
            }
        }
    }
    waiting
}

fn candidates_in(planner: &Planner<'_>, deferred: &[&ResourceNode<'_>]) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for resource in deferred {
        let Some(block) = planner.blocks.get(resource.node) else { continue };
        for (addr, object) in planner.stored.objects_of(resource.node) {
            if addr.deposed.is_some() || block.keys.declares(planner.walk, resource, &addr.instance) {
                continue;
            }
            // The round that plans the object reports whatever is wrong with it.
            let subject = Subject::new(planner.walk, resource, None, &addr, &Each::None);
            if let Ok(Some(value)) = stored::value(&subject, object) {
                candidates.push(Candidate { addr: addr.instance.clone(), value });
            }
        }
    }
    candidates
}

/// The arguments that are set and known. One that the provider may fill in counts only if it names the object.
fn telling_arguments(resource: &ResourceNode<'_>, object: &Value) -> Vec<Name> {
    let attributes = resource.schema.block.attributes().iter();
    let arguments = attributes.filter(|(name, it)| !it.computed || NAMING_ARGUMENTS.contains(&&***name));
    let is_told = |name: &&Name| object.get(name).is_some_and(|value| value.is_wholly_known() && !value.is_null());
    arguments.map(|(name, _)| name).filter(is_told).cloned().collect()
}

/// They may hold a secret, so they are only ever compared.
fn values_of(object: &Value, names: &[Name]) -> Vec<Option<String>> {
    names.iter().map(|name| Some(object.get(name)?.unmarked_deep().to_string())).collect()
}
