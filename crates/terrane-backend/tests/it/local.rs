use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;

use terrane_backend::local::LocalStore;
use terrane_backend::{SessionOptions, Workspace};
use terrane_state::{Recorder, State};

use crate::{Machine, apply, created, intent, names, record};

const STATE: &str = "terraform.tfstate";
const SIDE_FILES: &str = ".terrane/terraform.tfstate.files";

fn snapshot(machine: &Machine) -> State {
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
    assert_eq!(local(&machine).open(&apply()).err().unwrap().code.as_str(), "state-locked");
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
    let copies = fs::read_dir(machine.path(SIDE_FILES)).unwrap().map(|entry| entry.unwrap().path());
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

/// Writes the state as a peer would: under the next serial, and without terrane's notes.
fn peer_writes(machine: &Machine, edit: impl FnOnce(&mut State)) {
    let mut state = snapshot(machine);
    (state.serial, state.notes) = (state.serial + 1, Default::default());
    edit(&mut state);
    fs::write(machine.path(STATE), terrane_state::file::encode(&state).unwrap()).unwrap();
}

fn next_run(machine: &Machine) -> String {
    drop(local(machine).open(&apply()).unwrap());
    names(&snapshot(machine))
}

#[test]
fn once_another_engine_has_written_a_journals_creates_are_recovered_or_in_doubt() {
    let machine = Machine::new();
    crash(&machine);
    peer_writes(&machine, |_| {});
    assert_eq!(names(&local(&machine).read().unwrap().unwrap()), "a b?");
    machine.warnings();
    assert_eq!(next_run(&machine), "a b?");
    assert_eq!(machine.warnings(), ["journal-replayed", "journal-not-replayed"]);
    assert_eq!((next_run(&machine), machine.warnings()), ("a b?".into(), vec![]));
}

#[test]
fn a_journal_that_outlives_its_state_puts_its_creates_in_doubt() {
    let machine = Machine::new();
    crash(&machine);
    fs::remove_file(machine.path(STATE)).unwrap();
    assert_eq!(next_run(&machine), "a? b?");
    assert_eq!(local(&machine).strays(&snapshot(&machine)).unwrap().len(), 1);
}

#[test]
fn an_object_that_a_peer_imported_and_then_forgot_stays_forgotten() {
    let machine = Machine::new();
    crash(&machine);
    peer_writes(&machine, |state| state.apply(&created("a")));
    fs::copy(machine.path(STATE), machine.path("terraform.tfstate.1700000000.backup")).unwrap();
    peer_writes(&machine, |state| _ = state.remove_instance(&"t.a".parse().unwrap()));
    assert_eq!(next_run(&machine), "b?");
}

#[test]
fn a_create_that_outlasts_a_snapshot_is_in_doubt_after_a_peers_write() {
    let machine = Machine::new();
    let session = local(&machine).open(&SessionOptions { lock: None, ..apply() }).unwrap();
    record(&session, intent("slow")).unwrap();
    session.checkpoint().unwrap();
    std::mem::forget(session);
    peer_writes(&machine, |_| {});
    assert_eq!(next_run(&machine), "slow?");
}

#[test]
fn a_doubt_outlives_a_peers_write_until_it_is_dismissed_or_its_address_is_filled() {
    fn import(machine: &Machine) {
        peer_writes(machine, |state| state.apply(&created("b")));
    }
    fn dismiss(machine: &Machine) {
        let session = local(machine).open(&apply()).unwrap();
        let mut state = session.state();
        state.notes.in_doubt.clear();
        session.replace(state).unwrap();
    }
    for (end, left) in [(import as fn(&Machine), "a b"), (dismiss, "a")] {
        let machine = Machine::new();
        crash(&machine);
        next_run(&machine);
        peer_writes(&machine, |_| {});
        assert_eq!(next_run(&machine), "a b?");
        end(&machine);
        peer_writes(&machine, |_| {});
        assert_eq!(next_run(&machine), left);
    }
}

#[test]
fn what_only_an_overtaken_rescued_state_names_is_in_doubt_unless_it_was_destroyed_since() {
    let machine = Machine::new();
    record(&local(&machine).open(&apply()).unwrap(), created("destroyed")).unwrap();
    let mut rescued = snapshot(&machine);
    rescued.serial += 1;
    rescued.apply(&created("lost"));
    fs::write(machine.path("errored.tfstate"), terrane_state::file::encode(&rescued).unwrap()).unwrap();
    peer_writes(&machine, |state| _ = state.remove_instance(&"t.destroyed".parse().unwrap()));
    assert_eq!(next_run(&machine), "lost?");
    let settled = snapshot(&machine);
    next_run(&machine);
    assert_eq!(snapshot(&machine), settled);
}

#[test]
fn the_journal_of_a_ruined_state_waits_for_the_state_that_is_put_back() {
    let machine = Machine::new();
    crash(&machine);
    let good = snapshot(&machine);
    fs::write(machine.path(STATE), "{").unwrap();
    let repairing = || local(&machine).open(&SessionOptions { accepts_damaged_state: true, ..apply() }).unwrap();
    drop(repairing());
    assert_eq!(fs::read(machine.path(STATE)).unwrap(), b"{");
    repairing().overwrite(good).unwrap();
    assert_eq!(next_run(&machine), "a b?");
}

/// Neither a link nor a rename leads from one file system to another.
#[cfg(target_os = "linux")]
#[test]
fn a_state_that_cannot_be_renamed_over_is_written_with_or_without_the_lock() {
    let (machine, elsewhere) = (Machine::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    std::os::unix::fs::symlink(elsewhere.path(), machine.path(".terrane")).unwrap();
    record(&local(&machine).open(&apply()).unwrap(), created("a")).unwrap();
    record(&local(&machine).open(&SessionOptions { lock: None, ..apply() }).unwrap(), created("b")).unwrap();
    assert_eq!(names(&snapshot(&machine)), "a b");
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
    assert_eq!(local(&machine).read().unwrap_err().code.as_str(), "state-empty");
    assert_eq!(local(&machine).open(&apply()).err().unwrap().code.as_str(), "state-empty");
    assert_eq!(fs::read(machine.path(STATE)).unwrap(), b"");
}
