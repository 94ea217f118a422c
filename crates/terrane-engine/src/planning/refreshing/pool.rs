//! The threads that make the queue's reads. They start only as the queue admits more at once.

use std::thread::Scope;
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::queue::{Queue, ReadId};
use super::width::PEERS_WIDTH;

pub(super) trait Reader: Sync {
    /// Says whether the read went well.
    fn read(&self, id: ReadId) -> bool;

    /// The read's service is answering late, or failing.
    fn narrowed(&self, id: ReadId);
}

pub(super) struct Pool {
    shared: Mutex<Shared>,
    has_work: Condvar,
    is_drained: Condvar,
    began: Instant,
}

#[derive(Default)]
struct Shared {
    queue: Queue,
    threads: usize,
    /// How many of the walk's own threads may be in a call.
    beside: usize,
    has_been_wide: bool,
    /// How many callers need the pool to stand still.
    pauses: usize,
    is_over: bool,
}

/// Ends the threads even if the work panics.
struct Ending<'a>(&'a Pool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.shared.lock().is_over = true;
        self.0.has_work.notify_all();
    }
}

impl Pool {
    pub fn new(queue: Queue) -> Self {
        let shared = Mutex::new(Shared { queue, threads: 1, ..Shared::default() });
        Self { shared, has_work: Condvar::new(), is_drained: Condvar::new(), began: Instant::now() }
    }

    /// Makes reads while `work` runs. Fails, without running it, if the system has no thread to give.
    pub fn during(&self, reader: &dyn Reader, work: impl FnOnce()) -> std::io::Result<()> {
        std::thread::scope(|scope| {
            let _ending = Ending(self);
            terrane_base::roomy_thread().spawn_scoped(scope, || self.serve(reader, scope))?;
            work();
            Ok(())
        })
    }

    pub fn release(&self, ids: impl Iterator<Item = ReadId>) {
        let mut shared = self.shared.lock();
        ids.for_each(|id| shared.queue.release(id));
        self.has_work.notify_one();
    }

    /// Has the read go first, and runs `wait`, in which the caller makes no call.
    pub fn hurry<T>(&self, id: ReadId, wait: impl FnOnce() -> T) -> T {
        let mut shared = self.shared.lock();
        shared.queue.hurry(id);
        shared.beside -= 1;
        if shared.queue.open_lane().is_some() {
            self.has_work.notify_one();
        }
        let result = MutexGuard::unlocked(&mut shared, wait);
        shared.enter();
        result
    }

    /// Runs a job of the walk, whose calls count toward how wide the plan is.
    pub fn beside<T>(&self, job: impl FnOnce() -> T) -> T {
        self.shared.lock().enter();
        let result = job();
        self.shared.lock().beside -= 1;
        result
    }

    pub fn has_been_wide(&self) -> bool {
        self.shared.lock().has_been_wide
    }

    /// Runs the job while the pool makes no read, so that only the walk's own threads are calling.
    pub fn paused<T>(&self, job: impl FnOnce() -> T) -> T {
        let mut shared = self.shared.lock();
        shared.pauses += 1;
        self.is_drained.wait_while(&mut shared, |shared| shared.queue.running() > 0);
        let result = MutexGuard::unlocked(&mut shared, job);
        shared.pauses -= 1;
        self.has_work.notify_one();
        result
    }

    fn serve<'scope>(&'scope self, reader: &'scope dyn Reader, scope: &'scope Scope<'scope, '_>) {
        let mut shared = self.shared.lock();
        while !shared.is_over {
            let next = if shared.pauses == 0 { shared.queue.start(self.began.elapsed()) } else { None };
            let Some(id) = next else {
                self.has_work.wait(&mut shared);
                continue;
            };
            shared.note_width();
            // Each thread that finds more to do gets one more going.
            if shared.queue.open_lane().is_some() {
                self.enlist(&mut shared, reader, scope);
            }
            let has_worked = MutexGuard::unlocked(&mut shared, || reader.read(id));
            let has_narrowed = shared.queue.end(id, !has_worked, self.began.elapsed());
            if shared.queue.running() == 0 {
                self.is_drained.notify_all();
            }
            if has_narrowed {
                MutexGuard::unlocked(&mut shared, || reader.narrowed(id));
            }
        }
    }

    fn enlist<'scope>(&'scope self, shared: &mut Shared, reader: &'scope dyn Reader, scope: &'scope Scope<'scope, '_>) {
        let has_woken = self.has_work.notify_one();
        if has_woken || shared.threads > shared.queue.running() {
            return;
        }
        // If the system has no thread to give, those that exist do all the work.
        let spawned = terrane_base::roomy_thread().spawn_scoped(scope, || self.serve(reader, scope));
        shared.threads += usize::from(spawned.is_ok());
    }
}

impl Shared {
    fn enter(&mut self) {
        self.beside += 1;
        self.note_width();
    }

    fn note_width(&mut self) {
        self.has_been_wide |= self.queue.running() + self.beside > PEERS_WIDTH;
    }
}
