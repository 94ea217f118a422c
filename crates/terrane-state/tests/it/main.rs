//! The state's formats against files that the peers wrote, and its rules.
#![allow(clippy::unwrap_used)]

mod edits;
mod encryption;
mod file;
mod journal;
mod leftovers;

use terrane_base::addr::{InstanceAddr, ProviderConfigAddr};
use terrane_state::{Object, ProviderInstance, RawJson, Record, State};

fn addr(text: &str) -> InstanceAddr {
    text.parse().unwrap()
}

fn provider() -> ProviderInstance {
    r#"provider["example.com/acme/widget"]"#.parse::<ProviderConfigAddr>().unwrap().into()
}

fn object(id: &str) -> Object {
    Object::new(0, RawJson::new(format!(r#"{{"id":"{id}"}}"#)).unwrap())
}

fn set(address: &str, id: &str) -> Record {
    Record::Set { addr: addr(address).current(), object: object(id).into(), provider: provider(), depose: None }
}

fn state_of(records: impl IntoIterator<Item = Record>) -> State {
    let mut state = State::default();
    records.into_iter().for_each(|record| state.apply(&record));
    state
}

fn addresses(state: &State) -> Vec<String> {
    state.objects().map(|(addr, _)| addr.to_string()).collect()
}
