//! Applying `moved` blocks, and the moves that adding or removing `count` implies, to a copy of the state.

mod rules;
mod shifts;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_base::addr::{BlockAddr, InstanceAddr, ModuleInstance, Target};
use terrane_base::{Diagnostic, Diagnostics};
use terrane_provider::MoveRequest;
use terrane_state::{Object, ProviderInstance, RawJson, State};

use super::{Goal, Planner};
use crate::walk::{Deferral, Keys};
use crate::{Cause, Engine, PlanOptions};
use rules::{Hop, Rules};

#[derive(Default)]
pub(super) struct Moves<'c> {
    rules: Rules<'c>,
    /// For each instance that moved, where it was.
    origins: FxHashMap<InstanceAddr, InstanceAddr>,
    /// Each block that an instance left for another, with the rule that took it and the block where it ended.
    departures: BTreeSet<(BlockAddr, usize, BlockAddr)>,
    /// The instances whose move waits, each with where it will go.
    pub postponed: Vec<(InstanceAddr, InstanceAddr)>,
    /// The blocks that wait for a move into them, each with where it starts and its rule.
    waiting: FxHashMap<BlockAddr, (BlockAddr, usize)>,
}

/// A departure that is put off, since the keys of the block that it starts from are not known.
pub(super) type Waiting = (BlockAddr, usize, BlockAddr);

/// What moves when the state has objects at the destination already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moving {
    /// The walk makes no moves at all.
    Nothing,
    /// As in the peers, one object in the module or resource that a rule names keeps all the others from moving there.
    AllOrNone,
    /// Only an instance whose own new address is taken stays behind.
    EachInstance,
}

impl Moving {
    pub fn new(goal: Goal<'_>, options: &PlanOptions) -> Self {
        match goal {
            Goal::Plan(_) if options.classic => Self::AllOrNone,
            Goal::Plan(_) => Self::EachInstance,
            Goal::Import(_) | Goal::Look => Self::Nothing,
        }
    }
}

impl<'c> Moves<'c> {
    pub fn apply(
        engine: &'c Engine,
        state: &State,
        moving: Moving,
        waiting: &[Waiting],
        diagnostics: &mut Diagnostics,
    ) -> (State, Self) {
        let mut moved = state.clone();
        if moving == Moving::Nothing {
            return (moved, Self::default());
        }
        let mut moves = Self { rules: Rules::new(&engine.config, diagnostics), ..Self::default() };
        if diagnostics.has_errors() {
            return (moved, moves);
        }
        moves.waiting = waiting.iter().map(|(from, rule, to)| (to.clone(), (from.clone(), *rule))).collect();
        let suspended: FxHashSet<_> = waiting.iter().map(|(from, rule, _)| (from, *rule)).collect();
        let occupied: FxHashSet<&ModuleInstance> = state.resources().map(|(addr, _)| &addr.module).collect();
        let mut blocked = Vec::new();
        for (from, _) in state.instances().filter(|(addr, _)| addr.resource.is_managed()) {
            let mut at = from.clone();
            let mut used = Vec::new();
            while let Some(Hop { rule, to, claims }) =
                moves.rules.next(&at, &used).or_else(|| moves.rules.implied(&engine.config, &at, &used))
            {
                if rule.is_some_and(|rule| suspended.contains(&(&at.block(), rule))) {
                    moves.postponed.push((at.clone(), to));
                    break;
                }
                let is_taken = match &claims {
                    _ if moving == Moving::EachInstance => state.instance(&to).is_some(),
                    Target::Module(module) => occupied.contains(module),
                    Target::Resource(resource) => state.resource(resource).is_some(),
                    Target::Instance(instance) => state.instance(instance).is_some(),
                };
                if is_taken || moved.instance(&to).is_some() {
                    blocked.push((at.clone(), to, rule));
                    break;
                }
                used.extend(rule);
                at = to;
            }
            if at != from && moved.move_instance(&from, &at) {
                moves.departures.extend(
                    used.first().filter(|_| from.block() != at.block()).map(|&rule| (from.block(), rule, at.block())),
                );
                if let Some(&rule) = used.last() {
                    let span = &moves.rules.all[rule].block.span;
                    diagnostics
                        .keep(convert(engine, &mut moved, &from, &at).map_err(|error| error.or_at(span).about(&at)));
                }
                moves.origins.insert(at, from);
            }
        }
        diagnostics.extend(blocked.into_iter().map(|(from, to, rule)| {
            Diagnostic::warning("move-blocked", "Unresolved resource instance address changes")
                .detail(format!("{from} could not move to {to}, because the state already has an object there. It is planned as an orphan."))
                .or_at(rule.map(|rule| &moves.rules.all[rule].block.span))
                .help("If that object must not be destroyed, sort the two out with `terrane state mv` or `terrane state rm` before applying.")
        }));
        (moved, moves)
    }

