//! The work that may still be using a piece of memory.

use super::{Fence, InternalStream};
use crate::sys::CUstream;
use crate::{Context, Driver, ErrorKind, Result, Stream};
use std::fmt;

/// A set of [`Fence`]s, at most one per stream: the work that may still be using some memory.
///
/// An allocator gets one with each freed block. With one fence it allocates nothing.
#[derive(Clone)]
pub struct Pending(Fences);

/// Unlike a small vector, this can stay in registers on its way through an allocator.
#[derive(Clone)]
enum Fences {
    Few(Option<Fence>),
    Many(Vec<Fence>),
}

impl Pending {
    /// No work.
    #[inline]
    pub fn new() -> Self {
        Self(Fences::Few(None))
    }

    /// The fences, the most recently added last.
    #[inline]
    pub fn fences(&self) -> &[Fence] {
        match &self.0 {
            Fences::Few(fence) => fence.as_slice(),
            Fences::Many(fences) => fences,
        }
    }

    /// Passes the fences to `few` by value, or to `many`, so that `self` needs no address.
    #[inline(always)]
    pub(crate) fn unpack<R>(
        &self,
        few: impl FnOnce(Option<Fence>) -> R,
        many: impl FnOnce(&[Fence]) -> R,
    ) -> R {
        match &self.0 {
            Fences::Few(fence) => few(*fence),
            Fences::Many(fences) => many(fences),
        }
    }

    /// Adds a fence, and forgets the others that have passed.
    #[inline]
    pub fn push(&mut self, fence: Fence) {
        match &mut self.0 {
            Fences::Few(none @ None) => *none = Some(fence),
            Fences::Few(Some(only)) if only.same_stream(fence) => {
                only.epoch = only.epoch.max(fence.epoch);
            }
            _ => self.push_beside_others(fence),
        }
    }

    /// If there is only one fence so far, it is of another stream.
    fn push_beside_others(&mut self, mut fence: Fence) {
        let mut others = match std::mem::take(self).0 {
            Fences::Few(Some(old)) if !old.has_passed() => {
                self.0 = Fences::Many(vec![old, fence]);
                return;
            }
            Fences::Few(_) => Vec::new(),
            Fences::Many(fences) => fences,
        };
        others.retain(|old| {
            if old.same_stream(fence) {
                fence.epoch = fence.epoch.max(old.epoch);
                return false;
            }
            !old.has_passed()
        });
        self.0 = if others.is_empty() {
            Fences::Few(Some(fence))
        } else {
            others.push(fence);
            Fences::Many(others)
        };
    }

    /// Adds the work of `other`, as when two free blocks are joined.
    #[inline]
    pub fn merge(&mut self, other: &Pending) {
        for &fence in other.fences() {
            self.push(fence);
        }
    }

    /// Whether all the work is already known to be complete. It makes no driver call.
    #[inline]
    pub fn has_passed(&self) -> bool {
        self.fences().iter().all(Fence::has_passed)
    }

    /// Asks the driver whether all the work is complete, without blocking.
    pub fn is_done(&self) -> Result<bool> {
        self.fences()
            .iter()
            .try_fold(true, |done, fence| Ok(fence.is_done()? && done))
    }

    /// Whether work queued on `stream` now would run after all of this. It makes no driver call.
    #[inline]
    pub fn ready_on(&self, stream: &Stream) -> bool {
        let now = stream.lazy_fence();
        self.fences()
            .iter()
            .all(|&fence| now.same_stream(fence) || now.covers(fence))
    }

    /// Makes later work on `stream` wait for all of this, on the GPU. The host does not wait.
    #[inline]
    pub fn order_before(&self, stream: &Stream) -> Result<()> {
        self.fences()
            .iter()
            .try_for_each(|&fence| stream.wait(fence))
    }

    /// Blocks until all the work is complete.
    ///
    /// After [`ErrorKind::ContextLost`] none of it is still running; after another error some may be.
    pub fn wait(&self) -> Result<()> {
        let mut lost = Ok(());
        for fence in self.fences() {
            match fence.wait() {
                Err(error) if error.kind() == ErrorKind::ContextLost => lost = Err(error),
                result => result?,
            }
        }
        lost
    }

    /// Queues a call after all this work: on the stream of the last fence if that can be used, and
    /// otherwise on a stream of the context's own. The call must not wait. Returns its lazy fence.
    #[inline]
    pub(crate) fn then(
        &self,
        context: &Context,
        mut call: impl FnMut(&Driver, CUstream) -> Result<()>,
    ) -> Result<Fence> {
        context.driver().check_usable()?;
        let queued = match self.0 {
            Fences::Few(Some(only)) if !only.timeline.is_lent() => {
                only.call(context.driver(), &mut call).ok()
            }
            Fences::Few(_) => None,
            Fences::Many(ref fences) => (fences.last().filter(|last| !last.timeline.is_lent()))
                .and_then(|&last| self.then_on(last, context, &mut call).ok()),
        };
        if let Some(fence) = queued {
            return Ok(fence);
        }
        let cleanup = Stream::internal(context, InternalStream::Cleanup)?;
        self.then_on(cleanup.lazy_fence(), context, &mut call)
    }

    /// As [`then`](Self::then), on the stream of the fence `stream`.
    fn then_on(
        &self,
        stream: Fence,
        context: &Context,
        call: &mut dyn FnMut(&Driver, CUstream) -> Result<()>,
    ) -> Result<Fence> {
        for &fence in self.fences() {
            stream.order_after(fence)?;
        }
        stream.call(context.driver(), call)
    }
}

impl Default for Pending {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pending").field(&self.fences()).finish()
    }
}

impl From<Fence> for Pending {
    #[inline]
    fn from(fence: Fence) -> Self {
        Self(Fences::Few(Some(fence)))
    }
}

impl FromIterator<Fence> for Pending {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Fence>>(fences: I) -> Self {
        let mut pending = Self::new();
        fences.into_iter().for_each(|fence| pending.push(fence));
        pending
    }
}
