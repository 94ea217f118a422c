//! Moves under `-target` and `-exclude`. One that the plan needs is made, and one that it does not need waits.

use terrane_base::addr::InstanceAddr;

use crate::planning::planner::Planner;

/// The instances that have moved to where the plan does not look, by their old address.
pub(in crate::planning) fn beside_targets(planner: &Planner<'_>) -> Vec<InstanceAddr> {
    let (options, coverage, graph) = (planner.task.options, &planner.coverage, planner.walk.graph);
    let is_narrowed = !options.targets.is_empty() || !options.excludes.is_empty();
    if !is_narrowed || options.excludes_are_complete || !options.may_wait() || planner.moves.all().next().is_none() {
        return Vec::new();
    }
    let users = graph.resources().map(|resource| resource.node).chain(graph.root_outputs().map(|(_, node)| node));
    let is_read = graph.with_ancestors(users.filter(|&node| coverage.has_node(node)).flat_map(|it| graph.awaited(it)));
    // A block's value must have all its instances, even if only some are planned.
    let is_needed = |to: &InstanceAddr| {
        let Some(&node) = graph.blocks.get(&to.block()) else { return true };
        coverage.has_node(node) && (coverage.selection.has_instance(node, to) || is_read[node])
    };
    let waits = |&(to, from): &(&InstanceAddr, &InstanceAddr)| {
        !is_needed(to) && !is_shift(planner, to) && !is_refused(planner, from, to)
    };
    planner.moves.all().filter(waits).map(|(_, from)| from.clone()).collect()
}

/// Whether the flags cannot be followed, because they treat the two ends of a move differently.
pub(in crate::planning) fn is_refused(planner: &Planner<'_>, from: &InstanceAddr, to: &InstanceAddr) -> bool {
    let options = planner.task.options;
    let (has_old, has_new) = (planner.coverage.selection.has_stray(from), planner.coverage.selection.has_stray(to));
    if !options.may_wait() || is_shift(planner, to) {
        return !has_old || !has_new;
    }
    // To name the old address alone is to ask for something that no longer has it.
    if options.targets.is_empty() { !has_old && has_new } else { has_old && !has_new }
}

fn is_shift(planner: &Planner<'_>, to: &InstanceAddr) -> bool {
    planner.replacements.is_arrival(to)
}
