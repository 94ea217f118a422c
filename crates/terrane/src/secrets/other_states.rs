//! The secrets in stored `terraform_remote_state` objects.
//!
//! Such an object holds another state's outputs, but only that state says which of them are sensitive. A plan reads it
//! anyway. Any other command does so just before it first shows a value, and hides all the outputs if it cannot.

use parking_lot::Mutex;
use terrane_eval::SECRETS;
use terrane_state::State;
use terrane_value::Value;

use crate::backend::Keys;

/// A stored object whose state has not been read yet.
struct Unasked {
    object: Value,
    keys: Keys,
}

static UNASKED: Mutex<Vec<Unasked>> = Mutex::new(Vec::new());

pub(super) fn expect(state: &State, keys: &Keys) {
    for (addr, resource) in state.resources() {
        if addr.resource.is_managed() || &*addr.resource.type_name != "terraform_remote_state" {
            continue;
        }
        let stored = resource.instances.values().filter_map(|instance| super::attributes(instance.current.as_ref()?));
        UNASKED.lock().extend(stored.map(|object| Unasked { object: object.unmarked_deep(), keys: keys.clone() }));
    }
}

/// `block` has the arguments by which the state was found.
pub fn learn_other_state(block: &Value, state: &State) {
    let place = place(block);
    let earlier: Vec<_> = UNASKED.lock().extract_if(.., |unasked| self::place(&unasked.object) == place).collect();
    for (name, output) in state.outputs.iter().filter(|(_, output)| output.sensitive) {
        SECRETS.learn(&output.value);
        // The stored copy may be from before the secret was changed.
        let copies = earlier.iter().filter_map(|unasked| unasked.object.get("outputs")?.get(name));
        copies.for_each(|copy| SECRETS.learn(copy));
    }
}

pub(super) fn ask_the_rest() {
    loop {
        let Some((object, keys)) = UNASKED.lock().last().map(|it| (it.object.clone(), it.keys.clone())) else { return };
        // A read that succeeds takes every object of that place off the list.
        if !keys.remote_state_reader()(&object).is_ok_and(|outputs| outputs.is_some()) {
            let place = place(&object);
            for unasked in UNASKED.lock().extract_if(.., |unasked| self::place(&unasked.object) == place) {
                unasked.object.get("outputs").map_or(&[][..], Value::children).iter().for_each(|it| SECRETS.learn(it));
            }
        }
    }
}

/// As text, since a stored object is read without its types.
fn place(block: &Value) -> [Option<String>; 3] {
    ["backend", "config", "workspace"].map(|name| block.get(name).map(Value::to_string))
}
