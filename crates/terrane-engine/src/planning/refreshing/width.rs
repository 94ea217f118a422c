//! How many reads one service is given at once.
//!
//! Providers retry throttled calls inside, so the only sign of a limit is that answers come late. The reads that start in
//! one round trip after each decision are a *trial*. If most of them answer in their usual time, the width grows. If many
//! are late, it is halved at once, with no wait for their answers. Growth is quick until the first sign of a limit, and
//! slower after each, since the quota is shared with the user's production.
//!
//! Time is given by the caller, so tests simulate it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use rustc_hash::FxHashMap;
use terrane_base::Name;

/// So many reads of one provider configuration may run from the start, as in the peers.
pub(super) const PEERS_WIDTH: usize = 10;
pub(super) const WIDEST: usize = 192;
/// What a service gets that is throttled near the peers' width. A read that is refused again and again backs off for
/// long, so fewer at once end sooner.
const STRAINED: usize = 6;
/// Quicker answers than this wait for a processor and not for a network, so more at once would gain nothing.
const LOCAL: Duration = Duration::from_millis(20);
/// How many times its usual latency makes a read late: the least where latency is steady, the most where it is noisy or
/// hardly known.
const LATE: Range<f64> = 1.75..4.0;
/// A trial has at least so many reads, if that many run at once.
const SMALLEST_TRIAL: usize = 8;
/// The usual latency is the median of so many answers.
const SAMPLES: usize = 15;
const MOST_PATIENCE: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(u64);

#[derive(Default)]
pub(super) struct Width {
    /// Zero until a trial has passed.
    limit: usize,
    is_strained: bool,
    running: BTreeMap<Ticket, Read>,
    issued: u64,
    /// By resource type, since one type may take ten times the calls of another.
    usual: FxHashMap<Name, Latency>,
    trial: Trial,
    /// How many trials in a row must pass before it grows, once it has had to narrow; and how many have.
    patience: u32,
    passed: u32,
}

struct Read {
    type_name: Name,
    since: Duration,
}

#[derive(Default)]
struct Trial {
    /// Its reads have the tickets from this one on.
    first: u64,
    size: usize,
    is_full: bool,
    quick: usize,
    late: usize,
    /// The most reads that have run at once since it began, its own or not.
    peak: usize,
}

#[derive(Default)]
struct Latency {
    median: Duration,
    /// Within [`LATE`].
    tolerance: f64,
    is_settled: bool,
    samples: Vec<Duration>,
}

impl Width {
    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    /// Whether its limit holds even below the peers' width.
    pub fn is_strained(&self) -> bool {
        self.is_strained
    }

    pub fn has_narrowed(&self) -> bool {
        self.patience > 0
    }

    pub fn start(&mut self, type_name: &Name, now: Duration) -> Ticket {
        let ticket = Ticket(self.issued);
        self.issued += 1;
        self.running.insert(ticket, Read { type_name: type_name.clone(), since: now });
        self.trial.peak = self.trial.peak.max(self.running.len());
        if !self.trial.is_full {
            self.trial.size += 1;
        }
        ticket
    }

    pub fn end(&mut self, ticket: Ticket, now: Duration) {
        let Some(read) = self.running.remove(&ticket) else { return };
        let is_late = self.is_late(&read, now);
        let usual = self.usual.entry(read.type_name).or_default();
        usual.add(now.saturating_sub(read.since));
        let is_local = usual.median < LOCAL;
        if self.trial.has(ticket) {
            if is_late {
                self.trial.late += 1;
            } else {
                self.trial.quick += 1;
            }
            self.trial.is_full |= self.trial.size >= self.trial.peak.min(SMALLEST_TRIAL);
        }
        if is_local { self.begin_trial() } else { self.judge(now) }
    }

    /// A read has failed, perhaps for the width.
    pub fn collapse(&mut self) {
        self.is_strained = false;
        self.narrow_to(1);
    }

    fn judge(&mut self, now: Duration) {
        let overdue: Vec<_> =
            self.running.iter().filter(|(_, read)| self.is_late(read, now)).map(|(it, _)| *it).collect();
        let Trial { size, is_full, quick, peak, .. } = self.trial;
        let late = self.trial.late + overdue.iter().filter(|&&ticket| self.trial.has(ticket)).count();
        if late * 10 > size.max(peak.min(SMALLEST_TRIAL)) * 3 {
            let half = self.limit.min(peak) / 2;
            // If all are late, the service has only become slower.
            self.is_strained = half <= PEERS_WIDTH && quick > 0;
            self.narrow_to(if self.is_strained { STRAINED } else { half });
        } else if is_full && quick * 5 >= size * 4 && overdue.len() * 5 <= self.running.len() {
            self.widen();
        } else if is_full && quick + late >= size {
            self.passed = 0;
            self.begin_trial();
        }
    }

    fn widen(&mut self) {
        let used = self.trial.peak;
        self.passed += 1;
        if self.passed >= self.patience {
            let wider = if self.is_strained {
                self.limit + 1
            } else if self.has_narrowed() {
                used + used / 4 + 1
            } else {
                used * 2
            };
            self.limit = self.limit.max(wider).min(WIDEST);
            self.passed = 0;
            self.is_strained &= self.limit < PEERS_WIDTH;
        }
        self.begin_trial();
    }

    fn narrow_to(&mut self, limit: usize) {
        self.limit = limit.max(1);
        let least = if self.is_strained { MOST_PATIENCE / 4 } else { 1 };
        self.patience = (self.patience * 2).clamp(least, MOST_PATIENCE);
        self.passed = 0;
        self.begin_trial();
    }

    fn begin_trial(&mut self) {
        self.trial = Trial { first: self.issued, ..Trial::default() };
    }

    fn is_late(&self, read: &Read, now: Duration) -> bool {
        let usual = self.usual.get(&read.type_name);
        usual.is_some_and(|usual| now.saturating_sub(read.since) > usual.median.mul_f64(usual.tolerance) + LOCAL)
    }
}

impl Trial {
    fn has(&self, ticket: Ticket) -> bool {
        (self.first..self.first + self.size as u64).contains(&ticket.0)
    }
}

impl Latency {
    /// The first answers come at the peers' width, and set the standard. Later ones can only show that it was too lax.
    fn add(&mut self, latency: Duration) {
        let position = self.samples.partition_point(|&other| other < latency);
        self.samples.insert(position, latency);
        let median = self.samples[self.samples.len() / 2];
        let is_whole = self.samples.len() == SAMPLES;
        if !self.is_settled || (is_whole && median * 2 < self.median) {
            self.median = median;
            // Throttling makes no answer quicker, so the quick side alone shows how much latency varies by itself.
            let spread = median.div_duration_f64(self.samples[0].max(LOCAL));
            let is_known = self.samples.len() >= SMALLEST_TRIAL;
            self.tolerance = if is_known { (spread * 1.5).clamp(LATE.start, LATE.end) } else { LATE.end };
        }
        if is_whole {
            self.is_settled = true;
            self.samples.clear();
        }
    }
}
