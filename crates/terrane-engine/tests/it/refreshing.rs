//! How stored objects are read: early, widely or hardly at all, and with the same plan.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use terrane_engine::{Action, Change, Engine, Plan};
use terrane_provider::testing::{Failure, Method};

use crate::model::Model;
use crate::properties::{Seed, seeds};
use crate::world::{World, deferred, summary};

const LAYERS: &str = r#"
    resource "test_thing" "low" {
      count = 50
      name  = "low${count.index}"
    }
    module "middle" {
      source = "./middle"
      count  = 50
      name   = "middle${count.index}"
      on     = test_thing.low[count.index].id
    }
    locals { seventh = module.middle[7].id }
    resource "test_thing" "top" {
      name  = "top"
      value = "first of ${local.seventh}"
    }
"#;

fn layers() -> World {
    let mut world = World::new(LAYERS);
    world.write(
        "middle/main.tf",
        "variable \"name\" {}\nvariable \"on\" {}\noutput \"id\" { value = test_thing.it.id }\n\
         resource \"test_thing\" \"it\" {\nname = var.name\nforce_new = var.on\n}",
    );
    world.apply();
    world
}

fn names_called(world: &World, method: Method) -> Vec<String> {
    let calls = world.cloud.take_calls().into_iter().filter(|call| call.method == method);
    let mut names: Vec<_> = calls.map(|call| call.name).collect();
    names.sort();
    names
}

#[test]
fn an_object_is_read_without_waiting_for_what_it_refers_to() {
    let world = layers();
    let (sender, receiver) = mpsc::channel();
    let receiver = Mutex::new(receiver);
    world.cloud.on_call(move |call| match (call.method, &*call.name) {
        (Method::Read, "top") => sender.send(()).unwrap(),
        // The limit only turns a hang into a failure.
        (Method::Read, "low7") => receiver.lock().recv_timeout(Duration::from_secs(60)).unwrap(),
        _ => {}
    });
    assert!(!world.plan().has_changes());
    assert_eq!(names_called(&world, Method::Read).len(), 101);
}

#[test]
fn a_read_that_fails_while_wide_is_tried_again_narrowly() {
    let world = layers();
    let cloud = world.cloud.clone();
    // Ten reads and a plan meet here, so the plan is certain to be wider than the peers'.
    let (meeting, arrivals) = (Barrier::new(11), AtomicUsize::new(0));
    world.cloud.on_call(move |call| {
        let is_held = match call.method {
            Method::Read => call.name.starts_with("middle") && arrivals.fetch_add(1, Ordering::SeqCst) < 10,
            _ => call.method == Method::Plan && call.name == "low49",
        };
        if is_held {
            meeting.wait();
        }
        if call.method == Method::Read && call.name == "middle49" {
            cloud.heal();
        }
    });
    world.cloud.fail(Method::Read, "middle49", Failure::Error);
    assert!(!world.plan().has_changes());
    assert_eq!(names_called(&world, Method::Read).iter().filter(|name| *name == "middle49").count(), 2);
}

