//! Changes that keep coming back, each cause told from the others and from changes that do not.

use terrane_base::{Code, Diagnostic};
use terrane_engine::{Mode, Rounds};
use terrane_provider::testing::{Failure, Method};
use terrane_value::{Type, Value};

use crate::world::World;

fn thing(arguments: &str) -> String {
    format!("resource \"test_thing\" \"a\" {{\nname = \"a\"\n{arguments}\n}}\n")
}

fn warnings(world: &World) -> Vec<Diagnostic> {
    world.try_plan().diagnostics.into_iter().filter(|found| found.code == Code::ComingBack).collect()
}

/// The one warning, which must give this cause.
#[track_caller]
fn warning(world: &World, cause: &str) -> String {
    let found = warnings(world);
    assert!(found.len() == 1 && found[0].summary.ends_with(cause), "{found:?}");
    format!("{} {}", found[0].detail, found[0].help.join(" "))
}

#[track_caller]
fn assert_honest(world: &World) {
    assert!(world.plan().has_changes());
    assert_eq!(warnings(world), []);
}

/// A world in which a drift has been undone once.
fn after_one_drift(arguments: &str, attribute: &str, value: impl Into<Value>) -> World {
    let mut world = World::applied(&thing(arguments));
    world.cloud.drift("a", attribute, value);
    assert_honest(&world);
    world.apply();
    assert!(!world.plan().has_changes());
    world
}

#[test]
fn a_second_drift_is_a_rewrite_whatever_its_value() {
    let mut world = after_one_drift("value = \"mine\"", "value", "theirs");
    for value in ["theirs", "another"] {
        world.cloud.drift("a", "value", value);
        let text = warning(&world, "something else rewrites it");
        assert!(text.contains(value) && text.contains("terrane fix ignore test_thing.a value"), "{text}");
        world.apply();
    }
    world.cloud.drift("a", "value", "theirs");
    world.options.mode = Mode::RefreshOnly;
    world.apply();
    world.options.mode = Mode::Normal;
    warning(&world, "something else rewrites it");
}

