//! The shape of a state file, and its conversion to and from the state in memory.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use terrane_base::addr::{
    ModuleInstance, ObjectAddr, ProviderConfigAddr, ProviderSource, Resource, ResourceAddr, ResourceMode,
    TERRAFORM_REGISTRY,
};
use terrane_base::{Name, TERRAFORM_VERSION, is_identifier};

use super::FORMAT_VERSION;
use super::notes::WireNotes;
use super::object::WireObject;
use crate::json::null_when_empty;
use crate::{CheckResult, Output, ProviderInstance, ResourceState, State};

#[derive(Serialize, Deserialize)]
pub struct WireState<'a> {
    pub version: u64,
    #[serde(default)]
    terraform_version: Cow<'a, str>,
    #[serde(default)]
    serial: u64,
    #[serde(default)]
    lineage: Cow<'a, str>,
    #[serde(default)]
    outputs: Option<Cow<'a, BTreeMap<Name, Output>>>,
    #[serde(default)]
    resources: Option<Vec<WireResource<'a>>>,
    #[serde(default, with = "null_when_empty")]
    check_results: Vec<CheckResult>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    terrane: Option<WireNotes<'a>>,
}

#[derive(Serialize, Deserialize)]
struct WireResource<'a> {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    module: String,
    mode: ResourceMode,
    #[serde(rename = "type")]
    type_name: Name,
    name: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    provider: Option<String>,
    #[serde(default)]
    instances: Option<Vec<WireObject<'a>>>,
}

impl<'a> WireState<'a> {
    pub fn of(state: &'a State) -> Self {
        let mut resources: Vec<_> =
            state.resources().map(|(addr, resource)| WireResource::of(addr, resource)).collect();
        // The peers order modules by their text; the sort is stable, so the order within a module stays.
        resources.sort_by(|a, b| a.module.cmp(&b.module));
        Self {
            version: FORMAT_VERSION,
            terraform_version: TERRAFORM_VERSION.into(),
            serial: state.serial,
            lineage: state.lineage.as_str().into(),
            outputs: Some(Cow::Borrowed(&state.outputs)),
            resources: Some(resources),
            check_results: state.check_results.clone(),
            terrane: if state.notes.is_empty() { None } else { Some(WireNotes::of(&state.notes)) },
        }
    }

    pub fn into_state(self) -> Result<State, String> {
        let mut state = State {
            lineage: self.lineage.into_owned(),
            serial: self.serial,
            outputs: self.outputs.unwrap_or_default().into_owned(),
            check_results: self.check_results,
            ..State::default()
        };
        let mut providers = FxHashMap::default();
        for resource in self.resources.into_iter().flatten() {
            resource.add_to(&mut state, &mut providers)?;
        }
        state.notes = self.terrane.map(WireNotes::into_notes).transpose()?.unwrap_or_default();
        Ok(state)
    }
}

impl<'a> WireResource<'a> {
    fn of(addr: &ResourceAddr, resource: &'a ResourceState) -> Self {
        let keyed = resource.instances.values().any(|instance| !instance.provider_key.is_none());
        let mut instances = Vec::with_capacity(resource.instances.len());
        for (key, instance) in &resource.instances {
            for (deposed, object) in instance.objects() {
                let mut wire = WireObject::of(object);
                wire.index_key = key.clone();
                wire.deposed = deposed.cloned();
                if keyed {
                    wire.provider = Some(format!("{}{}", resource.provider, instance.provider_key));
                }
                instances.push(wire);
            }
        }
        Self {
            module: addr.module.to_string(),
            mode: addr.resource.mode,
            type_name: addr.resource.type_name.clone(),
            name: addr.resource.name.clone(),
            provider: if keyed { None } else { Some(resource.provider.to_string()) },
            instances: Some(instances),
        }
    }

    fn add_to(self, state: &mut State, providers: &mut FxHashMap<String, ProviderInstance>) -> Result<(), String> {
        // An ephemeral resource stands for no remote object, so an entry for one means nothing.
        if self.mode == ResourceMode::Ephemeral {
            return Ok(());
        }
        let module: ModuleInstance = self.module.parse().map_err(|error| format!("{error}"))?;
        let addr = ResourceAddr { module, resource: Resource::new(self.mode, self.type_name, self.name) };
        for mut wire in self.instances.into_iter().flatten() {
            let text = wire.provider.as_ref().or(self.provider.as_ref());
            let text = text.ok_or_else(|| format!("{addr} names no provider"))?;
            if !providers.contains_key(text) {
                providers.insert(text.clone(), provider_instance(text)?);
            }
            let provider = &providers[text];
            let empty = || Arc::new(ResourceState { provider: provider.config.clone(), instances: BTreeMap::new() });
            let resource = Arc::make_mut(state.resources.entry(addr.clone()).or_insert_with(empty));
            if resource.provider != provider.config {
                return Err(format!("the instances of {addr} name different provider configurations"));
            }
            let key = std::mem::take(&mut wire.index_key);
            let deposed = wire.deposed.take().filter(|key| !key.is_empty());
            let instance = resource.instances.entry(key.clone()).or_default();
            instance.provider_key = provider.key.clone();
            if instance.put(deposed.as_ref(), Arc::new(wire.into_object())).is_some() {
                return Err(format!("{} is listed twice", ObjectAddr { instance: addr.instance(key), deposed }));
            }
        }
        Ok(())
    }
}

/// Terraform 0.12 wrote `provider.TYPE[.ALIAS]`. The peers read that into the namespace `-`, from which
/// `state replace-provider` moves it.
pub fn provider_instance(text: &str) -> Result<ProviderInstance, String> {
    match ProviderConfigAddr::parse_instance(text) {
        Ok((config, key)) => Ok(ProviderInstance { config, key }),
        Err(error) => legacy_provider(text).map(Into::into).ok_or_else(|| error.to_string()),
    }
}

fn legacy_provider(text: &str) -> Option<ProviderConfigAddr> {
    let names: Vec<&str> = text.split('.').map(str::trim).collect();
    let (mut calls, mut rest) = (Vec::new(), &names[..]);
    while let ["module", call, after @ ..] = rest {
        calls.push(Name::from(*call));
        rest = after;
    }
    let (type_name, alias) = match *rest {
        ["provider", type_name] => (type_name, None),
        ["provider", type_name, alias] => (type_name, Some(alias.into())),
        _ => return None,
    };
    let source = match type_name {
        "terraform" => ProviderSource::builtin(),
        _ => ProviderSource::parse(&format!("-/{type_name}"), TERRAFORM_REGISTRY).ok()?,
    };
    if !calls.iter().chain(&alias).all(|name| is_identifier(name)) {
        return None;
    }
    Some(ProviderConfigAddr { module: calls.into_iter().collect(), source, alias })
}
