//! The fewest `moved` blocks for a list of moves: one for a module or resource that moves whole, as a person writes it.
//!
//! A wider statement takes the place of a move only if it moves all that is stored at its source, it alone fills its
//! target, and nothing is stored there.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use terrane_base::addr::{BlockAddr, InstanceAddr, InstanceKey, ModuleInstance, ModuleStep, Target};
use terrane_config::Config;
use terrane_engine::Plan;

use super::Move;

/// One `moved` block.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Statement {
    pub from: Target,
    pub to: Target,
}

/// `plan` is that of `config` without the moves.
pub(super) fn fewest(config: &Config, plan: &Plan, moves: &[Move]) -> Vec<Statement> {
    let mut stored = BTreeMap::<Target, usize>::new();
    let mut arriving = BTreeMap::<Target, usize>::new();
    for (addr, resource) in plan.prior_state.resources().filter(|(addr, _)| addr.resource.is_managed()) {
        for whole in wholes(&addr.instance(InstanceKey::None)) {
            *stored.entry(whole).or_default() += resource.instances.len();
        }
    }
    for whole in moves.iter().flat_map(|it| wholes(&it.to)) {
        *arriving.entry(whole).or_default() += 1;
    }
    let instances: HashSet<_> = plan.evaluated.modules.iter().collect();
    let choices: Vec<_> = moves.iter().map(|it| wider(config, &instances, it)).collect();
    let mut votes = BTreeMap::<&Statement, usize>::new();
    for statement in choices.iter().flatten() {
        *votes.entry(statement).or_default() += 1;
    }
    let is_whole = |statement: &&Statement| {
        let Statement { from, to } = statement;
        let count = votes.get(statement);
        stored.get(from) == count && arriving.get(to) == count && !stored.contains_key(to)
    };
    let statements = moves.iter().zip(&choices).map(|(it, wider)| {
        let single = || Statement { from: Target::Instance(it.from.clone()), to: Target::Instance(it.to.clone()) };
        wider.iter().find(is_whole).cloned().unwrap_or_else(single)
    });
    statements.collect::<BTreeSet<_>>().into_iter().collect()
}

/// Whether it moves a whole block or call that is no longer declared, which is right whatever the keys are.
pub(super) fn holds_anywhere(config: &Config, Statement { from, to }: &Statement) -> bool {
    let is_unkeyed = |target: &Target| target.module().steps().last().is_none_or(|step| step.key.is_none());
    match from {
        Target::Instance(_) => false,
        Target::Resource(addr) => config.resource(&addr.block()).is_none(),
        Target::Module(module) => config.call(&module.path()).is_none() && is_unkeyed(from) && is_unkeyed(to),
    }
}

/// The resource, and each module instance and call, that an instance lies in.
fn wholes(addr: &InstanceAddr) -> impl Iterator<Item = Target> + use<> {
    let steps = addr.module.steps();
    let modules =
        (1..=steps.len()).flat_map(|end| [without_key(&steps[..end]), steps[..end].iter().cloned().collect()]);
    let mut wholes: Vec<_> = modules.map(Target::Module).chain([Target::Resource(addr.resource_addr())]).collect();
    wholes.dedup();
    wholes.into_iter()
}

fn without_key(steps: &[ModuleStep]) -> ModuleInstance {
    let mut steps = steps.to_vec();
    if let Some(last) = steps.last_mut() {
        last.key = InstanceKey::None;
    }
    steps.into_iter().collect()
}

/// The statements about something undeclared that would make this move among others, widest first.
fn wider(config: &Config, declared: &HashSet<&ModuleInstance>, Move { from, to, .. }: &Move) -> Vec<Statement> {
    if from.key != to.key {
        return Vec::new();
    }
    let old = from.module.steps();
    let new = to.module.steps();
    let shared = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    let old = &old[..old.len() - shared];
    let new = &new[..new.len() - shared];
    let mut statements = Vec::new();
    if from.resource == to.resource
        && let Some((old_last, new_last)) = old.last().zip(new.last())
    {
        let (old_instance, new_instance): (ModuleInstance, _) =
            (old.iter().cloned().collect(), new.iter().cloned().collect());
        if old_last.key == new_last.key && config.call(&old_instance.path()).is_none() {
            statements.push(Statement { from: Target::Module(without_key(old)), to: Target::Module(without_key(new)) });
        }
        if !(declared.contains(&old_instance) || (old_last.key.is_none() && new_last.key.is_none())) {
            statements.push(Statement { from: Target::Module(old_instance), to: Target::Module(new_instance) });
        }
    }
    let block: BlockAddr = from.block();
    if config.resource(&block).is_none() || !declared.contains(&from.module) {
        statements
            .push(Statement { from: Target::Resource(from.resource_addr()), to: Target::Resource(to.resource_addr()) });
    }
    statements
}