#[test]
fn a_key_of_a_map_is_named_as_ignore_changes_takes_it() {
    let tags = |key: &str| Value::map(Type::String, [("team", "a".into()), (key, "x".into())]);
    let world = after_one_drift("tags = { team = \"a\" }", "tags", tags("scanned"));
    world.cloud.drift("a", "tags", tags("other"));
    assert_honest(&world);
    world.cloud.drift("a", "tags", tags("scanned"));
    assert!(warning(&world, "something else rewrites it").contains(r#"test_thing.a 'tags["scanned"]'"#));
}

#[test]
fn a_replacement_and_a_deletion_come_back_too() {
    let mut world = after_one_drift("force_new = \"x\"", "force_new", "y");
    world.cloud.drift("a", "force_new", "y");
    warning(&world, "something else rewrites it");
    world.apply();
    world.cloud.remove("a");
    assert_honest(&world);
    world.apply();
    world.cloud.remove("a");
    assert!(!warning(&world, "deletes or rewrites the object").contains("fix ignore"));
}

#[test]
fn a_value_that_is_read_back_in_another_form_is_a_spelling() {
    let pairs = [("Example.COM", "example.com."), ("1.50", "1.5"), (r#"{"b":["x"],"a":1}"#, r#"{ "a": 1, "b": "x" }"#)];
    for (written, stored) in pairs {
        let mut world = after_one_drift(&format!("value = {written:?}"), "value", stored);
        world.cloud.drift("a", "value", stored);
        assert!(warning(&world, "another spelling").contains(&format!("stores it:\n  {stored:?}")));
        world.edit(&format!("{written:?}"), &format!("{stored:?}"));
        assert!(!world.plan().has_changes());
    }
}

#[test]
fn a_result_that_differs_from_its_argument_is_a_spelling_at_once() {
    let mut world = World::applied(&thing("value = \"old\""));
    world.edit("old", "1h");
    world.cloud.tamper(Method::Update, "a", "value", "60m");
    world.run(Rounds::All);
    assert!(warning(&world, "another spelling").contains("\"60m\""));
    world.edit("1h", "2h");
    assert_honest(&world);
}

#[test]
fn a_default_that_the_provider_puts_back_is_the_value_to_write() {
    let mut world = World::applied(&thing("value = \"old\""));
    world.edit("value = \"old\"", "");
    world.cloud.tamper(Method::Update, "a", "value", "STANDARD");
    assert_honest(&world);
    world.run(Rounds::All);
    assert!(warning(&world, "another spelling").contains("stores it:\n  \"STANDARD\""));
}

#[test]
fn an_impure_call_is_named_wherever_it_is() {
    let lookup = "data \"test_lookup\" \"d\" { input = local.now }\n";
    for (call, argument, more) in [
        ("timestamp()", "value = \"at ${local.now}\"", ""),
        ("uuid()", "force_new = local.now", ""),
        ("uuid()", "member { name = local.now }", ""),
        ("timestamp()", "value = data.test_lookup.d.output", lookup),
    ] {
        let mut world = World::new(&format!("locals {{ now = {call} }}\n{more}{}", thing(argument)));
        assert_honest(&world);
        world.apply();
        assert!(warning(&world, "is impure").contains(&format!("{call} at main.tf:1")));
    }
}

#[test]
fn the_time_of_the_plan_is_impure_only_in_the_instances_that_use_it() {
    let mut world = World::new(&thing("count = 2\nvalue = count.index == 0 ? plantimestamp() : \"one\""));
    let (engine, mut plan) = (world.engine(), world.plan());
    // The same second must not pass for both plans.
    plan.request.timestamp = "2020-01-01T00:00:00Z".into();
    plan.changes[0].after = terrane_provider::rules::with_members(
        &plan.changes[0].after,
        &[("value", plan.request.timestamp.as_str().into())],
    );
    world.run_with(&engine, &plan, Rounds::All, 0);
    world.edit("one", "two");
    let text = warning(&world, "is impure");
    assert!(text.contains("test_thing.a[0] comes from plantimestamp()") && !text.contains("other instance"), "{text}");
}

#[test]
fn instances_past_those_that_are_traced_hold_the_time_of_the_plan_too() {
    let mut world = World::new("resource \"test_thing\" \"a\" {\ncount = 30\nvalue = plantimestamp()\n}");
    world.apply();
    assert_eq!(world.state.notes.last_changes.len(), 30);
}

#[test]
fn an_edit_never_comes_back() {
    let mut world = after_one_drift("value = \"mine\"", "value", "theirs");
    world.edit("mine", "edited");
    assert_honest(&world);
    world.cloud.drift("a", "value", "theirs");
    assert_honest(&world);
    world.apply();
    world.edit("edited", "mine");
    assert_honest(&world);
    world.edit("\"mine\"", "timestamp()");
    assert_honest(&world);
}

#[test]
fn a_failed_or_requested_change_and_an_ignored_call_do_not_come_back() {
    let mut world = World::applied(&thing("value = \"mine\""));
    world.cloud.drift("a", "value", "theirs");
    world.cloud.fail(Method::Update, "a", Failure::Error);
    world.run(Rounds::All);
    assert_honest(&world);

    let mut world = World::applied(&thing("value = uuid()\nforce_new = \"x\"\nlifecycle { ignore_changes = [value] }"));
    world.edit("\"x\"", "\"y\"");
    assert_honest(&world);
    world.apply();
    world.options.replace = vec!["test_thing.a".parse().unwrap()];
    assert_honest(&world);
}

#[test]
fn a_note_follows_a_move() {
    let mut world = after_one_drift("value = \"mine\"", "value", "theirs");
    world.edit("\"test_thing\" \"a\"", "\"test_thing\" \"b\"");
    world.write("moved.tf", "moved {\nfrom = test_thing.a\nto = test_thing.b\n}");
    world.cloud.drift("a", "value", "theirs");
    assert!(warning(&world, "something else rewrites it").contains("fix ignore test_thing.b value"));
}

#[test]
fn a_note_and_a_warning_tell_nothing_of_a_secret() {
    for (attribute, argument) in [("secret", "secret = \"MARKER\""), ("value", "value = sensitive(\"MARKER\")")] {
        let [world, other] = ["MARKER-1", "MARKER-2"]
            .map(|secret| after_one_drift(&argument.replace("MARKER", secret), attribute, format!("{secret}-theirs")));
        assert!(!world.state.notes.last_changes.is_empty());
        assert_eq!(world.state.notes.last_changes, other.state.notes.last_changes);
        world.cloud.drift("a", attribute, "MARKER-theirs");
        assert!(!warning(&world, "something else rewrites it").contains("MARKER"));
    }
}

#[test]
fn honest_changes_leave_no_note_and_many_instances_give_one_warning() {
    let mut world = World::applied(&thing("count = 50\nvalue = \"one\""));
    world.edit("one", "two");
    world.apply();
    assert!(world.state.notes.is_empty());
    world.edit("\"two\"", "uuid()");
    world.apply();
    assert_eq!(world.state.notes.last_changes.values().map(String::len).sum::<usize>(), 50 * 12);
    assert!(warning(&world, "is impure").contains("49 other instances"));
    world.edit("uuid()", "\"three\"");
    world.apply();
    assert!(world.state.notes.is_empty());
}

#[test]
fn a_note_that_an_earlier_release_stored_is_still_understood() {
    let mut world = World::applied(&thing("value = \"mine\""));
    world.state.notes.last_changes.insert("test_thing.a".parse().unwrap(), "unknown 40759c397b21".into());
    world.cloud.drift("a", "value", "theirs");
    warning(&world, "something else rewrites it");
}

#[test]
fn random_edits_and_drifts_come_back_only_when_the_last_change_undid_the_same_drift() {
    const ATTRIBUTES: [&str; 2] = ["value", "force_new"];
    let main = |values: [u8; 2]| thing(&format!("value = \"v{}\"\nforce_new = \"v{}\"", values[0], values[1]));
    let mut seen = 0;
    for seed in 0..30 {
        let (mut random, mut values, mut undone) = (fastrand::Rng::with_seed(seed), [0, 0], None);
        let mut world = World::applied(&main(values));
        for _ in 0..10 {
            let (attribute, is_drift) = (random.usize(..2), random.bool());
            let other = (values[attribute] + random.u8(1..3)) % 3;
            if is_drift {
                world.cloud.drift("a", ATTRIBUTES[attribute], format!("v{other}"));
            } else {
                values[attribute] = other;
                world.write("main.tf", &main(values));
            }
            let expected = usize::from(is_drift && undone == Some(attribute));
            assert_eq!(warnings(&world).len(), expected, "seed {seed}");
            (undone, seen) = (is_drift.then_some(attribute), seen + expected);
            world.apply();
        }
    }
    assert!(seen > 10);
}