    pub fn origin(&self, addr: &InstanceAddr) -> Option<&InstanceAddr> {
        self.origins.get(addr)
    }

    /// Every move, as where the instance is and where it was.
    pub fn all(&self) -> impl Iterator<Item = (&InstanceAddr, &InstanceAddr)> {
        self.origins.iter()
    }

    pub fn waiting_for(&self, block: &BlockAddr) -> Option<Deferral> {
        let (from, rule) = self.waiting.get(block)?;
        let cause = Cause::Move { from: from.to_string(), at: (&self.rules.all[*rule].block.span).into() };
        Some(Deferral { cause, source: from.to_string(), withholds: true })
    }

    /// The moves that were made out of a block that may turn out to declare those instances still.
    pub fn that_must_wait(&self, planner: &Planner<'_, '_>) -> Vec<Waiting> {
        let graph = planner.walk.graph;
        let has_unknown_keys = |block: &BlockAddr| {
            let Some((node, plan)) =
                graph.blocks.get(block).and_then(|&node| Some((node, planner.blocks[node].get()?)))
            else {
                return false;
            };
            let frames = planner.walk.frames(graph.nodes[node].module);
            plan.deferred.is_some()
                && (plan.keys.iter().any(Keys::is_unknown) || frames.is_some_and(|frames| !frames.are_known()))
        };
        self.departures.iter().filter(|(from, ..)| has_unknown_keys(from)).cloned().collect()
    }

    pub fn check_sources(&self, planner: &Planner<'_, '_>) -> Diagnostics {
        self.rules.all.iter().filter_map(|rule| rule.still_declared(planner)).collect()
    }
}

/// Has the new provider convert an instance whose type or provider has changed.
fn convert(engine: &Engine, state: &mut State, from: &InstanceAddr, to: &InstanceAddr) -> Result<(), Diagnostic> {
    let (Some(old), Some(instance)) = (state.provider(to), state.instance(to).cloned()) else { return Ok(()) };
    let (block, type_name) = (to.block(), &to.resource.type_name);
    let configured =
        engine.config.resource(&block).map(|config| engine.config.provider_for(&block.module, config).addr);
    if from.resource.type_name == *type_name
        && configured.as_ref().is_none_or(|new| new.source.same_provider(&old.config.source))
    {
        return Ok(());
    }
    let config =
        configured.unwrap_or_else(|| engine.config.provider_for_type(&block.module, &block.resource, None).addr);
    let catalog = engine.providers.schema(&config.source)?;
    let schema = catalog.resource(to.resource.mode, type_name)?;
    if !catalog.capabilities.move_state {
        return Err(Diagnostic::error("move-unsupported", "Unsupported `moved` across resource types")
            .detail(format!(
                "The provider {} cannot turn a {} into a {type_name}.",
                config.source.short(),
                from.resource.type_name
            ))
            .help(
                "Forget the old resource with a `removed` block, and bring the object back with an `import` block.",
            ));
    }
    let provider = engine.providers.shared(&config.source)?;
    let new = ProviderInstance { config, key: old.key.clone() };
    for (deposed, object) in instance.objects() {
        let request = MoveRequest {
            source_provider: &old.config.source,
            source_type: &from.resource.type_name,
            source_version: object.schema_version,
            source_state: crate::walk::stored_form(object),
            source_private: &object.private,
            source_identity: object.identity.as_ref().map(|json| (object.identity_schema_version, json.as_str())),
            target_type: type_name,
        };
        let converted = provider.move_state(request).into_result()?;
        let encode = |value, ty| RawJson::encode(value, ty).ok();
        let attributes =
            encode(&converted.value, schema.block.ty()).filter(|_| !converted.value.is_null()).ok_or_else(|| {
                Diagnostic::error("provider-fault", "Provider produced invalid object")
                    .detail(format!(
                        "The provider {} gave no whole object for the move of {from}.",
                        new.config.source.short()
                    ))
                    .help("This is a bug in the provider. Use a `removed` block and an `import` block instead.")
            })?;
        let is_made_up = engine.stand_ins.as_ref().is_some_and(|it| it.has_made(&object.private));
        let identity = converted.identity.as_ref().zip(schema.identity.as_ref());
        let object = Object {
            schema_version: schema.version,
            attributes: Some(attributes),
            attributes_flat: Default::default(),
            private: if is_made_up { object.private.clone() } else { converted.private.clone() },
            identity: identity.and_then(|(value, schema)| encode(value, schema.block.ty())),
            identity_schema_version: schema.identity.as_ref().map_or(0, |schema| schema.version),
            ..(**object).clone()
        };
        state.set_object(
            &terrane_base::addr::ObjectAddr { instance: to.clone(), deposed: deposed.cloned() },
            object,
            &new,
        );
    }
    Ok(())
}
