//! Seeded runs of a round a command, with edits, taints, drifts and kills between and during the commands.
//!
//! However they are disturbed, once a command reports that the run is finished, a fresh plan is empty and no object
//! exists twice.

use std::collections::BTreeSet;
use std::path::Path;

use fastrand::Rng;
use terrane_base::Diagnostic;
use terrane_engine::{Action, Ending, HazardCode, ImportRequest, Plan, Rounds, SoundPlan};
use terrane_provider::testing::{Failure, Method};
use terrane_state::{MemoryRecorder, Record, Recorder, State, Ticket};

use crate::model::Model;
use crate::properties::{Seed, seeds};
use crate::world::{Patience, World, summary};

/// A run that dies before it can write what comes after its last operation.
struct Dying(MemoryRecorder);

impl Recorder for Dying {
    fn append(&self, record: Record) -> Ticket {
        match record {
            Record::Unfinished(_) | Record::OwedReplacements(_) | Record::LastChanges(_) => Ticket::default(),
            record => self.0.append(record),
        }
    }

    fn wait(&self, ticket: Ticket) -> Result<(), Diagnostic> {
        self.0.wait(ticket)
    }

    fn state(&self) -> State {
        self.0.state()
    }

    fn replace(&self, state: State) -> Result<(), Diagnostic> {
        self.0.replace(state)
    }

    fn checkpoint(&self) -> Result<(), Diagnostic> {
        Ok(())
    }

    fn health(&self) -> Result<(), Diagnostic> {
        Ok(())
    }
}

struct Trial<'a> {
    world: World,
    model: Model,
    rng: Rng,
    /// A file that the configuration reads, with the names of a `count`.
    list: &'a Path,
    doubts_met: usize,
}

