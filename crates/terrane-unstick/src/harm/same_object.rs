//! `same-object`: a destroy would take an object that the plan also imports, keeps or has just made.
//!
//! Two addresses hold one object if its unique name says so. An equal `id` alone proves nothing, since providers make
//! ids up or take them from the content; it counts only with something else that agrees, and nothing that differs.

use std::collections::{HashMap, HashSet};

use terrane_base::Name;
use terrane_base::addr::{InstanceAddr, ObjectAddr};
use terrane_engine::{Change, Clash, Engine, Hazard, HazardCode, ObjectKind, ObjectName, Plan, lives_in_state};
use terrane_state::ProviderInstance;
use terrane_value::{Value, json};

use super::{hazard, place_of};
use crate::pairing::likeness::is_blank;
use crate::shell;

/// How many objects of one id are compared with a destroyed one. So many share it only if it is no real id.
const MOST_COMPARED: usize = 20;
/// Attributes that name an object across accounts and providers.
const GLOBAL_NAMES: [&str; 2] = ["arn", "self_link"];

pub(super) fn hazards(engine: &Engine, plan: &Plan) -> Vec<Hazard> {
    let mut hazards: Vec<_> = engine.clashes(plan).iter().map(|clash| overwritten(engine, clash)).collect();
    let is_at_risk = |change: &&Change| change.action.destroys() && !skips_destroy(change) && !change.before.is_null();
    let destroyed: Vec<_> = plan.changes.iter().filter(is_at_risk).collect();
    if destroyed.is_empty() {
        return hazards;
    }
    let kept_objects = KeptObjects::new(engine, plan, &destroyed);
    for change in destroyed {
        if let Some(kept) = kept_objects.same_as(engine, change) {
            hazards.push(held_twice(engine, change, kept));
        }
    }
    hazards
}

/// Whether the provider only forgets the object.
fn skips_destroy(change: &Change) -> bool {
    change.addr.instance.resource.type_name.starts_with("aws_default_") || change.skips_destroy()
}

/// An object that is to outlast the apply.
struct Kept {
    addr: InstanceAddr,
    provider: ProviderInstance,
    object: Value,
    identity: Option<Value>,
    is_imported: bool,
}

/// The kept objects of the kinds that the plan destroys any of.
#[derive(Default)]
struct KeptObjects {
    all: Vec<Kept>,
    by_name: HashMap<ObjectName, usize>,
    by_id: HashMap<TypedId, Vec<usize>>,
}

#[derive(PartialEq, Eq, Hash)]
struct TypedId {
    type_name: Name,
    id: Name,
}

impl KeptObjects {
    fn new(engine: &Engine, plan: &Plan, destroyed: &[&Change]) -> Self {
        let types: HashSet<_> = destroyed.iter().map(|it| &it.addr.instance.resource.type_name).collect();
        let kinds: HashSet<_> = destroyed.iter().map(|it| kind(&it.addr.instance, &it.provider)).collect();
        let imports = plan.changes.iter().any(|change| change.importing.is_some());
        let mut kept_objects = Self::default();
        for (addr, resource) in plan.prior_state.resources().filter(|(addr, _)| addr.resource.is_managed()) {
            let in_state_only = lives_in_state(&resource.provider.source);
            if in_state_only && !imports {
                continue;
            }
            for (key, instance) in &resource.instances {
                let addr = addr.instance(key.clone());
                let provider =
                    ProviderInstance { config: resource.provider.clone(), key: instance.provider_key.clone() };
                if !types.contains(&addr.resource.type_name) && !kinds.contains(&kind(&addr, &provider)) {
                    continue;
                }
                let kept = kept_at(plan, addr.current(), provider);
                if let Some(kept) = kept.filter(|kept| kept.is_imported || !in_state_only) {
                    kept_objects.add(engine, kept);
                }
            }
        }
        kept_objects
    }

    fn add(&mut self, engine: &Engine, kept: Kept) {
        if let Some(name) = unique_name(engine, &kept.addr, &kept.provider, &kept.object) {
            self.by_name.insert(name, self.all.len());
        }
        if let Some(id) = id_of(&kept.addr, &kept.object) {
            self.by_id.entry(id).or_default().push(self.all.len());
        }
        self.all.push(kept);
    }

    /// The kept object that the change would destroy along with its own.
    fn same_as(&self, engine: &Engine, change: &Change) -> Option<&Kept> {
        let addr = &change.addr.instance;
        let name = unique_name(engine, addr, &change.provider, &change.before);
        let by_name = name.as_ref().and_then(|name| self.by_name.get(name)).map(|&position| &self.all[position]);
        let by_id = || {
            let namesakes = self.by_id.get(&id_of(addr, &change.before)?)?.iter().take(MOST_COMPARED);
            namesakes.map(|&position| &self.all[position]).find(|kept| is_one_object(change, kept))
        };
        let kept = by_name.or_else(by_id)?;
        // Its replacement was asked for, and under the same name it serves both addresses again.
        let is_made_again = name.is_some() && name == unique_name(engine, addr, &change.provider, &change.after);
        if is_made_again && !kept.is_imported {
            return None;
        }
        Some(kept)
    }
}

