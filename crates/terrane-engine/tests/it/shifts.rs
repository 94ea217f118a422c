//! Objects of a `count` that only changed position are kept.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::world::{World, summary};

const LIST: &str = r#"locals { names = ["a", "b", "c"] }"#;

const COUNTED: &str = r#"
    resource "test_thing" "x" {
      count     = length(local.names)
      name      = local.names[count.index]
      force_new = local.names[count.index]
    }
    resource "test_thing" "user" {
      count     = length(local.names)
      name      = "${local.names[count.index]}.user"
      force_new = test_thing.x[count.index].id
    }
"#;

const CALL: &str = r#"
    module "m" {
      source = "./m"
      count  = length(local.names)
      name   = local.names[count.index]
      index  = count.index
    }
"#;

const MODULE: &str = r#"
    variable "name" {}
    variable "index" {}
    resource "test_other" "password" { value = "long" }
    resource "test_thing" "db" {
      name      = "${var.name}.db"
      force_new = var.name
      value     = test_other.password.id
    }
"#;

fn world(main: &str, module: &str) -> World {
    let mut world = World::new(main);
    world.write("list.tf", LIST);
    world.write("m/main.tf", module);
    world.apply();
    world
}

fn ids(world: &World) -> BTreeMap<String, String> {
    let name = |object: &terrane_value::Value| Some(object.get("name")?.as_str()?.to_owned());
    world.cloud.objects().into_iter().filter_map(|(id, object)| Some((name(&object)?, id))).collect()
}

