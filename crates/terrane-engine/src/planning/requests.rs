//! What `-target`, `-exclude` and `-replace` asked for, held against what the plan found.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use terrane_base::Diagnostic;
use terrane_base::addr::{BlockAddr, InstanceAddr, InstanceKey, ModuleInstance, Target};

use super::Planner;
use crate::{Mode, Plan};

impl Planner<'_, '_> {
    pub(super) fn check_targets(&self, plan: &Plan) {
        if plan.round.skips_settled || (plan.targets.is_empty() && plan.excludes.is_empty()) {
            return;
        }
        let walk = self.walk;
        walk.report(
            Diagnostic::warning("targeting", "Resource targeting is in effect")
                .detail("With -target or -exclude, the plan may leave out changes that the configuration calls for.")
                .help("Plan without them afterwards. Keys that are not known yet need neither: they are deferred to a later round."),
        );
        self.warn_of_unmatched(plan);
        let is_covered = |addr: &InstanceAddr| self.selection.has_stray(addr);
        let left_out: BTreeSet<_> = self
            .moves
            .all()
            .flat_map(|(to, from)| [to, from])
            .filter(|addr| !is_covered(addr))
            .map(InstanceAddr::resource_addr)
            .collect();
        if !left_out.is_empty() {
            let flags: String = left_out.iter().map(|addr| format!("\n  -target='{addr}'")).collect();
            walk.report(
                Diagnostic::error("move-not-targeted", "Moved resource instances excluded by targeting")
                    .detail("Some instances have moved to new addresses, and a plan cannot record a move that it leaves out.")
                    .help(if plan.targets.is_empty() { "Apply the moves first, without -exclude.".to_owned() } else { format!("Plan without -target, or add:{flags}") }),
            );
        }
    }

    fn warn_of_unmatched(&self, plan: &Plan) {
        // Each suggestion searches every name, and a file may hold thousands of stale addresses.
        const SUGGESTIONS: usize = 20;
        let (graph, mut unmatched) = (self.walk.graph, 0);
        // A move has to be targeted by its old address too.
        let stored =
            || self.state.instances().map(|(addr, _)| addr).chain(self.moves.all().map(|(_, from)| from.clone()));
        let in_state: FxHashSet<_> = stored().flat_map(names_for).collect();
        for target in plan.targets.iter().chain(&plan.excludes).filter(|target| !in_state.contains(*target)) {
            let path = target.module().path();
            let is_declared = match target.resource() {
                Some(resource) => graph.blocks.contains_key(&BlockAddr { module: path, resource: resource.clone() }),
                None => graph.module_ids.contains_key(&path),
            };
            let detail = match is_declared {
                // A destroy works out no keys.
                true if self.goal.is(Mode::Destroy) => format!("The state has no {target}."),
                true if self.may_declare(target) => continue,
                _ => format!("Neither the configuration nor the state has {target}."),
            };
            let declared =
                graph.blocks.keys().map(ToString::to_string).chain(graph.module_ids.keys().map(ToString::to_string));
            unmatched += 1;
            let names: Vec<_> = match is_declared {
                _ if unmatched > SUGGESTIONS => Vec::new(),
                true => in_state.iter().map(ToString::to_string).collect(),
                false => declared.collect(),
            };
            let warning = Diagnostic::warning("unknown-target", "Address matches nothing").detail(detail);
            let meant = terrane_base::nearest(&target.to_string(), &names).filter(|_| !is_declared);
            match meant.and_then(|meant| self.mistyped_exclusion(plan, target, meant)) {
                Some(error) => self.walk.report(error),
                None => self.walk.report(warning.suggest(&target.to_string(), names)),
            };
        }
    }

    /// The error for an `-exclude` that misses by a few letters what the plan then destroys.
    fn mistyped_exclusion(&self, plan: &Plan, given: &Target, meant: &str) -> Option<Diagnostic> {
        if self.options.classic || plan.excludes.is_empty() {
            return None;
        }
        let meant: Target = meant.parse().ok()?;
        let doomed = plan.changes.iter().find(|it| it.action.destroys() && meant.touches(&it.addr.instance.block()))?;
        Some(
            Diagnostic::error("unknown-target", "Address matches nothing")
                .detail(format!("-exclude={given} names nothing, and the plan would destroy {}.", doomed.addr))
                .help(format!("Did you mean `{meant}`? If that is to be destroyed, leave this -exclude out.")),
        )
    }

    /// Whether the keys in the address are among the configured ones, or the walk has not learnt those.
    fn may_declare(&self, target: &Target) -> bool {
        let (graph, module) = (self.walk.graph, target.module());
        let frames = graph.module_ids.get(&module.path()).and_then(|&id| self.walk.frames(id));
        let Some(frames) = frames.filter(|frames| frames.are_known()) else { return true };
        match (target, frames.find(module)) {
            // With no key, a call stands for all its instances.
            (Target::Module(_), None) => module.steps().last().is_none_or(|step| step.key.is_none()),
            (_, None) => false,
            (Target::Instance(addr), Some(frame)) => {
                let block = graph.blocks.get(&addr.block()).and_then(|&node| self.blocks[node].get());
                block.is_none_or(|block| {
                    block.keys.get(frame).is_some_and(|keys| keys.is_unknown() || keys.position(&addr.key).is_some())
                })
            }
            _ => true,
        }
    }

    /// Notes each `-replace` that the plan acts on, and warns of the others.
    pub(super) fn check_replacements(&self, plan: &mut Plan) {
        let is_deferred = |addr: &InstanceAddr| {
            let is_stored = self.state.current(addr).is_some() || self.moves.postponed.iter().any(|(_, to)| to == addr);
            plan.defers(&addr.block()) && (is_stored || addr.key.is_none())
        };
        let is_planned =
            |addr: &InstanceAddr| plan.changes.binary_search_by(|change| change.addr.cmp(&addr.current())).is_ok();
        let asked = self.options.replace.iter().filter(|addr| !self.continuation.has_replaced(addr));
        let (matched, unmatched): (Vec<_>, Vec<_>) =
            asked.partition(|addr| self.shifted.contains_key(addr) || is_planned(addr) || is_deferred(addr));
        plan.round.replaced.extend(matched.into_iter().cloned());
        for addr in unmatched {
            let siblings = plan
                .changes
                .iter()
                .map(|change| &change.addr.instance)
                .find(|it| it.resource == addr.resource && it.module == addr.module);
            let warning = match siblings.filter(|_| addr.key == InstanceKey::None) {
                Some(first) => {
                    Diagnostic::warning("replace-unmatched", "Incompletely-matched force-replace resource instance")
                        .detail(format!(
                            "-replace={addr} names no instance, since the block has `count` or `for_each`."
                        ))
                        .help(format!("Name each instance with its key: -replace='{first}'"))
                }
                None => Diagnostic::warning("replace-unmatched", "Address matches nothing")
                    .detail(format!("-replace={addr} names no instance in this plan, so it replaces nothing."))
                    .suggest(&addr.to_string(), plan.changes.iter().map(|change| change.addr.instance.to_string())),
            };
            self.walk.report(warning);
        }
    }
}

/// Every address that selects the instance.
fn names_for(addr: InstanceAddr) -> Vec<Target> {
    let mut names = vec![Target::Resource(addr.resource_addr())];
    let mut caller = ModuleInstance::root();
    for step in addr.module.steps() {
        names.push(Target::Module(caller.child(&step.call, InstanceKey::None)));
        caller = caller.child(&step.call, step.key.clone());
        names.push(Target::Module(caller.clone()));
    }
    names.push(Target::Instance(addr));
    names
}
