//! The queue against simulated services, on a simulated clock.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fastrand::Rng;

use super::super::width::WIDEST;
use super::*;

/// A read is so many requests, one after another.
const REQUESTS: u32 = 3;

#[derive(Clone)]
struct Service {
    objects: usize,
    latency: f64,
    /// Each request takes up to this many times longer or shorter.
    noise: f64,
    /// Requests a second, with a burst of as many.
    rate: f64,
    /// More reads than this at once fail.
    breaks_above: usize,
}

const OPEN: Service = Service { objects: 1000, latency: 0.15, noise: 1.0, rate: f64::MAX, breaks_above: usize::MAX };

#[derive(Clone, Debug, Default)]
struct Outcome {
    seconds: f64,
    refused: usize,
    failed: usize,
    widest: usize,
    running: usize,
    spent: f64,
    filled_at: f64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Request {
    at: Duration,
    id: ReadId,
    service: usize,
    answered: u32,
    refusals: u32,
    is_broken: bool,
}

/// With `fixed`, no more than so many reads run at once.
fn simulate(services: &[Service], fixed: Option<usize>, seed: u64) -> Vec<Outcome> {
    let mut rng = Rng::with_seed(seed);
    let mut queue = Queue::default();
    let configuration = queue.add_configuration();
    let mut service_of = IndexVec::<ReadId, _>::new();
    for (number, service) in services.iter().enumerate() {
        let lane = queue.add_lane(configuration);
        for _ in 0..service.objects {
            let id = queue.add_read(lane, &"thing".into());
            queue.release(id);
            service_of.push(number);
        }
    }
    let mut outcomes = vec![Outcome::default(); services.len()];
    let mut requests = BinaryHeap::new();
    let mut now = Duration::ZERO;
    loop {
        while fixed.is_none_or(|most| queue.running() < most)
            && let Some(id) = queue.start(now)
        {
            let (service, outcome) = (service_of[id], &mut outcomes[service_of[id]]);
            outcome.running += 1;
            outcome.widest = outcome.widest.max(outcome.running);
            let is_broken = outcome.running > services[service].breaks_above;
            requests.push(Reverse(Request { at: now, id, service, answered: 0, refusals: 0, is_broken }));
        }
        let Some(Reverse(mut request)) = requests.pop() else { return outcomes };
        now = request.at;
        let (service, outcome) = (&services[request.service], &mut outcomes[request.service]);
        let seconds = now.as_secs_f64();
        if request.answered == REQUESTS {
            queue.end(request.id, request.is_broken, now);
            outcome.running -= 1;
            outcome.failed += usize::from(request.is_broken);
            outcome.seconds = seconds;
            continue;
        }
        outcome.spent = (outcome.spent - (seconds - outcome.filled_at) * service.rate).max(0.0);
        outcome.filled_at = seconds;
        let mut wait = service.latency * service.noise.powf(rng.f64() * 2.0 - 1.0) * (1.0 + rng.f64() / 50.0);
        if outcome.spent + 1.0 <= service.rate {
            outcome.spent += 1.0;
            (request.answered, request.refusals) = (request.answered + 1, 0);
        } else {
            // The provider backs off for a random part of a time that doubles.
            outcome.refused += 1;
            request.refusals += 1;
            wait += rng.f64() * 2_f64.powi(request.refusals.min(5) as i32);
        }
        requests.push(Reverse(Request { at: now + Duration::from_secs_f64(wait), ..request }));
    }
}

fn for_many_seeds(services: &[Service], check: impl Fn(&[Outcome], &[Outcome]) -> bool) {
    for seed in 0..30 {
        let (adaptive, peers) = (simulate(services, None, seed), simulate(services, Some(PEERS_WIDTH), seed));
        assert!(check(&adaptive, &peers), "seed {seed}: {adaptive:?} beside {peers:?}");
    }
}

#[test]
fn an_open_service_is_read_nine_times_as_fast() {
    for_many_seeds(&[OPEN], |ours, peers| ours[0].seconds * 9.0 < peers[0].seconds && ours[0].widest == WIDEST);
}

#[test]
fn noise_is_not_taken_for_a_limit() {
    for_many_seeds(&[Service { noise: 2.5, ..OPEN }], |ours, peers| ours[0].seconds * 6.0 < peers[0].seconds);
}

#[test]
fn a_limited_service_is_hardly_pressed() {
    let limited = Service { objects: 400, rate: 40.0, ..OPEN };
    for_many_seeds(&[limited], |ours, _| ours[0].refused <= 120 && ours[0].widest <= 2 * PEERS_WIDTH);
}

#[test]
fn a_generous_limit_is_found_and_kept_to() {
    let limited = Service { objects: 3000, rate: 400.0, ..OPEN };
    for_many_seeds(&[limited], |ours, peers| ours[0].seconds * 3.0 < peers[0].seconds && ours[0].refused < 900);
}

#[test]
fn a_limited_service_does_not_hold_back_another() {
    let limited = Service { objects: 200, rate: 20.0, ..OPEN };
    for_many_seeds(&[OPEN, limited], |ours, _| ours[0].seconds < 8.0 && ours[1].widest <= 2 * PEERS_WIDTH);
}

#[test]
fn failures_narrow_it_at_once() {
    let fragile = Service { breaks_above: 25, ..OPEN };
    for_many_seeds(&[fragile], |ours, _| ours[0].failed <= 60);
}

#[test]
fn a_provider_that_answers_at_once_is_never_widened() {
    for_many_seeds(&[Service { latency: 0.001, ..OPEN }], |ours, _| ours[0].widest == PEERS_WIDTH);
}