#[test]
fn only_the_element_that_left_is_destroyed_with_its_dependents() {
    let mut world = world(COUNTED, "");
    world.edit(r#""b", "#, "");
    let planned = world.try_plan();
    assert!(planned.diagnostics.to_string().contains("terrane fix for-each test_thing.x"), "{}", planned.diagnostics);
    assert_eq!(world.apply(), ["delete b.user", "delete b"]);
    assert!(!world.plan().has_changes());
}

#[test]
fn a_classic_plan_keeps_nothing() {
    let mut world = world(COUNTED, "");
    world.edit(r#""b", "#, "");
    world.options.classic = true;
    assert_eq!(world.plan().tally().destroyed, 4);
}

#[test]
fn a_module_instance_moves_whole_with_what_has_no_telling_argument() {
    let mut world = world(CALL, MODULE);
    world.edit(r#""a", "#, "");
    assert_eq!(world.apply(), ["delete a.db", "delete "]);
}

#[test]
fn what_belongs_to_a_position_stays_there() {
    let mut world = world(
        CALL,
        &format!(
            "{MODULE}\nresource \"test_other\" \"subnet\" {{\nname = \"net${{var.index}}\"\nforce_new = var.index\n}}"
        ),
    );
    world.edit(r#""a", "#, "");
    let mut changes = world.apply();
    changes.sort();
    assert_eq!(changes, ["delete ", "delete a.db", "delete net2"]);
}

#[test]
fn what_a_trigger_ties_to_an_instance_follows_it() {
    let follower = "resource \"test_other\" \"setup\" {\ncount = length(local.names)\n\
                    lifecycle { replace_triggered_by = [test_thing.x[count.index]] }\n}";
    let mut world = world(&format!("{COUNTED}{follower}"), "");
    let id = |world: &World, addr: &str| world.state.current(&addr.parse().unwrap()).unwrap().id();
    let last = id(&world, "test_other.setup[2]");
    world.edit(r#""b", "#, "");
    world.apply();
    assert_eq!(id(&world, "test_other.setup[1]"), last);
}

#[test]
fn a_guard_does_not_refuse_what_only_shifted() {
    let mut world = world(&COUNTED.replace("count     =", "lifecycle { prevent_destroy = true }\ncount ="), "");
    world.edit(r#""a", "#, r#""z", "a", "#);
    assert_eq!(world.apply(), ["create z", "create z.user"]);
}

#[test]
fn equal_candidates_are_not_guessed_at() {
    let mut world = World::new(
        "resource \"test_thing\" \"x\" {\ncount = length(local.names)\nforce_new = local.names[count.index]\n}",
    );
    world.write("list.tf", r#"locals { names = ["z", "a", "a"] }"#);
    world.apply();
    world.edit(r#""z", "#, "");
    let plan = world.plan();
    assert!(plan.changes.iter().all(|change| change.moved_from.is_none()));
    assert_eq!(plan.hazards[0].address.to_string(), "test_thing.x[2]");
}

#[test]
fn swapped_settings_are_an_edit() {
    let mut world = World::new("resource \"test_thing\" \"x\" {\ncount = 2\nvalue = [10, 90][count.index]\n}");
    world.apply();
    world.edit("10, 90", "90, 10");
    assert_eq!(summary(&world.plan()), ["Update test_thing.x[0]", "Update test_thing.x[1]"]);
}

#[test]
fn any_edit_of_a_list_keeps_every_element_that_stays() {
    for seed in 0..25 {
        let mut rng = Rng::with_seed(seed);
        let mut world = world(&format!("{COUNTED}{CALL}"), MODULE);
        for _ in 0..4 {
            let mut names: Vec<_> = ["a", "b", "c", "d", "e", "f"].into_iter().filter(|_| rng.u8(..3) > 0).collect();
            rng.shuffle(&mut names);
            let before = ids(&world);
            world.write("list.tf", &format!("locals {{ names = {names:?} }}"));
            world.apply();
            let after = ids(&world);
            assert_eq!((after.len(), world.cloud.objects().len()), (3 * names.len(), 4 * names.len()), "seed {seed}");
            assert!(after.iter().all(|(name, id)| before.get(name).is_none_or(|old| old == id)), "seed {seed}");
            assert!(!world.plan().has_changes(), "seed {seed}");
        }
    }
}

fn deployment(command: &str) -> World {
    let main = format!(
        "locals {{ hosts = [\"staging\", \"prod\", \"dr\"] }}\n\
         resource \"terraform_data\" \"x\" {{\ncount = 3\ntriggers_replace = local.names[count.index]\n\
         provisioner \"local-exec\" {{ command = \": {command}\" }}\n}}"
    );
    let mut world = world(&main, "");
    world.edit(r#""a", "b", "c""#, r#""z", "a", "b""#);
    world
}

#[test]
fn a_provisioner_that_goes_by_position_runs_at_each() {
    for command in ["${local.hosts[count.index]}", "${count.index}", "${element(local.hosts, count.index)}"] {
        let plan = deployment(command).plan();
        assert_eq!((plan.tally().added, plan.hazards.len()), (3, 0), "{command}");
    }
    for command in ["${local.names[count.index]}", "${self.id}"] {
        assert_eq!(deployment(command).plan().tally().added, 1, "{command}");
    }
}

#[test]
fn an_attachment_takes_its_disk_along() {
    let disks = r#"
        resource "test_other" "disk" { count = length(local.names) }
        resource "test_other" "attachment" {
          count     = length(local.names)
          force_new = "${test_thing.x[count.index].id} ${test_other.disk[count.index].id}"
        }"#;
    let mut world = world(&format!("{COUNTED}{disks}"), "");
    world.edit(r#""a", "#, "");
    assert_eq!((world.plan().tally().added, world.plan().tally().destroyed), (0, 4));
    world.apply();
    world.edit(r#""b", "#, r#""z", "b", "#);
    assert_eq!((world.plan().tally().added, world.plan().tally().destroyed), (4, 0));
}

#[test]
fn a_replace_follows_the_object_that_it_names() {
    for (index, name) in [(1, "b"), (2, "c")] {
        let mut world = world(COUNTED, "");
        world.edit(r#""a", "#, "");
        world.options.replace = vec![format!("test_thing.x[{index}]").parse().unwrap()];
        let mut changes = world.apply();
        changes.retain(|change| !change.ends_with(".user"));
        changes.sort();
        assert_eq!(changes, [format!("create {name}"), "delete a".to_owned(), format!("delete {name}")]);
    }
}

#[test]
fn a_target_that_splits_a_shift_is_a_hazard() {
    let mut world = world(COUNTED, "");
    world.edit(r#""a", "#, "");
    let stops = |world: &World| world.plan().hazards.iter().map(|it| it.address.to_string()).collect::<Vec<_>>();
    world.options.targets = vec!["test_thing.x[1]".parse().unwrap()];
    assert_eq!(stops(&world), ["test_thing.x[1]", "test_thing.x[2]"]);
    world.options.targets = vec!["test_thing.x".parse().unwrap()];
    assert_eq!(stops(&world), [""; 0]);
    world.options.targets.clear();
    world.options.excludes = vec!["test_thing.x[2]".parse().unwrap()];
    assert!(stops(&world).contains(&"test_thing.x[2]".to_owned()));
}

#[test]
fn a_finished_import_stays_finished() {
    let mut world = world(COUNTED, "");
    world.write("import.tf", &format!("import {{\nto = test_thing.x[0]\nid = {:?}\n}}", ids(&world)["a"]));
    world.edit(r#""a", "#, r#""z", "a", "#);
    assert_eq!(world.apply(), ["create z", "create z.user"]);
}
