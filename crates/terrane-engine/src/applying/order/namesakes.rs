//! Ordering a destroy before a create that gives its object the same name.
//!
//! Nothing else relates the two: they have different keys, blocks or even types. Side by side, the create fails, or
//! overwrites the old object and is then deleted in its place.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::Diagnostics;
use terrane_base::addr::{BlockAddr, InstanceAddr, ObjectAddr};
use terrane_value::Value;

use super::destroys::is_late;
use super::{Builder, Order, Step, StepId, Strength};
use crate::dag::Dag;
use crate::graph::Graph;
use crate::names::patterns::overwrites;
use crate::names::{ObjectKind, ObjectName};
use crate::{Action, Change, Engine, Plan};

/// A destroy that cannot come before a create of the same unique name, and so would take the new object.
#[derive(Clone, Debug)]
pub struct Clash {
    pub destroyed: ObjectAddr,
    pub made: InstanceAddr,
    /// The block whose `create_before_destroy` reaches the destroyed one, which may be that block itself.
    pub create_first_from: Option<BlockAddr>,
}

/// The same, by the places of the two changes in the plan.
pub(super) struct ClashingChanges {
    destroyed: usize,
    made: usize,
}

/// The changes that give up one name, and those that take it, by their place in the plan.
#[derive(Default)]
pub(super) struct Namesakes {
    leaving: Vec<usize>,
    arriving: Vec<usize>,
    is_unique: bool,
    /// The step between the two, once they are ordered.
    between: Option<StepId>,
}

fn name(graph: &Graph<'_>, change: &Change, object: &Value) -> Option<ObjectName> {
    let resource = graph.block(&change.addr.instance.block())?;
    ObjectName::of(resource.type_name(), &change.provider, &resource.schema, object)
}

/// Only the kinds of object that the plan both destroys and makes are looked at.
fn contested(plan: &Plan) -> impl Iterator<Item = (usize, &Change, ObjectKind)> {
    let kind = |change: &Change| ObjectKind::of(&change.addr.instance.resource.type_name, &change.provider);
    let managed = || plan.changes.iter().enumerate().filter(|(_, it)| it.addr.instance.resource.is_managed());
    let arrives = |change: &Change| change.action.creates() || change.action == Action::Update;
    let mut kinds: FxHashSet<_> = managed().filter(|(_, it)| it.action.destroys()).map(|(_, it)| kind(it)).collect();
    if !kinds.is_empty() {
        kinds =
            managed().filter(|(_, it)| arrives(it)).map(|(_, it)| kind(it)).filter(|it| kinds.contains(it)).collect();
    }
    let count = if kinds.is_empty() { 0 } else { plan.changes.len() };
    let changes = managed().take(count).filter(move |(_, it)| it.action.destroys() || arrives(it));
    changes.map(move |(index, change)| (index, change, kind(change))).filter(move |(_, _, kind)| kinds.contains(kind))
}

fn namesakes(graph: &Graph<'_>, plan: &Plan) -> Vec<Namesakes> {
    let mut by_name = FxHashMap::<ObjectName, Namesakes>::default();
    // A name that is not known yet may turn out to be any other of its kind.
    let mut by_kind = FxHashMap::<ObjectKind, Namesakes>::default();
    for (index, change, kind) in contested(plan) {
        let (old, new) = (name(graph, change, &change.before), name(graph, change, &change.after));
        let may_overwrite = overwrites(&change.addr.instance.resource.type_name);
        if let Some(old) = old.clone()
            && change.action.destroys()
            && !change.skips_destroy()
        {
            by_name.entry(old).or_default().leaving.push(index);
            if may_overwrite {
                by_kind.entry(kind.clone()).or_default().leaving.push(index);
            }
        }
        match new {
            Some(new) if change.action.creates() || old.as_ref() != Some(&new) => {
                by_name.entry(new).or_default().arriving.push(index);
            }
            None if may_overwrite && change.action.creates() => by_kind.entry(kind).or_default().arriving.push(index),
            _ => {}
        }
    }
    let named = by_name.into_iter().map(|(name, group)| Namesakes { is_unique: name.is_unique, ..group });
    let mut groups: Vec<_> = named.chain(by_kind.into_values()).collect();
    groups.retain(|group| !group.leaving.is_empty() && !group.arriving.is_empty());
    // A replacement that destroys first is in order already.
    groups.retain(|it| {
        it.leaving != it.arriving || it.leaving.len() > 1 || plan.changes[it.leaving[0]].depose_as.is_some()
    });
    groups.sort_by_key(|group| (group.leaving[0], group.arriving[0]));
    groups
}

