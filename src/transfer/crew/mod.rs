//! Threads that help callers through numbered parts of work on borrowed memory.
//!
//! Helpers never call the driver or code of the user's, so they cannot be held up by a stream, and
//! a caller that finds them busy does its parts itself.

#[cfg(all(test, loom))]
mod models;
#[cfg(not(all(test, loom)))]
mod waiting;

#[cfg(all(test, loom))]
use models::waiting;

use super::error::{catching, io_error};
use crate::{Error, ErrorKind, Result};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::{Arc, PoisonError};
use waiting::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use waiting::sync::{Condvar, Mutex, MutexGuard};
use waiting::thread::{self, JoinHandle};
use waiting::{nap, spin_until};

/// The most parts of one job that can be released and not yet waited for.
const WINDOW: u64 = if cfg!(all(test, loom)) { 2 } else { 1024 };

/// Does the part with the given number.
pub(super) type Work<'a> = dyn Fn(usize) -> Result<()> + Sync + 'a;

/// The address of memory that the crew's threads share, each keeping to its own part.
#[derive(Clone, Copy)]
pub(super) struct Address(usize);

impl Address {
    pub(super) fn new<T>(start: *const T) -> Self {
        Self(start.expose_provenance())
    }

    pub(super) fn at(self, offset: usize) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.0 + offset)
    }
}

/// Owns the helpers, and joins them on drop.
pub(super) struct Crew {
    shared: Arc<Shared>,
    helpers: Vec<JoinHandle<()>>,
}

/// The right to run one job at a time. The calling thread that holds it posts the parts, and helps with them.
pub(super) struct Lead {
    shared: Arc<Shared>,
    board: usize,
}

struct Shared {
    boards: Vec<Board>,
    sleepers: AtomicUsize,
    stop: AtomicBool,
    sleep: Mutex<()>,
    wake: Condvar,
    process: u32,
}

/// Where one lead posts parts. Their tickets go on from job to job, so none is ever reused.
#[repr(align(128))]
struct Board {
    /// Tickets below this may be claimed.
    released: AtomicU64,
    claimed: AtomicU64,
    /// Valid while a claimed ticket is unfinished.
    task: AtomicPtr<Task<'static>>,
    /// Holds `ticket + 1` at `ticket % WINDOW` once that ticket is finished.
    finished: Box<[AtomicU64]>,
}

struct Task<'a> {
    work: &'a Work<'a>,
    first_ticket: u64,
    /// The earliest ticket that failed.
    failure: Mutex<Option<(u64, Error)>>,
}

/// A running job. Dropping it withdraws the parts that have not begun, and waits for the others.
pub(super) struct Job<'a> {
    shared: &'a Shared,
    board: &'a Board,
    task: &'a Task<'a>,
    /// Tickets below this are finished.
    waited: u64,
}

impl Crew {
    pub(super) fn start(helpers: usize, leads: usize) -> Result<(Self, Vec<Lead>)> {
        let shared = Arc::new(Shared {
            boards: (0..leads).map(|_| Board::new()).collect(),
            sleepers: AtomicUsize::new(0),
            stop: AtomicBool::new(false),
            sleep: Mutex::new(()),
            wake: Condvar::new(),
            process: std::process::id(),
        });
        let mut crew = Self {
            shared: shared.clone(),
            helpers: Vec::new(),
        };
        for _ in 0..helpers {
            let shared = shared.clone();
            let helper = thread::Builder::new()
                .name("cudamem-copy".into())
                .spawn(move || shared.help())
                .map_err(|error| io_error("could not start a thread, so ask for fewer", error))?;
            crew.helpers.push(helper);
        }
        let lead = |board| Lead {
            shared: shared.clone(),
            board,
        };
        Ok((crew, (0..leads).map(lead).collect()))
    }

    pub(super) fn helpers(&self) -> usize {
        self.helpers.len()
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        if self.shared.is_forked() {
            return std::mem::forget(std::mem::take(&mut self.helpers));
        }
        self.shared.stop.store(true, Relaxed);
        drop(lock(&self.shared.sleep));
        self.shared.wake.notify_all();
        for helper in self.helpers.drain(..) {
            // Helpers catch the panics of their work.
            let _ = helper.join();
        }
    }
}

impl Shared {
    fn help(&self) {
        while !self.stop.load(Relaxed) {
            let mut worked = false;
            for board in &self.boards {
                worked |= board.do_one_below(u64::MAX);
            }
            if !worked && !spin_until(|| self.has_work() || self.stop.load(Relaxed)) {
                self.sleep();
            }
        }
    }

    fn has_work(&self) -> bool {
        (self.boards.iter()).any(|board| board.claimed.load(Relaxed) < board.released.load(SeqCst))
    }