impl Trial<'_> {
    fn write_configuration(&mut self) {
        self.world.files = self.model.files(false);
        let listed = format!(
            "locals {{ listed = jsondecode(file({:?})) }}\nresource \"test_thing\" \"listed\" {{\n\
             count = length(local.listed)\nname = local.listed[count.index]\nforce_new = local.listed[count.index]\n}}",
            self.list
        );
        self.world.write("listed.tf", &listed);
    }

    fn write_list(&mut self) {
        let mut names: Vec<_> = ["amy", "ann", "bob", "cy"].into_iter().filter(|_| self.rng.bool()).collect();
        self.rng.shuffle(&mut names);
        std::fs::write(self.list, format!("{names:?}")).unwrap();
    }

    fn disturb(&mut self) {
        let name = self.model.any_name(&mut self.rng);
        match self.rng.u8(..6) {
            0 => {
                self.model.edit(&mut self.rng);
                self.write_configuration();
            }
            1 => self.write_list(),
            2 => {
                let stored: Vec<_> = self.world.state.objects().map(|(addr, _)| addr).collect();
                if let Some(addr) = self.rng.choice(stored) {
                    self.world.state.edit_object(&addr, |object| object.tainted = true);
                }
            }
            3 => self.world.cloud.drift(&name, "value", format!("drift{}", self.rng.u64(..))),
            4 => self.world.cloud.remove(&name),
            _ => {}
        }
    }

    /// A plan with no error and no hazard, got by doing what each advises.
    fn plan(&mut self) -> SoundPlan {
        for _ in 0..10 {
            let planned = self.world.try_plan();
            if planned.diagnostics.iter().any(|found| found.is_error() && found.code.as_str() == "risky-replacement") {
                let replaced = planned.plan.changes.iter().filter(|change| change.action == Action::DeleteThenCreate);
                self.world.options.replace = replaced.map(|change| change.addr.instance.clone()).collect();
                self.world.options.restart = true;
                continue;
            }
            assert!(!planned.plan.has_failed(), "{}", planned.diagnostics);
            if planned.plan.hazards.is_empty() {
                self.world.options = Default::default();
                return planned.plan.into_sound().unwrap();
            }
            self.settle_doubts(&planned.plan);
        }
        panic!("the advice leads nowhere");
    }

    fn settle_doubts(&mut self, plan: &Plan) {
        for hazard in plan.hazards.iter() {
            assert_eq!(hazard.code, HazardCode::InDoubt, "{hazard:?}");
            self.doubts_met += 1;
        }
        self.clear_away_untracked();
        self.world.state.notes.in_doubt.retain(|addr, _| plan.hazards.iter().all(|it| it.address != addr.instance));
    }

    /// Imports each untracked object whose address is free, and deletes the others by hand.
    fn clear_away_untracked(&mut self) {
        let tracked: BTreeSet<_> = self.world.state.objects().filter_map(|(_, object)| object.id()).collect();
        let doubted: Vec<_> = self.world.state.notes.in_doubt.keys().map(|addr| addr.instance.clone()).collect();
        for (id, object) in self.world.cloud.objects().into_iter().filter(|(id, _)| !tracked.contains(id)) {
            let name = object.get("name").and_then(|name| name.as_str()).unwrap();
            let is_its_address = |addr: &&terrane_base::addr::InstanceAddr| {
                name.starts_with(&*addr.resource.name)
                    && addr.to_string().contains(&format!("\"{}\"", &name[name.len() - 1..]))
            };
            let imported = doubted.iter().find(is_its_address).and_then(|addr| {
                let request = ImportRequest { addr: addr.clone(), id: id.clone() };
                self.world.engine().import(&self.world.state, &Default::default(), &request).0
            });
            match imported {
                Some(state) => self.world.state = state,
                None => self.world.cloud.remove_by_id(&id),
            }
        }
    }

    fn apply_and_die(&mut self, plan: &SoundPlan) {
        let method = [Method::Create, Method::Create, Method::Update, Method::Delete][self.rng.usize(..4)];
        let (engine, name) = (self.world.engine(), self.model.any_name(&mut self.rng));
        let stop = engine.stop.clone();
        self.world.cloud.fail(method, &name, Failure::Crash);
        self.world.cloud.on_call(move |call| {
            if call.method == method && call.name == name {
                stop.request();
            }
        });
        let recorder = Dying(MemoryRecorder::new(self.world.state.clone()));
        engine.run(plan, &self.world.options, Rounds::One, &recorder, &mut Patience(0));
        self.world.cloud.heal();
        self.world.state = recorder.state();
        self.world.state.notes.abandon_in_flight();
    }

    fn finish_run(&mut self) {
        for command in 0..40 {
            let is_disturbed = command < 6;
            if is_disturbed {
                self.disturb();
            }
            let plan = self.plan();
            if is_disturbed && self.rng.u8(..3) == 0 {
                self.apply_and_die(&plan);
                continue;
            }
            let rounds = if plan.round.stalled < 3 { Rounds::One } else { Rounds::Converge };
            let run = self.world.run_with(&self.world.engine(), &plan, rounds, 0);
            let is_foreseen = |found: &Diagnostic| {
                rounds == Rounds::Converge && ["hazard", "risky-replacement"].contains(&found.code.as_str())
            };
            assert!(run.diagnostics.iter().all(|found| !found.is_error() || is_foreseen(found)), "{}", run.diagnostics);
            self.world.state = serde_json::from_str(&serde_json::to_string(&self.world.state).unwrap()).unwrap();
            if run.ending == Ending::Finished {
                return;
            }
        }
        panic!("the run does not end");
    }
}

#[test]
fn a_finished_run_leaves_nothing_to_do_and_nothing_twice() {
    let folder = tempfile::tempdir().unwrap();
    let list = &folder.path().join("list.json");
    let mut doubts_met = 0;
    for seed in seeds().map(Seed) {
        let mut rng = Rng::with_seed(seed.0 + (2 << 32));
        let model = Model::new(&mut rng, 1 + seed.0 as usize % 3);
        let mut trial = Trial { world: World::default(), model, rng, list, doubts_met: 0 };
        trial.write_list();
        trial.write_configuration();
        for _ in 0..3 {
            trial.finish_run();
            let fresh = trial.world.plan();
            assert!(!fresh.has_changes(), "{:?}", summary(&fresh));
            // A create in doubt whose block an edit then removed is on record, and nothing has made it again.
            if !trial.world.state.notes.in_doubt.is_empty() {
                let names = trial.world.cloud.names();
                assert_eq!(names.iter().collect::<BTreeSet<_>>().len(), names.len(), "{names:?}");
                trial.world.state.notes.in_doubt.clear();
                trial.clear_away_untracked();
            }
            let stored: BTreeSet<_> = trial.world.state.objects().filter_map(|(_, object)| object.id()).collect();
            assert_eq!(stored, trial.world.cloud.objects().into_keys().collect(), "the state and the cloud differ");
            let names = trial.world.cloud.names();
            assert_eq!(names.iter().collect::<BTreeSet<_>>().len(), names.len(), "{names:?}");
            trial.model.edit(&mut trial.rng);
            trial.write_configuration();
        }
        doubts_met += trial.doubts_met;
    }
    assert!(doubts_met > 0, "no kill fell on a create");
}
