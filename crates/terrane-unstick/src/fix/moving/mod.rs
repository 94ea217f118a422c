//! Making moves, by `moved` blocks in the root module or in the state, and proving them.
//!
//! Every workspace sees `moved` blocks, though they were learnt from one state. So unless they only rename whole
//! blocks, each other workspace is planned with them too. Moves in the state touch no other workspace.

mod statements;
mod workspaces;

use std::collections::{BTreeSet, HashMap};

use terrane_base::addr::{BlockAddr, InstanceAddr, InstanceKey};
use terrane_base::{Code, Diagnostic, Diagnostics, Name, quote};
use terrane_config::Config;
use terrane_engine::{Change, Plan};
use terrane_state::State;

use self::statements::Statement;
use super::proof::tally;
use super::workbench::{plan_unguarded, stored_addr};
use super::{Proposal, Trial, Workbench, declined};
use crate::rewrite::Edits;

const FILE: &str = "moved.tf";

/// Reads the states of the other workspaces.
pub type OtherStates<'a> = &'a dyn Fn() -> Result<Vec<(Name, State)>, Diagnostic>;

#[derive(Clone, Copy)]
pub enum Placing<'a> {
    /// `moved` blocks, which every workspace sees.
    Blocks(OtherStates<'a>),
    InState,
}

#[derive(Clone)]
pub(super) struct Move {
    /// Where the stored state has the object.
    pub stored: InstanceAddr,
    /// Where the user's own `moved` blocks take it.
    pub from: InstanceAddr,
    pub to: InstanceAddr,
}

impl Move {
    pub fn of(change: &Change, to: InstanceAddr) -> Self {
        let stored = stored_addr(change).instance;
        let now = &change.addr.instance;
        // The move that adding or removing `count` implies is not made once a `moved` block names the object.
        let from = if is_implied(&stored, now) { &stored } else { now }.clone();
        Self { stored, from, to }
    }
}

fn is_implied(old: &InstanceAddr, new: &InstanceAddr) -> bool {
    let is_first = |key: &InstanceKey| matches!(key, InstanceKey::None | InstanceKey::Int(0));
    let steps = old.module.steps().iter().zip(new.module.steps()).map(|(old, new)| (&old.key, &new.key));
    let mut keys = steps.chain([(&old.key, &new.key)]);
    old.block() == new.block() && keys.all(|(old, new)| old == new || (is_first(old) && is_first(new)))
}

pub(super) struct Moving<'a> {
    pub bench: &'a Workbench<'a>,
    pub placing: Placing<'a>,
    /// The edits that the moves go with, their result, and its plan without the moves.
    pub edits: &'a Edits,
    pub config: &'a Config,
    pub plan: &'a Plan,
}

