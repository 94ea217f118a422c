//! Deciding that a resource block waits for a later round, and what is done with it in this one.
//!
//! A block is asked twice: [`before_keys`], and [`after_jobs`] if it got that far. Unknown keys, which also defer module
//! calls, providers and imports, are the walk's own business. `crate::deferral` says how to add a reason.

use terrane_base::addr::{InstanceKey, ResourceMode};
use terrane_base::{Diagnostic, Failed};
use terrane_config::Repetition;
use terrane_value::{Marks, Origin, Origins, Type, Value};

use super::blocks::{BlockKeys, BlockPlan, Outcome};
use super::moves::Moves;
use super::planner::Planner;
use super::sharing::may_use_one_off;
use crate::DeferredInstance;
use crate::deferral::{Cause, Deferral};
use crate::graph::ResourceNode;
use crate::walk::{Answer, Each, Keys, Missing, Subject, Walk, validate};

/// Why the block waits whatever its instances are.
pub(super) fn before_keys(walk: &Walk<'_>, moves: &Moves<'_>, resource: &ResourceNode<'_>) -> Option<Deferral> {
    walk.inherited_deferral(resource.node).or_else(|| moves.waiting_for(&resource.addr))
}

/// Why the block waits, now that its objects have been tried. Their outcomes are then dropped, errors and all.
pub(super) fn after_jobs(walk: &Walk<'_>, resource: &ResourceNode<'_>, outcomes: &[Outcome]) -> Option<Cause> {
    if !walk.purpose().may_defer() {
        return None;
    }
    failed_provider(walk, resource, outcomes)
}

/// Only the provider has failed, and its configuration is not known yet.
fn failed_provider(walk: &Walk<'_>, resource: &ResourceNode<'_>, outcomes: &[Outcome]) -> Option<Cause> {
    let failed = || outcomes.iter().filter(|outcome| outcome.diagnostics.has_errors());
    let error = failed().flat_map(|outcome| outcome.diagnostics.iter()).find(|found| found.is_error())?;
    let waits_for = walk.provider_waits_for(resource.provider);
    if waits_for.is_empty() || !failed().all(|outcome| outcome.provider_failed) {
        return None;
    }
    let at = walk.graph.provider_of(resource).config.map(|block| (&block.span).into());
    Some(Cause::Provider { error: in_one_text(error), at, waits_for })
}

fn in_one_text(error: &Diagnostic) -> String {
    if error.detail.is_empty() { error.summary.clone() } else { format!("{}: {}", error.summary, error.detail) }
}

/// Plans nothing, but evaluates the body and its preconditions, so that a mistake shows before anything is applied.
pub(super) fn defer(planner: &Planner<'_>, resource: &ResourceNode<'_>, keys: BlockKeys, deferral: Deferral) -> Answer {
    let walk = planner.walk;
    let name = walk.graph.name(resource.node);
    let origins = Origins::from(Origin::Deferred { what: name.as_str().into() });
    let repetition = resource.repetition();
    let mut answer = Answer::default();
    let mut block = BlockPlan::default();
    let mut instances = Vec::new();
    let mut has_failed = false;
    for ((id, frame), keys) in walk.each_frame(resource.module).zip(&keys.0) {
        answer.values.push((id, unknown_value(resource, keys, &origins)));
        let mut each_instance: Vec<_> = (0..keys.len()).map(|at| (keys.key(at), keys.each(at))).collect();
        let mut wildcard = "";
        if keys.is_unknown() {
            each_instance.push((InstanceKey::None, Each::placeholder(repetition, &origins)));
            wildcard = if matches!(repetition, Repetition::Enabled(_)) { "" } else { "[*]" };
        }
        for (key, each) in each_instance {
            // One mistake would otherwise be reported for every instance.
            if has_failed {
                break;
            }
            let address = format!("{}{}{key}{wildcard}", frame.prefix(), resource.addr.resource);
            let addr = resource.instance(&frame.addr, key).current();
            let subject = Subject::new(walk, resource, Some(id), &addr, &each);
            if let Ok(arguments) = look_ahead(&subject, &mut block) {
                instances.push(DeferredInstance { address, arguments });
            }
            has_failed = answer.diagnostics.add(subject.take_diagnostics()).is_err();
        }
    }
    // A block with no instances, now or stored, only hands the deferral on.
    let is_stored = planner.stored.resources_of(resource.node).next().is_some();
    if !instances.is_empty() || is_stored || !resource.imports.is_empty() {
        answer.deferral = Some(Deferral { source: name, withholds: true, ..deferral });
        block.deferred = Some(instances);
    } else {
        answer.deferral = Some(deferral);
    }
    planner.blocks.set(resource.node, BlockPlan { keys, ..block });
    answer
}

/// Checks one instance as far as its arguments are known, and gives the object that they foretell.
fn look_ahead(subject: &Subject<'_>, block: &mut BlockPlan) -> Result<Value, Failed> {
    subject.check_preconditions()?;
    let config = subject.config()?;
    if may_use_one_off(subject, &config, true) {
        block.one_off_users.push(subject.addr.instance.clone());
    }
    // A provider that cannot be started is reported in the round that needs it.
    if let Ok(provider) = subject.walk.engine.providers.shared(subject.provider_source()) {
        _ = validate(subject, &*provider, &config.unmarked_deep());
    }
    if subject.resource.mode() == ResourceMode::Ephemeral {
        return Ok(Value::null(Type::Dynamic));
    }
    Ok(subject.unread(&config))
}

/// What references to the block give. With its type, it shows a wrong use downstream now rather than a round later.
fn unknown_value(resource: &ResourceNode<'_>, keys: &Keys, origins: &Origins) -> Value {
    let ty = resource.schema.block.ty();
    let marks = if resource.mode() == ResourceMode::Ephemeral { Marks::EPHEMERAL } else { Marks::NONE };
    let instance = Value::unknown_from(ty.clone(), origins.clone()).with_marks(marks);
    if !keys.is_unknown() {
        return keys.collect(Missing::Unknown, |_| Some(instance.clone()));
    }
    match resource.repetition() {
        Repetition::Count(_) => Value::unknown_from(Type::list(ty.clone()), origins.clone()),
        Repetition::ForEach(_) => Value::unknown_from(Type::map(ty.clone()), origins.clone()),
        Repetition::Single | Repetition::Enabled(_) => instance,
    }
}
