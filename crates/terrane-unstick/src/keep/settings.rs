//! Which instances configure which: a bucket's versioning, a role's policy.
//!
//! The types must be related (`kinds`), and the instance must point at its host. An argument that is named for the host's
//! type, such as `bucket`, decides that alone. So a bucket's logging belongs to that bucket, and not to the `target_bucket`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use terrane_engine::graph::Role;

use super::inventory::{Id, Inventory, strings};
use super::kinds::{Relation, is_named_for, relation};
use super::needs::{Need, Needs};

/// What configures each instance.
pub(super) struct Settings(HashMap<Id, Vec<Id>>);

impl Settings {
    pub fn new(inventory: &Inventory<'_>, needs: &mut Needs<'_>) -> Self {
        let mut by_type = BTreeMap::<&str, Vec<Id>>::new();
        for id in inventory.ids().filter(|&id| inventory[id].addr.resource.is_managed()) {
            by_type.entry(inventory[id].type_name()).or_default().push(id);
        }
        let mut settings = HashMap::<_, Vec<_>>::new();
        for (own_type, ids) in &by_type {
            let related: Vec<_> = by_type.keys().filter_map(|&host| Some((host, relation(own_type, host)?))).collect();
            if related.is_empty() {
                continue;
            }
            for &id in ids {
                for host in hosts(inventory, id, &related, &needs.of(id)) {
                    settings.entry(host).or_default().push(id);
                }
            }
        }
        Self(settings)
    }

    pub fn of(&self, host: Id) -> &[Id] {
        self.0.get(&host).map_or(&[], |ids| ids)
    }
}

/// Only the closest relation counts: a role's policy attachment configures the role, and merely uses the policy.
fn hosts(inventory: &Inventory<'_>, id: Id, related: &[(&str, Relation)], needs: &[Need]) -> BTreeSet<Id> {
    let mut found = BTreeMap::<Relation, BTreeSet<Id>>::new();
    for &(host_type, relation) in related {
        let hosts = hosts_of_type(inventory, id, host_type, relation, needs);
        if !hosts.is_empty() {
            found.entry(relation).or_default().extend(hosts);
        }
    }
    found.into_values().next().unwrap_or_default()
}

fn hosts_of_type(inventory: &Inventory<'_>, id: Id, host_type: &str, relation: Relation, needs: &[Need]) -> Vec<Id> {
    let is_host =
        |&other: &Id| inventory[other].type_name() == host_type && inventory[other].addr.resource.is_managed();
    let referred = |is_used: &dyn Fn(&Role) -> bool| -> Vec<Id> {
        needs
            .iter()
            .filter(|need| need.carries_value && is_used(&need.role))
            .map(|need| need.id)
            .filter(is_host)
            .collect()
    };
    let attributes = inventory[id].attributes().as_object().into_iter().flatten();
    let pointers: Vec<_> =
        attributes.filter(|(name, value)| is_named_for(name, host_type) && !strings(value).is_empty()).collect();
    if pointers.is_empty() {
        if relation == Relation::SameService {
            return Vec::new();
        }
        return referred(&|role| !matches!(role, Role::Argument(name) if matches!(&**name, "tags" | "description")));
    }
    // The value also finds a host that is named by a variable or a data source, with no reference to it.
    let named: Vec<_> = pointers.iter().flat_map(|(_, value)| inventory.named_by(value)).filter(is_host).collect();
    if named.is_empty() {
        return referred(&|role| match role {
            Role::Argument(name) => is_named_for(name, host_type),
            _ => true,
        });
    }
    // One name can be in use in several regions or accounts.
    let both: Vec<_> = referred(&|_| true).into_iter().filter(|other| named.contains(other)).collect();
    if both.is_empty() { named } else { both }
}
