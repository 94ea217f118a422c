//! What cannot be known yet waits, and what can does not.

use terrane_base::Code;
use terrane_base::addr::InstanceAddr;
use terrane_engine::{Cause, Ending, HazardCode, Mode, Plan, Rounds};
use terrane_provider::testing::{Failure, Method};

use crate::world::{World, deferred, summary};

const UNDER_PROVIDER: &str = r#"
    resource "test_thing" "cluster" {
      name  = "cluster"
      value = "west one"
    }
    provider "test" {
      alias  = "inner"
      token  = "guess"
      region = split(" ", test_thing.cluster.output)[0]
    }
    resource "test_thing" "app" {
      provider = test.inner
      name     = "app"
    }
"#;

fn hazards(plan: &Plan) -> Vec<String> {
    plan.hazards.iter().map(|hazard| format!("{} {}", hazard.code, hazard.address)).collect()
}

#[test]
fn a_create_that_the_known_settings_change_goes_to_a_later_round() {
    let mut world = World::new(UNDER_PROVIDER);
    assert_eq!(summary(&world.plan()), ["Create test_thing.app", "Create test_thing.cluster"]);
    let run = world.run(Rounds::One);
    assert_eq!((run.ending, run.diagnostics[0].code), (Ending::Unfinished, Code::Postponed));
    assert_eq!(world.cloud.take_changes(), ["create cluster"]);
    assert_eq!(world.apply(), ["create app"]);
    assert!(!world.plan().has_changes());

    let mut world = World::new(UNDER_PROVIDER);
    world.options.defer = false;
    assert_eq!(world.run(Rounds::All).ending, Ending::Failed);
}

#[test]
fn stored_objects_are_not_read_through_unknown_settings() {
    let mut world = World::applied(UNDER_PROVIDER);
    world.edit("west one", "west two");
    let plan = world.plan();
    assert!(matches!(&plan.deferred[0].cause, Cause::Settings { waits_for, .. } if waits_for.len() == 1));
    assert!(!world.cloud.take_calls().iter().any(|call| call.method == Method::Read && call.name == "app"));

    world.options.defer = false;
    assert_eq!(hazards(&world.plan()), ["not-found test_thing.app"]);
    world.options.defer = true;
    assert_eq!(world.apply(), ["update cluster"]);
}

