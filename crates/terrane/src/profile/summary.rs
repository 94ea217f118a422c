//! A timeline in figures.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use terrane_base::addr::BlockAddr;
use terrane_engine::Plan;

use super::path::Waits;
use super::timeline::{Call, REFRESH, Stage, Subject, Timeline, length, provider_name};

/// How many instances are named as the slowest.
const SLOWEST: usize = 10;
/// The most that `-parallelism` is multiplied by in the advice, since APIs have their limits.
const BOLDEST_FACTOR: usize = 10;
/// Calls that are shorter than this on average wait for a core rather than for an API, and more of them at once gain nothing.
const SHORTEST_WAITING_CALL: Duration = Duration::from_millis(25);

/// What the events do not tell of each block.
#[derive(Default)]
pub struct Structure {
    pub configured: BTreeMap<BlockAddr, Vec<BlockAddr>>,
    pub stored: BTreeMap<BlockAddr, Arc<[BlockAddr]>>,
    pub providers: BTreeMap<BlockAddr, String>,
}

pub struct Summary {
    pub total: Duration,
    /// In the order of their first appearance.
    pub phases: Vec<Share>,
    /// These three are sums of calls, which may have run side by side. Each is ordered from the longest.
    pub providers: Vec<Share>,
    pub types: Vec<Share>,
    pub instances: Vec<Share>,
    /// Each plan and apply that called a provider.
    pub walks: Vec<Walk>,
    pub parallelism: usize,
    /// A higher `-parallelism` with what it would save, if calls had to wait for a turn.
    pub wider: Option<(usize, Duration)>,
    /// What `-refresh=false` would save, if anything was refreshed.
    pub unrefreshed: Option<Duration>,
}

pub struct Share {
    pub name: String,
    pub time: Duration,
    pub count: usize,
    /// What was done, in order and without repeats.
    pub actions: Vec<&'static str>,
}

pub struct Walk {
    pub name: &'static str,
    pub time: Duration,
    /// For how long at least one call was running.
    pub busy: Duration,
    pub critical_path: Vec<Share>,
}

/// The limits on how quickly a walk's calls could be made.
struct Load {
    busy: Duration,
    /// The most calls that ran at once.
    peak: usize,
    work: Duration,
    mean: Duration,
    path: Duration,
}

impl Structure {
    pub fn learn(&mut self, plan: &Plan) {
        for (addr, resource) in plan.prior_state.resources() {
            self.providers.insert(addr.block(), provider_name(&resource.provider));
            let first = resource.instances.values().flat_map(|instance| instance.objects()).next();
            self.stored.extend(first.map(|(_, object)| (addr.block(), object.dependencies.clone())));
        }
        for change in &plan.changes {
            self.providers
                .entry(change.addr.instance.block())
                .or_insert_with(|| provider_name(&change.provider.config));
        }
    }

    fn provider(&self, subject: &Subject) -> String {
        match subject {
            Subject::Provider(provider) => provider_name(provider),
            Subject::Object(addr) => (self.providers.get(&addr.instance.block()).cloned())
                .unwrap_or_else(|| addr.instance.resource.implied_provider().to_owned()),
        }
    }
}