#[test]
fn a_given_parallelism_limits_reads_too() {
    let world = layers();
    let (running, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    world.cloud.on_call(move |_| {
        seen.fetch_max(running.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        std::thread::yield_now();
        running.fetch_sub(1, Ordering::SeqCst);
    });
    let engine = Engine { parallelism: 2, widens_reads: false, ..world.engine() };
    assert!(!engine.plan(&world.state, &world.options).plan.has_changes());
    assert!(most.load(Ordering::SeqCst) <= 2);
}

#[test]
fn a_minimal_refresh_costs_what_the_change_costs() {
    let mut world = layers();
    world.options.minimal_refresh = true;
    assert_eq!(world.plan().unread(), Some(101));
    assert_eq!(names_called(&world, Method::Plan).len(), 3, "one for each block");

    world.edit("first of", "second of");
    let plan = world.plan();
    assert_eq!((summary(&plan), plan.unread()), (vec!["Update test_thing.top".to_owned()], Some(98)));
    assert_eq!(names_called(&world, Method::Read), ["low7", "middle7", "top"]);

    world.cloud.remove("low7");
    world.cloud.remove("low8");
    let expected =
        ["Create test_thing.low[7]", "Update test_thing.top", "DeleteThenCreate module.middle[7].test_thing.it"];
    assert_eq!(summary(&world.plan()), expected);
}

#[test]
fn a_minimal_refresh_reads_what_it_would_destroy_and_sees_an_argument_go() {
    let mut world = World::applied(
        r#"resource "test_thing" "a" {
          count = 4
          name  = "a${count.index}"
          value = count.index == 1 ? "set" : null
        }"#,
    );
    world.options.minimal_refresh = true;
    world.cloud.remove("a3");
    world.edit("count = 4", "count = 3");
    world.edit("\"set\"", "null");
    assert_eq!(summary(&world.plan()), ["Update test_thing.a[1]"]);
    assert_eq!(names_called(&world, Method::Read), ["a1", "a3"]);
}

/// All that a change says, but for the random key of a deposed object.
fn told(change: &Change) -> String {
    format!("{:?}", Change { depose_as: None, ..change.clone() })
}

fn outline(plan: &Plan) -> String {
    let changes: Vec<_> = plan.changes.iter().chain(&plan.drift).map(told).collect();
    format!("{changes:?} {:?} {:?} {:?}", deferred(plan), plan.outputs, plan.prior_state)
}

#[test]
fn a_plan_is_the_same_at_any_width_and_a_minimal_one_plans_nothing_otherwise() {
    let (mut compared, mut spared) = (0, 0);
    for seed in seeds().map(Seed) {
        let mut rng = Rng::with_seed(seed.0 + (7 << 32));
        let mut model = Model::new(&mut rng, 2);
        let is_told = rng.bool();
        let mut world = World { files: model.files(is_told), ..World::default() };
        world.apply();
        for _ in 0..rng.usize(..4) {
            let name = model.any_name(&mut rng);
            match rng.u8(..3) {
                0 => world.cloud.remove(&name),
                1 => world.cloud.drift(&name, "value", "drifted"),
                _ => world.cloud.drift(&name, "force_new", "drifted"),
            }
        }
        (0..rng.usize(1..3)).for_each(|_| model.edit(&mut rng));
        world.files = model.files(is_told);
        let plan_at = |world: &World, parallelism, widens_reads| {
            Engine { parallelism, widens_reads, ..world.engine() }.plan(&world.state, &world.options).plan
        };
        let full = plan_at(&world, 10, true);
        for parallelism in [1, 100] {
            assert_eq!(outline(&plan_at(&world, parallelism, false)), outline(&full));
        }
        world.options.minimal_refresh = true;
        let minimal = plan_at(&world, 10, true);
        spared += minimal.evaluated.unread;
        for change in minimal.changes.iter().filter(|change| change.action != Action::NoOp) {
            // Whether a destroy is held depends on its users, which may be deferred for drift of their own.
            let unheld = |change: &Change| told(&Change { held_by: Vec::new(), ..change.clone() });
            assert_eq!(Some(unheld(change)), full.change(&change.addr).map(unheld));
            compared += 1;
        }
    }
    assert!(compared > 0 && spared > 0);
}

#[test]
fn a_minimal_refresh_reads_what_decides_keys_imports_and_bound_names() {
    let uses = [
        r#"resource "test_thing" "user" { count = test_thing.source["b"].output - local.less }"#,
        "module \"user\" {\nsource = \"./user\"\ncount = test_thing.source[\"b\"].output - local.less\n}",
        r#"resource "test_thing" "user" {
          for_each = toset(["a"])
          value    = join("", [for each in [{ key = "b" }] : "${local.less}${test_thing.source[each.key].output}"])
        }"#,
        r#"resource "test_thing" "user" { count = local.less }
        import {
          for_each = toset(slice(["x"], 0, local.less))
          to       = test_thing.user[0]
          id       = test_thing.source["b"].output
        }"#,
    ];
    for user in uses {
        let mut world = World::new(
            "locals { less = 0 }\nresource \"test_thing\" \"source\" {\nfor_each = toset([\"a\", \"b\"])\nname = each.key\nvalue = 2\n}",
        );
        world.write("user.tf", user);
        world.write("user/main.tf", r#"resource "test_thing" "it" {}"#);
        world.apply();
        world.cloud.add("2", &[("size", terrane_value::Value::number(1))]);
        world.edit("less = 0", "less = 1");
        world.options.minimal_refresh = true;
        world.plan();
        assert!(names_called(&world, Method::Read).contains(&"b".to_owned()), "{user}");
    }
}

#[test]
fn an_object_that_an_early_read_does_not_find_is_looked_for_again_in_its_turn() {
    let world = World::applied(
        r#"
        data "test_lookup" "way" { input = "open" }
        resource "test_thing" "far" {
          name  = "far"
          value = data.test_lookup.way.output
        }
    "#,
    );
    world.cloud.remove("far");
    world.plan();
    assert_eq!(names_called(&world, Method::Read), ["far", "far"]);
}
