//! A final plan or a result that departs from the reviewed plan, and who is blamed for it.

use terrane_base::Diagnostic;
use terrane_engine::Rounds;
use terrane_provider::testing::Method;

use crate::world::World;

/// The one error of applying a plan that was made before `meanwhile`, with all its text.
#[track_caller]
fn error(world: &mut World, meanwhile: impl FnOnce(&World)) -> (Diagnostic, String) {
    let (mut engine, plan) = (world.engine(), world.plan());
    meanwhile(world);
    engine.original_dir = "elsewhere".into();
    let run = world.run_with(&engine, &plan, Rounds::All, 0);
    let [error] = &run.diagnostics[..] else { panic!("{}", run.diagnostics) };
    (error.clone(), format!("{} {}", error.detail, error.help.join(" ")))
}

/// A world whose `local.path` is a file that holds `before`, and a way to put `after` there, which keeps the file.
fn with_file(main: &str) -> (World, impl Fn(&World) + use<>) {
    let file = tempfile::NamedTempFile::with_suffix("-settings.txt").unwrap();
    std::fs::write(&file, "before").unwrap();
    let mut world = World::new(main);
    world.write("path.tf", &format!("locals {{ path = {:?} }}", file.path()));
    (world, move |_: &World| std::fs::write(&file, "after").unwrap())
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in {text}"));
}

#[test]
fn a_file_is_named_through_locals_with_both_values() {
    let (mut world, edit) =
        with_file("locals { text = upper(file(local.path)) }\nresource \"test_thing\" \"a\" { value = local.text }");
    let (error, text) = error(&mut world, &edit);
    assert_eq!((error.code.as_str(), error.labels[0].span.line()), ("input-changed", 1));
    assert_says(&text, &["`value` was \"BEFORE\", but is now \"AFTER\"", "-settings.txt\"", "hashicorp/test 1.0.0"]);
    assert!(!text.contains("init -upgrade") && world.cloud.names().is_empty(), "{text}");
}

#[test]
fn a_file_that_takes_an_argument_away_or_is_secret_is_still_blamed() {
    for value in ["file(local.path) == \"before\" ? \"x\" : null", "sensitive(file(local.path))"] {
        let (mut world, edit) = with_file(&format!("resource \"test_thing\" \"a\" {{ value = {value} }}"));
        let (error, text) = error(&mut world, &edit);
        assert!(
            error.code.as_str() == "input-changed" && !text.contains("before") && !text.contains("\"after\""),
            "{text}"
        );
        assert_says(&text, &["-settings.txt"]);
    }
}

#[test]
fn a_data_source_that_is_read_during_the_apply_is_named() {
    let (mut world, edit) = with_file(
        r#"resource "test_thing" "first" {}
        data "test_lookup" "d" {
          input      = file(local.path)
          depends_on = [test_thing.first]
        }
        resource "test_thing" "a" { value = data.test_lookup.d.input }"#,
    );
    let (error, text) = error(&mut world, &edit);
    assert_eq!(error.code.as_str(), "input-changed");
    assert_says(&text, &["the data source data.test_lookup.d", "`input` was \"before\", but is now \"after\""]);
    assert!(!text.contains("the file"), "{text}");
}

#[test]
fn the_working_directory_is_named() {
    let (error, text) = error(&mut World::new("resource \"test_thing\" \"a\" { value = path.cwd }"), |_| {});
    assert_eq!(error.code.as_str(), "input-changed");
    assert_says(&text, &["path.cwd", "\"elsewhere\""]);
}

#[test]
fn a_provider_that_changes_its_mind_is_blamed_though_the_block_reads_a_file() {
    let (mut world, _file) = with_file("resource \"test_thing\" \"a\" {\nname = \"a\"\nvalue = file(local.path)\n}");
    world.cloud.tamper(Method::Plan, "a", "region", "north");
    let (error, text) = error(&mut world, |world| world.cloud.tamper(Method::Plan, "a", "region", "south"));
    assert_eq!(error.summary, "Provider produced inconsistent final plan");
    assert_says(
        &text,
        &["`region` was \"north\", but is now \"south\"", "hashicorp/test 1.0.0", "terrane init -upgrade"],
    );
    assert!(!text.contains("settings.txt"), "{text}");
}

#[test]
fn a_file_behind_the_provider_block_is_mentioned() {
    let (mut world, _file) =
        with_file("provider \"test\" { region = file(local.path) }\nresource \"test_thing\" \"a\" { name = \"a\" }");
    world.cloud.tamper(Method::Plan, "a", "region", "north");
    let (_, text) = error(&mut world, |world| world.cloud.tamper(Method::Plan, "a", "region", "south"));
    assert_says(&text, &["`provider` block reads the file", "terrane init -upgrade"]);
}

#[test]
fn a_result_that_departs_from_the_plan_is_the_providers_fault() {
    let mut world = World::new("resource \"test_thing\" \"a\" {\nname = \"a\"\nvalue = \"asked\"\n}");
    let (error, text) = error(&mut world, |world| world.cloud.tamper(Method::Create, "a", "value", "given"));
    assert_eq!(
        (&*error.summary, error.span.as_ref().unwrap().line()),
        ("Provider produced inconsistent result after apply", 3)
    );
    assert_says(
        &text,
        &["`value` was \"asked\", but is now \"given\"", "hashicorp/test 1.0.0", "init -upgrade", "tainted"],
    );
}
