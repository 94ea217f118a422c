//! Stopping a run from another thread: in good order, or in haste without losing what a provider has half made.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use terrane_provider::Providers;

use crate::Activity;

/// How long a hasty stop waits for providers' answers. One that heeds the request answers at once.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Stop {
    requested: AtomicBool,
    /// How many creates, updates and deletes have no outcome on record yet.
    unrecorded: Mutex<isize>,
    changed: Condvar,
}

impl Stop {
    /// From now on nothing new starts.
    pub fn request(&self) {
        self.requested.store(true, Ordering::SeqCst);
    }

    pub fn is_requested(&self) -> bool {
        self.requested.load(Ordering::SeqCst)
    }

    /// Has the providers end their calls early, and waits briefly for their answers to be recorded. A provider that was
    /// waiting for a new object to come up gives its id only in that answer.
    pub fn cut_short(&self, providers: &dyn Providers) {
        self.request();
        providers.stop();
        self.changed.wait_while_for(&mut self.unrecorded.lock(), |unrecorded| *unrecorded > 0, GRACE);
    }

    pub(crate) fn during<T>(&self, activity: Activity<'_>, work: impl FnOnce() -> T) -> T {
        let count = match activity {
            Activity::Create | Activity::Update | Activity::Delete => 1,
            // It runs inside one of those, while the state has the object.
            Activity::Provision(_) => -1,
            _ => return work(),
        };
        self.count(count);
        let result = work();
        self.count(-count);
        result
    }

    fn count(&self, more: isize) {
        *self.unrecorded.lock() += more;
        self.changed.notify_all();
    }
}
