//! Runs the nodes of a graph on threads, each once all that it waits for has succeeded.
//!
//! A thread does one thing at a time, so the number of threads is the limit on provider calls. Of the nodes that are
//! ready, the one with the longest chain of calls behind it goes first. A thread stays with a node's parts until all are taken.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::Scope;

use parking_lot::{Condvar, Mutex};

use crate::dag::Dag;

pub trait Work: Sync {
    /// What the parts of one node share.
    type Batch: Send + Sync;

    /// Whether a node calls a provider, and so may take long.
    fn calls_provider(&self, _node: usize) -> bool {
        false
    }

    fn start(&self, node: usize) -> Progress<Self::Batch>;

    fn part(&self, _batch: &Self::Batch, _index: usize) {}

    /// Runs after the last part, and says whether the node succeeded.
    fn finish(&self, _batch: &Self::Batch) -> bool {
        true
    }
}

pub enum Progress<B> {
    /// Whether it succeeded. What waits for a node that failed never runs.
    Done(bool),
    /// This many parts, which may run side by side.
    Parts(B, usize),
}

pub fn run(dag: &Dag, threads: usize, work: &impl Work) {
    let waits = dag.waits();
    let mut ready = Ready { heights: dag.heights(|node| work.calls_provider(node)), by_height: BTreeMap::new() };
    (0..dag.len()).filter(|&node| waits[node] == 0).for_each(|node| ready.push(Task::Node(node)));
    let pool = Pool {
        dag,
        work,
        limit: threads.max(1),
        waits: waits.into_iter().map(AtomicUsize::new).collect(),
        queue: Mutex::new(Queue { ready, threads: 1, idle: 0, over: false }),
        wake: Condvar::new(),
    };
    std::thread::scope(|scope| pool.serve(scope));
}

enum Task<B> {
    Node(usize),
    Parts(Arc<Fan<B>>),
}

struct Fan<B> {
    node: usize,
    batch: B,
    parts: usize,
    claimed: AtomicUsize,
    done: AtomicUsize,
}

struct Ready<B> {
    heights: Vec<u32>,
    /// No queue is empty.
    by_height: BTreeMap<u32, VecDeque<Task<B>>>,
}

impl<B> Ready<B> {
    fn push(&mut self, task: Task<B>) {
        let node = match &task {
            Task::Node(node) => *node,
            Task::Parts(fan) => fan.node,
        };
        self.by_height.entry(self.heights[node]).or_default().push_back(task);
    }

    fn pop(&mut self) -> Option<Task<B>> {
        let mut highest = self.by_height.last_entry()?;
        let task = highest.get_mut().pop_front();
        if highest.get().is_empty() {
            highest.remove();
        }
        task
    }

    fn is_empty(&self) -> bool {
        self.by_height.is_empty()
    }
}

struct Queue<B> {
    ready: Ready<B>,
    threads: usize,
    idle: usize,
    over: bool,
}

struct Pool<'a, W: Work> {
    dag: &'a Dag,
    work: &'a W,
    limit: usize,
    waits: Vec<AtomicUsize>,
    queue: Mutex<Queue<W::Batch>>,
    wake: Condvar,
}

/// Ends the other threads when one ends, even by a panic.
struct Closing<'a, 'b, W: Work>(&'a Pool<'b, W>);

impl<W: Work> Drop for Closing<'_, '_, W> {
    fn drop(&mut self) {
        self.0.queue.lock().over = true;
        self.0.wake.notify_all();
    }
}

