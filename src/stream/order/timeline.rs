//! The epochs of one stream, and the events that close them.
//!
//! Work is queued first and then stamped with the open epoch. Recording increments the epoch
//! before it records the event, so the event follows all work stamped with the closed epoch.
//!
//! Timelines are never freed, which lets a [`Fence`] be `Copy`. One is reused only when all its
//! epochs have passed, and its count goes on, so an old fence never speaks of the new stream.

use super::event_pool::{EventPool, PooledEvent};
use super::{Fence, Mode, RawStream};
use crate::driver::{process::Process, retry};
use crate::sync::{AtomicU64, FairLock, QuickLock, lock, static_mutex};
use crate::sys::CUstream;
use crate::{Driver, Error, ErrorKind, Result};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};

/// Each time this many events are outstanding, one of them is checked, so that a stream that
/// nobody waits for does not gather them.
const POLL_EVERY: usize = 32;

static_mutex!(UNUSED: Vec<&'static Timeline> = Vec::new());

// Threads with a stream each must not share a cache line.
#[repr(align(128))]
pub(crate) struct Timeline {
    open: AtomicU64,
    /// All work stamped with this epoch or an earlier one is complete.
    passed: AtomicU64,
    process: AtomicU32,
    /// Whether a fence gives no right to use the stream's handle.
    lent: AtomicBool,
    /// For the calls that `stream/turns.rs` lists. It is taken before `state`.
    turns: FairLock<()>,
    state: QuickLock<State>,
}

#[derive(Default)]
struct State {
    events: Option<Arc<EventPool>>,
    /// None once the stream may no longer be used.
    queue: Option<RawStream>,
    /// Earlier epochs belong to earlier streams.
    first_epoch: u64,
    /// In order of epoch.
    marks: VecDeque<Mark>,
    /// The epoch of the mark that [`Timeline::poll`] asks about.
    watched: u64,
    waited: Vec<Waited>,
    /// Why the last epochs will never be seen to pass.
    failure: Option<Error>,
}

/// An event that follows all work up to `epoch`.
#[derive(Clone)]
struct Mark {
    epoch: u64,
    event: Arc<PooledEvent>,
}

/// This stream's fences from epoch `since` on also cover `fence`.
struct Waited {
    fence: Fence,
    since: u64,
}

impl Timeline {
    pub(super) fn start(events: &Arc<EventPool>, queue: RawStream) -> &'static Self {
        let unused = lock(&UNUSED).pop();
        let timeline = unused.unwrap_or_else(|| {
            Box::leak(Box::new(Self {
                open: AtomicU64::new(1),
                passed: AtomicU64::new(0),
                process: AtomicU32::new(0),
                lent: AtomicBool::new(false),
                turns: FairLock::default(),
                state: QuickLock::default(),
            }))
        });
        timeline
            .process
            .store(events.native.driver.process().0, Relaxed);
        timeline.lent.store(queue.mode == Mode::Lent, Relaxed);
        *timeline.state.lock() = State {
            events: Some(events.clone()),
            queue: Some(queue),
            first_epoch: timeline.open.load(SeqCst),
            ..State::default()
        };
        timeline
    }

    #[inline]
    pub(crate) fn fence(&'static self) -> Fence {
        self.fence_at(self.open.load(SeqCst))
    }

    #[inline]
    fn fence_at(&'static self, epoch: u64) -> Fence {
        Fence {
            timeline: self,
            epoch,
        }
    }

    /// Closes the open epoch without an event, for a caller that is about to synchronize.
    pub(crate) fn close_epoch(&'static self) -> Fence {
        self.fence_at(self.open.fetch_add(1, SeqCst))
    }

    #[inline]
    pub(super) fn has_passed(&self, epoch: u64) -> bool {
        self.passed.load(Acquire) >= epoch
    }

    /// Notes that the closed `epoch` is complete, and frees the events up to it.
    pub(super) fn advance(&self, epoch: u64) {
        self.passed.fetch_max(epoch, AcqRel);
        let mut state = self.state.lock();
        while state.marks.front().is_some_and(|mark| mark.epoch <= epoch) {
            state.marks.pop_front();
        }
    }

    /// Closes the open epoch with an event.
    pub(crate) fn record(&'static self) -> Result<Fence> {
        self.check_process()?;
        let mut state = self.state.lock();
        let epoch = self.record_locked(&mut state)?.epoch;
        let outstanding = state.marks.len();
        drop(state);
        self.poll(outstanding);
        Ok(self.fence_at(epoch))
    }

    fn record_locked(&self, state: &mut State) -> Result<Mark> {
        let (events, queue) = state.usable()?;
        let event = events.take()?;
        let epoch = self.open.fetch_add(1, SeqCst);
        // SAFETY: the lock keeps the stream from ending, and nothing else has the event.
        unsafe { queue.record(&events.native, event.as_raw()) }?;
        let mark = Mark {
            epoch,
            event: Arc::new(event),
        };
        state.marks.push_back(mark.clone());
        Ok(mark)
    }

    /// Watches one event until it completes, and then the newest. Unless the GPU's lag grows,
    /// that bounds the outstanding events at one query per [`POLL_EVERY`] of them.
    fn poll(&self, outstanding: usize) {
        if !outstanding.is_multiple_of(POLL_EVERY) {
            return;
        }
        let mut state = self.state.lock();
        let position = state
            .marks
            .partition_point(|mark| mark.epoch < state.watched);
        let Some(mark) = state.marks.get(position).cloned() else {
            state.watched = 0;
            return;
        };
        drop(state);
        if mark.event.is_done().unwrap_or(false) {
            self.advance(mark.epoch);
            let mut state = self.state.lock();
            state.watched = state.marks.back().map_or(0, |newest| newest.epoch);
        }
    }

    /// The earliest event that follows `epoch`, recorded now if need be; none if it has passed.
    fn cover(&self, epoch: u64) -> Result<Option<Mark>> {
        if self.has_passed(epoch) {
            return Ok(None);
        }
        self.check_process()?;
        let mut state = self.state.lock();
        if self.has_passed(epoch) {
            return Ok(None);
        }
        let earliest = state.marks.partition_point(|mark| mark.epoch < epoch);
        if let Some(mark) = state.marks.get(earliest) {
            return Ok(Some(mark.clone()));
        }
        let mark = self.record_locked(&mut state)?;
        let outstanding = state.marks.len();
        drop(state);
        self.poll(outstanding);
        Ok(Some(mark))
    }

    pub(super) fn is_done(&self, epoch: u64) -> Result<bool> {
        let Some(mark) = self.cover(epoch)? else {
            return Ok(true);
        };
        let done = mark.event.is_done()?;
        if done {
            self.advance(mark.epoch);
        }
        Ok(done)
    }

    pub(super) fn wait(&self, epoch: u64) -> Result<()> {
        if let Some(mark) = self.cover(epoch)? {
            mark.event.synchronize()?;
            self.advance(mark.epoch);
            mark.event.driver().release_deferred();
        }
        Ok(())
    }

    /// Whether the stream, as of `epoch`, is known to have waited for `fence`.
    pub(super) fn has_waited(&self, epoch: u64, fence: Fence) -> bool {
        let covers = |waited: &Waited| waited.since <= epoch && fence.is_up_to(waited.fence);
        self.check_process().is_ok() && self.state.lock().waited.iter().any(covers)
    }

    /// Makes later work of the stream that had `epoch` wait for `fence`.
    pub(super) fn wait_on_stream(&self, epoch: u64, fence: Fence) -> Result<()> {
        let Some(mark) = fence.timeline.cover(fence.epoch)? else {
            return Ok(());
        };
        let mut state = self.in_turn(|| {
            let state = self.state.lock();
            state.call(epoch, mark.event.driver(), |driver, stream| {
                // SAFETY: the lock keeps the stream from ending, and the mark keeps the event alive.
                unsafe { driver.stream_wait_event(stream, mark.event.as_raw(), 0) }
            })?;
            Ok(state)
        })?;
        let fence = fence.timeline.fence_at(mark.epoch);
        state
            .waited
            .retain(|old| !old.fence.has_passed() && !old.fence.is_up_to(fence));
        state.waited.push(Waited {
            fence,
            since: self.open.load(SeqCst),
        });
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn in_turn<R>(&self, call: impl FnOnce() -> Result<R>) -> Result<R> {
        // In a forked child, the thread whose turn it was is gone.
        self.check_process()?;
        let _turn = self.turns.lock();
        call()
    }

    /// Makes the stream that now has a lent handle wait for those that had it before.
    pub(crate) fn follow_predecessors(&'static self) -> Result<()> {
        let now = self.fence();
        self.wait_on_stream(now.epoch, now)
    }

    #[inline]
    pub(super) fn is_lent(&self) -> bool {
        self.lent.load(Relaxed)
    }

    /// Makes a call that does not wait on the stream that had `epoch`, if that can still be used.
    /// Returns the fence that covers it.
    #[inline]
    pub(super) fn call(
        &'static self,
        epoch: u64,
        driver: &Driver,
        call: impl FnMut(&Driver, CUstream) -> Result<()>,
    ) -> Result<Fence> {
        let state = self.state.lock();
        // Without the lock, the stream could close its last epoch before the fence is taken.
        state.call(epoch, driver, call).map(|()| self.fence())
    }

    /// Gives `epoch` an event now, if only this thread could do so later.
    pub(super) fn share(&self, epoch: u64) -> Result<()> {
        let queue = self.state.lock().queue;
        match queue.map(|queue| queue.mode) {
            Some(Mode::PerThread(_)) => retry(|| self.cover(epoch)).map(drop),
            _ => Ok(()),
        }
    }

    /// Records the last event, and never touches the stream again. Returns the last fence.
    ///
    /// If no event can be recorded, only synchronizing the context makes that fence pass.
    pub(super) fn finish(&'static self) -> Fence {
        let mut state = self.state.lock();
        // Nothing ever ran on a stream that was captured.
        if (state.queue.take_if(|queue| queue.mode == Mode::Capturing)).is_some() {
            let last = self.close_epoch();
            self.passed.fetch_max(last.epoch, AcqRel);
            return last;
        }
        // Its events are recorded without the handle, so the last one can wait until it is needed.
        if self.is_lent() {
            return self.close_epoch();
        }
        let epoch = match retry(|| self.record_locked(&mut state)) {
            Ok(mark) => mark.epoch,
            Err(error) => {
                state.failure = Some(match error.kind() {
                    ErrorKind::ContextLost => error,
                    _ => error.context(
                        "a stream ended without a final event, so its work can be awaited only by \
                         `Context::synchronize`",
                    ),
                });
                self.close_epoch().epoch
            }
        };
        state.queue = None;
        self.fence_at(epoch)
    }

    /// Lets go of the context. `last` is what [`finish`](Self::finish) returned.
    pub(super) fn recycle(&'static self, last: Fence, failure: Option<Error>) {
        let old = std::mem::replace(
            &mut *self.state.lock(),
            State {
                failure,
                ..State::default()
            },
        );
        drop(old);
        if last.has_passed() {
            lock(&UNUSED).push(self);
        }
    }

    #[inline]
    fn check_process(&self) -> Result<()> {
        Process(self.process.load(Relaxed)).check()
    }
}

impl State {
    #[inline]
    fn usable(&self) -> Result<(&Arc<EventPool>, RawStream)> {
        let (Some(events), Some(queue)) = (&self.events, self.queue) else {
            return Err(self.failure.clone().unwrap_or_else(ended));
        };
        queue.check(&events.native)?;
        Ok((events, queue))
    }

    #[inline]
    fn call(
        &self,
        epoch: u64,
        driver: &Driver,
        call: impl FnMut(&Driver, CUstream) -> Result<()>,
    ) -> Result<()> {
        if epoch < self.first_epoch {
            return Err(ended());
        }
        let (events, queue) = self.usable()?;
        if events.native.driver != *driver {
            return Err(Error::invalid(
                "the two streams belong to different drivers; use one driver",
            ));
        }
        queue.call(&events.native, call)
    }
}

fn ended() -> Error {
    Error::invalid("the stream has ended; use a live one")
}
