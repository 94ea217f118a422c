//! A run whose rounds are applied by several commands: all that changed between them counts, and nothing is done twice.

use terrane_engine::{Cause, Ending, Rounds};
use terrane_provider::testing::{Call, Failure, Method};

use crate::world::{World, deferred, summary};

/// `up` gets these arguments, and the keys of `down` wait for it.
fn keyed(arguments: &str) -> String {
    format!(
        "resource \"test_thing\" \"up\" {{\nname = \"up\"\n{arguments}\n}}\n\
         resource \"test_thing\" \"down\" {{\ncount = test_thing.up.id == \"\" ? 0 : 1\nname = \"down\"\n}}\n"
    )
}

/// Applies a round a command until the run ends, and gives what was done.
fn pipeline(world: &mut World) -> Vec<String> {
    for _ in 0..6 {
        let run = world.run(Rounds::One);
        assert!(!run.diagnostics.has_errors(), "{}in {:?}", run.diagnostics, world.files);
        if run.ending == Ending::Finished {
            return world.cloud.take_changes();
        }
    }
    panic!("the run does not end: {:?}", world.cloud.take_changes());
}

fn password_of(calls: &[Call], name: &str) -> String {
    let call = calls.iter().find(|call| call.method == Method::Create && call.name == name).expect(name);
    call.value.get("password").unwrap().as_str().unwrap().to_owned()
}