fn kind(addr: &InstanceAddr, provider: &ProviderInstance) -> ObjectKind {
    ObjectKind::of(&addr.resource.type_name, provider)
}

/// The stored object, unless the plan destroys it. One that the plan leaves out or forgets stays too.
fn kept_at(plan: &Plan, addr: ObjectAddr, provider: ProviderInstance) -> Option<Kept> {
    let Some(change) = plan.change(&addr) else {
        let stored = plan.prior_state.object(&addr)?.attributes.as_ref()?;
        let object = json::decode_plain(stored.as_str()).ok()?;
        return Some(Kept { addr: addr.instance, provider, object, identity: None, is_imported: false });
    };
    if change.action.destroys() {
        return None;
    }
    Some(Kept {
        addr: addr.instance,
        provider,
        object: change.before.unmarked_deep(),
        identity: change.before_identity.clone(),
        is_imported: change.importing.is_some(),
    })
}

fn unique_name(
    engine: &Engine,
    addr: &InstanceAddr,
    provider: &ProviderInstance,
    object: &Value,
) -> Option<ObjectName> {
    let resource = &addr.resource;
    let catalog = engine.providers.schema(&provider.config.source).ok()?;
    let schema = catalog.resource(resource.mode, &resource.type_name).ok()?;
    ObjectName::of(&resource.type_name, provider, schema, object).filter(|name| name.is_unique)
}

fn id_of(addr: &InstanceAddr, object: &Value) -> Option<TypedId> {
    let id = object.get("id")?.as_name().filter(|id| !id.is_empty())?;
    Some(TypedId { type_name: addr.resource.type_name.clone(), id: id.clone() })
}

/// For two objects of one type and `id`.
fn is_one_object(change: &Change, kept: &Kept) -> bool {
    let destroyed = change.before.unmarked_deep();
    let mut agrees = false;
    let mut differs = false;
    for (name, own) in destroyed.as_entries().into_iter().flatten().filter(|(name, _)| &***name != "id") {
        // An import leaves blanks in the arguments that the remote object does not have.
        let Some(other) = kept.object.get(name).filter(|other| !is_blank(other) && !is_blank(own)) else { continue };
        // One side may have been read from the state without its types.
        let is_equal = own.to_string() == other.to_string();
        if GLOBAL_NAMES.contains(&&**name) {
            return is_equal;
        }
        agrees |= is_equal;
        differs |= !is_equal;
    }
    if change.provider != kept.provider {
        return false;
    }
    match (&change.before_identity, &kept.identity) {
        (Some(own), Some(other)) if !own.is_null() && !other.is_null() => own == other,
        _ => !differs && (agrees || kept.is_imported),
    }
}

fn held_twice(engine: &Engine, change: &Change, kept: &Kept) -> Hazard {
    let addr = &change.addr.instance;
    let other = &kept.addr;
    let (explanation, way_out) = if change.addr.deposed.is_some() {
        (
            format!("{} has the same name as {other}, so destroying it would take that one.", change.addr),
            "If it can be made again, accept this, and apply a second time to bring it back.".to_owned(),
        )
    } else if kept.is_imported {
        (
            format!("{addr} is the object that is imported as {other}, so it would be gone after the apply."),
            format!(
                "To give it a new address, put this in the place of the `import` block:\n  moved {{\n    from = {addr}\n    \
                 to   = {other}\n  }}"
            ),
        )
    } else {
        (
            format!("{addr} and {other} are one object, so destroying the first would take it from the second."),
            format!(
                "To drop the address and keep the object:\n  terrane state rm {}",
                shell::word(change.moved_from.as_ref().unwrap_or(addr))
            ),
        )
    };
    Hazard { ways_out: vec![way_out], ..hazard(HazardCode::SameObject, addr, explanation, place_of(engine, other)) }
}

fn overwritten(engine: &Engine, Clash { destroyed, made, create_first_from }: &Clash) -> Hazard {
    let addr = &destroyed.instance;
    let block = destroyed.instance.block();
    let own_name = format!("Give the new {made} a name of its own, such as one with a hash of its content.");
    let (explanation, way_out) = match create_first_from {
        Some(source) if made == addr => {
            let origin = if *source == block {
                "its own `create_before_destroy`".to_owned()
            } else {
                format!("the `create_before_destroy` of {source}, which depends on it")
            };
            (
                format!(
                    "The new {addr} has the same name as the old one, and is made first because of {origin}. The create \
                     would fail, or the destroy would take the new object."
                ),
                format!(
                    "Remove `create_before_destroy` from {source}, or destroy the old object first:\n  terrane destroy -target={}",
                    shell::word(addr)
                ),
            )
        }
        _ => (
            format!(
                "{made} has the same name as {destroyed}, which can be destroyed only after it is made. The create \
                 would fail, or the destroy would take the new object."
            ),
            format!(
                "If it is to take the old one's place, give that its address:\n  terrane state mv {} {}",
                shell::word(addr),
                shell::word(made)
            ),
        ),
    };
    Hazard {
        ways_out: vec![way_out, own_name],
        ..hazard(HazardCode::SameObject, addr, explanation, place_of(engine, made))
    }
}
