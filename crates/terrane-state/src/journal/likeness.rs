//! Whether a state tracks an object, under whatever address.
//!
//! Equal IDs alone prove nothing: files with one content share an ID, and so do objects of one name in two regions.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::{Map, Value as Json};
use terrane_base::Name;
use terrane_base::addr::ObjectAddr;

use crate::{Object, State};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Likeness {
    Tracked,
    /// One tracked object goes by the same name, and differs. It may be this one, imported or changed since.
    Namesake,
    Untracked,
}

/// A resource type, and what its provider calls an object.
type Handle = (Name, String);

pub(super) struct Index<'a> {
    state: &'a State,
    by_handle: HashMap<Handle, Vec<&'a Object>>,
    attributes: HashSet<(Name, &'a str)>,
}

impl<'a> Index<'a> {
    pub fn of(state: &'a State) -> Self {
        let mut index = Self { state, by_handle: HashMap::new(), attributes: HashSet::new() };
        for (addr, object) in state.objects().filter(|(addr, _)| addr.instance.resource.is_managed()) {
            index.attributes.insert((addr.instance.resource.type_name.clone(), attributes(object)));
            if let Some(handle) = handle(&addr, object) {
                index.by_handle.entry(handle).or_default().push(object);
            }
        }
        index
    }

    /// `addr` is where the object was made.
    pub fn likeness(&self, addr: &ObjectAddr, object: &'a Object) -> Likeness {
        if self.attributes.contains(&(addr.instance.resource.type_name.clone(), attributes(object))) {
            return Likeness::Tracked;
        }
        let Some(own) = handle(addr, object) else { return Likeness::Untracked };
        if self.state.object(addr).is_some_and(|there| handle(addr, there).as_ref() == Some(&own)) {
            return Likeness::Tracked;
        }
        match self.by_handle.get(&own).map(Vec::as_slice) {
            Some([only]) if agree(object, only) => Likeness::Tracked,
            Some([_]) => Likeness::Namesake,
            // A handle that several objects share tells none apart.
            _ => Likeness::Untracked,
        }
    }
}

pub(super) fn handle(addr: &ObjectAddr, object: &Object) -> Option<Handle> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Names {
        id: Json,
        name: Json,
    }
    let names: Names = serde_json::from_str(attributes(object)).unwrap_or_default();
    // The random provider gives each secret the ID "none".
    let name = [names.id, names.name].into_iter().find(|name| !name.is_null() && name != "" && name != "none");
    let text = match name {
        Some(name) => name.to_string(),
        None => object.identity.as_ref()?.as_str().to_owned(),
    };
    Some((addr.instance.resource.type_name.clone(), text))
}

fn attributes(object: &Object) -> &str {
    object.attributes.as_ref().map_or("{}", |json| json.as_str())
}

/// Whether no string that both have differs. An import leaves some arguments null, and gives flags their defaults.
fn agree(a: &Object, b: &Object) -> bool {
    let [a, b] = [a, b].map(|object| serde_json::from_str::<Map<String, Json>>(attributes(object)).unwrap_or_default());
    a.iter().all(|(name, value)| match (value.as_str(), b.get(name).and_then(Json::as_str)) {
        (Some(own), Some(other)) => own == other || own.is_empty() || other.is_empty(),
        _ => true,
    })
}
