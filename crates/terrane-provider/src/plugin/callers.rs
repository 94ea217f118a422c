//! Telling which of terrane's calls a provider's log line belongs to, so that the line can name the resource.
//!
//! A provider is never told an address. It gives each request an id of its own, which is on all that request's lines,
//! and logs the request's arrival. So while providers' logs are on, a call is sent only once the one before has
//! arrived; the calls still run side by side.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde::Deserialize;
use tracing::Span;

/// A provider that logs no arrival within this time is taken for one that never does.
const ARRIVAL_LIMIT: Duration = Duration::from_secs(2);

/// The calls to one process.
#[derive(Default)]
pub struct Callers {
    calls: Mutex<Calls>,
    arrived: Condvar,
}

#[derive(Default)]
struct Calls {
    /// The call that was sent and has not arrived.
    sent: Option<Span>,
    by_request: HashMap<String, Span>,
    /// An arrival that came late would be taken for the next call's, so no more are paired.
    given_up: bool,
}

#[derive(Deserialize)]
struct Line {
    #[serde(rename = "@message")]
    message: String,
    tf_req_id: String,
    tf_rpc: String,
}

impl Callers {
    /// Waits for the turn of a call that is made in the current span.
    pub fn announce(&self) {
        let mut calls = self.calls.lock();
        while calls.sent.is_some() && !calls.given_up {
            calls.given_up |= self.arrived.wait_for(&mut calls, ARRIVAL_LIMIT).timed_out();
        }
        calls.sent = if calls.given_up { None } else { Some(Span::current()) };
    }

    /// After a call that failed, which may never have arrived.
    pub fn withdraw(&self) {
        self.calls.lock().sent.take_if(|sent| *sent == Span::current());
        self.arrived.notify_all();
    }

    /// The span of the call that a line belongs to.
    pub fn span_of(&self, line: &str) -> Option<Span> {
        // A request to stop is sent without waiting for its turn.
        let line = serde_json::from_str::<Line>(line).ok().filter(|line| !line.tf_rpc.starts_with("Stop"))?;
        let mut calls = self.calls.lock();
        match &*line.message {
            "Received request" => {
                let span = calls.sent.take()?;
                self.arrived.notify_all();
                calls.by_request.insert(line.tf_req_id, span.clone());
                Some(span)
            }
            "Served request" => calls.by_request.remove(&line.tf_req_id),
            _ => calls.by_request.get(&line.tf_req_id).cloned(),
        }
    }
}
