use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use terrane_backend::{LockInfo, LockOptions, Session, SessionOptions};
use terrane_state::Recorder;

use crate::memory::{Connection, Server};
use crate::{Machine, apply, created, intent, names, record};

type Shared = Arc<Mutex<Server>>;

/// Short, where a test waits for it to pass. A holder that is merely slow renews late and goes on.
const SHORT: Duration = Duration::from_millis(60);
/// Long enough that a busy machine still beats within it.
const LONG: Duration = Duration::from_secs(6);

fn open(
    machine: &Machine,
    server: &Shared,
    lease: Duration,
) -> Result<(Session, Arc<AtomicBool>), terrane_base::Diagnostic> {
    let connection = Connection::to(server);
    let cut = connection.cut.clone();
    let options = SessionOptions { lock: Some(LockOptions { timeout: Duration::ZERO, lease }), ..apply() };
    Ok((machine.workspace(connection).open(&options)?, cut))
}

fn stored(server: &Shared) -> String {
    names(&terrane_state::file::decode(server.lock().state.as_ref().unwrap(), "").unwrap())
}

#[test]
fn a_dead_holder_is_taken_over_and_its_work_recovered() {
    let (server, lost, next) = (Shared::default(), Machine::new(), Machine::new());
    let (dead, cut) = open(&lost, &server, SHORT).unwrap();
    [intent("a"), created("a"), intent("b")].into_iter().for_each(|step| record(&dead, step).unwrap());
    cut.store(true, Ordering::SeqCst);
    let (session, _) = open(&next, &server, SHORT).unwrap();
    assert_eq!(next.warnings(), ["lock-taken-over", "journal-replayed"]);
    assert_eq!((names(&session.state()), stored(&server)), ("a b?".into(), "a b?".into()));
    assert_eq!(server.lock().files.keys().collect::<Vec<_>>(), ["journal.doubts"]);
}

#[test]
fn a_holder_that_wakes_after_a_takeover_starts_nothing_and_overwrites_nothing() {
    let (server, asleep, next) = (Shared::default(), Machine::new(), Machine::new());
    let (sleeper, cut) = open(&asleep, &server, SHORT).unwrap();
    record(&sleeper, intent("a")).unwrap();
    cut.store(true, Ordering::SeqCst);
    let (successor, _) = open(&next, &server, LONG).unwrap();
    cut.store(false, Ordering::SeqCst);
    assert_eq!(record(&sleeper, created("a")), Err("lock-lost"));
    assert_eq!(sleeper.health().unwrap_err().code.as_str(), "lock-lost");
    assert!(sleeper.close().unwrap_err().detail.contains("errored.tfstate"));
    record(&successor, created("b")).unwrap();
    successor.close().unwrap();
    assert_eq!(stored(&server), "b a?");
    open(&next, &server, LONG).unwrap();
    assert_eq!(stored(&server), "a b");
}

#[test]
fn a_takeover_that_the_store_keeps_refusing_ends_with_the_way_out() {
    let (server, machine) = (Shared::default(), Machine::new());
    let (_dead, cut) = open(&machine, &server, SHORT).unwrap();
    cut.store(true, Ordering::SeqCst);
    server.lock().refuses_takeovers = true;
    let error = open(&machine, &server, SHORT).err().unwrap();
    assert!(error.help.iter().any(|help| help.contains("terrane force-unlock")), "{error}");
}

#[test]
fn a_lease_too_long_to_wait_out_is_respected_as_a_peers_lock() {
    let (server, machine) = (Shared::default(), Machine::new());
    let _holder = open(&machine, &server, Duration::from_secs(86_400)).unwrap();
    assert!(open(&machine, &server, SHORT).err().unwrap().detail.contains("too long"));
}

#[test]
fn a_store_that_is_slower_than_the_lease_does_not_stop_a_run_that_nobody_took_over() {
    let (server, machine) = (Shared::default(), Machine::new());
    server.lock().lag = SHORT * 2;
    let (session, _) = open(&machine, &server, SHORT).unwrap();
    std::thread::sleep(SHORT);
    record(&session, created("a")).unwrap();
    session.close().unwrap();
    assert_eq!(stored(&server), "a");
}

