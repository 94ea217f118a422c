//! Ephemeral resources: opened when a walk needs them, and closed when it ends unless a later round needs them too.

use terrane_base::addr::ResourceMode;
use terrane_value::{Marks, Value};

use super::leases::Open;
use super::{Subject, Walk};
use crate::Activity;

impl Subject<'_, '_> {
    /// The result; unknown while the arguments are.
    pub fn open(&self) -> Option<Value> {
        self.conditions(None)?;
        let config = self.config()?;
        let kept = self.walk.memory.as_ref().and_then(|memory| memory.opened.lock().get(&self.addr.instance).cloned());
        let value = match kept {
            Some(value) => value,
            None if config.has_unknown() => self.unread(&config),
            None => self.open_anew(&config.unmarked_deep())?,
        };
        let value = self.marked(&value, &config).with_marks(Marks::EPHEMERAL);
        self.conditions(Some(&value))?;
        Some(value)
    }

    fn open_anew(&self, config: &Value) -> Option<Value> {
        let instance = self.provider_instance(self.provider_key()?)?;
        let provider = self.provider(&instance)?;
        self.validate(&*provider, config)?;
        let open = || {
            let opened = self.answer(provider.open_ephemeral(self.type_name(), config))?;
            let value = opened.value.with_marks(Marks::EPHEMERAL);
            let open = Open {
                addr: self.addr.clone(),
                span: self.resource.span().cloned(),
                schema: self.resource.schema.clone(),
                configuration: instance.config.clone(),
                provider: provider.clone(),
                lease: opened.lease,
            };
            match &self.walk.memory {
                Some(memory) if self.walk.kept_open.contains(&self.node) => {
                    memory.leases.add(open);
                    memory.opened.lock().insert(self.addr.instance.clone(), value.clone());
                }
                _ => self.walk.leases.add(open),
            }
            Some(value)
        };
        self.activity(Activity::Open, &self.schema().null_value(), open, |value| value)
    }
}

impl Walk<'_> {
    /// Runs the work, renewing ephemeral resources meanwhile, then closes them.
    pub fn with_leases<T>(&self, work: impl FnOnce() -> T) -> T {
        let may_open = self.graph.resources().any(|(_, resource)| resource.mode() == ResourceMode::Ephemeral);
        let (result, diagnostics) = self.leases.keep_during(&*self.engine.events, may_open, work);
        self.report(diagnostics);
        result
    }
}
