//! Ephemeral resources: opened when a walk needs them, renewed as their providers ask, and closed when it ends.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::{Condvar, Mutex};
use terrane_base::addr::{InstanceAddr, ObjectAddr, ProviderConfigAddr};
use terrane_provider::{Lease, Provider};
use terrane_value::{Marks, Value};

use super::{Each, Subject, Walk};
use crate::Activity;
use crate::graph::NodeId;

/// A provider that keeps asking for a renewal in the past must not keep a core busy.
const SHORTEST_WAIT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Leases {
    /// In the order opened, and whether the walk is over.
    open: Mutex<(Vec<Open>, bool)>,
    changed: Condvar,
}

#[derive(Clone)]
struct Open {
    node: NodeId,
    addr: ObjectAddr,
    provider: Arc<dyn Provider>,
    lease: Lease,
}

/// Ends the renewals even if the walk panics.
struct Ending<'a>(&'a Leases);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.open.lock().1 = true;
        self.0.changed.notify_all();
    }
}

impl Subject<'_, '_> {
    /// The result; unknown while the arguments are.
    pub fn open(&self) -> Option<Value> {
        self.conditions(None)?;
        let config = self.config()?;
        let value = if config.has_unknown() {
            self.unread(&config)
        } else {
            let provider = self.provider(&self.provider_instance(self.provider_key()?)?)?;
            let plain = config.unmarked_deep();
            self.validate(&*provider, &plain)?;
            let null = self.schema().null_value();
            let open = || {
                let opened = self.answer(provider.open_ephemeral(self.type_name(), &plain))?;
                let open =
                    Open { node: self.node, addr: self.addr.clone(), provider: provider.clone(), lease: opened.lease };
                self.walk.leases.open.lock().0.push(open);
                self.walk.leases.changed.notify_all();
                Some(opened.value.with_marks(Marks::EPHEMERAL))
            };
            self.activity(Activity::Open, &null, open, |value| value)?
        };
        let value = self.marked(&value, &config).with_marks(Marks::EPHEMERAL);
        self.conditions(Some(&value))?;
        Some(value)
    }
}

impl Walk<'_> {
    /// Runs the work, renewing ephemeral resources meanwhile, then closes them.
    pub fn with_leases<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.graph.resources().all(|(_, resource)| resource.mode() != terrane_base::addr::ResourceMode::Ephemeral) {
            return work();
        }
        let result = std::thread::scope(|scope| {
            let _ending = Ending(&self.leases);
            scope.spawn(|| self.renew_until_over());
            work()
        });
        // One that was opened later may have been configured from an earlier one.
        let all = self.leases.open.lock().0.clone();
        for open in all.iter().rev() {
            self.lease_call(open, Activity::Close, |it| {
                it.reply(open.provider.close_ephemeral(it.type_name(), &open.lease.private))
            });
        }
        result
    }

    /// The instances that were opened, in order of address.
    pub fn opened(&self) -> Vec<(InstanceAddr, ProviderConfigAddr)> {
        let provider = |node| Some(self.graph.provider(self.graph.resource(node)?.provider)?.addr.clone());
        let all = &self.leases.open.lock().0;
        let mut opened: Vec<_> =
            all.iter().filter_map(|it| Some((it.addr.instance.clone(), provider(it.node)?))).collect();
        opened.sort();
        opened
    }

    fn renew_until_over(&self) {
        let mut guard = self.leases.open.lock();
        while !guard.1 {
            let due =
                guard.0.iter().enumerate().filter_map(|(position, open)| Some((open.lease.renew_at?, position))).min();
            let Some((when, position)) = due else {
                self.leases.changed.wait(&mut guard);
                continue;
            };
            let wait = when
                .duration_since(SystemTime::now())
                .unwrap_or_default()
                .clamp(SHORTEST_WAIT, Duration::from_secs(3600));
            if self.leases.changed.wait_for(&mut guard, wait).timed_out() && when <= SystemTime::now() {
                let open = guard.0[position].clone();
                let renewed = parking_lot::MutexGuard::unlocked(&mut guard, || {
                    self.lease_call(&open, Activity::Renew, |it| {
                        it.reply(open.provider.renew_ephemeral(it.type_name(), &open.lease.private))
                    })
                });
                guard.0[position].lease = renewed.unwrap_or(Lease { renew_at: None, ..open.lease });
            }
        }
    }

    fn lease_call<T>(
        &self,
        open: &Open,
        activity: Activity<'_>,
        call: impl FnOnce(&Subject<'_, '_>) -> Option<T>,
    ) -> Option<T> {
        let subject = self.subject((open.node, self.graph.resource(open.node)?), None, &open.addr, &Each::None);
        let null = subject.schema().null_value();
        let result = subject.activity(activity, &null, || Some((call(&subject)?, null.clone())), |(_, null)| null);
        self.report(subject.diagnostics.take());
        result.map(|(result, _)| result)
    }
}