    fn sleep(&self) {
        let guard = lock(&self.sleep);
        // A lead releases and then counts sleepers, so either it sees this one or this sees its work.
        self.sleepers.fetch_add(1, SeqCst);
        if !self.has_work() && !self.stop.load(Relaxed) {
            drop(self.wake.wait(guard));
        }
        self.sleepers.fetch_sub(1, Relaxed);
    }

    fn wake(&self) {
        if self.sleepers.load(SeqCst) > 0 && !self.is_forked() {
            drop(lock(&self.sleep));
            self.wake.notify_all();
        }
    }

    /// A forked child has none of the helpers, and the locks that they held stay locked.
    fn is_forked(&self) -> bool {
        std::process::id() != self.process
    }
}

impl Board {
    fn new() -> Self {
        Self {
            released: AtomicU64::new(0),
            claimed: AtomicU64::new(0),
            task: AtomicPtr::default(),
            finished: (0..WINDOW).map(|_| AtomicU64::new(0)).collect(),
        }
    }

    /// Does the next released part if its ticket is below `limit`, and says whether it did.
    fn do_one_below(&self, limit: u64) -> bool {
        let limit = limit.min(self.released.load(Acquire));
        let next = |ticket| (ticket < limit).then(|| ticket + 1);
        let Ok(ticket) = self.claimed.fetch_update(AcqRel, Acquire, next) else {
            return false;
        };
        // SAFETY: the ticket's job posted its task before releasing it, and does not end until the
        // ticket is marked finished below.
        unsafe { &*self.task.load(Acquire) }.run(ticket);
        self.mark(ticket).store(ticket + 1, Release);
        true
    }

    fn mark(&self, ticket: u64) -> &AtomicU64 {
        &self.finished[(ticket % WINDOW) as usize]
    }
}

impl Task<'_> {
    fn run(&self, ticket: u64) {
        let part = (ticket - self.first_ticket) as usize;
        if let Err(error) = catching("a copying thread", || (self.work)(part)).and_then(|done| done)
        {
            let mut failure = lock(&self.failure);
            if failure.as_ref().is_none_or(|(other, _)| ticket < *other) {
                *failure = Some((ticket, error));
            }
        }
    }
}

impl Lead {
    /// Runs `direct`, which says when the parts of `work` may run. None runs once this has returned
    /// or unwound: `direct` only borrows the job, so it cannot forget it.
    pub(super) fn run<R>(&mut self, work: &Work<'_>, direct: impl FnOnce(&mut Job<'_>) -> R) -> R {
        let board = &self.shared.boards[self.board];
        let task = Task {
            work,
            first_ticket: board.released.load(Relaxed),
            failure: Mutex::new(None),
        };
        board
            .task
            .store((&raw const task).cast_mut().cast(), Release);
        direct(&mut Job {
            shared: &self.shared,
            board,
            task: &task,
            waited: task.first_ticket,
        })
    }
}

impl Job<'_> {
    /// Lets the first `parts` parts run, each once. The count never goes down.
    pub(super) fn release(&mut self, parts: usize) -> Result<()> {
        let end = self.task.first_ticket + parts as u64;
        loop {
            let released = end.min(self.waited + WINDOW);
            self.board.released.fetch_max(released, SeqCst);
            // The lead gets to a lone part sooner than a helper wakes.
            if released - self.board.claimed.load(Relaxed) > 1 {
                self.shared.wake();
            }
            if released == end {
                return Ok(());
            }
            self.finish_below(self.waited + WINDOW / 2)?;
        }
    }

    /// Helps with the first `parts` parts, which have been released, until all of them are done.
    pub(super) fn finish(&mut self, parts: usize) -> Result<()> {
        let end = self.task.first_ticket + parts as u64;
        self.finish_below(end)?;
        match &*lock(&self.task.failure) {
            Some((ticket, error)) if *ticket < end => Err(error.clone()),
            _ => Ok(()),
        }
    }

    fn finish_below(&mut self, end: u64) -> Result<()> {
        while self.board.do_one_below(end) {}
        while self.waited < end {
            let is_finished = || self.board.mark(self.waited).load(Acquire) > self.waited;
            if !spin_until(is_finished) {
                // The helper is waiting for a disk or a core.
                while !is_finished() {
                    if self.shared.is_forked() {
                        let message = "a transfer does not survive fork; start the child with exec";
                        return Err(Error::new(ErrorKind::Forked, message));
                    }
                    nap();
                }
            }
            self.waited += 1;
        }
        Ok(())
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        let released = self.board.released.load(Relaxed);
        let begun = self.board.claimed.swap(released, AcqRel);
        // This fails only where no helper exists.
        let _ = self.finish_below(begun);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
