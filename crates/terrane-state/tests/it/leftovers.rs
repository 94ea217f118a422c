//! A journal whose snapshot has been overwritten.

use terrane_state::encryption::Encryption;
use terrane_state::journal::{Journal, Position, encode_group};
use terrane_state::{Action, Object, ProviderInstance, RawJson, Record, State};

use crate::{addr, provider, set, state_of};

fn intent(address: &str) -> Record {
    Record::intent(addr(address).current(), Action::Create)
}

fn with(address: &str, attributes: &str) -> Record {
    let object = Object::new(0, RawJson::new(attributes).unwrap()).into();
    Record::Set { addr: addr(address).current(), object, provider: provider(), depose: None }
}

fn snapshot(serial: u64, records: impl IntoIterator<Item = Record>) -> State {
    let mut state = state_of(records);
    (state.lineage, state.serial) = ("ours".into(), serial);
    state
}

fn journal_from(sequence: u64, base: &State, records: &[Record]) -> Journal {
    let position = Position { lock: "run".into(), follows: "base".into(), sequence };
    let (mut journal, plain) = (Journal::default(), Encryption::default());
    journal.add(&encode_group(&position, base, records, &plain).unwrap(), "j", &plain).unwrap();
    journal
}

/// A run that started from an empty state.
fn journal(records: &[Record]) -> Journal {
    journal_from(0, &snapshot(1, []), records)
}

/// Each object with its ID, then each doubt with a question mark.
fn settled(journal: &Journal, mut state: State, earlier: &[State]) -> String {
    let mut leftovers = journal.leftovers("now");
    leftovers.drop_tracked(&state);
    earlier.iter().for_each(|earlier| leftovers.drop_once_tracked(earlier));
    leftovers.settle(&mut state);
    let objects = state.objects().map(|(addr, object)| format!("{addr}={}", object.id().unwrap_or_default()));
    objects.chain(state.notes.in_doubt.keys().map(|addr| format!("{addr}?"))).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_whole_create_is_recovered_at_a_free_address_and_any_other_is_in_doubt() {
    let failed = Record::Failed { addr: addr("t.failed").current() };
    let made = [intent("t.free"), set("t.free", "1"), intent("t.taken"), set("t.taken", "2"), set("t.quiet", "3")];
    let journal = journal(&[&made[..], &[intent("t.open"), intent("t.failed"), failed]].concat());
    assert_eq!(
        settled(&journal, snapshot(2, [set("t.taken", "theirs")]), &[]),
        "t.free=1 t.quiet=3 t.taken=theirs t.open? t.taken?"
    );
}

#[test]
fn nothing_is_recovered_into_another_lineage_or_from_a_journal_that_names_none() {
    let mut other = snapshot(2, []);
    other.lineage = "theirs".into();
    assert_eq!(settled(&journal(&[intent("t.a"), set("t.a", "1")]), other, &[]), "t.a?");
    let mut first_release = Journal::default();
    first_release.add(include_bytes!("fixtures/journal-v1.jsonl"), "j", &Encryption::default()).unwrap();
    assert_eq!(first_release.strays(&snapshot(2, [])).len(), 2);
    assert_eq!(settled(&first_release, snapshot(2, []), &[]), "aws_subnet.a? aws_vpc.main?");
}

#[test]
fn an_object_that_was_imported_since_is_not_tracked_twice() {
    let journal = journal(&[intent("t.a"), with("t.a", r#"{"id":"1","note":"x","size":"s"}"#)]);
    let after = |address, attributes| settled(&journal, snapshot(2, [with(address, attributes)]), &[]);
    assert_eq!(after("t.a", r#"{"id":"1","note":"changed"}"#), "t.a=1");
    assert_eq!(after("t.moved", r#"{"id":"1","note":null,"size":"s"}"#), "t.moved=1");
    assert_eq!(after("t.moved", r#"{"id":"1","note":"changed"}"#), "t.moved=1 t.a?");
}

#[test]
fn an_id_that_many_objects_share_hides_none() {
    let file = |n: u8| with(&format!("t.f[{n}]"), &format!(r#"{{"id":"sum","path":"{n}"}}"#));
    assert_eq!(settled(&journal(&[file(1), file(2)]), snapshot(2, [file(0)]), &[]), "t.f[0]=sum t.f[1]=sum t.f[2]=sum");
}

#[test]
fn what_was_tracked_since_and_is_gone_does_not_come_back() {
    let journal = journal_from(0, &snapshot(5, []), &[intent("t.a"), set("t.a", "name")]);
    let tracking = |serial| [snapshot(serial, [set("t.a", "name")])];
    assert_eq!(settled(&journal, snapshot(7, []), &tracking(6)), "");
    assert_eq!(settled(&journal, snapshot(7, []), &tracking(4)), "t.a=name");
}

#[test]
fn updates_and_deletes_are_left_alone_and_a_replacement_is_in_doubt() {
    let old = || ["t.forgotten", "t.deleted", "t.replaced"].map(|address| set(address, address));
    let remove = |address| Record::Remove { addr: addr(address).current() };
    let records =
        [set("t.forgotten", "t.forgotten"), remove("t.deleted"), remove("t.replaced"), set("t.replaced", "2")];
    assert_eq!(
        settled(&journal_from(0, &snapshot(1, old()), &records), snapshot(2, old().into_iter().skip(1)), &[]),
        "t.deleted=t.deleted t.replaced=t.replaced t.replaced?"
    );
}

#[test]
fn the_intents_of_a_journal_that_has_lost_its_start_are_not_open() {
    let tail = journal_from(3, &snapshot(1, []), &[intent("t.a"), set("t.b", "1")]);
    assert_eq!(settled(&tail, snapshot(2, []), &[]), "t.b=1");
}

#[test]
fn a_recovered_instance_never_changes_the_provider_of_its_siblings() {
    let under = |config: &str| {
        let provider = ProviderInstance::from(config.parse::<terrane_base::addr::ProviderConfigAddr>().unwrap());
        let mut state = snapshot(2, []);
        state.set_object(&addr("t.a[0]").current(), crate::object("0"), &provider);
        settled(&journal(&[set("t.a[1]", "1")]), state, &[])
    };
    assert_eq!(under(r#"provider["example.com/acme/widget"]"#), "t.a[0]=0 t.a[1]=1");
    assert_eq!(under(r#"provider["example.com/acme/widget"].west"#), "t.a[0]=0 t.a[1]?");
}
