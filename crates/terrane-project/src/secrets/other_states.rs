//! The secrets in stored `terraform_remote_state` objects.
//!
//! Such an object holds another state's outputs, but only that state says which of them are sensitive. A plan reads it
//! anyway. Any other command does so just before it first shows a value, and hides all the outputs if it cannot.

use parking_lot::Mutex;
use terrane_base::RootDir;
use terrane_eval::SECRETS;
use terrane_state::State;
use terrane_value::Value;

use crate::{RemoteStates, StoredStates};

/// A stored object whose state has not been read yet.
#[derive(Clone)]
struct Unread {
    object: Value,
    place: Place,
    states: StoredStates,
}

/// Which state an object names. The arguments are text, since a stored object is read without its types.
#[derive(Clone, PartialEq)]
struct Place {
    /// The same relative path names another state in another root.
    root_dir: RootDir,
    backend: Option<String>,
    config: Option<String>,
    workspace: Option<String>,
}

impl Place {
    fn of(root_dir: &RootDir, block: &Value) -> Self {
        let text = |name| block.get(name).map(Value::to_string);
        Self {
            root_dir: root_dir.clone(),
            backend: text("backend"),
            config: text("config"),
            workspace: text("workspace"),
        }
    }
}

static UNREAD: Mutex<Vec<Unread>> = Mutex::new(Vec::new());

pub(super) fn expect(state: &State, states: &StoredStates) {
    for (addr, resource) in state.resources() {
        if addr.resource.is_managed() || &*addr.resource.type_name != "terraform_remote_state" {
            continue;
        }
        for object in resource.instances.values().filter_map(|instance| super::attributes(instance.current.as_ref()?)) {
            let object = object.unmarked_deep();
            let place = Place::of(&states.root_dir, &object);
            UNREAD.lock().push(Unread { object, place, states: states.clone() });
        }
    }
}

/// `block` has the arguments by which the state was found.
pub fn learn_other_state(root_dir: &RootDir, block: &Value, state: &State) {
    let earlier = take_unread(&Place::of(root_dir, block));
    for (name, output) in state.outputs.iter().filter(|(_, output)| output.sensitive) {
        SECRETS.learn(&output.value);
        // The stored copy may be from before the secret was changed.
        for copy in earlier.iter().filter_map(|unread| unread.object.get("outputs")?.get(name)) {
            SECRETS.learn(copy);
        }
    }
}

pub(super) fn read_the_rest() {
    loop {
        let Some(next) = UNREAD.lock().last().cloned() else { return };
        // A read that succeeds takes every object of that place off the list.
        if let Ok(Some(_)) = next.states.outputs(&next.object) {
            continue;
        }
        for unread in take_unread(&next.place) {
            for output in unread.object.get("outputs").map_or(&[][..], Value::children) {
                SECRETS.learn(output);
            }
        }
    }
}

fn take_unread(place: &Place) -> Vec<Unread> {
    UNREAD.lock().extract_if(.., |unread| unread.place == *place).collect()
}
