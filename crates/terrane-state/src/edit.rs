//! Edits that a user makes by hand, with the peers' rules for what an address selects.

use std::sync::Arc;

use terrane_base::addr::{BlockAddr, InstanceAddr, InstanceKey, ModuleInstance, ObjectAddr, Target};
use terrane_base::{Code, Diagnostic};

use crate::State;

/// What `state mv` will do.
pub struct Move {
    pairs: Vec<(InstanceAddr, InstanceAddr)>,
    of_module: bool,
}

impl State {
    /// The instances that an address stands for.
    pub fn matching(&self, target: &Target) -> Vec<InstanceAddr> {
        match target {
            Target::Instance(addr) => self.instance(addr).map(|_| addr.clone()).into_iter().collect(),
            Target::Resource(addr) => {
                let keys = self.resource(addr).into_iter().flat_map(|resource| resource.instances.keys());
                keys.map(|key| addr.instance(key.clone())).collect()
            }
            Target::Module(_) => self.instances().map(|(addr, _)| addr).filter(|addr| target.contains(addr)).collect(),
        }
    }

    /// The instances in exactly this module instance and below it.
    fn within(&self, module: &ModuleInstance) -> impl Iterator<Item = InstanceAddr> {
        self.instances().map(|(addr, _)| addr).filter(|addr| module.contains(&addr.module))
    }
}

impl Move {
    /// Checks a move within one state, or from `source` to another.
    pub fn plan(source: &State, destination: &State, from: &Target, to: &Target) -> Result<Self, Diagnostic> {
        let refuse = |side: &str, cause: &str| {
            Diagnostic::error(Code::StateMv, format!("Invalid {side} address"))
                .detail(format!("Cannot move {from} to {to}: {cause}."))
        };
        let found = match from {
            Target::Module(module) => source.within(module).collect(),
            _ => source.matching(from),
        };
        let Some(first) = found.first() else {
            let error = refuse("source", "the source matches nothing in the state");
            return Err(match source.matching(from).is_empty() {
                true => error.suggest(&from.to_string(), source.instances().map(|(addr, _)| addr.to_string())),
                false => error.help("That module has `count` or `for_each`: move each of its instances by its key."),
            });
        };
        let single = matches!(from, Target::Instance(_)) || (found.len() == 1 && first.key.is_none());
        let (targets, occupied): (Vec<_>, _) = match (from, to) {
            (Target::Module(old), Target::Module(new)) => {
                let rebase = |addr: &InstanceAddr| {
                    let module = new.steps().iter().chain(&addr.module.steps()[old.steps().len()..]).cloned().collect();
                    InstanceAddr { module, ..addr.clone() }
                };
                let targets: Vec<_> = found.iter().map(rebase).collect();
                let taken = destination.resources().any(|(addr, _)| addr.module == *new);
                let occupied =
                    taken || targets.iter().any(|addr| destination.resource(&addr.resource_addr()).is_some());
                (targets, occupied)
            }
            (Target::Module(_), _) | (_, Target::Module(_)) => {
                return Err(refuse("target", "a module moves only to a module, and a resource only to a resource"));
            }
            (_, Target::Instance(new)) if single => (vec![new.clone()], destination.instance(new).is_some()),
            (_, Target::Resource(new)) if single => {
                let new = new.instance(InstanceKey::None);
                (vec![new.clone()], destination.instance(&new).is_some())
            }
            (_, Target::Resource(new)) => {
                (found.iter().map(|addr| new.instance(addr.key.clone())).collect(), destination.resource(new).is_some())
            }
            (_, Target::Instance(_)) => {
                return Err(refuse(
                    "target",
                    "the source is a whole resource with keyed instances, and the target is one instance",
                ));
            }
        };
        if let (Some(old), Some(new)) = (from.resource(), to.resource())
            && (old.mode, &old.type_name) != (new.mode, &new.type_name)
        {
            return Err(refuse("target", "the resource types or modes differ")
                .help("To change an object's type, use a `moved` block if its provider supports that, or else remove it and import it."));
        }
        if occupied {
            return Err(refuse("target", "the state already has something at the target"));
        }
        let of_module = matches!(from, Target::Module(_));
        Ok(Self { pairs: found.into_iter().zip(targets).collect(), of_module })
    }

    pub fn within(&self, state: &mut State) {
        for (from, to) in &self.pairs {
            state.move_instance(from, to);
        }
        self.forget_dependencies(state);
    }

    pub fn between(&self, source: &mut State, destination: &mut State) {
        for (from, to) in &self.pairs {
            let (Some(provider), Some(instance)) = (source.provider(from), source.remove_instance(from)) else {
                continue;
            };
            for (deposed, object) in instance.objects() {
                let addr = ObjectAddr { instance: to.clone(), deposed: deposed.cloned() };
                destination.set_object(&addr, Arc::clone(object), &provider);
            }
        }
        self.forget_dependencies(source);
    }

    /// As in the peers, an object that depended on a moved resource loses its whole list; the next apply records it
    /// again.
    fn forget_dependencies(&self, state: &mut State) {
        if self.of_module {
            return;
        }
        let Some(moved) = self.pairs.first().map(|(from, _)| from.block()) else { return };
        let dependents =
            state.objects().filter(|(addr, object)| addr.deposed.is_none() && object.dependencies.contains(&moved));
        for addr in dependents.map(|(addr, _)| addr).collect::<Vec<_>>() {
            state.edit_object(&addr, |object| object.dependencies = Arc::<[BlockAddr]>::default());
        }
    }
}