#[test]
fn a_takeover_changes_the_stored_bytes_but_not_the_serial() {
    let (server, machine) = (Shared::default(), Machine::new());
    record(&open(&machine, &server, LONG).unwrap().0, created("a")).unwrap();
    let (dead, cut) = open(&machine, &server, SHORT).unwrap();
    cut.store(true, Ordering::SeqCst);
    let before = server.lock().state.clone();
    assert_eq!(open(&machine, &server, LONG).unwrap().0.state().serial, dead.state().serial);
    assert_ne!(server.lock().state, before);
}

#[test]
fn a_live_lock_and_a_peers_lock_are_never_taken() {
    let (server, machine) = (Shared::default(), Machine::new());
    let refusal = || open(&machine, &server, SHORT).err().unwrap().detail.clone();
    let (live, _) = open(&machine, &server, LONG).unwrap();
    assert!(refusal().contains("is alive"));
    let (workspace, id) = (machine.workspace(Connection::to(&server)), server.lock().lock.clone().unwrap().id);
    assert!(workspace.force_unlock(&id, false).is_err() && workspace.force_unlock("other", true).is_err());
    workspace.force_unlock(&id, true).unwrap();
    drop(live);
    server.lock().lock = Some(LockInfo::new("apply", String::new()));
    assert!(refusal().contains("no heartbeat"));
}

#[test]
fn work_done_while_the_store_is_gone_is_stored_by_the_next_run_here() {
    let (server, machine) = (Shared::default(), Machine::new());
    let (session, cut) = open(&machine, &server, SHORT).unwrap();
    record(&session, intent("a")).unwrap();
    cut.store(true, Ordering::SeqCst);
    assert_eq!(record(&session, created("a")), Err("unreachable"));
    assert!(session.health().is_err());
    assert_eq!(session.close().unwrap_err().code.as_str(), "state-not-stored");
    assert!(machine.path("errored.tfstate").exists());
    open(&machine, &server, LONG).unwrap();
    assert_eq!(machine.warnings(), ["lock-taken-over", "journal-replayed", "rescue-removed"]);
    assert_eq!(stored(&server), "a");
}

#[test]
fn a_rescued_state_that_no_journal_covers_stops_runs_until_it_is_pushed() {
    let (server, machine) = (Shared::default(), Machine::new());
    server.lock().denies_files = true;
    let (session, _) = open(&machine, &server, LONG).unwrap();
    record(&session, created("a")).unwrap();
    record(&session, created("b")).unwrap();
    assert_eq!(machine.warnings(), ["journal-local"]);
    server.lock().denies_writes = true;
    session.close().unwrap_err();
    server.lock().denies_writes = false;
    std::fs::remove_dir_all(machine.path("spare")).unwrap();
    assert_eq!(open(&machine, &server, LONG).err().unwrap().code.as_str(), "rescued-state");
    let workspace = machine.workspace(Connection::to(&server));
    let push = workspace.open(&SessionOptions { overwrites: true, ..apply() }).unwrap();
    push.overwrite(workspace.rescued(&push.state().lineage).remove(0).1).unwrap();
    drop(push);
    assert_eq!(names(&open(&machine, &server, LONG).unwrap().0.state()), "a b");
}

#[test]
fn records_that_queue_together_are_stored_together() {
    let (server, machine) = (Shared::default(), Machine::new());
    let (session, _) = open(&machine, &server, LONG).unwrap();
    let busy = server.lock();
    let last =
        (0..500).map(|n| session.append(created(&format!("n{n}")))).fold(None, |_, ticket| Some(ticket)).unwrap();
    drop(busy);
    session.wait(last).unwrap();
    assert!(server.lock().files_put <= 2);
}

#[test]
fn an_intent_left_open_at_the_end_is_stored_as_in_doubt() {
    let (server, machine) = (Shared::default(), Machine::new());
    let (session, _) = open(&machine, &server, LONG).unwrap();
    record(&session, intent("a")).unwrap();
    session.checkpoint().unwrap();
    session.close().unwrap();
    assert_eq!(stored(&server), "a?");
}

#[test]
fn an_immediate_stop_saves_locally_while_the_store_is_silent() {
    let (server, machine) = (Shared::default(), Machine::new());
    let (session, _) = open(&machine, &server, LONG).unwrap();
    record(&session, intent("a")).unwrap();
    let silence = server.lock();
    session.append(created("a"));
    assert_eq!(session.abort_handle()().unwrap_err().code.as_str(), "state-not-stored");
    let rescued = std::fs::read(machine.path("errored.tfstate")).unwrap();
    assert_eq!(names(&terrane_state::file::decode(&rescued, "").unwrap()), "a");
    drop(silence);
}
