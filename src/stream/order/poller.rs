//! The thread that watches awaited fences. It starts with the first and ends after the last.
//!
//! A host function could not do this job: none runs after a context error, so its task would sleep
//! for ever. Tasks are kept by stream in the order of their epochs, and only the earliest of a stream
//! is asked about, so a round costs one query a stream however many tasks there are.

use super::Fence;
use crate::driver::process::contain_panic;
use crate::{Error, ErrorKind, Result};
use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::{Duration, Instant};

const SHORTEST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);
/// The thread stays this long without a task, as starting one takes longer than a short kernel.
const LINGER: Duration = Duration::from_millis(10);
/// A drop waits no longer for a query, which the driver could be holding up for the dropping thread.
const LONGEST_QUERY: Duration = Duration::from_secs(1);

static TASK_ADDED: Condvar = Condvar::new();
static QUERY_ENDED: Condvar = Condvar::new();

/// Names one sleeping task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket {
    epoch: u64,
    number: u64,
}

/// The tasks that wait for one stream.
struct Line {
    tasks: BTreeMap<Ticket, (Fence, Waker)>,
    /// When to ask next. The pause doubles for as long as the earliest task stays the same.
    due: Instant,
    pause: Duration,
}

struct Sleepers {
    /// By the key of the stream. None is empty.
    lines: BTreeMap<usize, Line>,
    tickets_issued: u64,
    /// The process in which the thread runs; a forked child has none.
    polled_in: Option<u32>,
    /// The task whose fence the thread is asking about. Meanwhile that keeps the context alive.
    querying: Option<Ticket>,
}

/// A leaf in the order of `sync/rank.rs`. It is the standard type, which condition variables need.
fn sleepers() -> MutexGuard<'static, Sleepers> {
    static SLEEPERS: Mutex<Sleepers> = Mutex::new(Sleepers {
        lines: BTreeMap::new(),
        tickets_issued: 0,
        polled_in: None,
        querying: None,
    });
    SLEEPERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has `waker` woken when `fence` is complete or fails. A task that is polled again keeps its ticket.
pub(super) fn watch(fence: Fence, ticket: &mut Option<Ticket>, waker: Waker) -> Result<()> {
    let (process, now) = (Some(std::process::id()), Instant::now());
    let mut sleepers = sleepers();
    if sleepers.polled_in != process {
        let thread = std::thread::Builder::new().name("cudamem-fences".into());
        thread.spawn(run).map_err(|error| {
            let message = "no thread could be started to watch the fence; use `wait`";
            Error::new(ErrorKind::Io, message).with_source(error)
        })?;
        sleepers.polled_in = process;
    }
    sleepers.tickets_issued += 1;
    let ticket = *ticket.get_or_insert(Ticket {
        epoch: fence.epoch,
        number: sleepers.tickets_issued,
    });
    let line = sleepers.lines.entry(fence.stream_key()).or_insert(Line {
        tasks: BTreeMap::new(),
        due: now,
        pause: SHORTEST_PAUSE,
    });
    let replaced = line.tasks.insert(ticket, (fence, waker));
    let is_new_first = replaced.is_none() && line.tasks.keys().next() == Some(&ticket);
    if is_new_first {
        (line.due, line.pause) = (now + SHORTEST_PAUSE, SHORTEST_PAUSE);
    }
    // Dropping a waker can drop another future, which takes the lock.
    drop(sleepers);
    if is_new_first {
        TASK_ADDED.notify_one();
    }
    drop(replaced);
    Ok(())
}

/// Undoes [`watch`].
pub(super) fn forget(fence: Fence, ticket: Ticket) {
    let mut sleepers = sleepers();
    let removed = sleepers.remove(fence, ticket);
    // Otherwise the context could outlive its last owner, and end on the polling thread.
    let is_queried = |sleepers: &mut Sleepers| sleepers.querying == Some(ticket);
    drop(QUERY_ENDED.wait_timeout_while(sleepers, LONGEST_QUERY, is_queried));
    drop(removed);
}

impl Sleepers {
    fn remove(&mut self, fence: Fence, ticket: Ticket) -> Option<Waker> {
        let line = self.lines.get_mut(&fence.stream_key())?;
        let (_, waker) = line.tasks.remove(&ticket)?;
        if line.tasks.is_empty() {
            self.lines.remove(&fence.stream_key());
        }
        Some(waker)
    }
}

fn run() {
    while let Some(streams) = due_streams() {
        for stream in streams {
            while let Some(waker) = take_if_ready(stream) {
                // One executor's panic must not leave the other tasks asleep.
                contain_panic("a waker", || waker.wake());
            }
        }
    }
}

/// Sleeps until some streams are due, and gives their keys; none if the thread is to end.
fn due_streams() -> Option<Vec<usize>> {
    let (mut sleepers, idle_since) = (sleepers(), Instant::now());
    loop {
        let now = Instant::now();
        let mut due = Vec::from_iter(sleepers.lines.iter().filter(|(_, line)| line.due <= now));
        if !due.is_empty() {
            // Short work is the likeliest to be done, and would notice a delay most.
            due.sort_by_key(|(_, line)| line.pause);
            return Some(due.into_iter().map(|(&stream, _)| stream).collect());
        }
        let next = sleepers.lines.values().map(|line| line.due).min();
        let next = next.unwrap_or(idle_since + LINGER);
        if next <= now {
            sleepers.polled_in = None;
            return None;
        }
        let woken = TASK_ADDED.wait_timeout(sleepers, next - now);
        sleepers = woken.unwrap_or_else(PoisonError::into_inner).0;
    }
}

/// Takes out the earliest task of a stream if it can go on, and otherwise sets when to ask again.
fn take_if_ready(stream: usize) -> Option<Waker> {
    let mut guard = sleepers();
    let (&ticket, &(fence, _)) = guard.lines.get(&stream)?.tasks.first_key_value()?;
    if !fence.has_passed() {
        guard.querying = Some(ticket);
        drop(guard);
        // After an error the task is woken to meet it itself.
        let is_ready = fence.is_done().unwrap_or(true);
        guard = sleepers();
        guard.querying = None;
        QUERY_ENDED.notify_all();
        if !is_ready {
            let line = guard.lines.get_mut(&stream)?;
            line.due = Instant::now() + line.pause;
            line.pause = LONGEST_PAUSE.min(line.pause * 2);
            return None;
        }
    }
    guard.lines.get_mut(&stream)?.pause = SHORTEST_PAUSE;
    guard.remove(fence, ticket)
}
