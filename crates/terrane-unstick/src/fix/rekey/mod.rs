//! What `fix for-each` and `fix keys` share: giving the instances of blocks other keys, and moving their objects along.
//!
//! Each fix picks new keys by evaluating candidates against the stored objects, and edits the block and every reference
//! to it. [`Rekeying`] then plans the edits alone, to learn where the objects are, and once more with the moves. Every
//! value is meant to stay as it was, so an object that the baseline leaves alone must still be left alone.

mod elements;
mod for_each;
mod keys;
mod sites;

use std::collections::HashMap;

pub use for_each::for_each;
pub use keys::keys;
use terrane_analysis::{ModuleView, ObjectChooser};
use terrane_base::addr::{InstanceAddr, InstanceKey, ModuleInstance};
use terrane_base::{Code, Diagnostic, Diagnostics, Name, SourceFile};
use terrane_engine::{Action, Change, Engine, Plan};
use terrane_syntax::parse_expression;
use terrane_value::Value;

use super::moving::{Move, Moving, Placing};
use super::proof::{by_stored_addr, fate};
use super::subject::{Slot, Subject};
use super::workbench::stored_addr;
use super::{Proposal, Trial, Workbench, declined, listed};
use crate::rewrite::Edits;

/// The new key of each instance.
type KeyMap = HashMap<Slot, Name>;

/// Every instance of the subject's module, with the objects as they are now.
struct ModuleScopes<'a>(Vec<(&'a ModuleInstance, ModuleView<'a>)>);

impl ModuleScopes<'_> {
    fn visit<T>(
        bench: &Workbench<'_>,
        subject: &Subject<'_>,
        work: impl FnOnce(&ModuleScopes<'_>) -> Result<T, Diagnostics>,
    ) -> Result<T, Diagnostics> {
        terrane_analysis::rehearse(
            bench.engine,
            bench.sound_baseline()?,
            &bench.options.variables,
            &mut StoredObjects,
            |all| {
                let own = all.iter().filter(|it| subject.paths.contains(it.path()));
                work(&ModuleScopes(own.filter_map(|it| Some((it.instance()?, *it))).collect()))
            },
        )?
    }

    /// The value of an expression in each instance of the module where it has one.
    fn values(&self, text: &str) -> Vec<(&ModuleInstance, Value)> {
        let Ok(expr) = parse_expression(&SourceFile::new("", format!("(\n{text}\n)"))) else { return Vec::new() };
        self.0.iter().filter_map(|(addr, at)| Some((*addr, at.value(&expr)?))).collect()
    }
}

struct StoredObjects;

impl ObjectChooser<'_> for StoredObjects {
    fn object(&self, change: &Change) -> Option<Value> {
        let is_stored = change.addr.instance.resource.is_managed() && !change.before.is_null();
        Some(if is_stored { &change.before } else { &change.after }.clone())
    }
}

/// Whether a first plan would know the subject's keys after these edits.
fn has_known_keys_after(bench: &Workbench<'_>, subject: &Subject<'_>, edits: &Edits) -> Result<bool, Diagnostics> {
    let config = edits.finish(&bench.engine.config)?.load(&bench.engine.config)?;
    subject.has_known_keys(&Engine { config: config.into(), ..bench.engine.clone() }, &bench.options.variables)
}

/// Edits that change the keys of some blocks of one module, all in the same way.
struct Rekeying<'a> {
    bench: &'a Workbench<'a>,
    subjects: &'a [Subject<'a>],
    edits: Edits,
    without_moves: Trial,
}

/// The edits with the moves that go with them.
struct MovedTrial {
    trial: Trial,
    moves: Vec<Move>,
}

