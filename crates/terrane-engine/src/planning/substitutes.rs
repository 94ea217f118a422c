//! `-stand-in`: pointing stored objects at a provider configuration that is present, in a copy of the state.
//!
//! The rest of planning, and the apply, then see nothing unusual. Such an object is always read first, since a destroy
//! that is sent to the wrong account succeeds too.

use std::collections::{BTreeMap, BTreeSet};

use terrane_base::addr::{InstanceAddr, InstanceKey, ObjectAddr, ProviderConfigAddr};
use terrane_base::{Code, Diagnostic, Diagnostics};
use terrane_config::Config;
use terrane_state::{ProviderInstance, State};

use crate::absent::{candidates, short_name};
use crate::{Plan, Substitution};

#[derive(Default)]
pub(super) struct Substitutes<'a>(BTreeMap<InstanceAddr, Substituted<'a>>);

struct Substituted<'a> {
    by: &'a Substitution,
    original: ProviderInstance,
}

impl<'a> Substitutes<'a> {
    pub fn apply(config: &Config, asked: &'a [Substitution], state: &mut State, found: &mut Diagnostics) -> Self {
        let mut substitutes = Self::default();
        let before = state.clone();
        for substitution in asked {
            let stored = before.instances().filter(|(addr, _)| addr.resource.is_managed());
            let named = stored.filter_map(|(addr, _)| Some((before.provider(&addr)?, addr)));
            let named: Vec<_> = named.filter(|(provider, _)| is_named(config, provider, substitution)).collect();
            let Some((first, _)) = named.first() else {
                let detail = format!("No stored object was made through {} and has lost it.", substitution.absent);
                found.push(Diagnostic::warning(Code::StandIn, "Unused -stand-in").detail(detail).help("Leave it out."));
                continue;
            };
            let Some(present) = found.keep(find_present(config, &first.config, substitution)) else { continue };
            for (original, addr) in named {
                point_at(state, &addr, &present);
                substitutes.0.insert(addr, Substituted { by: substitution, original });
            }
        }
        substitutes
    }

    pub fn of(&self, addr: &InstanceAddr) -> Option<&'a Substitution> {
        Some(self.0.get(addr)?.by)
    }

    /// A resource that the plan leaves alone keeps its own provider, so that no later plan uses the other unasked.
    pub fn restore_unplanned(&self, plan: &mut Plan) {
        if self.0.is_empty() {
            return;
        }
        let planned = plan.changes.iter().filter(|change| !change.is_held());
        let planned: BTreeSet<_> = planned.map(|change| change.addr.instance.resource_addr()).collect();
        for (addr, substituted) in self.0.iter().filter(|(addr, _)| !planned.contains(&addr.resource_addr())) {
            point_at(&mut plan.prior_state, addr, &substituted.original);
        }
    }
}

/// Whether a `for_each` still gives a key is not known yet, so there the user's word is taken.
fn is_named(config: &Config, stored: &ProviderInstance, substitution: &Substitution) -> bool {
    if !stored.key.is_none() && short_name(&stored.config, &stored.key) == substitution.absent {
        return true;
    }
    short_name(&stored.config, &InstanceKey::None) == substitution.absent && !config.has_provider(&stored.config)
}

fn find_present(
    config: &Config,
    absent: &ProviderConfigAddr,
    substitution: &Substitution,
) -> Result<ProviderInstance, Diagnostic> {
    let present = &substitution.present;
    let (name, key) = match present.strip_suffix("\"]").and_then(|rest| rest.split_once("[\"")) {
        Some((name, key)) => (name, InstanceKey::Str(key.into())),
        None => (present.as_str(), InstanceKey::None),
    };
    let all = candidates(config, absent);
    let names: Vec<_> = all.iter().map(|addr| short_name(addr, &InstanceKey::None)).collect();
    match names.iter().position(|candidate| candidate == name) {
        Some(position) => {
            let is_keyed = config.provider_block(&all[position]).is_some_and(|block| block.for_each.is_some());
            if is_keyed != key.is_none() {
                return Ok(ProviderInstance { config: all[position].clone(), key });
            }
            let (has, form) = if is_keyed { ("has", "[\"KEY\"]") } else { ("has no", "") };
            let error =
                Diagnostic::error(Code::StandIn, "Invalid -stand-in").detail(format!("{name} {has} `for_each`."));
            Err(error.help(format!("Write {name}{form} after the `=`.")))
        }
        None => Err(Diagnostic::error(Code::StandIn, "Invalid -stand-in")
            .detail(format!("{present} is no configuration of the provider {}.", absent.source.short()))
            .help(format!("Name one of these: {}.", names.join(", ")))),
    }
}

fn point_at(state: &mut State, addr: &InstanceAddr, provider: &ProviderInstance) {
    let Some(instance) = state.instance(addr).cloned() else { return };
    for (deposed, object) in instance.objects() {
        let addr = ObjectAddr { instance: addr.clone(), deposed: deposed.cloned() };
        state.set_object(&addr, object.clone(), provider);
    }
}