impl Summary {
    pub fn of(timeline: &Timeline, structure: &Structure, parallelism: usize) -> Self {
        let calls = timeline.stages.iter().flat_map(Stage::outer_calls);
        let object = |call: &'_ Call| match &call.subject {
            Subject::Object(addr) => Some(addr.instance.clone()),
            Subject::Provider(_) => None,
        };
        let mut summary = Self {
            total: timeline.stages.last().map_or(Duration::ZERO, |last| last.time.end),
            phases: Vec::new(),
            providers: shares(calls.clone(), |call| Some(structure.provider(&call.subject))),
            types: shares(calls.clone(), |call| object(call).map(|addr| type_of(&addr.resource))),
            instances: shares(calls, object).into_iter().take(SLOWEST).collect(),
            walks: Vec::new(),
            parallelism,
            wider: None,
            unrefreshed: None,
        };
        let (waits, mut saturated) = (Waits::of(structure), Vec::new());
        for stage in &timeline.stages {
            summary.add_phase(stage);
            let calls: Vec<_> = stage.outer_calls().collect();
            if calls.is_empty() {
                continue;
            }
            let (load, path) = Load::of(&calls, &waits, |call| length(&call.time));
            if calls.iter().any(|call| call.action == REFRESH) {
                let weight = |call: &Call| if call.action == REFRESH { Duration::ZERO } else { length(&call.time) };
                let rest = Load::of(&calls, &waits, weight).0.quickest(parallelism);
                let now = if load.peak > parallelism { load.busy } else { load.quickest(parallelism) };
                *summary.unrefreshed.get_or_insert_default() += now.saturating_sub(rest);
            }
            let steps = path.chunk_by(|a, b| a.subject == b.subject);
            let critical_path =
                steps.flat_map(|calls| shares(calls.iter().copied(), |it| Some(it.subject.clone()))).collect();
            summary.walks.push(Walk { name: stage.name, time: length(&stage.time), busy: load.busy, critical_path });
            // Reads that have gone wider by themselves would only be held back by a `-parallelism`.
            if load.peak == parallelism {
                saturated.push(load);
            }
        }
        let useful = saturated.iter().map(|load| load.work.as_nanos().div_ceil(load.path.as_nanos().max(1))).max();
        summary.wider = useful.map(|useful| {
            let [least, most] = [2, BOLDEST_FACTOR].map(|factor| parallelism.saturating_mul(factor));
            let wider = usize::try_from(useful).unwrap_or(most).clamp(least, most);
            let waiting = saturated.iter().filter(|load| load.mean >= SHORTEST_WAITING_CALL);
            (wider, waiting.map(|load| load.busy.saturating_sub(load.quickest(wider))).sum())
        });
        summary
    }

    fn add_phase(&mut self, stage: &Stage) {
        match self.phases.iter_mut().find(|phase| phase.name == stage.name) {
            Some(phase) => {
                phase.time += length(&stage.time);
                phase.count += 1;
            }
            None => self.phases.push(Share { time: length(&stage.time), count: 1, ..Share::new(stage.name) }),
        }
    }
}

impl Load {
    fn of<'c>(calls: &[&'c Call], waits: &Waits, weight: impl Fn(&Call) -> Duration) -> (Self, Vec<&'c Call>) {
        let mut moments: Vec<_> = calls.iter().flat_map(|call| [(call.time.start, 1), (call.time.end, -1)]).collect();
        moments.sort_unstable();
        let (mut busy, mut running, mut peak, mut last) = (Duration::ZERO, 0_isize, 0, Duration::ZERO);
        for (moment, change) in moments {
            busy += if running > 0 { moment - last } else { Duration::ZERO };
            (running, last) = (running + change, moment);
            peak = peak.max(running);
        }
        let (path, steps) = waits.critical_path(calls, &weight);
        let work: Duration = calls.iter().map(|call| weight(call)).sum();
        let mean = work.div_f64(calls.len().max(1) as f64);
        (Self { busy, peak: peak.unsigned_abs(), work, mean, path }, steps)
    }

    /// No schedule beats the critical path, or all the work shared out evenly.
    fn quickest(&self, parallelism: usize) -> Duration {
        self.path.max(self.work / u32::try_from(parallelism).unwrap_or(u32::MAX))
    }
}

impl Share {
    fn new(name: impl ToString) -> Self {
        Self { name: name.to_string(), time: Duration::ZERO, count: 0, actions: Vec::new() }
    }
}

/// The calls added up by a key, the longest first.
fn shares<'c, K: Ord + ToString>(
    calls: impl Iterator<Item = &'c Call>,
    key: impl Fn(&Call) -> Option<K>,
) -> Vec<Share> {
    let mut sums = BTreeMap::new();
    for (key, call) in calls.filter_map(|call| Some((key(call)?, call))) {
        let sum = sums.entry(key).or_insert_with_key(|key| Share::new(key.to_string()));
        (sum.time, sum.count) = (sum.time + length(&call.time), sum.count + 1);
        if !sum.actions.contains(&call.action) {
            sum.actions.push(call.action);
        }
    }
    let mut shares: Vec<_> = sums.into_values().collect();
    shares.sort_by_key(|share| std::cmp::Reverse(share.time));
    shares
}

fn type_of(resource: &terrane_base::addr::Resource) -> String {
    if resource.is_managed() {
        resource.type_name.to_string()
    } else {
        format!("{}.{}", resource.mode.as_str(), resource.type_name)
    }
}
