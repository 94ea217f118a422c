//! Which failures are tried again, how often, and after what pause.
//!
//! The pause doubles with each attempt. A part of it is random, so that runs which failed together do not return
//! together, and it is never shorter than the server asks for. Downloads and state stores differ only as [`Purpose`]
//! says.

use std::time::Duration;

use ureq::http::HeaderMap;

use crate::{Fault, FaultKind};

#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    purpose: Purpose,
    /// How many attempts may follow the first.
    retries: u64,
    pub shortest_pause: Duration,
    pub longest_pause: Duration,
}

#[derive(Clone, Copy, Debug)]
enum Purpose {
    /// Giving up loses nothing. So only a plain failure of the connection is retried, and a server that asks for more
    /// than five minutes is not waited for.
    Download,
    /// Giving up may leave work unstored. So all that might pass is retried, and after a minute at most.
    Store,
}

/// What one attempt came to.
pub enum Attempt<T> {
    Final(T),
    /// It may go better next time. If there is none, the outcome stands.
    Passing {
        outcome: T,
        retry_after: Option<Duration>,
    },
}

impl RetryPolicy {
    pub fn for_downloads(retries: u64) -> Self {
        Self {
            purpose: Purpose::Download,
            retries,
            shortest_pause: Duration::from_millis(250),
            longest_pause: Duration::from_secs(16),
        }
    }

    pub fn for_stores(retries: u64) -> Self {
        Self {
            purpose: Purpose::Store,
            retries,
            shortest_pause: Duration::from_millis(200),
            longest_pause: Duration::from_secs(10),
        }
    }

    pub fn retries_status(&self, status: u16) -> bool {
        match self.purpose {
            Purpose::Download => matches!(status, 429 | 500..=599),
            // A store answers 501 to a condition that it does not implement.
            Purpose::Store => matches!(status, 408 | 429 | 500 | 502..=599),
        }
    }

    pub fn retries_fault(&self, fault: &Fault) -> bool {
        match fault.kind() {
            FaultKind::NoConnection | FaultKind::Io(_) | FaultKind::Silence => true,
            FaultKind::Tls(_) | FaultKind::BadAddress | FaultKind::BadHeader | FaultKind::BadProxyAddress => false,
            FaultKind::Other => matches!(self.purpose, Purpose::Store),
        }
    }

    /// The outcome of the last attempt. An error ends the attempts at once.
    pub fn run<T, E>(&self, mut attempt: impl FnMut() -> Result<Attempt<T>, E>) -> Result<T, E> {
        let mut retried = 0;
        loop {
            let (outcome, retry_after) = match attempt()? {
                Attempt::Final(outcome) => return Ok(outcome),
                Attempt::Passing { outcome, retry_after } => (outcome, retry_after),
            };
            let Some(pause) = self.pause(retried, retry_after.unwrap_or_default()) else { return Ok(outcome) };
            tracing::debug!("retrying in {pause:?}");
            std::thread::sleep(pause);
            retried += 1;
        }
    }

    /// Nothing if no other attempt is to be made.
    fn pause(&self, retried: u64, asked: Duration) -> Option<Duration> {
        if retried >= self.retries {
            return None;
        }
        let granted = match self.purpose {
            Purpose::Download if asked > Duration::from_secs(300) => return None,
            Purpose::Download => asked,
            Purpose::Store => asked.min(Duration::from_secs(60)),
        };
        let doubled = self.shortest_pause.saturating_mul(1 << retried.min(16)).min(self.longest_pause);
        Some(doubled.mul_f64(0.5 + fastrand::f64() / 2.0).max(self.shortest_pause).max(granted))
    }
}

/// How long a server asks to be left alone. The header holds a number of seconds or a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get("retry-after")?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
    date.duration_since(jiff::Timestamp::now()).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_wait_ends_a_download_and_is_cut_short_for_a_store() {
        let [download, store] = [RetryPolicy::for_downloads(1), RetryPolicy::for_stores(1)];
        let seconds = Duration::from_secs;
        assert_eq!(download.pause(0, seconds(300)), Some(seconds(300)));
        assert_eq!(download.pause(0, seconds(301)), None);
        assert_eq!(store.pause(0, seconds(301)), Some(seconds(60)));
    }

    #[test]
    fn the_last_outcome_stands_when_the_retries_run_out() {
        let policy = RetryPolicy { shortest_pause: Duration::ZERO, ..RetryPolicy::for_stores(2) };
        let mut attempts = 0;
        let outcome = policy.run::<_, ()>(|| {
            attempts += 1;
            Ok(Attempt::Passing { outcome: attempts, retry_after: None })
        });
        assert_eq!(outcome, Ok(3));
    }
}