#[test]
fn a_rename_under_unknown_settings_is_seen_before_there_are_two() {
    let mut world = World::applied(UNDER_PROVIDER);
    world.edit("west one", "west two");
    world.edit(r#""test_thing" "app""#, r#""test_thing" "renamed""#);
    assert_eq!(deferred(&world.plan()), ["test_thing.app", "test_thing.renamed"]);
    let run = world.run(Rounds::All);
    assert_eq!(run.diagnostics[0].code, Code::Hazard);
    assert_eq!(world.cloud.take_changes(), ["update cluster"]);
}

#[test]
fn a_refresh_only_plan_and_a_destroy_lose_nothing_to_unknown_settings() {
    let mut world = World::applied(UNDER_PROVIDER);
    world.cloud.remove("cluster");
    world.options.mode = Mode::RefreshOnly;
    world.apply();
    assert_eq!(world.stored(), ["test_thing.app"]);
    world.options.mode = Mode::Destroy;
    assert_eq!(hazards(&world.plan()), ["not-found test_thing.app"]);
}

const LOOKUP: &str = r#"
    resource "test_thing" "group" {
      name      = "group"
      force_new = "one"
    }
    locals { name = "${test_thing.group.name}" }
    data "test_lookup" "group" {
      name  = local.name
      input = "required"
    }
"#;

#[test]
fn a_failed_lookup_waits_only_while_something_is_pending() {
    let mut world = World::new(LOOKUP);
    let plan = world.plan();
    let Cause::Error { error, pending } = &plan.deferred[0].cause else { panic!("{:?}", plan.deferred) };
    assert!(error.contains("Nothing is named group") && *pending == ["test_thing.group"] && plan.hazards.is_empty());
    assert_eq!(world.apply(), ["create group"]);

    world.edit(".name}", ".name}x");
    assert_eq!(world.refusal()[0].code, Code::Provider);
    world.edit("one", "two");
    assert_eq!(hazards(&world.plan()), ["unverified test_thing.group"]);
    world.options.defer = false;
    assert_eq!(world.refusal()[0].code, Code::Provider);
}

#[test]
fn a_provider_that_cannot_be_configured_does_not_wait_for_what_its_resources_use() {
    let world = World::new(
        r#"
        provider "test" { region = "west" }
        resource "terraform_data" "first" {}
        resource "test_thing" "second" { value = terraform_data.first.id }
    "#,
    );
    world.cloud.fail(Method::Configure, "west", Failure::Error);
    assert_eq!(world.refusal()[0].code, Code::Provider);
}

const DELAYED: &str = r#"
    resource "test_thing" "release" {
      name      = "release"
      force_new = "one"
    }
    data "test_lookup" "network" {
      input      = "net-1"
      depends_on = [test_thing.release]
    }
    resource "test_thing" "db" {
      name      = "db"
      force_new = data.test_lookup.network.output
    }
"#;

#[test]
fn a_replacement_waits_for_the_read_that_alone_forces_it() {
    let mut world = World::applied(&DELAYED.replace(
        r#""db"
"#,
        "\"db\"\nlifecycle { prevent_destroy = true }\n",
    ));
    world.edit("one", "two");
    assert!(matches!(&world.plan().deferred[0].cause, Cause::Read { arguments, .. } if *arguments == ["force_new"]));
    assert_eq!(world.apply(), ["delete release", "create release"]);

    world.edit("true", "false");
    world.edit("two", "three");
    world.edit("net-1", "net-2");
    assert_eq!(world.apply(), ["delete release", "create release", "delete db", "create db"]);
}

#[test]
fn a_replacement_does_not_wait_if_its_object_uses_what_is_destroyed() {
    let main =
        DELAYED.replace(r#"input      = "net-1""#, r#"name = "release""#).replace("network.output", "network.id");
    let mut world = World::applied(&main);
    world.edit("one", "two");
    assert!(world.plan().deferred.is_empty());
    assert_eq!(world.apply(), ["delete db", "delete release", "create release", "create db"]);
}

#[test]
fn a_trigger_is_not_fired_by_a_read_that_comes_back_the_same() {
    let watcher = r#"resource "test_thing" "watcher" {
        name = "watcher"
        lifecycle { replace_triggered_by = [test_thing.db] }
    }"#;
    let mut world = World::applied(&(DELAYED.replace("force_new = data", "value = data") + watcher));
    world.edit("one", "two");
    assert_eq!(world.apply(), ["delete release", "create release"]);
}

const SUDDEN: &str = r#"
    resource "test_thing" "source" {
      name  = "source"
      value = "one"
    }
    resource "test_thing" "server" {
      name  = "server"
      value = test_thing.source.output
    }
    resource "test_thing" "user" {
      name  = "user"
      value = test_thing.server.id
      lifecycle { replace_triggered_by = [test_thing.source] }
    }
"#;

#[test]
fn an_update_that_turns_out_a_replacement_is_reviewed_again() {
    let mut world = World::applied(SUDDEN);
    world.edit("one", "two");
    world.edit("test_thing.source.output", r#""!${test_thing.source.output}""#);
    let run = world.run(Rounds::Converge);
    assert_eq!(run.ending, Ending::Unreviewed(vec!["test_thing.server".parse::<InstanceAddr>().unwrap().current()]));
    assert_eq!(world.cloud.take_changes(), ["delete user", "update source"]);
    assert_eq!(world.apply(), ["delete server", "create server", "create user"]);
}

#[test]
fn a_replacement_that_was_not_reached_is_still_owed() {
    let mut world = World::applied(
        &SUDDEN
            .replace("lifecycle {", "lifecycle {\ncreate_before_destroy = true\n")
            .replace("source] }", "source]\n}"),
    );
    world.edit("one", "two");
    world.edit("test_thing.source.output", r#""!${test_thing.source.output}""#);
    assert_eq!(world.apply(), ["update source", "create server", "create user", "delete user", "delete server"]);
}

const MEMBERS: &str = r#"
    resource "test_thing" "group" {
      for_each = toset(["a", "b"])
      name     = each.key
    }
    resource "test_thing" "policy" {
      name  = "policy"
      value = "holds ${reverse(values(test_thing.group))[0].id}"
    }
"#;

#[test]
fn an_orphan_that_is_in_use_is_tried_again_after_the_update() {
    let mut world = World::applied(MEMBERS);
    world.edit(r#", "b""#, "");
    world.options.defer = false;
    assert_eq!(world.run(Rounds::One).ending, Ending::Failed);
    assert_eq!(world.cloud.take_changes(), ["delete b"]);

    world.options.defer = true;
    world.cloud.fail(Method::Update, "policy", Failure::Error);
    let run = world.run(Rounds::One);
    assert_eq!(run.diagnostics.iter().filter(|found| found.is_error()).count(), 2, "{}", run.diagnostics);
    assert_eq!(world.cloud.take_changes(), ["delete b", "update policy"]);

    world.cloud.heal();
    assert_eq!(world.apply(), ["delete b", "update policy", "delete b"]);
    assert_eq!(world.cloud.names(), ["a", "policy"]);
}

#[test]
fn a_destroy_in_doubt_is_not_tried_again() {
    let mut world = World::applied(&MEMBERS.replace("holds ", ""));
    world.edit(r#", "b""#, "");
    world.cloud.fail(Method::Delete, "b", Failure::Crash);
    assert_eq!(world.run(Rounds::One).ending, Ending::Failed);
    assert_eq!(world.cloud.take_changes(), ["delete b"]);
}

#[test]
fn a_missing_file_waits_only_for_a_step_that_could_write_it() {
    let main = r#"
        resource "test_thing" "build" { force_new = "one" }
        resource "test_thing" "function" {
          name  = test_thing.build.id
          value = filesha256("no-such-file.zip")
        }
    "#;
    let mut world = World::new(main);
    assert_eq!(world.refusal()[0].code, Code::InvalidArgument);
    world.edit("name  = test_thing.build.id", "depends_on = [test_thing.build]");
    assert_eq!(world.try_plan().diagnostics[0].code, Code::FileAwaited);
    assert_eq!(world.run(Rounds::All).ending, Ending::Failed);
    assert_eq!(world.refusal()[0].code, Code::InvalidArgument);
    world.edit("one", "two");
    assert_eq!(world.plan().hazards[0].code, HazardCode::Unverified);
    world.edit(r#"filesha256("no-such-file.zip")"#, r#"try(filesha256("no-such-file.zip"), "")"#);
    assert!(world.plan().hazards.is_empty());
}

#[test]
fn a_move_is_made_only_if_the_targets_need_it() {
    let mut world = World::applied(
        r#"
        resource "test_thing" "host" { name = "host" }
        resource "test_thing" "dns" { name = "dns" }
        resource "test_thing" "user" { value = test_thing.host.id }
    "#,
    );
    world.edit(r#""test_thing" "host""#, r#""test_thing" "web""#);
    world.edit("test_thing.host.id", "test_thing.web.id");
    world.write("moved.tf", "moved {\nfrom = test_thing.host\nto = test_thing.web\n}");
    world.options.targets = vec!["test_thing.host".parse().unwrap()];
    assert_eq!(world.refusal()[0].code, Code::MoveNotTargeted);
    for (target, address) in [("test_thing.dns", "test_thing.host"), ("test_thing.user", "test_thing.web")] {
        world.options.targets = vec![target.parse().unwrap()];
        assert!(world.apply().is_empty());
        assert!(world.stored().contains(&address.to_owned()), "{target}");
    }
}

#[test]
fn an_optional_file_does_not_wait_for_what_cannot_write_it() {
    let mut world = World::applied(
        r#"
        resource "test_thing" "group" { force_new = "one" }
        resource "test_thing" "db" {
          count      = fileexists("no-such-file") ? 0 : 1
          value      = test_thing.group.id
          force_new  = try(file("no-such-file"), "none")
          depends_on = [test_thing.group]
        }
    "#,
    );
    world.edit("\"one", "\"two");
    assert_eq!(summary(&world.plan()), ["Update test_thing.db[0]", "DeleteThenCreate test_thing.group"]);
}

#[test]
fn a_block_that_waits_for_a_read_is_kept_even_if_it_is_in_the_way() {
    let mut world =
        World::applied(&DELAYED.replace("name      = \"db\"", "name = \"db\"\nvalue = test_thing.release.id"));
    world.edit("one", "two");
    assert_eq!(world.try_plan().diagnostics[0].code, Code::RiskyReplacement);
    assert_eq!(world.apply(), ["delete release", "create release", "update db"]);
}
