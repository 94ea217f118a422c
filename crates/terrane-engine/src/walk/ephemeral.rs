//! Ephemeral resources: opened when a walk needs them, and closed when it ends unless a later round needs them too.

use rustc_hash::FxHashSet;
use terrane_base::Failed;
use terrane_base::addr::ResourceMode;
use terrane_value::{Marks, Value};

use super::leases::{Leases, Open};
use super::{Client, Subject, Walk, validate};
use crate::Activity;
use crate::graph::NodeId;

#[derive(Default)]
pub(crate) struct Ephemerals {
    /// Those that are closed when the walk ends.
    pub leases: Leases,
    /// The blocks whose instances are to stay open for a later round. The walk's memory holds those.
    pub kept_open: FxHashSet<NodeId>,
}

/// Runs the work, renewing ephemeral resources meanwhile, then closes them.
pub(crate) fn with_leases(walk: &Walk<'_>, work: impl FnOnce()) {
    let may_open = walk.graph.resources().any(|resource| resource.mode() == ResourceMode::Ephemeral);
    let ((), diagnostics) = walk.ephemerals.leases.keep_during(&*walk.engine.events, may_open, work);
    _ = walk.report(diagnostics);
}

/// The result; unknown while the arguments, or the provider's settings, are.
pub(crate) fn open_ephemeral(subject: &Subject<'_>) -> Result<Value, Failed> {
    subject.check_preconditions()?;
    let config = subject.config()?;
    let memory = subject.walk.memory.as_ref();
    let value = match memory.and_then(|memory| memory.opened.lock().get(&subject.addr.instance).cloned()) {
        Some(kept) => kept,
        None if config.has_unknown() || subject.walk.provider_must_wait(subject.resource.provider) => {
            subject.unread(&config)
        }
        None => open_anew(subject, &config.unmarked_deep())?,
    };
    let value = subject.marked(&value, &config).with_marks(Marks::EPHEMERAL);
    subject.check_postconditions(&value)?;
    Ok(value)
}

fn open_anew(subject: &Subject<'_>, config: &Value) -> Result<Value, Failed> {
    let walk = subject.walk;
    let client = Client::as_configured(subject)?;
    validate(subject, &*client.provider, config)?;
    let open = || {
        let opened = client.answer(client.provider.open_ephemeral(subject.type_name(), config))?;
        let value = opened.value.with_marks(Marks::EPHEMERAL);
        let open = Open {
            addr: subject.addr.clone(),
            span: subject.resource.span().cloned(),
            schema: subject.resource.schema.clone(),
            configuration: client.instance.config.clone(),
            provider: client.provider.clone(),
            lease: opened.lease,
        };
        match &walk.memory {
            Some(memory) if walk.ephemerals.kept_open.contains(&subject.resource.node) => {
                memory.leases.add(open);
                memory.opened.lock().insert(subject.addr.instance.clone(), value.clone());
            }
            _ => walk.ephemerals.leases.add(open),
        }
        Ok(value)
    };
    subject.activity(Activity::Open, &subject.schema().null_value(), open, |value| value)
}