#[test]
fn drift_and_edits_between_commands_count() {
    let mut world = World::new(&keyed(""));
    world.run(Rounds::One);
    world.cloud.drift("up", "value", "edited");
    world.write("more.tf", r#"resource "test_thing" "more" {}"#);
    assert_eq!(summary(&world.plan()), ["Create test_thing.down[0]", "Create test_thing.more", "Update test_thing.up"]);
    assert_eq!(world.plan().round.earlier, 1);
}

#[test]
fn no_flag_is_inherited_and_a_repeated_replace_acts_once() {
    let mut world = World::applied(&keyed("lifecycle { create_before_destroy = true }"));
    world.write("more.tf", r#"resource "test_thing" "more" {}"#);
    world.options.replace = vec!["test_thing.up".parse().unwrap()];
    world.options.targets = vec!["test_thing.down".parse().unwrap()];
    world.run(Rounds::One);
    world.options.targets.clear();
    assert_eq!(summary(&world.plan()), ["Create test_thing.more", "Delete test_thing.up"]);
    world.options.restart = true;
    assert!(summary(&world.plan()).contains(&"CreateThenDelete test_thing.up (held)".to_owned()));
}

#[test]
fn an_impure_trigger_acts_once_however_it_arrives() {
    let triggers = [
        "timestamp()",
        "uuid()",
        "substr(uuid(), 0, 8)",
        "local.now",
        "local.id",
        "module.m.now",
        "data.test_lookup.now.output",
        r#"templatestring(local.template, {})"#,
    ];
    for trigger in triggers {
        let mut world = World::new(&keyed(&format!("force_new = {trigger}")));
        world.write(
            "values.tf",
            "locals {\nnow = timestamp()\nid = uuid()\ntemplate = \"$${timestamp()}\"\n}\n\
             module \"m\" {\nsource = \"./m\"\nat = timestamp()\n}\ndata \"test_lookup\" \"now\" { input = timestamp() }",
        );
        world.write("m/main.tf", "variable \"at\" {}\noutput \"now\" { value = var.at }");
        assert_eq!(pipeline(&mut world), ["create up", "create down"], "{trigger}");
        assert!(summary(&world.plan()).contains(&"DeleteThenCreate test_thing.up".to_owned()), "{trigger}");
    }
}

#[test]
fn an_edit_beside_an_impure_call_counts() {
    let mut world = World::new(&keyed(r#"force_new = md5("${timestamp()}one")"#));
    world.run(Rounds::One);
    world.edit("one", "two");
    assert_eq!(pipeline(&mut world), ["create up", "delete up", "create up", "create down"]);
}

#[test]
fn a_difference_that_never_goes_away_ends_with_the_run() {
    let mut world = World::new(&keyed(r#"force_new = "Wanted""#));
    let cloud = world.cloud.clone();
    world.cloud.on_call(move |call| {
        if call.method == Method::Read {
            cloud.drift("up", "force_new", "wanted");
        }
    });
    // The first time, it cannot be told from a drift.
    assert_eq!(pipeline(&mut world), ["create up", "delete up", "create up", "create down"]);
}

#[test]
fn a_drift_back_to_the_old_value_is_no_repeat() {
    let mut world = World::applied(
        r#"resource "test_thing" "a" {
        name  = "a"
        value = "old"
    }"#,
    );
    world.edit("old", "new");
    world.write("keyed.tf", &keyed(""));
    world.run(Rounds::One);
    world.cloud.drift("a", "value", "old");
    assert_eq!(summary(&world.plan()), ["Update test_thing.a", "Create test_thing.down[0]"]);
}

#[test]
fn a_run_that_cannot_end_a_round_at_a_time_says_so_and_converges() {
    let mut world = World::new(&keyed(r#"force_new = sensitive(substr(uuid(), 0, 8))"#));
    let endings: Vec<_> = (0..4).map(|_| world.run(Rounds::One)).collect();
    let last = &endings[3];
    assert_eq!((&last.ending, last.diagnostics[0].code.as_str()), (&Ending::Failed, "no-progress"));
    assert_eq!(world.run(Rounds::Converge).ending, Ending::Finished);
}

const SHARING: &str = r#"
    locals { password = uuid() }
    resource "test_thing" "db" {
      name     = "db"
      password = local.password
    }
    resource "test_thing" "gate" { name = "gate" }
    resource "test_thing" "vault" {
      count    = test_thing.db.id == "" ? 0 : 1
      name     = "vault"
      password = local.password
    }
"#;

#[test]
fn a_command_keeps_a_drawn_value_across_its_rounds() {
    let mut world = World::new(SHARING);
    world.run(Rounds::Converge);
    let calls = world.cloud.take_calls();
    assert_eq!(password_of(&calls, "db"), password_of(&calls, "vault"));
}

#[test]
fn a_command_keeps_an_ephemeral_resource_open_until_its_last_user() {
    let text = SHARING.replace("local.password", "ephemeral.test_token.t.value");
    let mut world =
        World::new(&text.replace("locals { password = uuid() }", r#"ephemeral "test_token" "t" { name = "t" }"#));
    let plan = world.plan();
    world.cloud.take_calls();
    world.run_with(&world.engine(), &plan, Rounds::All, 1);
    let mut calls = world.cloud.take_calls();
    calls.retain(|call| matches!(call.method, Method::Open | Method::Create | Method::Close) && call.name != "gate");
    assert_eq!(calls.iter().map(|call| &*call.name).collect::<Vec<_>>(), ["t", "db", "vault", "t"]);
}

#[test]
fn users_wait_together_where_they_can() {
    let mut world = World::new(&SHARING.replace("test_thing.db.id", "test_thing.gate.id"));
    let plan = world.plan();
    assert_eq!(deferred(&plan), ["test_thing.db", "test_thing.vault"]);
    assert!(matches!(&plan.deferred[0].cause, Cause::Sharing { value, .. } if value == "local.password"));
    while world.run(Rounds::One).ending == Ending::Unfinished {}
    let calls = world.cloud.take_calls();
    assert_eq!(password_of(&calls, "db"), password_of(&calls, "vault"));
}

#[test]
fn a_command_that_would_end_between_two_users_does_not_begin() {
    let mut world = World::new(SHARING);
    let run = world.run(Rounds::One);
    assert!(run.ending == Ending::Failed && run.diagnostics.to_string().contains("-converge"), "{}", run.diagnostics);
    assert!(world.cloud.names().is_empty());
}

#[test]
fn a_value_that_went_with_its_command_is_not_replaced_silently() {
    let mut world = World::new(SHARING);
    assert_eq!(world.run_with(&world.engine(), &world.plan(), Rounds::All, 0).ending, Ending::Declined);
    let password = password_of(&world.cloud.take_calls(), "db");
    assert!(!serde_json::to_string(&world.state).unwrap().contains(&password));
    assert!(world.refusal().to_string().contains("-restart -replace='test_thing.db'"));
    world.options.restart = true;
    world.options.replace = vec!["test_thing.db".parse().unwrap()];
    world.run(Rounds::All);
    let calls = world.cloud.take_calls();
    assert_eq!(password_of(&calls, "db"), password_of(&calls, "vault"));
}

#[test]
fn a_shared_time_is_carried_to_the_next_command() {
    let mut world = World::new(&SHARING.replace("uuid()", "timestamp()"));
    world.run(Rounds::One);
    let run = world.state.notes.unfinished.as_mut().unwrap();
    run.drawn.insert("local.password".into(), [("timestamp".into(), vec!["then".into()])].into());
    world.run(Rounds::One);
    assert_eq!(password_of(&world.cloud.take_calls(), "vault"), "then");
}

#[test]
fn a_list_that_a_round_rewrites_makes_no_object_twice() {
    let folder = tempfile::tempdir().unwrap();
    let list = folder.path().join("list");
    std::fs::write(&list, "ann").unwrap();
    let mut world = World::new(&keyed(""));
    world.write(
        "users.tf",
        &format!(
            "locals {{ users = split(\" \", file({list:?})) }}\n\
             resource \"test_thing\" \"user\" {{\ncount = length(local.users)\nname = local.users[count.index]\n}}"
        ),
    );
    world.edit("name = \"up\"", "name = \"up\"\ndepends_on = [test_thing.user]");
    world.cloud.on_call(move |call| {
        if call.method == Method::Create && call.name == "up" {
            std::fs::write(&list, "amy ann").unwrap();
        }
    });
    world.apply();
    assert_eq!(world.cloud.names(), ["amy", "ann", "down", "up"]);
}

#[test]
fn neither_a_failed_first_round_nor_a_targeted_apply_forgets_who_has_a_value() {
    let mut world = World::new(&SHARING.replace(r#" name = "gate" "#, "\nname = \"gate\"\nvalue = test_thing.db.id\n"));
    world.cloud.fail(Method::Create, "gate", Failure::Error);
    assert_eq!(world.run(Rounds::All).ending, Ending::Failed);
    world.cloud.heal();
    assert_eq!(world.refusal()[0].code.as_str(), "shared-value");
    world.options.targets = vec!["test_thing.gate".parse().unwrap()];
    world.apply();
    world.options.targets.clear();
    assert_eq!(world.refusal()[0].code.as_str(), "shared-value");
}

#[test]
fn a_provisioner_shares_only_the_part_that_it_uses() {
    let text = |part: &str| {
        let provisioner = format!("provisioner \"local-exec\" {{ command = \": ${{local.all.{part}}}\" }}");
        keyed(&provisioner)
            .replace("\"down\"\n}", "local.all.env\n}\nlocals { all = { env = \"prod\", run = uuid() } }")
    };
    assert!(World::new(&text("env")).plan().round.shared.is_empty());
    assert!(!World::new(&text("run")).plan().round.shared.is_empty());
}
