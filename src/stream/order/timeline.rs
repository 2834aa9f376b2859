//! The epochs of one stream, and the events that close them.
//!
//! An *epoch* is the work that a stream gets between two of our events; the open one is still taking work.
//! Work is queued first and then *stamped*: its memory notes the open epoch. Recording increments the epoch
//! before it records the event, so the event follows all work stamped with the closed epoch.
//!
//! Timelines are never freed, which lets a [`Fence`] be `Copy`. One is reused only when all its
//! epochs have passed, and its count goes on, so an old fence never speaks of the new stream.

use super::books::{Books, Mark};
use super::event_pool::EventPool;
use super::losses::ForeignWork;
use super::{Fence, Mode, RawStream, Turn};
use crate::driver::{process::Process, retry};
use crate::sync::{AtomicU64, BriefGuard, BriefMutex, Mutex, MutexGuard, lock, rank, static_mutex};
use crate::{Error, ErrorKind, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::*};

/// Each time this many events are outstanding, one of them is checked, so that a stream that
/// nobody waits for does not gather them.
const POLL_EVERY: usize = 32;

static_mutex!(UNUSED: Mutex<Vec<&'static Timeline>> = Vec::new());

// Threads with a stream each must not share a cache line.
#[repr(align(128))]
pub(crate) struct Timeline {
    open: AtomicU64,
    /// All work stamped with this epoch or an earlier one is complete.
    passed: AtomicU64,
    /// The streams that had earlier epochs have ended.
    live_from: std::sync::atomic::AtomicU64,
    process: AtomicU32,
    /// Whether a fence gives no right to use the stream's handle.
    lent: AtomicBool,
    /// Whether asking about an epoch waits for the whole context.
    blocks: AtomicBool,
    /// The same for all streams of one context.
    context: AtomicUsize,
    /// Whether it is a legacy stream, on which a call that takes a turn can block. Such calls hold
    /// `legacy_turn` in place of `turn`, so that frees and event records can go on meanwhile.
    is_legacy: AtomicBool,
    legacy_turn: Mutex<(), { rank::LEGACY_TURN }>,
    turn: BriefMutex<Turn, { rank::STREAM_TURN }>,
    books: Mutex<Books, { rank::STREAM_BOOKS }>,
}

impl Timeline {
    /// See [`Turn::owners_context`].
    pub(super) fn start(
        events: &Arc<EventPool>,
        foreign: &Arc<ForeignWork>,
        raw: RawStream,
        owners_context: usize,
    ) -> &'static Self {
        let unused = lock(&UNUSED).pop();
        let timeline = unused.unwrap_or_else(|| {
            Box::leak(Box::new(Self {
                open: AtomicU64::new(1),
                passed: AtomicU64::new(0),
                live_from: 0.into(),
                process: AtomicU32::new(0),
                lent: AtomicBool::new(false),
                blocks: AtomicBool::new(false),
                context: AtomicUsize::new(0),
                is_legacy: AtomicBool::new(false),
                legacy_turn: Mutex::default(),
                turn: BriefMutex::default(),
                books: Mutex::default(),
            }))
        });
        let native = &events.native;
        timeline
            .live_from
            .store(timeline.open.load(SeqCst), Relaxed);
        timeline.process.store(native.driver.process().0, Relaxed);
        timeline.lent.store(raw.mode == Mode::Lent, Relaxed);
        timeline.is_legacy.store(raw.mode == Mode::Legacy, Relaxed);
        timeline.blocks.store(!raw.takes_events(native), Relaxed);
        timeline.context.store(Arc::as_ptr(events).addr(), Relaxed);
        *lock(&timeline.books) = Books::new(Some(foreign.clone()));
        *timeline.turn.lock() = Turn {
            events: Some(events.clone()),
            raw: Some(raw),
            first_epoch: timeline.open.load(SeqCst),
            owners_context,
            ..Turn::default()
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

    #[inline]
    pub(super) fn has_ended(&self, epoch: u64) -> bool {
        epoch < self.live_from.load(Relaxed)
    }

    /// Notes that the closed `epoch` is complete, and frees the events up to it.
    pub(super) fn advance(&self, epoch: u64) {
        self.passed.fetch_max(epoch, AcqRel);
        lock(&self.books).forget_marks(epoch);
    }

    /// Waits for this thread's turn on the stream. The holder must not wait for the device.
    #[inline(always)]
    pub(crate) fn turn(&self) -> Result<BriefGuard<'_, Turn>> {
        // In a forked child, the thread whose turn it was is gone.
        self.check_process()?;
        Ok(self.turn.lock())
    }

    /// What a call of `stream/turns.rs` must hold on a legacy stream; nothing on any other.
    #[inline(always)]
    pub(crate) fn legacy_turn(&self) -> Result<Option<MutexGuard<'_, ()>>> {
        if !self.is_legacy.load(Relaxed) {
            return Ok(None);
        }
        self.check_process()?;
        Ok(Some(lock(&self.legacy_turn)))
    }

    /// Closes the open epoch with an event.
    pub(crate) fn record(&'static self) -> Result<Fence> {
        Ok(self.close(self.turn()?)?.0)
    }

    /// Closes the open epoch, and returns it with its event; with none if it has passed instead.
    fn close(&'static self, turn: BriefGuard<'_, Turn>) -> Result<(Fence, Option<Mark>)> {
        if self.is_lent() {
            crate::stream::capture::check_none_in(&turn.usable()?.0.native)?;
        }
        if self.blocks() {
            let (native, closed) = (turn.usable()?.0.native.clone(), self.close_epoch());
            drop(turn);
            native.synchronize()?;
            closed.mark_passed();
            return Ok((closed, None));
        }
        let (mark, outstanding) = self.record_in_turn(&turn)?;
        drop(turn);
        if outstanding.is_multiple_of(POLL_EVERY) {
            self.poll();
        }
        Ok((self.fence_at(mark.epoch), Some(mark)))
    }

    /// Also returns how many events are outstanding.
    fn record_in_turn(&self, turn: &Turn) -> Result<(Mark, usize)> {
        let (events, raw) = turn.usable()?;
        let event = events.take()?;
        let epoch = self.open.fetch_add(1, SeqCst);
        // SAFETY: the turn keeps the stream from ending, and nothing else has the event.
        unsafe { raw.record(&events.native, event.as_raw()) }?;
        let mark = Mark {
            epoch,
            event: Arc::new(event),
        };
        let outstanding = lock(&self.books).add_mark(mark.clone());
        Ok((mark, outstanding))
    }

    /// Watches one event until it completes, and then the newest. Unless the GPU's lag grows,
    /// that bounds the outstanding events at one query per [`POLL_EVERY`] of them.
    fn poll(&self) {
        let watched = lock(&self.books).watched();
        if let Some(mark) = watched.filter(|mark| mark.event.is_done().unwrap_or(false)) {
            self.advance(mark.epoch);
            lock(&self.books).watch_newest();
        }
    }

    /// The earliest event that follows `epoch`, recorded now if need be; none if it has passed.
    fn cover(&'static self, epoch: u64) -> Result<Option<Mark>> {
        if self.has_passed(epoch) {
            return Ok(None);
        }
        self.check_process()?;
        let known = || {
            let books = lock(&self.books);
            match self.has_passed(epoch) {
                true => Some(None),
                false => books.mark_after(epoch).map(Some),
            }
        };
        if let Some(mark) = known() {
            return Ok(mark);
        }
        let turn = self.turn()?;
        // The thread that had the turn may have recorded one, or ended the stream.
        known().map_or_else(|| Ok(self.close(turn)?.1), Ok)
    }

    /// Asks about this stream's own work; see `losses.rs` for what a lost context leaves open.
    pub(super) fn is_done(&'static self, epoch: u64) -> Result<bool> {
        let Some(mark) = self.cover(epoch)? else {
            return Ok(true);
        };
        let done = mark.event.is_done()?;
        if done {
            self.advance(mark.epoch);
        }
        Ok(done)
    }

    /// As [`is_done`](Self::is_done), but waits.
    pub(super) fn wait(&'static self, epoch: u64) -> Result<()> {
        if let Some(mark) = self.cover(epoch)? {
            mark.event.synchronize()?;
            self.advance(mark.epoch);
            mark.event.driver().release_deferred();
        }
        Ok(())
    }

    /// Whether the stream, as of `epoch`, is known to have waited for `fence`.
    pub(super) fn has_waited(&self, epoch: u64, fence: Fence) -> bool {
        self.check_process().is_ok() && lock(&self.books).has_waited(epoch, fence)
    }

    /// Makes later work of the stream that had `epoch` wait for `fence`.
    pub(super) fn wait_on_stream(&self, epoch: u64, fence: Fence) -> Result<()> {
        let Some(mark) = fence.timeline.cover(fence.epoch)? else {
            return Ok(());
        };
        let _legacy_turn = self.legacy_turn()?;
        let turn = self.turn()?;
        turn.call(epoch, mark.event.driver(), |driver, stream| {
            // SAFETY: the turn keeps the stream from ending, and the mark keeps the event alive.
            unsafe { driver.stream_wait_event(stream, mark.event.as_raw(), 0) }
        })?;
        let (fence, mut books) = (fence.timeline.fence_at(mark.epoch), lock(&self.books));
        if let Some(foreign) = books.foreign.as_ref()
            && !self.shares_context(fence.timeline)
        {
            foreign.add(fence);
        }
        books.add_wait(fence, self.open.load(SeqCst));
        Ok(())
    }

    /// Notes that the stream follows `fence` from now on, by an edge within a capture.
    pub(super) fn note_wait(&self, fence: Fence) {
        lock(&self.books).add_wait(fence, self.open.load(SeqCst));
    }

    pub(super) fn foreign_work(&self) -> Option<Arc<ForeignWork>> {
        lock(&self.books).foreign.clone()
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

    #[inline]
    pub(super) fn blocks(&self) -> bool {
        self.blocks.load(Relaxed)
    }

    #[inline]
    pub(super) fn shares_context(&self, other: &Self) -> bool {
        self.context.load(Relaxed) == other.context.load(Relaxed)
    }

    /// Gives `epoch` an event now, if only this thread could do so later.
    pub(super) fn share(&'static self, epoch: u64) -> Result<()> {
        let raw = self.turn()?.raw;
        match raw.map(|raw| raw.mode) {
            Some(Mode::PerThread(_)) => retry(|| self.cover(epoch)).map(drop),
            _ => Ok(()),
        }
    }

    /// Records the last event, and never touches the stream again. Returns the last fence.
    ///
    /// If no event can be recorded, only synchronizing the context makes that fence pass.
    pub(super) fn finish(&'static self) -> Fence {
        self.live_from.store(u64::MAX, Relaxed);
        let mut turn = self.turn.lock();
        // The stream's owner still has the context, so none of these is its last handle.
        (turn.owners_context, turn.spare_contexts, turn.spares) = Default::default();
        // Nothing ever ran on a stream that was captured.
        if (turn.raw.take_if(|raw| raw.mode == Mode::Capturing)).is_some() {
            let last = self.close_epoch();
            self.passed.fetch_max(last.epoch, AcqRel);
            return last;
        }
        // Its events are recorded without the handle, so the last one can wait until it is needed.
        if self.is_lent() {
            return self.close_epoch();
        }
        let epoch = match retry(|| self.record_in_turn(&turn)) {
            Ok((mark, _)) => mark.epoch,
            Err(error) => {
                turn.failure = Some(match error.kind() {
                    ErrorKind::ContextLost => error,
                    _ => error.context(
                        "a stream ended without a final event, so its work can be awaited only by \
                         `Context::synchronize`",
                    ),
                });
                self.close_epoch().epoch
            }
        };
        turn.raw = None;
        self.fence_at(epoch)
    }

    /// Lets go of the context. `last` is what [`finish`](Self::finish) returned.
    pub(super) fn recycle(&'static self, last: Fence, failure: Option<Error>) {
        let foreign = self.foreign_work().filter(|_| failure.is_some());
        let ended = Turn {
            failure,
            ..Turn::default()
        };
        // These are dropped outside the locks, as they may be the last holders of the context.
        let turn = std::mem::replace(&mut *self.turn.lock(), ended);
        let books = std::mem::replace(&mut *lock(&self.books), Books::new(foreign));
        drop((turn, books));
        if last.has_passed() {
            lock(&UNUSED).push(self);
        }
    }

    #[inline]
    fn check_process(&self) -> Result<()> {
        Process(self.process.load(Relaxed)).check()
    }
}
