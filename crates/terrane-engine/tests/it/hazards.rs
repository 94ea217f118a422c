//! Each hazard, and what looks like it and must not stop an apply.

use terrane_engine::{Ending, Mode, Rounds};
use terrane_provider::testing::{Failure, Method};

use crate::world::{World, summary};

fn hazards(world: &World) -> Vec<String> {
    world.plan().hazards.iter().map(|hazard| format!("{} {}", hazard.code, hazard.address)).collect()
}

fn after_edit(main: &str, old: &str, new: &str) -> World {
    let mut world = World::applied(main);
    world.edit(old, new);
    world
}

#[test]
fn a_hazard_stops_the_apply_until_it_is_accepted() {
    let mut world = after_edit(r#"resource "test_thing" "old" { name = "db" }"#, "old", "new");
    assert_eq!(hazards(&world), ["remade test_thing.old"]);
    for flag in ["guarded", "remade:test_thing.new"] {
        world.options.accept = vec![flag.parse().unwrap()];
        assert_eq!(world.run(Rounds::All).ending, Ending::Failed);
        assert!(world.cloud.take_changes().is_empty());
    }
    world.options.accept = vec!["remade:test_thing.old".parse().unwrap()];
    assert_eq!(world.apply(), ["delete db", "create db"]);
}

#[test]
fn a_rotation_and_an_object_with_no_arguments_are_not_remade() {
    let rotating = r#"
        resource "test_other" "password" {
          for_each = toset(["v1"])
          value    = "long"
        }
        resource "test_thing" "secret" {
          for_each = test_other.password
          name     = "secret"
          value    = each.value.id
        }"#;
    assert_eq!(hazards(&after_edit(rotating, "v1", "v2")), [""; 0]);
    assert_eq!(hazards(&after_edit(r#"resource "test_thing" "old" {}"#, "old", "new")), [""; 0]);
    let named = rotating.replace("value    = \"long\"", "name = \"n\"");
    assert_eq!(hazards(&after_edit(&named, "v1", "v2")).len(), 2);
}

#[test]
fn a_block_that_is_edited_to_what_another_had_is_not_remade() {
    let versions = "resource \"test_thing\" \"a\" { force_new = local.v }\n\
                    resource \"test_thing\" \"b\" { force_new = local.v + 1 }\nlocals { v = 1 }";
    assert_eq!(hazards(&after_edit(versions, "v = 1", "v = 2")), [""; 0]);
}

#[test]
fn an_orphan_waits_for_a_deferred_block_that_may_be_its_equal() {
    let mut world = World::applied(r#"resource "test_thing" "old" { name = "db" }"#);
    world.write(
        "main.tf",
        "resource \"test_other\" \"gate\" {}\n\
         resource \"test_thing\" \"new\" {\ncount = test_other.gate.id == \"\" ? 0 : 1\nname = \"db\"\n}",
    );
    assert_eq!(summary(&world.plan()), ["Create test_other.gate", "Delete test_thing.old (held)"]);
    let run = world.run(Rounds::Converge);
    assert_eq!((run.ending, run.diagnostics[0].code.as_str()), (Ending::Failed, "hazard"));
    assert_eq!(world.cloud.take_changes(), ["create "]);
}

#[test]
fn a_create_in_doubt_stops_unless_its_object_lives_in_the_state() {
    let mut world = World::new("resource \"test_thing\" \"a\" { name = \"a\" }");
    world.cloud.fail(Method::Create, "a", Failure::Crash);
    world.run(Rounds::All);
    world.cloud.heal();
    assert_eq!(hazards(&world), ["in-doubt test_thing.a"]);
    let doubt = world.state.notes.in_doubt.pop_first().unwrap().1;
    world.write("main.tf", r#"resource "terraform_data" "a" {}"#);
    world
        .state
        .notes
        .in_doubt
        .insert("terraform_data.a".parse::<terrane_base::addr::InstanceAddr>().unwrap().current(), doubt);
    world.apply();
    assert!(world.state.notes.is_empty());
}

const GUARDED: &str = "resource \"test_thing\" \"db\" {\nlifecycle { prevent_destroy = true }\n}";

#[test]
fn a_guard_outlasts_its_block() {
    let mut world = World::applied(GUARDED);
    world.write("main.tf", "");
    assert_eq!(hazards(&world), ["guarded test_thing.db"]);
    world.options.mode = Mode::Destroy;
    assert_eq!(hazards(&world), ["guarded test_thing.db"]);
    world.options.mode = Mode::RefreshOnly;
    world.apply();
    world.options.mode = Mode::Normal;
    world.write("main.tf", "moved {\nfrom = test_thing.db\nto = test_thing.gone\n}");
    assert_eq!(hazards(&world), ["guarded test_thing.gone"]);
    world.write("main.tf", "removed {\nfrom = test_thing.db\nlifecycle { destroy = true }\n}");
    assert_eq!(hazards(&world), [""; 0]);
}

#[test]
fn a_guard_that_was_lifted_and_applied_is_gone() {
    let mut world = after_edit(GUARDED, "true", "false");
    world.apply();
    world.write("main.tf", "");
    assert_eq!(hazards(&world), [""; 0]);
}

#[test]
fn one_object_at_two_addresses_is_not_destroyed_through_either() {
    let mut world = World::applied(r#"resource "test_thing" "first" { name = "db" }"#);
    let id = world.cloud.objects().into_keys().next().unwrap();
    world.write("second.tf", &format!("resource \"test_thing\" \"second\" {{ name = \"db\" }}\nimport {{\nto = test_thing.second\nid = \"{id}\"\n}}"));
    let both = std::mem::take(&mut world.files[0].1);
    assert_eq!(hazards(&world), ["same-object test_thing.first"]);
    world.write("main.tf", &both);
    world.apply();
    world.write("main.tf", "");
    assert_eq!(hazards(&world), ["same-object test_thing.first"]);
    world.write("main.tf", &both);
    world.options.mode = Mode::Destroy;
    assert_eq!(hazards(&world), [""; 0]);
    world.options.targets = vec!["test_thing.second".parse().unwrap()];
    assert_eq!(hazards(&world), ["same-object test_thing.second"]);
}

#[test]
fn an_import_that_is_replaced_stops_and_one_that_is_updated_does_not() {
    let mut world =
        World::new("resource \"test_thing\" \"a\" { value = \"new\" }\nimport {\nto = test_thing.a\nid = \"x\"\n}");
    world.cloud.add("x", &[]);
    assert_eq!(hazards(&world), [""; 0]);
    world.edit("value", "force_new");
    assert_eq!(hazards(&world), ["imported-and-replaced test_thing.a"]);
}

#[test]
fn a_version_that_goes_from_one_key_to_another_is_not_remade() {
    let stages = "resource \"test_thing\" \"x\" {\nfor_each = { staging = 2, prod = 1 }\nforce_new = each.value\n}";
    assert_eq!(hazards(&after_edit(stages, "2, prod = 1", "3, prod = 2")), [""; 0]);
    assert_eq!(hazards(&after_edit(stages, "2, prod = 1", "1, prod = 2")).len(), 2);
    let numbered = stages.replace("staging", "n0").replace("prod", "n1");
    let plan = after_edit(&numbered, "2, n1 = 1", "3, n1 = 2").plan();
    assert!(plan.hazards[0].ways_out[0].contains(r#"destroy -target='test_thing.x["n1"]'"#));
}

#[test]
fn a_doubt_follows_a_renamed_block() {
    let mut world = World::new("resource \"test_thing\" \"old\" { name = \"a\" }");
    world.cloud.fail(Method::Create, "a", Failure::Crash);
    world.run(Rounds::All);
    world.cloud.heal();
    world.edit("old", "new");
    assert_eq!(hazards(&world), ["in-doubt test_thing.new"]);
    assert!(world.plan().hazards[0].ways_out[1].ends_with("-doubts test_thing.old"));
}

#[test]
fn an_apply_that_leaves_a_block_out_keeps_its_guard() {
    let other = "resource \"test_thing\" \"other\" {}";
    let mut world = after_edit(GUARDED, "true", "false");
    world.write("other.tf", other);
    world.options.targets = vec!["test_thing.other".parse().unwrap()];
    world.apply();
    world.options.targets.clear();
    world.write("main.tf", "");
    assert_eq!(hazards(&world), ["guarded test_thing.db"]);
}
