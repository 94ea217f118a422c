//! Asking a provider about one of many unread objects that look alike, and taking its answer for the rest.
//!
//! An object whose arguments all equal its stored values can still change, through a provider's default or through its
//! settings, such as `default_tags`. Those show in the attributes that are left unset. So the objects of a block that agree
//! in these are planned alike, and if the first has no change, none has.
//!
//! That holds only where a plan depends on nothing else. Some providers look at a file or a registry while they plan.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_provider::rules;
use terrane_state::ProviderInstance;
use terrane_value::{Type, Value};

use crate::graph::NodeId;
use crate::walk::Subject;

const PREDICTABLE_PROVIDERS: [&str; 5] = ["aws", "azurerm", "google", "google-beta", "test"];
/// Arguments that name a local file, which a provider may hash.
const FILE_ARGUMENTS: [&str; 2] = ["source", "filename"];
/// Some schemas call these optional, although nobody sets them and they differ for each object.
const IDENTIFIERS: [&str; 2] = ["id", "arn"];

/// For each kind of lookalike, whether the first had no change.
#[derive(Default)]
pub(in crate::planning) struct Presumptions(Mutex<FxHashMap<Likeness, Arc<OnceLock<bool>>>>);

#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    node: NodeId,
    provider: ProviderInstance,
    /// The stored values of what is left unset. It may hold a secret, so it is only ever compared.
    unset: String,
}

impl Presumptions {
    /// Where the answer for the object and its likes is kept. Nothing if it has to be asked about by itself.
    pub fn verdict(
        &self,
        subject: &Subject<'_>,
        provider: &ProviderInstance,
        config: &Value,
        stored: &Value,
    ) -> Option<Arc<OnceLock<bool>>> {
        let names_file = FILE_ARGUMENTS.iter().any(|name| config.get(name).is_some_and(|value| !value.is_null()));
        if names_file || !PREDICTABLE_PROVIDERS.contains(&&*subject.provider_source().type_name) {
            return None;
        }
        let plain = stored.unmarked_deep();
        if config.has_unknown() || subject.marked(&plain, config).marked_paths() != stored.marked_paths() {
            return None;
        }
        let mut unset = String::new();
        let schema = subject.schema();
        let config = config.unmarked_deep();
        let given_maps = config.children().iter().filter(|value| matches!(value.ty(), Type::Map(_)));
        let own_keys: BTreeSet<_> = given_maps.filter_map(Value::as_entries).flat_map(|it| it.keys()).collect();
        _ = writeln!(unset, "{own_keys:?}");
        for (name, given) in config.as_entries()? {
            let held = plain.get(name)?;
            match schema.attributes().get(name) {
                _ if rules::same(given, held) => _ = writeln!(unset, "{name} {}", given.is_null()),
                Some(_) if !given.is_null() => return None,
                // A map such as `tags_all` has the provider's entries beside the object's own.
                Some(_) if matches!(held.ty(), Type::Map(_)) => {
                    for (key, value) in
                        held.as_entries().into_iter().flatten().filter(|(key, _)| !own_keys.contains(key))
                    {
                        _ = writeln!(unset, "{name} {key:?} {value}");
                    }
                }
                Some(attribute) if !attribute.is_configurable() || IDENTIFIERS.contains(&&**name) => {}
                // A nested block is compared as a whole, with all that the provider has filled in.
                _ => _ = writeln!(unset, "{name} {given} {held}"),
            }
        }
        let likeness = Likeness { node: subject.resource.node, provider: provider.clone(), unset };
        Some(self.0.lock().entry(likeness).or_default().clone())
    }
}
