use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;

use terrane_backend::local::LocalStore;
use terrane_backend::{SessionOptions, Workspace};
use terrane_state::Recorder;

use crate::{Machine, apply, created, intent, names, record};

const STATE: &str = "terraform.tfstate";
const SHELF: &str = ".terrane/terraform.tfstate.files";

fn snapshot(machine: &Machine) -> terrane_state::State {
    terrane_state::file::decode(&fs::read(machine.path(STATE)).unwrap(), STATE).unwrap()
}

fn local(machine: &Machine) -> Workspace {
    machine.workspace(LocalStore::new(&machine.path(STATE)))
}

/// Leaves what `kill -9` would: a journal, and no lock.
fn crash(machine: &Machine) {
    let session = local(machine).open(&SessionOptions { lock: None, ..apply() }).unwrap();
    [intent("a"), created("a"), intent("b")].into_iter().for_each(|step| record(&session, step).unwrap());
    std::mem::forget(session);
}

#[test]
fn a_lock_in_a_new_directory_keeps_others_out_and_leaves_nothing() {
    let machine = Machine::new();
    let session = local(&machine).open(&apply()).unwrap();
    assert_eq!(local(&machine).open(&apply()).err().unwrap().code, "state-locked");
    assert_eq!(local(&machine).read().unwrap(), None);
    drop(session);
    assert_eq!(fs::read_dir(machine.path("")).unwrap().count(), 0);
}

#[test]
fn a_peer_that_waits_with_the_file_open_sees_each_write_and_stays_locked_out() {
    let machine = Machine::new();
    let session = local(&machine).open(&apply()).unwrap();
    let mut waiting = fs::File::open(machine.path(STATE)).unwrap();
    record(&session, created("a")).unwrap();
    session.checkpoint().unwrap();
    assert!(local(&machine).open(&apply()).is_err());
    let mut seen = Vec::new();
    waiting.read_to_end(&mut seen).unwrap();
    assert_eq!(seen, fs::read(machine.path(STATE)).unwrap());
    assert_eq!(waiting.metadata().unwrap().ino(), fs::metadata(machine.path(STATE)).unwrap().ino());
}

#[test]
fn a_reader_without_the_lock_always_finds_a_whole_state() {
    let machine = Machine::new();
    let session = local(&machine).open(&apply()).unwrap();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for n in 0..100 {
                session.append(created(&format!("n{n}")));
                session.checkpoint().unwrap();
            }
        });
        let mut most = 0;
        while !writer.is_finished() {
            let count = local(&machine).read().unwrap().unwrap_or_default().objects().count();
            assert!(count >= most);
            most = count;
        }
    });
}

#[test]
fn the_serial_rises_only_with_the_content_and_the_history_keeps_twenty() {
    let machine = Machine::new();
    let options = SessionOptions { backup: Some(machine.path("backup")), ..apply() };
    for n in (0..25).chain([24]) {
        record(&local(&machine).open(&options).unwrap(), created(&format!("n{n}"))).unwrap();
    }
    let serials: Vec<_> =
        local(&machine).history().unwrap().map(|snapshot| snapshot.unwrap().state.unwrap().serial).collect();
    assert_eq!(serials, (7..=26).rev().collect::<Vec<_>>());
    assert_eq!(terrane_state::file::decode(&fs::read(machine.path("backup")).unwrap(), "").unwrap().serial, 25);
    let copies = fs::read_dir(machine.path(SHELF)).unwrap().map(|entry| entry.unwrap().path());
    for path in copies.filter(|path| !path.ends_with(".gitignore")).chain([machine.path("backup")]) {
        assert_eq!(fs::metadata(path).unwrap().mode() & 0o077, 0);
    }
}

#[test]
fn a_reader_replays_the_journal_to_the_state_that_the_next_session_stores() {
    let machine = Machine::new();
    crash(&machine);
    let before = fs::read(machine.path(STATE)).unwrap();
    let read = local(&machine).read().unwrap().unwrap();
    assert_eq!((names(&read), fs::read(machine.path(STATE)).unwrap()), ("a b?".into(), before));
    drop(local(&machine).open(&apply()).unwrap());
    assert_eq!(snapshot(&machine), read);
}

#[test]
fn a_journal_where_the_first_release_kept_it_is_recovered() {
    let machine = Machine::new();
    crash(&machine);
    fs::rename(machine.path(SHELF), machine.path("terraform.tfstate.terrane")).unwrap();
    drop(local(&machine).open(&apply()).unwrap());
    assert_eq!(names(&snapshot(&machine)), "a b?");
    assert!(!machine.path(SHELF).exists());
}

#[test]
fn a_journal_is_set_aside_once_another_engine_has_written() {
    let machine = Machine::new();
    crash(&machine);
    let theirs = fs::read_to_string(machine.path(STATE)).unwrap().replace("\"serial\": 1", "\"serial\": 2");
    fs::write(machine.path(STATE), &theirs).unwrap();
    let state = local(&machine).open(&apply()).unwrap().state();
    assert_eq!(
        (machine.warnings(), fs::read_to_string(machine.path(STATE)).unwrap()),
        (vec!["journal-not-replayed"], theirs)
    );
    assert_eq!(local(&machine).strays(&state).unwrap().len(), 2);
    drop(local(&machine).open(&apply()).unwrap());
    assert!(machine.warnings().is_empty());
}

#[test]
fn a_run_without_the_lock_is_told_that_the_journal_may_be_a_live_one() {
    let machine = Machine::new();
    let live = local(&machine).open(&apply()).unwrap();
    record(&live, created("a")).unwrap();
    drop(local(&machine).open(&SessionOptions { lock: None, ..apply() }).unwrap());
    assert_eq!(machine.warnings(), ["journal-replayed", "lock-ignored"]);
    live.close().unwrap();
}

#[test]
fn an_empty_file_is_refused_and_left_alone() {
    let machine = Machine::new();
    fs::write(machine.path(STATE), "").unwrap();
    assert_eq!(local(&machine).read().unwrap_err().code, "state-empty");
    assert_eq!(local(&machine).open(&apply()).err().unwrap().code, "state-empty");
    assert_eq!(fs::read(machine.path(STATE)).unwrap(), b"");
}
