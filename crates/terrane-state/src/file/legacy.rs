//! State formats 1 to 3, from before Terraform 0.12. They are read as the peers read them, and never written.
//!
//! Attributes stay in their flat form, which only a provider can turn into an object. Providers land in the namespace
//! `-`, from which `state replace-provider` moves them. Dependencies are dropped, and the next apply records them anew.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value as Json};
use terrane_base::addr::{DeposedKey, InstanceAddr, InstanceKey, ModuleInstance, ModuleStep, Resource, ResourceMode};
use terrane_base::{Name, is_identifier};
use terrane_value::{Type, Value, convert, json};

use super::wire::provider_instance;
use crate::{Object, Output, ProviderInstance, ResourceState, State};

/// Format 3 began to mark the size of a map with `%`, where earlier ones have the `#` of a list.
const MARKS_MAPS: u64 = 3;

#[derive(Deserialize)]
pub struct LegacyState {
    version: u64,
    serial: Option<u64>,
    lineage: Option<String>,
    modules: Option<Vec<LegacyModule>>,
}

#[derive(Deserialize)]
struct LegacyModule {
    /// `root`, then the name of each call.
    path: Vec<Name>,
    outputs: Option<BTreeMap<Name, LegacyOutput>>,
    resources: Option<BTreeMap<String, LegacyResource>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum LegacyOutput {
    /// Format 1 has only strings.
    Bare(String),
    Typed {
        #[serde(default)]
        value: Json,
        #[serde(default)]
        sensitive: bool,
    },
}

#[derive(Deserialize)]
struct LegacyResource {
    primary: Option<LegacyObject>,
    deposed: Option<Vec<Option<LegacyObject>>>,
    provider: Option<String>,
}

#[derive(Deserialize)]
struct LegacyObject {
    #[serde(default)]
    id: String,
    attributes: Option<BTreeMap<String, Option<String>>>,
    meta: Option<Map<String, Json>>,
    #[serde(default)]
    tainted: bool,
}

impl LegacyState {
    pub fn into_state(self) -> Result<State, String> {
        let mut state =
            State { lineage: self.lineage.unwrap_or_default(), serial: self.serial.unwrap_or(0), ..State::default() };
        for module in self.modules.into_iter().flatten() {
            let calls = match module.path.split_first() {
                Some((root, calls)) if &**root == "root" => calls,
                _ => return Err("the path of a module does not start at \"root\"".to_owned()),
            };
            if let Some(call) = calls.iter().find(|call| !is_identifier(call)) {
                return Err(format!("{call:?} is not the name of a module"));
            }
            let addr: ModuleInstance =
                calls.iter().map(|call| ModuleStep { call: call.clone(), key: InstanceKey::None }).collect();
            if calls.is_empty() {
                for (name, output) in module.outputs.into_iter().flatten() {
                    state.outputs.insert(name, output.into_output()?);
                }
            }
            for (key, resource) in module.resources.into_iter().flatten() {
                resource.add_to(&mut state, &instance_addr(&addr, &key)?, self.version)?;
            }
        }
        Ok(state)
    }
}

/// Reads `[data.]TYPE.NAME[.INDEX]`.
fn instance_addr(module: &ModuleInstance, key: &str) -> Result<InstanceAddr, String> {
    let malformed = || format!("`{key}` is not the name of a resource");
    let (mode, rest) = match key.strip_prefix("data.") {
        Some(rest) => (ResourceMode::Data, rest),
        None => (ResourceMode::Managed, key),
    };
    let (type_name, name, key) = match rest.split('.').collect::<Vec<_>>()[..] {
        [type_name, name] => (type_name, name, InstanceKey::None),
        [type_name, name, index] => {
            (type_name, name, InstanceKey::Int(index.parse::<u32>().map_err(|_| malformed())?.into()))
        }
        _ => return Err(malformed()),
    };
    if !is_identifier(type_name) || !is_identifier(name) {
        return Err(malformed());
    }
    Ok(InstanceAddr { module: module.clone(), resource: Resource::new(mode, type_name, name), key })
}

impl LegacyOutput {
    fn into_output(self) -> Result<Output, String> {
        let (value, sensitive) = match self {
            Self::Bare(text) => (text.into(), false),
            Self::Typed { value, sensitive } => (value, sensitive),
        };
        let value = json::decode_plain(&value.to_string()).map_err(|_| "the value of an output cannot be read")?;
        Ok(Output::new(convert(&value, &collection_type(&value)).unwrap_or(value), sensitive))
    }
}

/// These formats had only lists and maps, so the peers make those wherever the elements have one type.
fn collection_type(value: &Value) -> Type {
    match value.children() {
        [first, rest @ ..] if rest.iter().all(|other| other.ty() == first.ty()) => {
            let element = collection_type(first);
            if value.ty().is_sequence() { Type::list(element) } else { Type::map(element) }
        }
        _ => value.ty().clone(),
    }
}

impl LegacyResource {
    fn add_to(self, state: &mut State, addr: &InstanceAddr, version: u64) -> Result<(), String> {
        let provider = self.provider(addr)?.config;
        let current = self.primary.map(|object| (None, object));
        let numbered = self.deposed.into_iter().flatten().flatten().zip(1..);
        let deposed =
            numbered.map(|(object, number): (_, u64)| (Some(DeposedKey::from(format!("{number:08x}"))), object));
        for (deposed, object) in current.into_iter().chain(deposed) {
            let object = object.into_object(version).map_err(|fault| format!("{addr} {fault}"))?;
            let empty = || Arc::new(ResourceState { provider: provider.clone(), instances: BTreeMap::new() });
            let resource = Arc::make_mut(state.resources.entry(addr.resource_addr()).or_insert_with(empty));
            if resource.instances.entry(addr.key.clone()).or_default().put(deposed.as_ref(), Arc::new(object)).is_some()
            {
                return Err(format!("{addr} is listed twice"));
            }
        }
        Ok(())
    }

