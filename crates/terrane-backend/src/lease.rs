//! Holding the lock: the heartbeat, and knowing when the lease can no longer be relied on.
//!
//! A thread renews the lock several times in each lease. The lease counts from when the last successful renewal was
//! sent, which is before any watcher could have seen it. So the holder always doubts its lock before another run may
//! take it over, and then it starts nothing until a renewal succeeds.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use terrane_base::{Code, Diagnostic, shell_word};

use crate::{LockInfo, Result, Store};

const BEATS_IN_A_LEASE: u32 = 6;

/// A time by both of this machine's clocks: the steady one stands still while the machine is suspended.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    steady: Instant,
    wall: SystemTime,
}

impl Moment {
    pub fn now() -> Self {
        Self { steady: Instant::now(), wall: SystemTime::now() }
    }

    fn elapsed(self) -> Duration {
        self.steady.elapsed().max(self.wall.elapsed().unwrap_or_default())
    }
}

pub(crate) struct HeldLock {
    heart: Arc<Heart>,
    /// Dropping it ends the heartbeat.
    beating: Mutex<Option<mpsc::Sender<()>>>,
}

struct Heart {
    store: Arc<dyn Store>,
    lease: Option<Duration>,
    /// Held for the length of a request. Nothing once the lock is released.
    info: Mutex<Option<LockInfo>>,
    /// When the last successful renewal was sent. Nothing once the lock is known to be lost, or is released.
    renewed: Mutex<Option<Moment>>,
}

impl HeldLock {
    pub fn new(store: Arc<dyn Store>, info: LockInfo, asked: Moment) -> Self {
        let lease = info.lease.map(|lease| lease.duration());
        let heart = Arc::new(Heart { store, lease, info: Mutex::new(Some(info)), renewed: Mutex::new(Some(asked)) });
        let (beating, stopped) = mpsc::channel();
        if let Some(lease) = lease {
            let heart = heart.clone();
            std::thread::spawn(move || {
                while stopped.recv_timeout(lease / BEATS_IN_A_LEASE) == Err(RecvTimeoutError::Timeout) {
                    if let Err(error) = heart.beat() {
                        tracing::warn!("the lease was not renewed: {error}");
                    }
                }
            });
        }
        Self { heart, beating: Mutex::new(Some(beating)) }
    }

    /// An error unless no other run can have taken the lock over by that time.
    pub fn check(&self, since: Instant) -> Result<()> {
        if self.heart.lease.is_none() {
            return self.heart.store.still_locked().map_err(|error| self.lost(&error.into_detail()));
        }
        // A renewal is conditional, so one that succeeds proves that nobody had taken over when it was sent, however
        // slow its answer.
        let is_proved = self.heart.renewed.lock().is_some_and(|renewed| renewed.steady >= since);
        if !is_proved && !self.is_leased() {
            let renewal = self.heart.beat();
            renewal.map_err(|error| self.lost(&format!("Its lease could not be renewed. {}", error.detail)))?;
        }
        match self.is_lost() {
            true => Err(self.lost("Another run has taken it over, or it was removed with force-unlock.")),
            false => Ok(()),
        }
    }

    /// Whether the last renewal still covers this moment, so that no request is needed to be sure of the lock.
    pub fn is_leased(&self) -> bool {
        self.heart.renewed.lock().zip(self.heart.lease).is_some_and(|(renewed, lease)| renewed.elapsed() < lease)
    }

    fn is_lost(&self) -> bool {
        self.heart.renewed.lock().is_none()
    }

    fn lost(&self, cause: &str) -> Diagnostic {
        Diagnostic::error(Code::LockLost, "The state lock was lost").detail(format!(
            "This run no longer holds the lock on {}, so it starts nothing new. {cause}",
            self.heart.store.place()
        ))
    }

    pub fn release(&self) -> Result<()> {
        self.beating.lock().take();
        let mut info = self.heart.info.lock();
        let held = self.heart.renewed.lock().take().is_some();
        let Some(LockInfo { id, .. }) = info.take() else { return Ok(()) };
        if !held {
            return Ok(());
        }
        self.heart.store.unlock().map_err(|error| {
            let next = match self.heart.lease {
                Some(_) => "The next terrane run takes it over once its lease has passed. To remove it sooner:",
                None => "If it is still there when the store is back:",
            };
            Diagnostic::error(Code::Unlock, "Error releasing the state lock")
                .detail(error.into_detail())
                .help(format!("{next}\n  terrane force-unlock {}", shell_word(id)))
        })
    }
}

impl Heart {
    fn beat(&self) -> Result<()> {
        let mut info = self.info.lock();
        let Some(info) = info.as_mut() else { return Ok(()) };
        if self.renewed.lock().is_none() {
            return Ok(());
        }
        if let Some(lease) = &mut info.lease {
            lease.heartbeat += 1;
        }
        let asked = Moment::now();
        let held = self.store.renew(info)?;
        *self.renewed.lock() = if held { Some(asked) } else { None };
        Ok(())
    }
}
