//! Which drift `doctor` reports.

use terrane_engine::PlanOptions;
use terrane_provider::testing::TestProviders;
use terrane_state::State;
use terrane_unstick::doctor::Report;

use crate::{apply, engine};

#[test]
fn drift_in_what_is_left_to_the_provider_is_no_finding() {
    let cloud = TestProviders::new();
    let engine = engine(
        r#"
        resource "test_thing" "unset" { name = "unset" }
        resource "test_thing" "set" {
          name = "set"
          size = 2
        }
        resource "test_thing" "ignored" {
          name = "ignored"
          lifecycle { ignore_changes = [value] }
        }
        "#,
        &cloud,
    );
    let state = apply(&engine, &State::default(), &PlanOptions::default());
    cloud.drift("unset", "size", 5_i64);
    cloud.drift("set", "size", 5_i64);
    cloud.drift("ignored", "value", "edited");
    let mut report = Report::default();
    report.examine_plan(&engine, &state, Default::default(), true);
    let drifted: Vec<_> = report.findings.iter().flat_map(|finding| &finding.addresses).collect();
    assert_eq!(drifted, ["test_thing.ignored", "test_thing.set"]);
}