    /// Before Terraform 0.11 this was `TYPE[.ALIAS]` in the resource's own module, or was left to the resource's type.
    fn provider(&self, addr: &InstanceAddr) -> Result<ProviderInstance, String> {
        let type_name = &addr.resource.type_name;
        let local = match self.provider.as_deref().unwrap_or_default() {
            whole if whole.contains("provider.") => return provider_instance(whole),
            "" => type_name.split('_').next().unwrap_or(type_name),
            local => local,
        };
        provider_instance(&format!("{}provider.{local}", addr.module.prefix()))
    }
}

impl LegacyObject {
    fn into_object(self, version: u64) -> Result<Object, &'static str> {
        let mut meta = self.meta.unwrap_or_default();
        let schema_version = match meta.remove("schema_version") {
            None => Some(0),
            Some(Json::String(text)) => text.parse().ok(),
            Some(number) => number.as_u64(),
        };
        let attributes = self.attributes.into_iter().flatten();
        let mut attributes = attributes.map(|(name, text)| (name, text.unwrap_or_default())).collect();
        if version < MARKS_MAPS {
            mark_maps(&mut attributes);
        }
        if !self.id.is_empty() {
            attributes.entry("id".to_owned()).or_insert(self.id);
        }
        Ok(Object {
            tainted: self.tainted,
            schema_version: schema_version.ok_or("has a schema version that is not a whole number")?,
            attributes: None,
            attributes_flat: attributes,
            private: if meta.is_empty() { Vec::new() } else { Json::Object(meta).to_string().into_bytes() },
            ..Object::default()
        })
    }
}

/// A collection is a map if one of its keys is no number. An empty one could be either, so its size is dropped.
fn mark_maps(attributes: &mut BTreeMap<String, String>) {
    let prefixes: Vec<String> =
        attributes.keys().filter_map(|key| Some(format!("{}.", key.strip_suffix(".#")?))).collect();
    for prefix in prefixes {
        let Some(size) = attributes.remove(&format!("{prefix}#")) else { continue };
        let inside = attributes.range(prefix.clone()..).map_while(|(key, _)| key.strip_prefix(&prefix));
        let keys: Vec<&str> = inside.filter_map(|rest| rest.split('.').next()).collect();
        if keys.is_empty() {
            continue;
        }
        let mark = if keys.iter().all(|key| key.parse::<i64>().is_ok()) { '#' } else { '%' };
        attributes.insert(format!("{prefix}{mark}"), size);
    }
}
