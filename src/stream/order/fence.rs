//! A point in a stream's work.

use super::{Timeline, losses};
use crate::{Context, Driver, Result, sys::CUstream};
use std::fmt;

/// Everything that had been queued on one stream when the fence was taken.
///
/// Taking one with [`Stream::fence`](crate::Stream::fence) makes no driver call. It stays valid after its
/// stream is dropped, and can be awaited under any executor. Work on buffers is ordered without one: use a
/// fence to learn when work is over, or to order what the crate cannot see.
///
/// ```
/// use cudamem::{Driver, memory::device};
///
/// let stream = Driver::from_env()?.device(0)?.stream()?;
/// let mut buffer = device::alloc::<u8>(&stream, 1 << 20)?;
/// stream.fill(&mut buffer, 1)?;
/// let filled = stream.fence();
/// drop(stream);
/// filled.wait()?;
/// assert!(filled.has_passed());
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Errors
///
/// [`is_done`](Self::is_done), [`wait`](Self::wait) and awaiting may have to record an event on the fence's
/// stream. They give [`Capture`](crate::ErrorKind::Capture) while that stream is in a capture, or is
/// [lent](crate::LentStream) and its context has one. Awaiting gives [`Io`](crate::ErrorKind::Io) if the
/// thread that watches fences cannot start.
///
/// # Waiting
///
/// Only [`wait`](Self::wait) blocks. Before CUDA 12.5, so does asking the driver about the fence of a lent
/// stream.
#[derive(Clone, Copy)]
pub struct Fence {
    pub(super) timeline: &'static Timeline,
    pub(super) epoch: u64,
}

impl Fence {
    /// Whether the work is already known to be complete. It makes no driver call, so it may lag.
    #[inline]
    pub fn has_passed(&self) -> bool {
        self.timeline.has_passed(self.epoch)
    }

    /// Asks the driver whether the work is complete, without blocking.
    pub fn is_done(&self) -> Result<bool> {
        let ask = |fence: Fence| fence.timeline.is_done(fence.epoch);
        ask(*self).or_else(|error| losses::explain(*self, error, ask))
    }

    /// Blocks until the work is complete.
    ///
    /// Unless the fence came from [`Stream::record`](crate::Stream::record), this may also wait
    /// for work that was queued on the stream after it.
    ///
    /// After [`ContextLost`](crate::ErrorKind::ContextLost) none of the work is still running, nor is
    /// any that the stream has waited for in other contexts.
    pub fn wait(&self) -> Result<()> {
        let wait = |fence: Fence| fence.timeline.wait(fence.epoch).map(|()| true);
        (wait(*self).or_else(|error| losses::explain(*self, error, wait))).map(drop)
    }

    /// Whether `other`'s work is known to be complete whenever this fence's is. No driver call.
    #[inline]
    pub fn covers(&self, other: Fence) -> bool {
        if self.same_stream(other) {
            return other.epoch <= self.epoch || other.has_passed();
        }
        other.has_passed() || self.timeline.has_waited(self.epoch, other)
    }

    /// Whether both were taken on one stream, so that one of them [`covers`](Self::covers) the other.
    ///
    /// It may also be true of a fence that has passed and one of a stream that was created later.
    #[inline]
    pub fn same_stream(&self, other: Fence) -> bool {
        std::ptr::eq(self.timeline, other.timeline)
    }

    /// Whether its stream has been dropped, so that an allocator can give that stream's memory to another.
    /// The work may still be running. It makes no driver call.
    #[inline]
    pub fn stream_has_ended(&self) -> bool {
        self.timeline.has_ended(self.epoch)
    }

    /// A number that two fences share if they are of the [same stream](Self::same_stream); never 0.
    #[inline]
    pub(crate) fn stream_key(&self) -> usize {
        std::ptr::from_ref(self.timeline).addr()
    }

    /// Whether both are of one stream, and this one is no later.
    #[inline]
    pub(crate) fn is_up_to(&self, other: Fence) -> bool {
        self.same_stream(other) && self.epoch <= other.epoch
    }

    /// Whether this fence can take the place of `other`. One of another context cannot: if that
    /// context is lost, its fences say nothing more.
    #[inline]
    pub(crate) fn replaces(&self, other: Fence) -> bool {
        self.timeline.shares_context(other.timeline) && self.covers(other)
    }

    /// Whether a question about this fence takes an event of the whole context, or a wait for it.
    pub(crate) fn is_of_lent_stream(&self) -> bool {
        self.timeline.is_lent()
    }

    /// Makes the host wait now if a stream's wait for this fence would, so that a caller can make
    /// that wait under a lock.
    pub(crate) fn prepare_wait(&self) -> Result<()> {
        match self.timeline.blocks() {
            true => self.wait(),
            false => Ok(()),
        }
    }

    /// Notes that this closed fence was synchronized by other means.
    pub(crate) fn mark_passed(&self) {
        self.timeline.advance(self.epoch);
    }

    /// Makes later work on this fence's stream wait for `other`. True if that took a driver call.
    #[inline]
    pub(crate) fn order_after(&self, other: Fence) -> Result<bool> {
        if self.same_stream(other) || self.timeline.fence().covers(other) {
            return Ok(false);
        }
        self.timeline
            .wait_on_stream(self.epoch, other)
            .map(|()| true)
    }

    /// See [`Turn::call_and_keep_context`](super::Turn::call_and_keep_context).
    #[inline(always)]
    pub(crate) fn call_and_keep_context(
        &self,
        context: &mut Option<Context>,
        call: impl FnOnce(&Driver, CUstream) -> Result<()>,
    ) -> bool {
        match self.timeline.turn() {
            Ok(mut turn) => turn.call_and_keep_context(self.epoch, context, call),
            Err(_) => false,
        }
    }

    /// Lets any thread wait for a fence that was taken without an event. After a failure, that has
    /// to wait for the end of the stream.
    pub(crate) fn shared(self) -> Self {
        let _ = self.timeline.share(self.epoch);
        self
    }
}

impl PartialEq for Fence {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.same_stream(*other) && self.epoch == other.epoch
    }
}

impl Eq for Fence {}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fence")
            .field("stream", &std::ptr::from_ref(self.timeline))
            .field("epoch", &self.epoch)
            .field("passed", &self.has_passed())
            .finish()
    }
}
