//! Threads with room for recursion, and work that is spread over the cores.

use std::thread;

/// Parsing, evaluating and printing recurse as deep as their stated limits allow, which a default stack does not
/// hold. Pages that are never touched cost nothing.
const STACK_BYTES: usize = 64 << 20;

pub fn roomy_thread() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES)
}

/// Cuts the items into one run for each core, and gives the result of each run, in order. A run shorter than
/// `shortest` is not worth a thread.
pub fn map_runs<'a, T: Sync, R: Send>(items: &'a [T], shortest: usize, work: impl Fn(&'a [T]) -> R + Sync) -> Vec<R> {
    if items.len() < 2 * shortest.max(1) {
        return vec![work(items)];
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let (first, others) = items.split_at(items.len().div_ceil(cores).max(shortest));
    thread::scope(|scope| {
        let work = &work;
        let start = |run| roomy_thread().spawn_scoped(scope, move || work(run)).map_err(|_| run);
        let started: Vec<_> = others.chunks(first.len()).map(start).collect();
        let finished = started.into_iter().map(|started| match started {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(run) => work(run),
        });
        std::iter::once(work(first)).chain(finished).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_hold_every_item_once_and_in_order() {
        for (length, shortest) in [(0, 0), (1, 1), (2, 1), (7, 2), (100, 3), (100, 51)] {
            let items: Vec<usize> = (0..length).collect();
            assert_eq!(map_runs(&items, shortest, <[usize]>::to_vec).concat(), items);
        }
    }
}
