//! Seeded sequences of edits, with failures and stops, under which the engine's promises must hold.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use terrane_base::addr::{BlockAddr, InstanceAddr};
use terrane_engine::{Action, Ending, Mode, Plan, Rounds};
use terrane_provider::testing::{Failure, Method};
use terrane_state::{Record, State};

use crate::model::Model;
use crate::world::{World, summary};

/// More seeds can be tried with `TERRANE_SEEDS`.
pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("TERRANE_SEEDS").ok().and_then(|count| count.parse().ok()).unwrap_or(40)
}

/// What a run has done so far.
#[derive(Default)]
struct Trail {
    creates: BTreeMap<InstanceAddr, usize>,
    rounds: usize,
}

impl Trail {
    /// Replays a round's records. An object must not go while one that the round also destroys still depends on it,
    /// nor while a deferred one does, unless it is a replacement that the user was told of.
    fn follow(&mut self, before: &State, plan: &Plan, records: &[Record]) {
        let mut state = plan.prior_state.clone();
        let mut waiting: BTreeSet<_> =
            plan.changes.iter().filter(|it| it.action.destroys()).map(|it| it.addr.clone()).collect();
        let dependencies = |addr| before.object(addr).map_or(&[] as &[BlockAddr], |object| &object.dependencies);
        let is_deferred = |block: &BlockAddr| plan.deferred.iter().any(|deferred| deferred.block == *block);
        for record in records {
            match record {
                Record::Remove { addr } => {
                    let change =
                        plan.changes.iter().find(|change| change.departing() == *addr).expect("a planned destroy");
                    assert!(change.destroys_now(), "{addr} was destroyed unapproved");
                    waiting.remove(&change.addr);
                    let block = addr.instance.block();
                    // Where the state has a dependency both ways round, no order can honour both.
                    let uses = |user| {
                        dependencies(user).contains(&block)
                            && !dependencies(&change.addr).contains(&user.instance.block())
                    };
                    for user in plan.changes.iter().filter(|it| waiting.contains(&it.addr) && uses(&it.addr)) {
                        let is_warned = change.action == Action::DeleteThenCreate && user.is_held();
                        assert!(is_warned, "{addr} was destroyed before {}", user.addr);
                    }
                    let users = state.objects().filter(|(user, object)| {
                        is_deferred(&user.instance.block()) && object.dependencies.contains(&block)
                    });
                    let is_requested = change.reason == Some(terrane_engine::Reason::ReplaceByRequest);
                    assert!(
                        users.count() == 0 || change.action == Action::DeleteThenCreate || is_requested,
                        "{addr} was destroyed under a deferred object"
                    );
                }
                Record::Set { addr, object, .. } if addr.deposed.is_none() && !object.tainted => {
                    let is_new = state.object(addr).is_none_or(|old| old.id() != object.id());
                    *self.creates.entry(addr.instance.clone()).or_default() += usize::from(is_new);
                }
                _ => {}
            }
            state.apply(record);
        }
        self.rounds += 1;
    }
}

/// Applies one round at a time, as a pipeline would, until nothing is left.
fn converge(world: &mut World, model: &Model, rng: &mut Rng, faulty: bool) -> Trail {
    let mut trail = Trail::default();
    for _ in 0..40 {
        let mut planned = world.try_plan();
        if planned.diagnostics.iter().any(|found| found.is_error() && found.code.as_str() == "risky-replacement") {
            let replaced = planned.plan.changes.iter().filter(|change| change.action == Action::DeleteThenCreate);
            world.options.replace = replaced.map(|change| change.addr.instance.clone()).collect();
            planned = world.try_plan();
            world.options.replace.clear();
        }
        assert!(!planned.plan.has_failed(), "{}", planned.diagnostics);
        if faulty && rng.u8(..3) == 0 {
            world.cloud.fail(
                [Method::Create, Method::Update, Method::Delete][rng.usize(..3)],
                &model.any_name(rng),
                Failure::Error,
            );
        }
        // A stop between rounds is a new process, which has only what the state file holds.
        let before = world.state.clone();
        let run = world.run_with(&world.engine(), &planned.plan.clone().into_sound().unwrap(), Rounds::One, 0);
        world.state = serde_json::from_str(&serde_json::to_string(&world.state).unwrap()).unwrap();
        world.cloud.heal();
        assert!(
            run.diagnostics.iter().all(|found| !found.is_error() || found.detail.contains("as the test asked")),
            "{}",
            run.diagnostics
        );
        trail.follow(&before, &planned.plan, &world.records);
        let stored: BTreeSet<_> = world.state.objects().filter_map(|(_, object)| object.id()).collect();
        assert_eq!(stored, world.cloud.objects().into_keys().collect(), "the state and the cloud differ");
        if run.ending == Ending::Finished {
            return trail;
        }
    }
    panic!("the run does not end");
}

/// The state with each id reduced to its object's name.
fn outline(world: &World) -> Vec<String> {
    let ids = world.cloud.objects();
    let plain = |text: String| {
        ids.keys().rev().fold(text, |text, id| {
            ["\"", "\\"].iter().fold(text, |text, end| {
                text.replace(&format!("{id}{end}"), &format!("{}{end}", id.split('-').next().unwrap()))
            })
        })
    };
    let objects = world.state.objects().map(|(addr, object)| {
        format!(
            "{addr} {} {:?} {}",
            object.attributes.as_ref().unwrap().as_str(),
            object.dependencies,
            object.create_before_destroy
        )
    });
    objects
        .chain(world.state.outputs.iter().map(|(name, output)| format!("{name} {}", output.value)))
        .map(plain)
        .collect()
}

pub struct Seed(pub u64);

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {}", self.0);
        }
    }
}

#[test]
fn rounds_end_where_told_keys_would() {
    let mut deepest = 0;
    for seed in seeds().map(Seed) {
        let mut rng = Rng::with_seed(seed.0);
        let mut model = Model::new(&mut rng, 1 + seed.0 as usize % 4);
        let (mut learning, mut told) = (World::default(), World::default());
        for step in 0..4 {
            (0..if step == 0 { 0 } else { rng.usize(1..4) }).for_each(|_| model.edit(&mut rng));
            (learning.files, told.files) = (model.files(false), model.files(true));
            let faulty = rng.bool();
            let trail = converge(&mut learning, &model, &mut rng, faulty);
            assert_eq!(converge(&mut told, &model, &mut rng, false).rounds, 1);
            assert!(trail.creates.values().all(|count| *count <= 1), "made twice: {:?}", trail.creates);
            assert_eq!(outline(&learning), outline(&told));
            assert!(!learning.plan().has_changes(), "{:?}", summary(&learning.plan()));
            deepest = deepest.max(if faulty { 0 } else { trail.rounds });
        }
    }
    assert_eq!(deepest, 5, "four levels of unknown keys take five rounds");
}

#[test]
fn nothing_is_destroyed_before_what_depends_on_it() {
    for seed in seeds().map(Seed) {
        let mut rng = Rng::with_seed(seed.0 + (1 << 32));
        let mut model = Model::new(&mut rng, 2);
        let mut world = World::default();
        for step in 0..6 {
            (0..rng.usize(1..5)).for_each(|_| model.edit(&mut rng));
            world.files = model.files(true);
            world.options.mode = if step == 5 { Mode::Destroy } else { Mode::Normal };
            converge(&mut world, &model, &mut rng, true);
        }
        assert!(world.cloud.names().is_empty() && world.state.is_empty());
    }
}