impl<'a> Rekeying<'a> {
    /// `declared` has the new key of each instance that the configuration declares now.
    fn new(
        bench: &'a Workbench<'a>,
        subjects: &'a [Subject<'a>],
        mut edits: Edits,
        declared: &KeyMap,
    ) -> Result<Self, Diagnostics> {
        for import in &bench.engine.config.root().imports {
            let addr = import.to.span.text().parse::<InstanceAddr>().ok();
            if let Some(to) = addr.and_then(|addr| rekeyed(subjects, declared, &addr)) {
                edits.replace(&import.to.span, to.to_string());
            }
        }
        let without_moves = bench.trial(edits.finish(&bench.engine.config)?)?;
        Ok(Self { bench, subjects, edits, without_moves })
    }

    fn slot(&self, addr: &InstanceAddr) -> Option<Slot> {
        self.subjects.iter().find_map(|it| it.slot(addr))
    }

    fn moving(&self, placing: Placing<'a>) -> Moving<'_> {
        let Trial { engine, plan, .. } = &self.without_moves;
        Moving { bench: self.bench, placing, edits: &self.edits, config: &engine.config, plan }
    }

    /// Moves the stored objects to their new keys, and plans the result.
    fn trial(&self, placing: Placing<'a>, keys: &KeyMap) -> Result<MovedTrial, Diagnostics> {
        let plan = &self.without_moves.plan;
        let stored = plan.prior_state.instances().map(|(addr, _)| addr).filter(|addr| addr.resource.is_managed());
        let mut moves = Vec::new();
        for from in stored {
            let Some(to) = rekeyed(self.subjects, keys, &from) else { continue };
            let change = plan.change(&from.current());
            if to == from || change.is_some_and(|it| it.importing.is_some()) {
                continue;
            }
            let stored = change.map_or_else(|| from.clone(), |it| stored_addr(it).instance);
            moves.push(Move { stored, from, to });
        }
        Ok(MovedTrial { trial: self.moving(placing).trial(&moves)?, moves })
    }

    fn prove(
        &self,
        placing: Placing<'a>,
        MovedTrial { trial, moves }: MovedTrial,
        is_meant: impl Fn(&Change) -> bool,
    ) -> Result<Proposal, Diagnostics> {
        self.moving(placing).prove(trial, &moves, is_meant, |addr| self.slot(addr).is_some())
    }

    /// For edits that keep every value: what the plan left alone before, it must leave alone. Gives a warning of
    /// outputs that change, as one that shows the keys does.
    fn check_unchanged(&self, plan: &Plan) -> Result<Option<Diagnostic>, Diagnostics> {
        let baseline = &self.bench.baseline().plan;
        let earlier = by_stored_addr(baseline);
        let was_quiet =
            |change: &&Change| earlier.get(&stored_addr(change)).is_some_and(|it| it.action == Action::NoOp);
        let changed = plan.changes.iter().filter(|it| it.action == Action::Update || it.action.destroys());
        let lines = listed(changed.filter(was_quiet).map(fate));
        if !lines.is_empty() {
            return Err(declined(
                "The fix would change objects",
                format!("With the new keys, a plan would do this:{lines}"),
            )
            .at(self.subjects[0].span)
            .help("Those use the old keys, or their order. Make them use the values instead, and run this again.")
            .into());
        }
        let is_quiet = |plan: &Plan, name: &Name| plan.outputs.get(name).is_some_and(|it| it.action == Action::NoOp);
        let lines = listed(plan.outputs.keys().filter(|name| is_quiet(baseline, name) && !is_quiet(plan, name)));
        if lines.is_empty() {
            return Ok(None);
        }
        Ok(Some(
            Diagnostic::warning(Code::FixOutputs, "Outputs change with the keys")
                .detail(format!("These show the keys, or follow their order:{lines}"))
                .help("Check what reads them before you apply."),
        ))
    }
}

fn rekeyed(subjects: &[Subject<'_>], keys: &KeyMap, addr: &InstanceAddr) -> Option<InstanceAddr> {
    subjects.iter().find_map(|it| Some(it.with_key(addr, InstanceKey::Str(keys.get(&it.slot(addr)?)?.clone()))))
}

/// The new key for one that is written as a literal, if it is the same in every instance of the module.
fn literal_key<'k>(keys: &'k KeyMap, old: &InstanceKey) -> Option<&'k Name> {
    let mut found = keys.iter().filter(|(slot, _)| slot.key == *old).map(|(_, new)| new);
    let first = found.next()?;
    if found.all(|other| other == first) { Some(first) } else { None }
}
