//! The figures of made-up timelines, in whole seconds.

use std::time::Duration;

use terrane_base::addr::{BlockAddr, InstanceAddr};

use super::summary::{Structure, Summary};
use super::timeline::{Call, Stage, Subject, Timeline};

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Each call is an action, an address, a start and an end; each need is a block and one that it depends on.
fn summary(calls: &[(&'static str, &str, u64, u64)], needs: &[(&str, &str)], parallelism: usize) -> Summary {
    let call = |&(action, addr, start, end): &(&'static str, &str, u64, u64)| Call {
        subject: Subject::Object(addr.parse::<InstanceAddr>().unwrap().current()),
        action,
        time: seconds(start)..seconds(end),
        lane: 0,
        is_inner: false,
    };
    let mut timeline = Timeline::default();
    timeline.stages.push(Stage {
        name: "apply",
        time: seconds(0)..seconds(100),
        calls: calls.iter().map(call).collect(),
    });
    let mut structure = Structure::default();
    for (block, need) in needs {
        let [block, need] = [block, need].map(|addr| addr.parse::<BlockAddr>().unwrap());
        structure.configured.entry(block.clone()).or_default().push(need.clone());
        structure.stored.insert(block, [need].into());
    }
    Summary::of(&timeline, &structure, parallelism)
}

fn path(summary: &Summary) -> Vec<&str> {
    summary.walks[0].critical_path.iter().map(|step| &*step.name).collect()
}

#[test]
fn the_critical_path_is_the_longest_chain_and_passes_through_idle_blocks() {
    let calls =
        [("create", "a.lone", 0, 5), ("create", "a.x[0]", 0, 1), ("create", "a.x[1]", 0, 3), ("create", "a.z", 3, 6)];
    let summary = summary(&calls, &[("a.z", "a.idle"), ("a.idle", "a.x")], 10);
    assert_eq!(path(&summary), ["a.x[1]", "a.z"]);
    assert_eq!((&*summary.instances[0].name, summary.types[0].time), ("a.lone", seconds(12)));
    assert_eq!((summary.wider, summary.unrefreshed), (None, None));
}

#[test]
fn a_replacement_is_followed_down_through_its_destroys_and_up_again() {
    let calls =
        [("delete", "a.top", 0, 1), ("delete", "a.base", 1, 2), ("create", "a.base", 2, 3), ("create", "a.top", 3, 4)];
    assert_eq!(path(&summary(&calls, &[("a.top", "a.base")], 10)), ["a.top", "a.base", "a.top"]);
}

#[test]
fn more_parallelism_saves_a_queue_and_not_a_chain() {
    let calls = [("create", "a.a", 0, 2), ("create", "a.b", 2, 4), ("create", "a.c", 4, 6)];
    assert_eq!(summary(&calls, &[], 1).wider, Some((3, seconds(4))));
    assert_eq!(summary(&calls, &[("a.b", "a.a"), ("a.c", "a.b")], 1).wider, Some((2, seconds(0))));
}

#[test]
fn refreshes_that_ran_side_by_side_are_saved_once() {
    let calls = [("refresh", "a.a", 0, 4), ("refresh", "a.b", 0, 4), ("plan", "a.a", 4, 5), ("plan", "a.b", 4, 5)];
    assert_eq!(summary(&calls, &[], 10).unrefreshed, Some(seconds(4)));
}
