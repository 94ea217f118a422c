//! The work of pairing, counted.

use terrane_engine::PlanOptions;
use terrane_provider::testing::{Method, TestProviders};
use terrane_state::State;
use terrane_unstick::harm;

use super::moves;
use crate::{apply, engine, plan};

/// One block whose instances get other keys.
fn wide(name: &str, size: usize) -> String {
    format!(
        "resource \"test_thing\" \"{name}\" {{\nfor_each = {{ for n in range({size}) : \"{name}${{n}}\" => n }}\nvalue = each.value\n}}\n"
    )
}

/// Equal blocks, each known only by the one before it.
fn chain(name: &str, size: usize) -> String {
    let link = |n| format!("resource \"test_thing\" \"{name}{n}\" {{ force_new = test_thing.{name}{}.id }}\n", n - 1);
    (1..size).map(link).fold(format!("resource \"test_thing\" \"{name}0\" {{}}\n"), |text, link| text + &link)
}

#[test]
fn moves_cost_two_plans_one_refresh_and_a_few_looks_at_each_object() {
    for (shape, size) in [wide, chain].into_iter().flat_map(|shape| [(shape, 50), (shape, 400)]) {
        let cloud = TestProviders::new();
        let state = apply(&engine(&shape("old", size), &cloud), &State::default(), &PlanOptions::default());
        cloud.take_calls();
        let proposal = moves(&engine(&shape("new", size), &cloud), &state, false).unwrap();
        let calls = cloud.take_calls();
        let count = |method| calls.iter().filter(|it| it.method == method).count();
        assert_eq!((proposal.moves.len(), count(Method::Read)), (size, size));
        // A destroy and a create in the first plan, and the moved object in the second.
        assert!(count(Method::Plan) <= 3 * size, "{} plan calls for {size}", count(Method::Plan));
        assert!((size..=5 * size).contains(&proposal.work), "{} looks for {size}", proposal.work);
    }
}

#[test]
fn finding_what_is_remade_asks_no_provider() {
    let (cloud, options) = (TestProviders::new(), PlanOptions::default());
    let state = apply(&engine(&wide("old", 400), &cloud), &State::default(), &options);
    let edited = engine(&wide("new", 400), &cloud);
    cloud.take_calls();
    plan(&edited, &state, &options);
    let calls_of_a_plan = cloud.take_calls().len();
    let hazards = harm::plan(&edited, &state, &options).plan.hazards.to_vec();
    assert_eq!((hazards.len(), cloud.take_calls().len()), (400, calls_of_a_plan));
}

/// Modules pass null for what their caller leaves to the provider, and their objects refer to each other.
#[test]
fn the_hazard_sees_through_null_arguments_and_chains() {
    let (cloud, options) = (TestProviders::new(), PlanOptions::default());
    let text = |name| chain(name, 3).replace("{}", "{ size = null }");
    let state = apply(&engine(&text("old"), &cloud), &State::default(), &options);
    let edited = engine(&text("new"), &cloud);
    let hazards = harm::plan(&edited, &state, &options).plan.hazards.to_vec();
    // The first has no argument to tell it by.
    assert_eq!(hazards.len(), 2);
    for (n, hazard) in (1..).zip(hazards) {
        assert_eq!(hazard.address.to_string(), format!("test_thing.old{n}"));
        assert!(hazard.explanation.contains(&format!("made at test_thing.new{n}")), "{hazard:?}");
    }
}
