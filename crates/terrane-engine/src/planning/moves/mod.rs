//! Applying `moved` blocks, and the moves that adding or removing `count` implies, to a copy of the state.
//!
//! Each stored instance follows the rules hop by hop, each rule at most once, until none matches or its next address is
//! taken. Shifts come last. No object is ever overwritten: one that cannot move stays where it is, with a warning.

mod convert;
mod rules;
mod targeting;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::addr::{BlockAddr, InstanceAddr, InstanceKey, ModuleInstance, Target};
use terrane_base::{Code, Diagnostic, Diagnostics};
use terrane_state::{Object, State};

use super::blocks::Blocks;
use super::{Lessons, Task};
use crate::deferral::{Cause, Deferral};
use crate::walk::{Purpose, Walk};
use crate::{Engine, Move};
use rules::{Hop, RuleId, Rules};
pub(super) use targeting::{beside_targets, is_refused};

#[derive(Default)]
pub(super) struct Moves<'c> {
    rules: Rules<'c>,
    /// For each instance that moved, where it was.
    origins: FxHashMap<InstanceAddr, InstanceAddr>,
    departures: BTreeSet<Departure>,
    /// The moves that wait for a later round.
    pub postponed: Vec<Move>,
    /// The moves that wait for a plan which does not leave them out.
    pub untargeted: Vec<Move>,
    /// By the block that waits for the move into it.
    waiting: FxHashMap<BlockAddr, Departure>,
}

/// Instances leaving one block for another.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Departure {
    from: BlockAddr,
    /// The one that takes them out of the block.
    rule: RuleId,
    /// Where they end.
    to: BlockAddr,
}

impl<'c> Moves<'c> {
    /// The state after the moves. Those that the lessons name are put off.
    pub fn apply(
        engine: &'c Engine,
        task: Task<'_>,
        lessons: &Lessons,
        diagnostics: &mut Diagnostics,
    ) -> (State, Self) {
        let mut moved = task.state.clone();
        let mut moves = Self::default();
        if task.purpose.makes_plan() {
            moves.rules = Rules::new(&engine.config, diagnostics);
            if !diagnostics.has_errors() {
                moves.follow_rules(engine, task, lessons, &mut moved, diagnostics);
            }
        }
        moves.shift(&mut moved, &task.options.shifts);
        if task.purpose == Purpose::PlanDestroy && !task.options.classic {
            moves.add_new_names(&mut moved);
        }
        (moved, moves)
    }

    fn follow_rules(
        &mut self,
        engine: &Engine,
        task: Task<'_>,
        lessons: &Lessons,
        moved: &mut State,
        diagnostics: &mut Diagnostics,
    ) {
        let state = task.state;
        let waiting = &lessons.waiting_moves;
        self.waiting = waiting.iter().map(|departure| (departure.to.clone(), departure.clone())).collect();
        let suspended: FxHashSet<_> = waiting.iter().map(|departure| (&departure.from, departure.rule)).collect();
        let occupied: FxHashSet<&ModuleInstance> = state.resources().map(|(addr, _)| &addr.module).collect();
        // In the peers, one object in the module or resource that a rule names keeps all the others from moving there.
        let is_taken = |hop: &Hop| match &hop.claims {
            _ if !task.options.classic => state.instance(&hop.to).is_some(),
            Target::Module(module) => occupied.contains(module),
            Target::Resource(resource) => state.resource(resource).is_some(),
            Target::Instance(instance) => state.instance(instance).is_some(),
        };
        for (from, _) in state.instances().filter(|(addr, _)| addr.resource.is_managed()) {
            let mut at = from.clone();
            let mut used = Vec::new();
            while let Some(hop) = self.rules.next(&at, &used).or_else(|| self.rules.implied(&engine.config, &at, &used))
            {
                if hop.rule.is_some_and(|rule| suspended.contains(&(&at.block(), rule))) {
                    self.postponed.push(Move { from: at.clone(), to: hop.to });
                    break;
                }
                if is_taken(&hop) || moved.instance(&hop.to).is_some() {
                    diagnostics.push(self.blocked(&at, &hop));
                    break;
                }
                used.extend(hop.rule);
                at = hop.to;
            }
            if at == from {
                continue;
            }
            if lessons.untargeted.contains(&from) {
                self.untargeted.push(Move { from, to: at });
                continue;
            }
            let has_moved = moved.move_instance(&from, &at);
            if !has_moved {
                continue;
            }
            if let Some(&rule) = used.first()
                && from.block() != at.block()
            {
                self.departures.insert(Departure { from: from.block(), rule, to: at.block() });
            }
            if let Some(&rule) = used.last()
                && let Err(error) = convert::convert(engine, moved, &from, &at)
            {
                diagnostics.push(error.or_at(&self.rules.all[rule].block.span).about(&at));
            }
            self.origins.insert(at, from);
        }
    }

