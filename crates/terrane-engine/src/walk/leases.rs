//! The ephemeral resources that are open: renewed as their providers ask, and closed when their holder ends.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::{Condvar, Mutex, MutexGuard};
use terrane_base::addr::{InstanceAddr, ObjectAddr, ProviderConfigAddr};
use terrane_base::{Diagnostics, Failed, Span};
use terrane_provider::{Lease, Provider, Reply, ResourceSchema};

use super::call_site::CallSite;
use crate::{Activity, Event, Events};

/// A provider that keeps asking for a renewal in the past must not keep a core busy.
const SHORTEST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(crate) struct Leases {
    held: Mutex<Held>,
    changed: Condvar,
}

#[derive(Default)]
struct Held {
    /// In the order opened.
    open: Vec<Open>,
    is_over: bool,
}

#[derive(Clone)]
pub(super) struct Open {
    pub addr: ObjectAddr,
    pub span: Option<Span>,
    pub schema: Arc<ResourceSchema>,
    pub configuration: ProviderConfigAddr,
    pub provider: Arc<dyn Provider>,
    pub lease: Lease,
}

/// Ends the renewals even if the work panics.
struct Ending<'a>(&'a Leases);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.held.lock().is_over = true;
        self.0.changed.notify_all();
    }
}

impl Leases {
    pub(super) fn add(&self, open: Open) {
        self.held.lock().open.push(open);
        self.changed.notify_all();
    }

    /// The instances that were opened, in order of address.
    pub fn opened(&self) -> Vec<(InstanceAddr, ProviderConfigAddr)> {
        let held = self.held.lock();
        let mut opened: Vec<_> =
            held.open.iter().map(|it| (it.addr.instance.clone(), it.configuration.clone())).collect();
        opened.sort();
        opened
    }

    /// Runs the work, renewing meanwhile what it opens, then closes all that. If it cannot open any, no thread starts.
    pub fn keep_during<T>(&self, events: &dyn Events, may_open: bool, work: impl FnOnce() -> T) -> (T, Diagnostics) {
        let mut diagnostics = Diagnostics::new();
        if !may_open {
            return (work(), diagnostics);
        }
        let result = std::thread::scope(|scope| {
            let _ending = Ending(self);
            scope.spawn(|| self.renew_until_over(events, &mut diagnostics));
            work()
        });
        // One that was opened later may have been configured from an earlier one.
        let all = self.held.lock().open.clone();
        for open in all.iter().rev() {
            let close = || open.provider.close_ephemeral(open.type_name(), &open.lease.private);
            _ = open.call(events, Activity::Close, close, &mut diagnostics);
        }
        (result, diagnostics)
    }

    fn renew_until_over(&self, events: &dyn Events, diagnostics: &mut Diagnostics) {
        let mut held = self.held.lock();
        while !held.is_over {
            let renewals = held.open.iter().enumerate();
            let due = renewals.filter_map(|(position, open)| Some((open.lease.renew_at?, position))).min();
            let Some((when, position)) = due else {
                self.changed.wait(&mut held);
                continue;
            };
            let wait = when.duration_since(SystemTime::now()).unwrap_or_default().clamp(SHORTEST_WAIT, LONGEST_WAIT);
            let has_waited = self.changed.wait_for(&mut held, wait).timed_out();
            if has_waited && when <= SystemTime::now() {
                let open = held.open[position].clone();
                let renew = || open.provider.renew_ephemeral(open.type_name(), &open.lease.private);
                let renewed =
                    MutexGuard::unlocked(&mut held, || open.call(events, Activity::Renew, renew, diagnostics));
                held.open[position].lease = renewed.unwrap_or(Lease { renew_at: None, ..open.lease });
            }
        }
    }
}

impl Open {
    fn type_name(&self) -> &str {
        &self.addr.instance.resource.type_name
    }

    fn call<T>(
        &self,
        events: &dyn Events,
        activity: Activity<'_>,
        call: impl FnOnce() -> Reply<T>,
        diagnostics: &mut Diagnostics,
    ) -> Result<T, Failed> {
        let (addr, schema) = (&self.addr, &self.schema.block);
        let null = schema.null_value();
        events.emit(&Event::Started { addr, activity, value: &null });
        let site = CallSite { body: None, schema, span: self.span.as_ref(), about: addr, sent: &[] };
        let result = site.report(call(), diagnostics);
        events.emit(&Event::Finished { addr, activity, value: result.is_ok().then_some(&null) });
        result
    }
}
