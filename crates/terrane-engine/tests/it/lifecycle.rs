//! What is recorded when operations fail, and what is kept secret.

use terrane_engine::{Ending, Rounds};
use terrane_provider::testing::{Failure, Method};
use terrane_state::Record;

use crate::world::{World, summary};

const CHAIN: &str = r#"
    resource "test_thing" "a" { name = "a" }
    resource "test_thing" "b" {
      name  = "b"
      value = test_thing.a.id
    }
"#;

#[test]
fn an_intent_comes_before_each_remote_change() {
    let world = World::applied(CHAIN);
    let kinds = world.records.iter().filter_map(|record| match record {
        Record::Intent { addr, .. } => Some(format!("intent {addr}")),
        Record::Set { addr, .. } => Some(format!("set {addr}")),
        _ => None,
    });
    assert_eq!(
        kinds.collect::<Vec<_>>(),
        ["intent test_thing.a", "set test_thing.a", "intent test_thing.b", "set test_thing.b"]
    );
}

#[test]
fn a_half_made_object_is_kept_tainted() {
    let mut world = World::new(CHAIN);
    world.cloud.fail(Method::Create, "a", Failure::Partial);
    assert_eq!(world.run(Rounds::All).ending, Ending::Failed);
    world.cloud.heal();
    assert_eq!(summary(&world.plan()), ["DeleteThenCreate test_thing.a", "Create test_thing.b"]);
}

#[test]
fn a_create_with_no_answer_stays_in_doubt() {
    let mut world = World::new(CHAIN);
    world.cloud.fail(Method::Create, "b", Failure::Crash);
    world.run(Rounds::All);
    assert_eq!(world.stored(), ["test_thing.a"]);
    assert_eq!(world.state.notes.in_doubt.keys().map(ToString::to_string).collect::<Vec<_>>(), ["test_thing.b"]);
}

#[test]
fn an_interrupt_lets_the_running_operation_end_and_starts_no_other() {
    let mut world = World::new(CHAIN);
    let (engine, plan) = (world.engine(), world.plan());
    let stop = engine.stop.clone();
    world.cloud.on_call(move |call| _ = (call.method == Method::Create).then(|| stop.request()));
    let run = world.run_with(&engine, &plan, Rounds::All, 0);
    assert_eq!((run.diagnostics[0].code.as_str(), world.stored()), ("interrupted", vec!["test_thing.a".to_owned()]));
}

#[test]
fn one_failed_destroy_does_not_leave_its_siblings_destroyed() {
    let mut world =
        World::applied("resource \"test_thing\" \"a\" {\ncount = 2\nname = \"a${count.index}\"\nforce_new = \"1\"\n}");
    world.edit(r#""1""#, r#""2""#);
    world.cloud.fail(Method::Delete, "a0", Failure::Error);
    world.run(Rounds::All);
    assert_eq!(world.cloud.names(), ["a0", "a1"]);
    assert_eq!(summary(&world.plan()), ["DeleteThenCreate test_thing.a[0]"]);
}

#[test]
fn a_failure_in_one_module_instance_does_not_stop_another() {
    let mut world = World::new("module \"m\" {\nsource = \"./m\"\ncount = 2\nn = count.index\n}");
    world.write("m/main.tf", &format!("variable \"n\" {{}}\n{}", CHAIN.replace(r#"= "a""#, r#"= "a${var.n}""#)));
    world.cloud.fail(Method::Create, "a0", Failure::Error);
    world.run(Rounds::All);
    assert_eq!(world.stored(), ["module.m[1].test_thing.a", "module.m[1].test_thing.b"]);
}

#[test]
fn a_final_plan_that_differs_is_not_applied_and_shows_no_secret() {
    let mut world = World::new("resource \"test_thing\" \"a\" {\nname = \"a\"\nvalue = sensitive(\"hunter2\")\n}");
    let (engine, plan) = (world.engine(), world.plan());
    world.cloud.tamper(Method::Plan, "a", "value", "hunter3");
    let run = world.run_with(&engine, &plan, Rounds::All, 0);
    assert!(run.diagnostics.has_errors() && !run.diagnostics.to_string().contains("hunter"), "{}", run.diagnostics);
    assert!(world.cloud.names().is_empty());
}

#[test]
fn a_providers_message_loses_the_secrets_that_it_repeats() {
    let world = World::new(r#"resource "test_thing" "a" { name = sensitive("hunter2") }"#);
    world.cloud.fail(Method::Plan, "hunter2", Failure::Error);
    assert_eq!(world.refusal()[0].detail, "Plan of (sensitive value) failed, as the test asked.");
}

#[test]
fn a_change_of_sensitivity_alone_reaches_no_provider() {
    let mut world = World::applied(CHAIN);
    world.edit(r#"= "b""#, r#"= sensitive("b")"#);
    assert_eq!(summary(&world.plan()), ["Update test_thing.b"]);
    assert!(world.apply().is_empty() && !world.plan().has_changes());
}

#[test]
fn dependencies_that_the_state_has_both_ways_round_still_give_an_order() {
    let mut world = World::applied(&CHAIN.replace("value", "force_new"));
    world.write(
        "main.tf",
        &CHAIN
            .replace("value = test_thing.a.id", "")
            .replace(r#"{ name = "a" }"#, "{\nname = \"a\"\nforce_new = test_thing.b.id\n}"),
    );
    assert_eq!(world.apply(), ["delete b", "delete a", "create b", "create a"]);
}

#[test]
fn a_block_that_is_not_targeted_spreads_no_create_before_destroy() {
    let text = CHAIN.replace(r#"name = "a""#, r#"force_new = "1""#);
    let mut world = World::applied(&text.replace(r#"name  = "b""#, "lifecycle { create_before_destroy = true }"));
    world.edit(r#""1""#, r#""2""#);
    assert_eq!(summary(&world.plan())[0], "CreateThenDelete test_thing.a");
    world.options.targets = vec!["test_thing.a".parse().unwrap()];
    assert_eq!(summary(&world.plan()), ["DeleteThenCreate test_thing.a"]);
}

#[test]
fn an_interrupted_provisioner_is_not_excused() {
    let mut world = World::new(
        r#"
        resource "terraform_data" "a" {
          provisioner "local-exec" {
            # A background job inherits SIGINT as ignored, and a shell cannot undo that.
            interpreter = ["python3", "-c"]
            command     = "from signal import *; signal(SIGINT, SIG_DFL); raise_signal(SIGINT)"
            on_failure  = continue
          }
        }
        "#,
    );
    let is_interrupted = |world: &mut World| {
        world.run(Rounds::All).diagnostics.iter().any(|found| found.code.as_str() == "provisioner-interrupted")
    };
    assert!(is_interrupted(&mut world));
    assert!(world.state.objects().all(|(_, object)| object.tainted));

    world.state = Default::default();
    world.edit("on_failure", "when = destroy\non_failure");
    world.apply();
    world.options.mode = terrane_engine::Mode::Destroy;
    assert!(is_interrupted(&mut world));
    assert_eq!(world.stored(), ["terraform_data.a"]);
}