impl<W: Work> Pool<'_, W> {
    fn serve<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let _closing = Closing(self);
        let mut found = Vec::new();
        while let Some(task) = self.exchange(&mut found, scope) {
            match task {
                Task::Node(node) => self.start(node, &mut found),
                Task::Parts(fan) => self.share(&fan, &mut found),
            }
        }
    }

    /// Hands in the tasks that became ready and takes one. If more remain, it gets one more thread going, which
    /// does the same, so threads start only as they are needed.
    fn exchange<'scope>(
        &'scope self,
        found: &mut Vec<Task<W::Batch>>,
        scope: &'scope Scope<'scope, '_>,
    ) -> Option<Task<W::Batch>> {
        let mut queue = self.queue.lock();
        found.drain(..).for_each(|task| queue.ready.push(task));
        while queue.ready.is_empty() && !queue.over && queue.idle + 1 < queue.threads {
            queue.idle += 1;
            self.wake.wait(&mut queue);
            queue.idle -= 1;
        }
        let task = queue.ready.pop().filter(|_| !queue.over)?;
        if !queue.ready.is_empty() && !self.wake.notify_one() && queue.idle == 0 && queue.threads < self.limit {
            // If the system has no thread to give, those that exist do all the work.
            let spawned = terrane_base::roomy_thread().spawn_scoped(scope, || self.serve(scope));
            queue.threads += usize::from(spawned.is_ok());
        }
        Some(task)
    }

    fn start(&self, node: usize, found: &mut Vec<Task<W::Batch>>) {
        match self.work.start(node) {
            Progress::Done(succeeded) => self.complete(node, succeeded, found),
            Progress::Parts(batch, parts @ (0 | 1)) => {
                (0..parts).for_each(|index| self.work.part(&batch, index));
                self.complete(node, self.work.finish(&batch), found);
            }
            Progress::Parts(batch, parts) => {
                let fan = Arc::new(Fan { node, batch, parts, claimed: AtomicUsize::new(0), done: AtomicUsize::new(0) });
                found.extend((0..parts.min(self.limit)).map(|_| Task::Parts(fan.clone())));
            }
        }
    }

    fn share(&self, fan: &Fan<W::Batch>, found: &mut Vec<Task<W::Batch>>) {
        loop {
            let index = fan.claimed.fetch_add(1, Ordering::Relaxed);
            if index >= fan.parts {
                return;
            }
            self.work.part(&fan.batch, index);
            if fan.done.fetch_add(1, Ordering::AcqRel) + 1 == fan.parts {
                return self.complete(fan.node, self.work.finish(&fan.batch), found);
            }
        }
    }

    fn complete(&self, node: usize, succeeded: bool, found: &mut Vec<Task<W::Batch>>) {
        if succeeded {
            let followers = self.dag.followers(node).iter().copied();
            found
                .extend(followers.filter(|&next| self.waits[next].fetch_sub(1, Ordering::AcqRel) == 1).map(Task::Node));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    struct Trial {
        together: Barrier,
        finished: Mutex<Vec<usize>>,
    }

    impl Work for Trial {
        type Batch = usize;

        fn start(&self, node: usize) -> Progress<usize> {
            Progress::Parts(node, if node == 0 { 4 } else { 0 })
        }

        fn part(&self, _: &usize, _: usize) {
            self.together.wait();
        }

        fn finish(&self, node: &usize) -> bool {
            self.finished.lock().push(*node);
            *node != 1
        }
    }

    struct Calls(Mutex<Vec<usize>>);

    impl Work for Calls {
        type Batch = ();

        fn calls_provider(&self, _: usize) -> bool {
            true
        }

        fn start(&self, node: usize) -> Progress<()> {
            self.0.lock().push(node);
            Progress::Done(true)
        }
    }

    #[test]
    fn the_longest_chain_goes_first() {
        let calls = Calls(Mutex::default());
        run(&Dag::new(5, [(2, 3), (3, 4)].into_iter()), 1, &calls);
        assert_eq!(calls.0.into_inner(), [2, 3, 0, 1, 4]);
    }

    #[test]
    fn parts_run_together_and_a_failure_stops_only_its_followers() {
        let trial = Trial { together: Barrier::new(4), finished: Mutex::default() };
        run(&Dag::new(5, [(0, 1), (1, 2), (0, 3), (3, 4)].into_iter()), 4, &trial);
        let mut finished = trial.finished.into_inner();
        assert_eq!(finished[0], 0);
        finished.sort_unstable();
        assert_eq!(finished, [0, 1, 3, 4]);
    }
}
