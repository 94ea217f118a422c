//! What earlier releases stored.

use std::fs;
use std::path::Path;
use std::time::Duration;

use terrane_backend::local::LocalStore;
use terrane_backend::{Holder, LockInfo};

use crate::{Machine, apply, created, names, record};

const LOCK: &str = include_str!("fixtures/lock-v1.json");

fn lock(json: &str) -> LockInfo {
    Holder::parse(json.as_bytes(), String::new()).info
}

#[test]
fn a_lease_of_version_1_opens_and_is_written_back() {
    let info = lock(LOCK);
    assert_eq!(info.lease.map(|lease| (lease.duration(), lease.heartbeat)), Some((Duration::from_secs(30), 4)));
    let written = info.to_json();
    assert!(written.ends_with(r#""Terrane":{"Version":1,"LeaseMilliseconds":30000,"Heartbeat":4}}"#), "{written}");
    assert_eq!(lock(&written), info);
}

#[test]
fn a_lease_opens_from_the_end_of_the_info_text() {
    let stored = include_str!("fixtures/lock-v1-dynamodb.json").trim_end();
    assert_eq!((lock(stored), lock(LOCK).to_peers_json()), (lock(LOCK), stored.to_owned()));
}

#[test]
fn a_servers_own_form_of_a_lock_opens() {
    let info = lock(r#"{"id":"1","who":"me","Info":null,"expires":7}"#);
    assert_eq!(info, LockInfo { id: "1".into(), who: "me".into(), ..LockInfo::default() });
}

#[test]
fn a_lease_of_another_format_leaves_a_lock_like_a_peers() {
    for (own, other) in [(r#""Version":1,"#, r#""Version":2,"#), (r#""Version":1,"#, ""), ("Heartbeat", "Pulse")] {
        assert_eq!(lock(&LOCK.replace(own, other)), LockInfo { lease: None, ..lock(LOCK) });
    }
}

#[test]
fn a_history_of_version_1_opens_and_goes_on() {
    let machine = Machine::new();
    let side_files = machine.path(".terrane/state.files");
    fs::create_dir_all(&side_files).unwrap();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/fixtures/history-v1")).unwrap() {
        let path = entry.unwrap().path();
        fs::copy(&path, side_files.join(path.file_name().unwrap())).unwrap();
    }
    let workspace = machine.workspace(LocalStore::new(&machine.path("state")));
    record(&workspace.open(&apply()).unwrap(), created("new")).unwrap();
    let lines = workspace.history().unwrap().map(Result::unwrap).map(|snapshot| {
        let state = snapshot.state.unwrap();
        format!("{} {}: {}", state.serial, snapshot.operation.unwrap_or_default(), names(&state))
    });
    assert_eq!(lines.collect::<Vec<_>>(), ["2 apply: new", "3 state rm: a", "2 apply: a b"]);
}
