//! Anything can be destroyed or forgotten, whatever has become of the configuration around it.

use terrane_base::Code;
use terrane_engine::{HazardCode, Input, Mode};
use terrane_provider::testing::{Failure, Method};

use crate::world::World;

#[test]
fn a_destroy_needs_only_what_its_providers_do() {
    let mut world = World::new(
        r#"
        variable "image" {}
        variable "region" {}
        locals { script = "${var.image}" }
        resource "test_thing" "cluster" {
          name  = "cluster"
          value = local.script
        }
        provider "test" {
          alias  = "inner"
          region = "${var.region}${test_thing.cluster.name}"
        }
        resource "test_thing" "app" {
          provider = test.inner
          name     = "app"
        }
    "#,
    );
    let given = |name: &str| (name.into(), Input { value: "x".into(), span: None });
    world.options.variables = [given("image"), given("region")].into();
    world.apply();
    world.edit("${var.image}", r#"${var.image}${file("deleted.tpl")}${local.undeclared}"#);
    world.options.mode = Mode::Destroy;
    world.options.variables.clear();
    let errors = world.refusal();
    assert!(errors.len() == 1 && errors[0].detail.contains("\"region\""), "{errors}");
    world.options.variables = [given("region")].into();
    assert_eq!(world.apply(), ["delete app", "delete cluster"]);
}

const WEST: &str = r#"
    provider "test" {
      alias  = "west"
      token  = "guess"
      region = "west"
    }
    resource "test_thing" "old" {
      provider = test.west
      name     = "old"
    }
"#;

#[test]
fn forgetting_reads_nothing_and_needs_no_provider_block() {
    let mut world = World::applied(WEST);
    world.write("main.tf", "removed {\nfrom = test_thing.old\nlifecycle { destroy = false }\n}");
    world.cloud.fail(Method::Configure, "", Failure::Error);
    assert!(world.apply().is_empty());
    assert!(world.stored().is_empty() && world.cloud.names() == ["old"]);
}

#[test]
fn a_stand_in_destroys_what_it_finds_and_drops_nothing_unasked() {
    let mut world = World::applied(WEST);
    world.write("main.tf", "provider \"test\" {\ntoken = \"guess\"\nregion = \"east\"\n}");
    let error = &world.refusal()[0];
    assert!(error.code == Code::ProviderConfigurationMissing && error.help[1].ends_with("-stand-in='test.west=test'"));

    world.options.substitutions = vec!["test.west=test".parse().unwrap()];
    world.options.refresh = false;
    assert_eq!(world.plan().hazards[0].code, HazardCode::NotFound);

    world.options.targets = vec!["test_thing.other".parse().unwrap()];
    world.apply();
    assert!(world.state.resources().all(|(_, resource)| resource.provider.alias.is_some()));

    world.options.targets.clear();
    world.edit("east", "west");
    assert_eq!(world.apply(), ["delete old"]);
}

#[test]
fn a_pending_move_hides_no_dependent_from_a_destroy() {
    let mut world = World::applied(
        r#"
        resource "test_thing" "key" { name = "key" }
        resource "test_thing" "db" { value = test_thing.key.id }
    "#,
    );
    let renamed =
        "resource \"test_thing\" \"new\" { name = \"key\" }\nmoved {\nfrom = test_thing.key\nto = test_thing.new\n}";
    world.write("main.tf", renamed);
    world.options.mode = Mode::Destroy;
    world.options.targets = vec!["test_thing.new".parse().unwrap()];
    assert_eq!(world.plan().tally().destroyed, 2);
    world.options.targets.clear();
    world.options.excludes = vec!["test_thing.db".parse().unwrap()];
    assert_eq!(world.plan().tally().destroyed, 0);
}

#[test]
fn a_targeted_destroy_works_out_no_keys() {
    let mut world = World::applied("locals { n = 2 }\nresource \"test_thing\" \"a\" { count = local.n }");
    world.edit("n = 2", "n = length(file(\"deleted.txt\"))");
    world.options.mode = Mode::Destroy;
    world.options.targets = vec!["test_thing.a[1]".parse().unwrap()];
    world.apply();
    assert_eq!(world.stored(), ["test_thing.a[0]"]);
}
