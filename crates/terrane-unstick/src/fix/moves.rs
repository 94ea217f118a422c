//! `fix moves`: pairing what a plan destroys with what it creates, and keeping the pairs that a further plan bears out.
//!
//! The search goes in turns. Each pairs the objects of the latest plan, and plans again with those moves made. A move
//! stays if its object is then left alone, or only updated where the pair rests on a name. Any other is dropped, and
//! never tried again. The search ends with a turn that neither drops nor finds a move.

use std::collections::{BTreeMap, HashMap, HashSet};

use terrane_base::addr::InstanceAddr;
use terrane_base::{Code, Diagnostic, Diagnostics, Severity};
use terrane_config::Config;
use terrane_engine::{Action, Change, Plan};

use super::moving::{Move, Moving, Placing};
use super::{Proposal, Trial, Workbench, declined, listed};
use crate::pairing::{Ground, NO_KEY_ARGUMENTS, Pair, Pairing, Shift, Tie};
use crate::rewrite::Edits;

/// A chain through a data source, a deferred block or a provider's own spelling needs one more plan for each such link.
const PLANS: usize = 32;

pub fn moves(bench: &Workbench<'_>, placing: Placing<'_>) -> Result<Proposal, Diagnostics> {
    let config = &*bench.engine.config;
    let baseline = bench.sound_baseline()?;
    let moving = Moving { bench, placing, edits: &Edits::default(), config, plan: baseline };
    let mut search = Search::default();
    let mut trial: Option<Trial> = None;
    for _ in 0..PLANS {
        let plan = trial.as_ref().map_or(baseline, |it| &it.plan);
        let has_dropped = search.drop_unproved(plan);
        if !has_dropped {
            let has_found = search.extend(bench, plan, placing)?;
            if !has_found {
                return search.conclude(&moving, trial);
            }
        }
        trial = if search.moves.is_empty() { None } else { Some(moving.trial(&search.list())?) };
    }
    Err(declined("Too long a chain of moves", format!("After {PLANS} plans, each pair found still leads to more."))
        .help("Write `moved` blocks for the objects that the rest depend on, and run this again.")
        .into())
}

#[derive(Default)]
struct Search {
    /// By where they lead.
    moves: BTreeMap<InstanceAddr, Found>,
    /// The pairs that a plan did not bear out, with what it would do instead.
    refuted: BTreeMap<Ends, &'static str>,
    /// What the last pairing had to leave.
    unresolved: Diagnostics,
    work: usize,
}

struct Found {
    proposed: Move,
    ground: Ground,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Ends {
    from: InstanceAddr,
    to: InstanceAddr,
}

impl Search {
    fn list(&self) -> Vec<Move> {
        self.moves.values().map(|found| found.proposed.clone()).collect()
    }

    /// Says whether it dropped any.
    fn drop_unproved(&mut self, plan: &Plan) -> bool {
        let count = self.moves.len();
        let is_deferred = |addr: &InstanceAddr| plan.defers(&addr.block());
        self.moves.retain(|to, Found { proposed, ground }| {
            let change =
                plan.change(&to.current()).filter(|change| change.moved_from.as_ref() == Some(&proposed.stored));
            let verdict = match change.map(|change| (change.action, change)) {
                Some((Action::NoOp, _)) => return true,
                Some((Action::Update, change)) if *ground == Ground::Name || only_marks_differ(change) => return true,
                Some((Action::Update, _)) => "it would be changed",
                Some((action, _)) if action.is_replace() => "it would be replaced",
                None if is_deferred(to) => "it would wait for a later round",
                _ => "the move would not take place",
            };
            self.refuted.insert(Ends { from: proposed.from.clone(), to: to.clone() }, verdict);
            false
        });
        self.moves.len() < count
    }

    /// Says whether it found any more.
    fn extend(&mut self, bench: &Workbench<'_>, plan: &Plan, placing: Placing<'_>) -> Result<bool, Diagnostics> {
        self.unresolved = Diagnostics::new();
        if !plan.changes.iter().any(|it| it.action.destroys()) {
            return Ok(false);
        }
        let mut pairing = Pairing::of_changes(bench.engine, plan, |it| !self.moves.contains_key(&it.addr.instance));
        pairing.solve(&bench.options.variables, NO_KEY_ARGUMENTS)?;
        self.work += pairing.work;
        let config = &*bench.engine.config;
        let is_new = |it: &Pair<'_>| {
            let Move { from, to, .. } = Move::of(it.from, it.to.addr.instance.clone());
            !self.refuted.contains_key(&Ends { from, to })
        };
        let (found, stuck) = possible(pairing.pairs().into_iter().filter(is_new).collect(), placing);
        for tie in &pairing.ties {
            if tie.old.iter().any(|it| it.action.destroys()) {
                self.unresolved.push(equal_candidates(config, tie));
            }
        }
        self.unresolved.extend(in_use(config, stuck, placing));
        for pair in &found {
            let to = &pair.to.addr.instance;
            self.moves.insert(to.clone(), Found { proposed: Move::of(pair.from, to.clone()), ground: pair.ground });
        }
        Ok(!found.is_empty())
    }