impl Moving<'_> {
    pub fn trial(&self, moves: &[Move]) -> Result<Trial, Diagnostics> {
        let bench = self.bench;
        let mut edits = self.edits.clone();
        if let Placing::InState = self.placing {
            let (state, options) = bench.starting_point();
            let state = moved(state, moves)?;
            return bench.trial_by(edits.finish(&bench.engine.config)?, |engine| {
                let mut planned = plan_unguarded(engine, &state, &options);
                let origins: HashMap<_, _> = moves.iter().map(|it| (&it.to, &it.stored)).collect();
                for change in &mut planned.plan.changes {
                    let origin = origins.get(&stored_addr(change).instance).map(|&it| it.clone());
                    change.moved_from = origin.or(change.moved_from.take());
                }
                planned
            });
        }
        let statements = statements::fewest(self.config, self.plan, moves);
        let blocks: String = statements
            .iter()
            .map(|Statement { from, to }| format!("\nmoved {{\n  from = {from}\n  to   = {to}\n}}\n"))
            .collect();
        if !blocks.is_empty() {
            let workspace = quote(&bench.engine.workspace);
            edits.append(
                FILE,
                &format!("# Learnt from the state of the workspace {workspace}, and true of that state only.{blocks}"),
            );
        }
        bench.trial(edits.finish(&bench.engine.config)?)
    }

    /// `is_meant` picks destroys that are the user's own doing, and `is_rekeyed` the instances whose keys the edits
    /// change.
    pub fn prove(
        &self,
        trial: Trial,
        moves: &[Move],
        is_meant: impl Fn(&Change) -> bool,
        is_rekeyed: impl Fn(&InstanceAddr) -> bool,
    ) -> Result<Proposal, Diagnostics> {
        self.bench.check_losses(&trial.plan, is_meant)?;
        let mut proposal = Proposal { tally: tally(&trial.plan), ..Proposal::default() };
        match self.placing {
            Placing::InState if moves.is_empty() => {}
            Placing::InState => proposal.state = Some(moved(self.bench.state, moves)?),
            Placing::Blocks(others) => {
                let statements = statements::fewest(self.config, self.plan, moves);
                if !self.edits.is_empty() || !statements.iter().all(|it| statements::holds_anywhere(self.config, it)) {
                    let sources: BTreeSet<_> = moves.iter().map(|it| it.stored.block()).collect();
                    for (name, state) in others()? {
                        workspaces::check(self.bench, &trial, &name, &state, &sources, &is_rekeyed)?;
                    }
                }
            }
        }
        if matches!(self.placing, Placing::InState) && !trial.rewrite.is_empty() {
            proposal.notes.push(
                Diagnostic::warning(Code::FixInState, "Other states need the same moves")
                    .detail("The code changes, and no `moved` block goes with it.")
                    .help("In each other state that uses this code, before its next apply:\n  terrane fix moves -in-state -write"),
            );
        }
        let moves = moves.iter().map(|it| (it.stored.clone(), it.to.clone())).collect();
        Ok(Proposal { rewrite: trial.rewrite, moves, ..proposal })
    }
}

/// Objects may change places, so each first steps aside to a name that no block can have.
fn moved(state: &State, moves: &[Move]) -> Result<State, Diagnostic> {
    let mut state = state.clone();
    let aside = |addr: &InstanceAddr| {
        let mut addr = addr.clone();
        addr.resource.name = format!("{} aside", addr.resource.name).into();
        addr
    };
    for it in moves {
        state.move_instance(&it.stored, &aside(&it.stored));
    }
    for it in moves {
        let from = aside(&it.stored);
        let has_arrived = state.move_instance(&from, &it.to);
        if has_arrived {
            continue;
        }
        let has_gone_back = state.move_instance(&from, &it.stored);
        if !has_gone_back && state.instance(&from).is_some() {
            let reason = format!("{} should move to {}, but another object stays there.", it.stored, it.to);
            return Err(declined("The moves collide", reason).help("Move or destroy that object first."));
        }
    }
    rename_dependencies(&mut state, moves);
    Ok(state)
}

/// The order of a later destroy rests on the stored dependencies, so they learn the new names.
fn rename_dependencies(state: &mut State, moves: &[Move]) {
    let mut renamed = HashMap::<BlockAddr, BTreeSet<BlockAddr>>::new();
    for (old, new) in moves.iter().map(|it| (it.stored.block(), it.to.block())).filter(|(old, new)| old != new) {
        renamed.entry(old).or_default().insert(new);
    }
    let remaining: BTreeSet<_> = state.resources().map(|(addr, _)| addr.block()).collect();
    let dependents = state.objects().filter(|(_, it)| it.dependencies.iter().any(|block| renamed.contains_key(block)));
    for addr in dependents.map(|(addr, _)| addr).collect::<Vec<_>>() {
        state.edit_object(&addr, |object| {
            let kept = object.dependencies.iter().filter(|it| !renamed.contains_key(it) || remaining.contains(it));
            let new = object.dependencies.iter().filter_map(|it| renamed.get(it)).flatten();
            let own = addr.instance.block();
            let all: BTreeSet<_> = kept.chain(new).filter(|it| **it != own).cloned().collect();
            object.dependencies = all.into_iter().collect();
        });
    }
}
