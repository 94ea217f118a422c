//! Runs the nodes of a graph on threads, each once all that it waits for has succeeded.
//!
//! A thread does one thing at a time, so the number of threads is the limit on provider calls. Of the nodes that are
//! ready, the one with the longest chain of calls behind it goes first. A thread stays with a node's parts until all are
//! taken. A node may ask to be started later, which is when nothing else can run.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::Scope;

use index_vec::{Idx, IndexVec};
use parking_lot::{Condvar, Mutex};
use terrane_base::Failed;

use crate::dag::Dag;

pub trait Work: Sync {
    type Node: Idx + Send + Sync;
    /// What the parts of one node share.
    type Batch: Send + Sync;

    /// Whether a node calls a provider, and so may take long.
    fn calls_provider(&self, _node: Self::Node) -> bool {
        false
    }

    /// What waits for a node that failed never runs.
    fn start(&self, node: Self::Node) -> Result<Progress<Self::Batch>, Failed>;

    fn part(&self, _batch: &Self::Batch, _index: usize) {}

    /// Runs after the last part.
    fn finish(&self, _batch: &Self::Batch) -> Result<(), Failed> {
        Ok(())
    }

    /// Nothing else can run, so the nodes that answered [`Progress::Later`] are about to be started again.
    fn stalled(&self) {}
}

pub enum Progress<B> {
    Done,
    /// This many parts, which may run side by side.
    Parts(B, usize),
    /// Start it again once nothing else can run. No node may answer so for ever.
    Later,
    /// What waits for it never runs, although it has not failed.
    Halted,
}

pub fn run<W: Work>(dag: &Dag<W::Node>, threads: usize, work: &W) {
    let waits = dag.waits();
    let mut starting: Vec<_> = dag.nodes().filter(|&node| waits[node] == 0).collect();
    let pool = Pool {
        dag,
        work,
        limit: threads.max(1),
        heights: dag.heights(|node| work.calls_provider(node)),
        waits: waits.into_iter().map(AtomicUsize::new).collect(),
        queue: Mutex::new(Queue::new()),
        wake: Condvar::new(),
        later: Mutex::default(),
    };
    loop {
        *pool.queue.lock() = Queue::new();
        std::thread::scope(|scope| pool.serve(starting.into_iter().map(Task::Node).collect(), scope));
        starting = std::mem::take(&mut pool.later.lock());
        if starting.is_empty() {
            return;
        }
        work.stalled();
    }
}

enum Task<W: Work> {
    Node(W::Node),
    Parts(Arc<Parts<W>>),
}

struct Parts<W: Work> {
    node: W::Node,
    batch: W::Batch,
    count: usize,
    claimed: AtomicUsize,
    done: AtomicUsize,
}

struct Queue<W: Work> {
    /// The tasks that are ready, by height. No list is empty.
    ready: BTreeMap<u32, VecDeque<Task<W>>>,
    threads: usize,
    idle: usize,
    is_over: bool,
}

impl<W: Work> Queue<W> {
    fn new() -> Self {
        Self { ready: BTreeMap::new(), threads: 1, idle: 0, is_over: false }
    }

    fn pop(&mut self) -> Option<Task<W>> {
        let mut highest = self.ready.last_entry()?;
        let task = highest.get_mut().pop_front();
        if highest.get().is_empty() {
            highest.remove();
        }
        task
    }
}

struct Pool<'a, W: Work> {
    dag: &'a Dag<W::Node>,
    work: &'a W,
    limit: usize,
    heights: IndexVec<W::Node, u32>,
    waits: IndexVec<W::Node, AtomicUsize>,
    queue: Mutex<Queue<W>>,
    wake: Condvar,
    later: Mutex<Vec<W::Node>>,
}

/// Ends the other threads when one ends, even by a panic.
struct Closing<'a, 'b, W: Work>(&'a Pool<'b, W>);

impl<W: Work> Drop for Closing<'_, '_, W> {
    fn drop(&mut self) {
        self.0.queue.lock().is_over = true;
        self.0.wake.notify_all();
    }
}

