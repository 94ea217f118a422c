//! A create that failed because its object exists: adding the way out to the provider's error.

use std::sync::atomic::{AtomicUsize, Ordering};

use terrane_state::State;

use super::claims::Claims;
use super::lookup::{Seeker, mentions};
use super::{ImportKey, Located, Lookup};
use crate::walk::{FailedCreate, Observer, Subject};
use crate::{Action, Change, Effort};

const COLLISION: [&str; 9] = [
    "alreadyexist",
    "alreadyowned",
    "alreadyinuse",
    "alreadytaken",
    "duplicate",
    "nameexists",
    "resourceexists",
    "resourceinuse",
    "stillinuse",
];

/// Each explanation reads every stored object of its type.
const MOST_EXPLAINED: usize = 50;

/// Counts the collisions of one apply.
#[derive(Default)]
pub(crate) struct Collisions(AtomicUsize);

impl Observer for Collisions {
    fn create_failed(&self, subject: &Subject<'_, '_>, create: &FailedCreate<'_>) {
        let FailedCreate { provider, change, config, planned, states } = *create;
        let collision = subject.diagnostics.borrow().iter().position(|it| it.is_error() && mentions(it, &COLLISION));
        let Some(position) = collision.filter(|_| !subject.walk.engine.stop.is_requested()) else { return };
        if self.0.fetch_add(1, Ordering::Relaxed) >= MOST_EXPLAINED {
            let help = "To have `import` blocks written for all the objects that exist:\n  terrane adopt -write";
            return subject.diagnostics.borrow_mut()[position].help.push(help.into());
        }
        let (provider, reads) = ((provider, &change.provider), &<_>::default());
        let seeker = Seeker { subject, provider, config, planned, reads };
        let help = match seeker.key(Effort::Unique).map(|key| (seeker.fetch_portably(key.clone()), key)) {
            Ok((Ok(found), _)) => advice(change, &found, &states()),
            // What it collided with is not the object that its arguments name.
            Ok((Err(Lookup::Absent), _)) | Err(Lookup::Absent) => return,
            _ if change.action == Action::CreateThenDelete => return,
            Ok((Err(_), key)) => {
                offer("The object could not be read, so it may be somebody else's. If it is yours", change, &key)
            }
            Err(Lookup::Impossible(obstacle)) => format!(
                "To manage the object that exists, write an `import` block with its id, and apply again. \
                 The id could not be filled in, because {obstacle}."
            ),
            Err(_) => return,
        };
        subject.diagnostics.borrow_mut()[position].help.push(help);
    }
}

fn advice(change: &Change, Located { key, object }: &Located, states: &[State; 2]) -> String {
    let addr = &change.addr.instance;
    if change.action == Action::CreateThenDelete {
        return format!(
            "{addr} is replaced with `create_before_destroy`, so its new object needs a name that no other has, \
             not even the old one. Change the name, or have the provider make one from a prefix."
        );
    }
    let owner = states.iter().find_map(|state| {
        let claims = Claims::of_state(state, [&*addr.resource.type_name], |_| true);
        claims.other(&change.addr, &object.value, object.identity.as_ref())
    });
    match owner {
        Some(owner) => format!(
            "That object, {key}, is the one at {owner}. Give {addr} another name or, if the block was only renamed:\n  \
             terrane fix moves"
        ),
        None => {
            let offer = offer("To manage the object that exists", change, key);
            format!("{offer}\nOr have the blocks written for all that exist:\n  terrane adopt -write")
        }
    }
}

fn offer(opening: &str, change: &Change, key: &ImportKey) -> String {
    let block: String = key.import_block(&change.addr.instance).lines().map(|line| format!("\n  {line}")).collect();
    format!("{opening}, add this to the root module and apply again:{block}")
}