    /// What a destroy takes along, or leaves, goes by stored dependencies, and those still have the old names.
    fn add_new_names(&self, state: &mut State) {
        let mut new_names = FxHashMap::<_, BTreeSet<_>>::default();
        for (to, from) in self.all().filter(|(to, from)| to.block() != from.block()) {
            new_names.entry(from.block()).or_default().insert(to.block());
        }
        let uses_old_name = |object: &Object| object.dependencies.iter().any(|block| new_names.contains_key(block));
        let users: Vec<_> = state.objects().filter(|(_, object)| uses_old_name(object)).map(|(addr, _)| addr).collect();
        for addr in users {
            state.edit_object(&addr, |object| {
                let new = object.dependencies.iter().filter_map(|block| new_names.get(block)).flatten();
                let all: BTreeSet<_> = object.dependencies.iter().chain(new).cloned().collect();
                object.dependencies = all.into_iter().collect();
            });
        }
    }

    fn blocked(&self, from: &InstanceAddr, hop: &Hop) -> Diagnostic {
        Diagnostic::warning(Code::MoveBlocked, "Unresolved resource instance address changes")
            .detail(format!(
                "{from} could not move to {}, because the state already has an object there. It is planned as an orphan.",
                hop.to
            ))
            .or_at(hop.rule.map(|rule| &self.rules.all[rule].block.span))
            .help(
                "If that object must not be destroyed, sort the two out with `terrane state mv` or `terrane state rm` \
                 before applying.",
            )
    }

    /// Moves instances that change places with each other, which no `moved` block can express. Each must lead to an
    /// address that is free, or that another of them leaves.
    fn shift(&mut self, state: &mut State, shifts: &[Move]) {
        let mut under_way = Vec::new();
        for (number, shift) in (1..).zip(shifts) {
            // No configuration and no state file has a negative index.
            let aside = InstanceAddr { key: InstanceKey::Int(-number), ..shift.from.clone() };
            if state.move_instance(&shift.from, &aside) {
                let origin = self.origins.remove(&shift.from).unwrap_or_else(|| shift.from.clone());
                under_way.push((origin, Move { from: aside, to: shift.to.clone() }));
            }
        }
        for (origin, Move { from, to }) in under_way {
            let has_moved = state.move_instance(&from, &to);
            if has_moved && origin != to {
                self.origins.insert(to, origin);
            }
        }
    }

    pub fn origin(&self, addr: &InstanceAddr) -> Option<&InstanceAddr> {
        self.origins.get(addr)
    }

    /// Every move, as where the instance is and where it was.
    pub fn all(&self) -> impl Iterator<Item = (&InstanceAddr, &InstanceAddr)> {
        self.origins.iter()
    }

    pub fn waiting_for(&self, block: &BlockAddr) -> Option<Deferral> {
        let Departure { from, rule, .. } = self.waiting.get(block)?;
        let cause = Cause::Move { from: from.to_string(), at: (&self.rules.all[*rule].block.span).into() };
        Some(Deferral { cause, source: from.to_string(), withholds: true })
    }

    /// The moves that were made out of a block that may turn out to declare those instances still.
    pub fn that_must_wait(&self, walk: &Walk<'_>, blocks: &Blocks) -> Vec<Departure> {
        let has_unknown_keys = |block: &BlockAddr| {
            let Some(resource) = walk.graph.block(block) else { return false };
            let Some(plan) = blocks.get(resource.node) else { return false };
            let has_known_modules = walk.frames(resource.module).is_none_or(|frames| frames.are_known());
            plan.deferred.is_some() && !(plan.keys.are_known() && has_known_modules)
        };
        self.departures.iter().filter(|departure| has_unknown_keys(&departure.from)).cloned().collect()
    }

    pub fn check_sources(&self, walk: &Walk<'_>, blocks: &Blocks) -> Diagnostics {
        self.rules.all.iter().filter_map(|rule| rule.still_declared(walk, blocks)).collect()
    }
}