pub(super) fn order(builder: &mut Builder<'_, '_>) -> Vec<Namesakes> {
    let plan = builder.plan;
    if plan.request.classic {
        return Vec::new();
    }
    let mut groups = namesakes(builder.graph, plan);
    for group in &mut groups {
        let between = builder.step(Step::Join);
        let strength = if group.is_unique { Strength::SameName } else { Strength::LikelySameName };
        for &index in &group.leaving {
            // `create_before_destroy` is overruled only where it is certain to fail, and never for one instance.
            let change = &plan.changes[index];
            let keeps_its_place = if group.is_unique {
                change.depose_as.is_some() && group.arriving.contains(&index)
            } else {
                is_late(plan, change)
            };
            if !keeps_its_place && let Some(destroy) = builder.destroys[index] {
                builder.edge(destroy, between, strength);
            }
        }
        for &index in &group.arriving {
            if let Some(make) = builder.makes[index] {
                builder.edge(between, make, strength);
            }
        }
        group.between = Some(between);
    }
    groups
}

/// The destroys and creates of one unique name that the finished order does not keep apart.
pub(super) fn left_together(
    builder: &Builder<'_, '_>,
    groups: &[Namesakes],
    dag: &Dag<StepId>,
) -> Vec<ClashingChanges> {
    let mut clashes = Vec::new();
    for group in groups.iter().filter(|group| group.is_unique) {
        let Some(between) = group.between else { continue };
        let waiting: FxHashSet<_> = dag.followers(between).iter().collect();
        let early = group.arriving.iter().find(|&&it| builder.makes[it].is_none_or(|make| !waiting.contains(&make)));
        for &destroyed in &group.leaving {
            let is_first = builder.destroys[destroyed].is_some_and(|step| dag.followers(step).contains(&between));
            let own = group.arriving.binary_search(&destroyed).ok().map(|position| &group.arriving[position]);
            let made = if is_first { early } else { own.or(group.arriving.first()) };
            clashes.extend(made.map(|&made| ClashingChanges { destroyed, made }));
        }
    }
    clashes
}

pub(crate) fn clashes(engine: &Engine, plan: &Plan) -> Vec<Clash> {
    if contested(plan).next().is_none() {
        return Vec::new();
    }
    let Ok(graph) = Graph::build(&engine.config, &*engine.providers, &plan.prior_state, &mut Diagnostics::new()) else {
        return Vec::new();
    };
    let graph = graph.limited_to(&plan.request.targets, &plan.request.excludes);
    let Ok(order) = Order::new(&graph, plan) else { return Vec::new() };
    let mut sources = FxHashMap::default();
    let clash = |clash: &ClashingChanges| {
        let destroyed = &plan.changes[clash.destroyed];
        let create_first_from = destroyed.depose_as.as_ref().and_then(|_| {
            sources
                .entry(destroyed.addr.instance.block())
                .or_insert_with_key(|it| create_first_from(&graph, it))
                .clone()
        });
        let made = plan.changes[clash.made].addr.instance.clone();
        Clash { destroyed: destroyed.addr.clone(), made, create_first_from }
    };
    order.clashes.iter().map(clash).collect()
}

fn create_first_from(graph: &Graph<'_>, block: &BlockAddr) -> Option<BlockAddr> {
    let dependents = graph.with_descendants([*graph.blocks.get(block)?]);
    let mut resources = graph.sorted.iter().filter(|&&node| dependents[node]).filter_map(|&node| graph.resource(node));
    resources.find(|resource| resource.declares_create_first()).map(|resource| resource.addr.clone())
}
