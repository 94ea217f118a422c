//! A create that failed because its object exists: adding the way out to the provider's error.

use std::sync::atomic::{AtomicUsize, Ordering};

use terrane_base::Diagnostic;
use terrane_engine::names::patterns::Reads;

use super::claims::Claims;
use super::lookup::{Seeker, mentions};
use super::{ImportKey, Located, Lookup};
use terrane_engine::walk::{Client, FailedCreate, Observer};
use terrane_engine::{Action, Change, Effort};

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
    fn create_failed(&self, client: &Client<'_>, create: &FailedCreate<'_>) {
        let subject = client.subject;
        let is_collision = |it: &Diagnostic| it.is_error() && mentions(it, &COLLISION);
        let Some(position) = subject.with_diagnostics(|all| all.iter().position(is_collision)) else { return };
        if subject.walk.engine.stop.is_requested() {
            return;
        }
        let help = if self.0.fetch_add(1, Ordering::Relaxed) < MOST_EXPLAINED {
            way_out(client, create)
        } else {
            Some("To have `import` blocks written for all the objects that exist:\n  terrane adopt -write".into())
        };
        subject.with_diagnostics(|all| all[position].help.extend(help));
    }
}

fn way_out(client: &Client<'_>, create: &FailedCreate<'_>) -> Option<String> {
    let FailedCreate { change, config, planned, .. } = *create;
    let seeker = Seeker { subject: client.subject, client, config, planned, reads: &Reads::default() };
    match seeker.key(Effort::Unique).map(|key| (seeker.fetch_portably(key.clone()), key)) {
        Ok((Ok(found), _)) => Some(advice(create, &found)),
        // What it collided with is not the object that its arguments name.
        Ok((Err(Lookup::Absent), _)) | Err(Lookup::Absent) => None,
        _ if change.action == Action::CreateThenDelete => None,
        Ok((Err(_), key)) => {
            Some(offer("The object could not be read, so it may be somebody else's. If it is yours", change, &key))
        }
        Err(Lookup::Impossible(obstacle)) => Some(format!(
            "To manage the object that exists, write an `import` block with its id, and apply again. \
             The id could not be filled in, because {obstacle}."
        )),
        Err(_) => None,
    }
}

fn advice(create: &FailedCreate<'_>, Located { key, object }: &Located) -> String {
    let change = create.change;
    let addr = &change.addr.instance;
    if change.action == Action::CreateThenDelete {
        return format!(
            "{addr} is replaced with `create_before_destroy`, so its new object needs a name that no other has, \
             not even the old one. Change the name, or have the provider make one from a prefix."
        );
    }
    let owner = [create.state_before_apply, &(create.state_so_far)()].into_iter().find_map(|state| {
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