    fn conclude(mut self, moving: &Moving<'_>, trial: Option<Trial>) -> Result<Proposal, Diagnostics> {
        let sources: HashSet<_> = self.moves.values().map(|found| &found.proposed.from).collect();
        let refuted = self
            .refuted
            .iter()
            .filter(|(Ends { from, to }, _)| !sources.contains(from) && !self.moves.contains_key(to));
        if let Some((Ends { to, .. }, _)) = refuted.clone().next() {
            let lines = listed(refuted.map(|(Ends { from, to }, verdict)| format!("{from} to {to}: {verdict}")));
            self.unresolved.push(
                declined("Moves that a plan does not bear out", format!("These look alike, but are not moved:{lines}"))
                    .or_at(moving.config.resource(&to.block()).map(|block| &block.span))
                    .help("If one is the same object, write its `moved` block by hand, and read the plan."),
            );
        }
        let Some(trial) = trial else {
            return if self.unresolved.is_empty() { Ok(unpaired(moving.plan)) } else { Err(self.unresolved) };
        };
        let unpaired = unpaired(&trial.plan).notes;
        let mut proposal = moving.prove(trial, &self.list(), |_| false, |_| false)?;
        self.unresolved.iter_mut().for_each(|it| it.severity = Severity::Warning);
        proposal.notes.extend(if self.unresolved.is_empty() { unpaired } else { self.unresolved });
        Ok(Proposal { work: self.work, ..proposal })
    }
}

fn only_marks_differ(change: &Change) -> bool {
    change.before.known_equal(&change.after) == Some(true)
}

/// Splits off the pairs that cannot be made. A `moved` block needs a source that is no longer declared and an empty
/// target. In the state, the target may also be one whose object moves too.
fn possible<'p>(pairs: Vec<Pair<'p>>, placing: Placing<'_>) -> (Vec<Pair<'p>>, Vec<Pair<'p>>) {
    if !matches!(placing, Placing::InState) {
        return pairs.into_iter().partition(|it| it.from.action == Action::Delete && it.to.action == Action::Create);
    }
    let sources: HashMap<_, _> = pairs.iter().map(|it| (&it.to.addr, &it.from.addr)).collect();
    let leaving: HashSet<_> = sources.values().collect();
    let mut blocked = HashSet::new();
    for pair in pairs.iter().filter(|it| it.to.action != Action::Create && !leaving.contains(&&it.to.addr)) {
        blocked.extend(std::iter::successors(Some(&pair.to.addr), |to| sources.get(to).copied()).cloned());
    }
    pairs.into_iter().partition(|it| !blocked.contains(&it.to.addr))
}

fn equal_candidates(config: &Config, Tie { old, new }: &Tie<'_>) -> Diagnostic {
    let stays = |it: &Change| if it.action.destroys() { "" } else { " (which stays)" };
    let reason = format!(
        "These objects have the same arguments:{}\nNothing tells which of them, if any, belongs at:{}",
        listed(old.iter().map(|it| format!("{}{}", it.addr, stays(it)))),
        listed(new.iter().map(|it| &it.addr))
    );
    declined("Equal candidates for a move", reason)
        .or_at(new.first().and_then(|it| config.resource(&it.addr.instance.block())).map(|block| &block.span))
        .help("Write the `moved` blocks for these by hand, and run this again for what depends on them.")
}

fn in_use(config: &Config, mut pairs: Vec<Pair<'_>>, placing: Placing<'_>) -> Option<Diagnostic> {
    pairs.retain(|it| it.from.action.destroys());
    let first = pairs.first()?;
    let lines = listed(pairs.iter().map(|it| format!("{} to {}", it.from.addr, it.to.addr)));
    let error = declined("Moves between addresses that are in use", format!("One end of each is still in use:{lines}"));
    Some(match Shift::of(first).and_then(|shift| shift.from.owner(config)) {
        Some((owner, span)) => error.at(span).help(format!("Key the instances by what they are:\n  terrane fix for-each {owner}")),
        None => error
            .or_at(config.resource(&first.to.addr.instance.block()).map(|block| &block.span))
            .help(match placing {
                Placing::InState => "A target holds an object that has nowhere to go. If that is to be destroyed, do so first with `destroy -target`.",
                _ => "Give the new objects addresses of their own. If each target is empty or moves too:\n  terrane fix moves -in-state",
            }),
    })
}

/// Nothing to move, with a word on the destroys that are left.
fn unpaired(plan: &Plan) -> Proposal {
    let lost = plan.changes.iter().filter(|it| it.action == Action::Delete && it.addr.deposed.is_none());
    let lines = listed(lost.map(|it| &it.addr));
    let mut proposal = Proposal::default();
    if !lines.is_empty() {
        proposal.notes.push(
            Diagnostic::warning(Code::FixUnpaired, "Objects with no counterpart")
                .detail(format!("The plan destroys these, and creates nothing with the same arguments or name:{lines}"))
                .help("If one was moved and also edited, write its `moved` block by hand."),
        );
    }
    proposal
}