impl<W: Work> Pool<'_, W> {
    /// `found` is the tasks that this thread has seen become ready.
    fn serve<'scope>(&'scope self, mut found: Vec<Task<W>>, scope: &'scope Scope<'scope, '_>) {
        let _closing = Closing(self);
        while let Some(task) = self.exchange(&mut found, scope) {
            match task {
                Task::Node(node) => self.start(node, &mut found),
                Task::Parts(parts) => self.share(&parts, &mut found),
            }
        }
    }

    /// Hands in the tasks that became ready and takes one. If more remain, it gets one more thread going, which
    /// does the same, so threads start only as they are needed.
    fn exchange<'scope>(&'scope self, found: &mut Vec<Task<W>>, scope: &'scope Scope<'scope, '_>) -> Option<Task<W>> {
        let mut queue = self.queue.lock();
        for task in found.drain(..) {
            let node = match &task {
                Task::Node(node) => *node,
                Task::Parts(parts) => parts.node,
            };
            queue.ready.entry(self.heights[node]).or_default().push_back(task);
        }
        while queue.ready.is_empty() && !queue.is_over && queue.idle + 1 < queue.threads {
            queue.idle += 1;
            self.wake.wait(&mut queue);
            queue.idle -= 1;
        }
        if queue.is_over {
            return None;
        }
        let task = queue.pop()?;
        if queue.ready.is_empty() {
            return Some(task);
        }
        let has_woken = self.wake.notify_one();
        if !has_woken && queue.idle == 0 && queue.threads < self.limit {
            // If the system has no thread to give, those that exist do all the work.
            let spawned = terrane_base::roomy_thread().spawn_scoped(scope, || self.serve(Vec::new(), scope));
            queue.threads += usize::from(spawned.is_ok());
        }
        Some(task)
    }

    fn start(&self, node: W::Node, found: &mut Vec<Task<W>>) {
        match self.work.start(node) {
            Err(_) | Ok(Progress::Halted) => {}
            Ok(Progress::Done) => self.release_followers(node, found),
            Ok(Progress::Later) => self.later.lock().push(node),
            Ok(Progress::Parts(batch, count @ (0 | 1))) => {
                (0..count).for_each(|index| self.work.part(&batch, index));
                self.finish(node, &batch, found);
            }
            Ok(Progress::Parts(batch, count)) => {
                let parts = Arc::new(Parts { node, batch, count, claimed: 0.into(), done: 0.into() });
                found.extend((0..count.min(self.limit)).map(|_| Task::Parts(parts.clone())));
            }
        }
    }

    fn share(&self, parts: &Parts<W>, found: &mut Vec<Task<W>>) {
        loop {
            let index = parts.claimed.fetch_add(1, Ordering::Relaxed);
            if index >= parts.count {
                return;
            }
            self.work.part(&parts.batch, index);
            if parts.done.fetch_add(1, Ordering::AcqRel) + 1 == parts.count {
                return self.finish(parts.node, &parts.batch, found);
            }
        }
    }

    fn finish(&self, node: W::Node, batch: &W::Batch, found: &mut Vec<Task<W>>) {
        if self.work.finish(batch).is_ok() {
            self.release_followers(node, found);
        }
    }

    fn release_followers(&self, node: W::Node, found: &mut Vec<Task<W>>) {
        for &next in self.dag.followers(node) {
            if self.waits[next].fetch_sub(1, Ordering::AcqRel) == 1 {
                found.push(Task::Node(next));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use terrane_base::{Code, Diagnostic, Diagnostics};

    use super::*;
    use crate::dag::Position;

    struct Trial {
        together: Barrier,
        finished: Mutex<Vec<usize>>,
    }

    impl Work for Trial {
        type Node = Position;
        type Batch = usize;

        fn start(&self, node: Position) -> Result<Progress<usize>, Failed> {
            let node = node.index();
            Ok(Progress::Parts(node, if node == 0 { 4 } else { 0 }))
        }

        fn part(&self, _: &usize, _: usize) {
            self.together.wait();
        }

        fn finish(&self, node: &usize) -> Result<(), Failed> {
            self.finished.lock().push(*node);
            if *node == 1 {
                Err(Diagnostics::new().fail(Diagnostic::error(Code::Interrupted, "Stopped")))
            } else {
                Ok(())
            }
        }
    }

    /// Records each start. The node `hesitant` asks once to be started later.
    struct Calls {
        started: Mutex<Vec<usize>>,
        hesitant: Mutex<Option<usize>>,
    }

    impl Work for Calls {
        type Node = Position;
        type Batch = ();

        fn calls_provider(&self, _: Position) -> bool {
            true
        }

        fn start(&self, node: Position) -> Result<Progress<()>, Failed> {
            let node = node.index();
            self.started.lock().push(node);
            Ok(if *self.hesitant.lock() == Some(node) { Progress::Later } else { Progress::Done })
        }

        fn stalled(&self) {
            *self.hesitant.lock() = None;
        }
    }

    fn starts(hesitant: Option<usize>) -> Vec<usize> {
        let calls = Calls { started: Mutex::default(), hesitant: Mutex::new(hesitant) };
        run(&Dag::of_positions(5, [(2, 3), (3, 4)].into_iter()), 1, &calls);
        calls.started.into_inner()
    }

    #[test]
    fn the_longest_chain_goes_first() {
        assert_eq!(starts(None), [2, 3, 0, 1, 4]);
    }

    #[test]
    fn a_node_that_asks_is_started_again_when_nothing_else_can_run() {
        assert_eq!(starts(Some(3)), [2, 3, 0, 1, 3, 4]);
    }

    #[test]
    fn parts_run_together_and_a_failure_stops_only_its_followers() {
        let trial = Trial { together: Barrier::new(4), finished: Mutex::default() };
        run(&Dag::of_positions(5, [(0, 1), (1, 2), (0, 3), (3, 4)].into_iter()), 4, &trial);
        let mut finished = trial.finished.into_inner();
        assert_eq!(finished[0], 0);
        finished.sort_unstable();
        assert_eq!(finished, [0, 1, 3, 4]);
    }
}
