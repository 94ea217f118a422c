//! Addresses that the user gives: to import to, to target and to exclude.

use terrane_base::Diagnostics;
use terrane_engine::{ImportRequest, Mode};
use terrane_state::State;

use crate::world::World;

const KEYED: &str = r#"
    resource "terraform_data" "one" {}
    resource "terraform_data" "counted" { count = 2 }
    resource "terraform_data" "keyed" { for_each = toset(["a"]) }
    module "m" {
      source = "./m"
      count  = 1
    }
"#;

fn with_module(main: &str) -> World {
    let mut world = World::new(main);
    world.write("m/main.tf", r#"resource "terraform_data" "x" {}"#);
    world
}

fn import(world: &World, addr: &str) -> (Option<State>, Diagnostics) {
    let request = ImportRequest { addr: addr.parse().unwrap(), id: addr.into() };
    world.engine().import(&world.state, &world.options.variables, &request)
}

#[test]
fn nothing_is_imported_where_the_next_plan_would_destroy_it() {
    let world = with_module(KEYED);
    for addr in [
        "terraform_data.one[0]",
        "terraform_data.counted",
        "terraform_data.counted[2]",
        "terraform_data.keyed[\"b\"]",
        "module.m.terraform_data.x",
        "module.m[1].terraform_data.x",
    ] {
        let (state, diagnostics) = import(&world, addr);
        assert!(state.is_none(), "{addr} was imported");
        assert_eq!(
            diagnostics.iter().map(|it| it.code.as_str()).collect::<Vec<_>>(),
            ["import-target-missing"],
            "{addr}"
        );
    }
    for addr in ["terraform_data.counted[1]", "module.m[0].terraform_data.x"] {
        assert_eq!(import(&world, addr).0.unwrap().objects().count(), 1);
    }
}

#[test]
fn an_import_may_name_any_key_while_the_keys_are_unknown() {
    let mut world = with_module(
        r#"
        resource "terraform_data" "seed" {}
        resource "terraform_data" "keyed" { for_each = toset([terraform_data.seed.id]) }
        resource "terraform_data" "chained" { for_each = terraform_data.keyed }
        module "m" {
          source   = "./m"
          for_each = toset([terraform_data.seed.id])
        }
        "#,
    );
    for key in ["a", "b"] {
        for addr in ["terraform_data.chained[KEY]", "terraform_data.keyed[KEY]", "module.m[KEY].terraform_data.x"] {
            let (state, diagnostics) = import(&world, &addr.replace("KEY", &format!("{key:?}")));
            world.state = state.unwrap_or_else(|| panic!("{diagnostics}"));
        }
    }
    assert_eq!(world.stored().len(), 6);
}

#[test]
fn an_import_of_an_object_that_the_plan_destroys_is_called_out() {
    let mut world = World::new(r#"resource "terraform_data" "old" {}"#);
    world.state = import(&world, "terraform_data.old").0.unwrap();
    let new =
        "resource \"terraform_data\" \"new\" {}\nimport {\nto = terraform_data.new\nid = \"terraform_data.old\"\n}";
    let warned = |world: &World, summary: &str| world.try_plan().diagnostics.iter().any(|it| it.summary == summary);
    world.write("new.tf", new);
    assert!(warned(&world, "Object is already managed"));
    world.write("main.tf", "");
    assert_eq!(world.plan().hazards[0].code, terrane_engine::HazardCode::SameObject);
}

#[test]
fn a_finished_import_keeps_its_object_from_a_rename() {
    let mut world = World::applied("resource \"terraform_data\" \"old\" {}");
    world.write("imports.tf", "import {\nto = terraform_data.old\nid = \"x\"\n}");
    world.write("main.tf", "resource \"terraform_data\" \"new\" {}");
    assert_eq!(world.refusal().iter().map(|it| it.code.as_str()).collect::<Vec<_>>(), ["import-target-missing"]);
    world.options.mode = terrane_engine::Mode::Destroy;
    assert_eq!(world.plan().changes.len(), 1);
}

fn unmatched(world: &World) -> usize {
    world.try_plan().diagnostics.iter().filter(|it| it.code.as_str() == "unknown-target").count()
}

#[test]
fn a_key_that_matches_nothing_is_warned_of() {
    let mut world = with_module(KEYED);
    for mode in [Mode::Normal, Mode::Destroy] {
        world.options.mode = mode;
        for (addr, warnings) in [
            ("terraform_data.counted", 0),
            ("terraform_data.counted[1]", 0),
            ("terraform_data.counted[2]", 1),
            ("terraform_data.keyed[\"b\"]", 1),
            ("terraform_data.absent", 1),
            ("module.m", 0),
            ("module.m[0]", 0),
            ("module.m[1]", 1),
            ("module.m[0].terraform_data.x", 0),
            ("module.m.terraform_data.x", 1),
        ] {
            world.options.excludes = vec![addr.parse().unwrap()];
            assert_eq!(unmatched(&world), warnings, "-exclude={addr} in {mode:?}");
            world.options.targets = std::mem::take(&mut world.options.excludes);
            assert_eq!(unmatched(&world), warnings, "-target={addr} in {mode:?}");
            world.options.targets.clear();
        }
        world.apply();
    }
}

#[test]
fn the_old_address_of_a_move_is_a_sound_target() {
    let mut world = World::applied(r#"resource "terraform_data" "old" {}"#);
    let moved = "moved {\nfrom = terraform_data.old\nto = terraform_data.new\n}";
    world.write("main.tf", &format!("resource \"terraform_data\" \"new\" {{}}\n{moved}"));
    world.options.targets = ["terraform_data.old", "terraform_data.new"].map(|addr| addr.parse().unwrap()).into();
    assert_eq!(unmatched(&world), 0);
}
