//! The safety rules of rounds, one test each.

use terrane_engine::{Action, Cause, Ending, Mode, Rounds};
use terrane_provider::testing::{Failure, Method};

use crate::world::{World, deferred, summary};

const KEYED: &str = r#"
    resource "test_thing" "up" {
      name      = "up"
      force_new = "1"
      lifecycle { create_before_destroy = true }
    }
    resource "test_thing" "down" {
      for_each = toset([substr(test_thing.up.id, 0, 2)])
      name     = "down"
    }
    output "down" { value = keys(test_thing.down) }
"#;

#[test]
fn a_deferred_block_names_what_it_waits_for() {
    let plan = World::new(KEYED).plan();
    assert_eq!(
        (summary(&plan), deferred(&plan)),
        (vec!["Create test_thing.up".into()], vec!["test_thing.down".into()])
    );
    let Cause::Unknown { argument, at, waits_for, .. } = &plan.deferred[0].cause else { panic!("{:?}", plan.deferred) };
    assert_eq!((&**argument, at.line, &waits_for[..]), ("for_each", 8, &["test_thing.up.id".to_owned()][..]));
}

#[test]
fn stored_instances_and_outputs_outlast_a_deferral() {
    let mut world = World::applied(KEYED);
    world.edit(r#""1""#, r#""2""#);
    assert_eq!(summary(&world.plan()), ["CreateThenDelete test_thing.up (held)"]);
    assert_eq!(world.run(Rounds::One).ending, Ending::Unfinished);
    assert_eq!(world.cloud.take_changes(), ["create up"]);
    assert_eq!(world.state.outputs["down"].value.to_string(), r#"["up"]"#);
    assert_eq!(world.apply(), ["delete up"]);
    assert!(!world.plan().has_changes() && world.state.notes.unfinished.is_none());
}

#[test]
fn converge_goes_on_through_a_destroy_that_was_shown_as_held() {
    let mut world = World::applied(KEYED);
    world.edit(r#""1""#, r#""2""#);
    assert_eq!(world.run(Rounds::Converge).ending, Ending::Finished);
    assert_eq!(world.cloud.take_changes(), ["create up", "delete up"]);
}

#[test]
fn an_orphan_is_held_through_other_held_objects() {
    let orphans = r#"
        resource "test_thing" "base" { name = "base" }
        resource "test_thing" "old" { name = test_thing.base.id == "" ? "" : "old" }"#;
    let mut world = World::new(&KEYED.replace(
        r#""down"
    }"#,
        "\"down\"\nvalue = test_thing.old.name\n}",
    ));
    world.write("old.tf", orphans);
    world.apply();
    world.write("old.tf", "");
    world.edit("test_thing.old.name", "null");
    world.edit(r#""1""#, r#""2""#);
    assert_eq!(
        summary(&world.plan()),
        ["Delete test_thing.base (held)", "Delete test_thing.old (held)", "CreateThenDelete test_thing.up (held)"]
    );
    let changes = world.apply();
    let place = |change: &str| changes.iter().position(|it| it == change).expect(change);
    assert!(place("create up") < place("delete old") && place("delete old") < place("delete base"), "{changes:?}");
}

#[test]
fn a_last_round_with_nothing_to_do_must_still_be_applied() {
    let mut world = World::new(
        &KEYED
            .replace("toset([substr(test_thing.up.id, 0, 2)])", r#"test_thing.up.id == "" ? { a = 1 } : {}"#)
            .replace("output ", "# "),
    );
    world.run(Rounds::One);
    assert!(summary(&world.plan()).is_empty() && world.plan().has_changes());
    world.apply();
    assert!(!world.plan().has_changes());
}

#[test]
fn a_target_holds_for_every_round() {
    let mut world = World::new(KEYED);
    world.write("more.tf", r#"resource "test_thing" "more" { name = "more" }"#);
    world.options.targets = vec!["test_thing.down".parse().unwrap()];
    assert_eq!(world.apply(), ["create up", "create down"]);
}

#[test]
fn a_requested_replacement_is_owed_until_it_is_done() {
    let mut world = World::applied(KEYED);
    world.options.replace = vec!["test_thing.up".parse().unwrap(), "test_thing.down".parse().unwrap()];
    world.run(Rounds::One);
    assert_eq!(world.state.notes.owed_replacements.len(), 1);
    world.options.replace.clear();
    world.options.restart = true;
    world.cloud.take_changes();
    assert_eq!(world.apply(), ["delete down", "create down", "delete up"]);
    assert!(world.state.notes.owed_replacements.is_empty());
}

#[test]
fn a_move_into_a_deferred_block_is_made_and_one_out_of_it_waits() {
    let mut world = World::applied(KEYED);
    world.edit(r#""1""#, r#""2""#);
    world.edit(r#""test_thing" "down""#, r#""test_thing" "renamed""#);
    world.edit("keys(test_thing.down)", "1");
    world.write("moves.tf", "moved {\nfrom = test_thing.down\nto = test_thing.renamed\n}");
    assert!(world.plan().prior_state.current(&r#"test_thing.renamed["up"]"#.parse().unwrap()).is_some());
    world.apply();

    world.edit(r#""2""#, r#""3""#);
    world.edit("toset([substr(test_thing.up.id, 0, 2)])", r#"test_thing.up.id == "" ? { up = 1 } : {}"#);
    world.write("moves.tf", "moved {\nfrom = test_thing.renamed[\"up\"]\nto = test_thing.out\n}\nresource \"test_thing\" \"out\" { name = \"down\" }");
    let plan = world.plan();
    assert_eq!(deferred(&plan), ["test_thing.out", "test_thing.renamed"]);
    assert!(plan.prior_state.current(&"test_thing.out".parse().unwrap()).is_none());
    assert_eq!(world.apply(), ["create up", "delete up"]);
    assert_eq!(world.stored(), ["test_thing.out", "test_thing.up"]);
}

#[test]
fn unknown_enabled_defers_a_module() {
    let mut world = World::new(
        "resource \"test_thing\" \"up\" {}\nmodule \"m\" {\nsource = \"./m\"\nlifecycle { enabled = test_thing.up.id != \"\" }\n}",
    );
    world.write("m/main.tf", r#"resource "test_thing" "inner" { name = "inner" }"#);
    assert_eq!(deferred(&world.plan()), ["module.m.test_thing.inner"]);
    assert_eq!(world.apply().len(), 2);
}

#[test]
fn a_provider_that_fails_while_unconfigured_defers_only_its_own() {
    let mut world = World::new(
        r#"resource "terraform_data" "region" { input = "east" }
        provider "test" { region = terraform_data.region.output }
        resource "test_thing" "a" { name = "a" }"#,
    );
    world.cloud.fail(Method::Configure, "", Failure::Error);
    assert!(matches!(&world.plan().deferred[0].cause, Cause::Provider { error, .. } if error.contains("Configure")));
    assert_eq!(world.apply(), ["create a"]);
    world.cloud.fail(Method::Configure, "east", Failure::Error);
    assert_eq!(world.refusal()[0].summary, "Test provider error");
}

#[test]
fn a_round_that_cannot_help_is_an_error() {
    let mut world = World::new(
        r#"resource "test_thing" "up" { count = 2 }
        resource "test_thing" "down" { count = length(test_thing.up[0].id) }"#,
    );
    world.options.targets = vec!["test_thing.up[1]".parse().unwrap(), "test_thing.down".parse().unwrap()];
    let run = world.run(Rounds::All);
    assert_eq!(
        (run.ending, run.rounds, run.diagnostics[run.diagnostics.len() - 1].code.as_str()),
        (Ending::Failed, 1, "no-progress")
    );
}

#[test]
fn keys_that_are_wrong_are_never_deferred() {
    for (keys, code) in [
        ("for_each = toset([sensitive(test_thing.up.id)])", "invalid-keys"),
        (r#"for_each = split(",", test_thing.up.id)"#, "count-type"),
        (r#"count = split(",", test_thing.up.id)"#, "count-type"),
        (r#"for_each = toset(["${test_thing.up.id}${uuid()}"])"#, "impure-keys"),
        ("count = 1e9", "too-many-instances"),
    ] {
        let world =
            World::new(&format!("resource \"test_thing\" \"up\" {{}}\nresource \"test_thing\" \"down\" {{ {keys} }}"));
        let errors = world.refusal();
        assert_eq!((errors[0].code.as_str(), errors[0].span.as_ref().unwrap().line()), (code, 2), "{keys}");
    }
}

#[test]
fn refresh_only_and_destroy_need_no_keys() {
    let mut world = World::applied(KEYED);
    world.cloud.remove("up");
    world.options.mode = Mode::RefreshOnly;
    assert_eq!(world.plan().drift[0].action, Action::Delete);
    world.apply();
    assert!(world.state.outputs.contains_key("down"));
    world.options.mode = Mode::Destroy;
    assert_eq!(world.apply(), ["delete down"]);
    assert!(world.state.is_empty());
}

#[test]
fn a_hold_outlasts_a_move_of_what_is_held() {
    let mut world = World::applied(
        r#"resource "test_thing" "old" {
          count = 2
          name  = "old${count.index}"
        }
        resource "test_thing" "user" {
          count = 1
          name  = "user"
          value = test_thing.old[1].id
        }"#,
    );
    world.write(
        "main.tf",
        r#"resource "test_thing" "new" {
          count = 1
          name  = "old0"
        }
        moved {
          from = test_thing.old
          to   = test_thing.new
        }
        resource "terraform_data" "first" {}
        resource "terraform_data" "second" { count = terraform_data.first.id == "" ? 0 : 1 }
        resource "test_thing" "user" {
          count = terraform_data.second[0].id == "" ? 0 : 1
          name  = "user"
        }"#,
    );
    world.run(Rounds::One);
    assert_eq!(summary(&world.plan()), ["Create terraform_data.second[0]", "Delete test_thing.new[1] (held)"]);
}

#[test]
fn nothing_is_owed_for_a_trigger_that_failed_to_change() {
    let mut world =
        World::applied(&KEYED.replace(r#"name     = "down""#, "lifecycle { replace_triggered_by = [test_thing.up] }"));
    world.edit(r#""1""#, r#""2""#);
    assert_eq!(world.plan().round.owed_replacements.len(), 1);
    world.cloud.fail(Method::Create, "up", Failure::Error);
    world.run(Rounds::All);
    world.edit(r#""2""#, r#""1""#);
    assert!(!world.plan().has_changes());
}

#[test]
fn prevent_destroy_refuses_a_replacement_before_it_is_owed() {
    let mut world = World::applied(&KEYED.replace(r#"name     = "down""#, "lifecycle { prevent_destroy = true }"));
    world.options.replace = vec!["test_thing.up".parse().unwrap(), "test_thing.down".parse().unwrap()];
    assert_eq!(world.refusal()[0].code.as_str(), "prevent-destroy");
}

#[test]
fn an_owed_replacement_is_a_taint_that_still_runs_destroy_provisioners() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let provisioner =
        format!("provisioner \"local-exec\" {{\nwhen = destroy\ncommand = \"touch {}\"\n}}", log.display());
    let mut world = World::applied(&KEYED.replace(r#"name     = "down""#, &provisioner));
    world.options.replace = vec!["test_thing.up".parse().unwrap(), "test_thing.down".parse().unwrap()];
    world.run(Rounds::One);
    assert!(world.state.current(&r#"test_thing.down["up"]"#.parse().unwrap()).unwrap().tainted);
    world.apply();
    assert!(log.exists() && world.state.objects().all(|(_, object)| !object.tainted));
}

#[test]
fn a_validation_in_a_deferred_module_fails_before_the_first_round() {
    let mut world = World::new(
        "variable \"size\" { default = 0 }\nresource \"test_thing\" \"up\" {}\n\
         module \"m\" {\nsource = \"./m\"\nfor_each = toset([test_thing.up.id])\nsize = var.size\n}",
    );
    world.write(
        "m/main.tf",
        "variable \"size\" {\nvalidation {\ncondition = var.size > 0\nerror_message = \"No.\"\n}\n}",
    );
    assert_eq!(world.refusal()[0].code.as_str(), "validation-failed");
    world.edit("default = 0", "default = 1");
    world.apply();
    assert!(world.state.check_results.iter().flat_map(|it| &it.objects).all(|it| !it.object_addr.contains('*')));
}

#[test]
fn nothing_is_destroyed_beneath_a_deferred_guard_but_a_target_goes_ahead() {
    let guarded =
        KEYED.replace("= true", "= false").replace(r#"name     = "down""#, "lifecycle { prevent_destroy = true }");
    let mut world = World::applied(&guarded);
    world.options.replace = vec!["test_thing.up".parse().unwrap()];
    assert!(world.refusal().to_string().contains("-target='test_thing.up'"));
    world.options.targets = vec!["test_thing.up".parse().unwrap()];
    assert_eq!(world.apply(), ["delete up", "create up"]);
}

#[test]
fn every_round_has_the_first_ones_timestamp() {
    let mut world = World::new(KEYED);
    let mut first = world.plan();
    first.request.timestamp = "2020-01-02T03:04:05Z".into();
    world.run_with(&world.engine(), &first, Rounds::One, 0);
    assert_eq!(world.plan().request.timestamp, first.request.timestamp);
}

#[test]
fn a_wrong_use_of_a_deferred_block_is_an_error_at_once() {
    let world = World::new(&format!(r#"{KEYED} resource "test_thing" "last" {{ count = test_thing.down }}"#));
    assert_eq!(world.refusal()[0].code.as_str(), "count-type");
}

#[test]
fn a_dependent_is_not_destroyed_first_under_its_own_dependents() {
    let leaf = r#"resource "test_thing" "leaf" { name = length(test_thing.down) > 0 ? "leaf" : "" }"#;
    let mut world = World::applied(&format!("{}{leaf}", KEYED.replace("= true", "= false")));
    world.edit(r#""1""#, r#""2""#);
    world.options.replace = vec!["test_thing.down".parse().unwrap()];
    assert!(world.refusal().to_string().contains("-replace='test_thing.leaf'"));
    world.options.replace.push("test_thing.leaf".parse().unwrap());
    assert_eq!(world.apply()[..3], ["delete leaf", "delete down", "delete up"]);
}
