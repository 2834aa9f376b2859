//! The work that may still be using a piece of memory.

use super::losses::Verdict;
use super::{Fence, InternalStream};
use crate::sys::CUstream;
use crate::{Context, Driver, Result, Stream};
use std::fmt;

/// Up to this many fences are added one at a time.
const FEW: usize = 8;

/// A set of [`Fence`]s, at most one per stream: the work that may still be using some memory.
///
/// An allocator gets one with each freed block. With one fence it allocates nothing. Like a
/// fence, it can be awaited.
///
/// ```
/// use cudamem::{Driver, Pending};
///
/// let gpu = Driver::from_env()?.device(0)?;
/// let (first, second, third) = (gpu.stream()?, gpu.stream()?, gpu.stream()?);
/// let pending = Pending::from_iter([first.fence(), second.fence()]);
/// pending.order_before(&third)?;
/// assert!(pending.ready_on(&third));
/// pending.wait()?;
/// assert!(pending.has_passed());
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// Its calls [fail](Fence#errors) and [wait](Fence#waiting) as those of a fence do, and
/// [`order_before`](Self::order_before) fails as [`Stream::wait`] does. Dropping it does not wait.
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
        match other.fences() {
            few if few.len() <= FEW => few.iter().for_each(|&fence| self.push(fence)),
            many => *self = Self::of_many([self.fences(), many].concat()),
        }
    }

    /// What pushing each of `fences` gives, without a pass over all of them for each.
    #[cold]
    fn of_many(fences: Vec<Fence>) -> Self {
        let mut numbered = Vec::from_iter(fences.into_iter().enumerate());
        numbered.sort_unstable_by_key(|&(place, fence)| (fence.stream_key(), place));
        numbered.dedup_by(|(later_place, later), (place, fence)| {
            let is_same = fence.same_stream(*later);
            if is_same {
                (*place, fence.epoch) = (*later_place, fence.epoch.max(later.epoch));
            }
            is_same
        });
        numbered.sort_unstable_by_key(|&(place, _)| place);
        let last = numbered.pop().map(|(_, fence)| fence);
        let others = numbered.into_iter().map(|(_, fence)| fence);
        let mut fences = Vec::from_iter(others.filter(|fence| !fence.has_passed()));
        if fences.is_empty() {
            return Self(Fences::Few(last));
        }
        fences.extend(last);
        Self(Fences::Many(fences))
    }

    /// Whether all the work is already known to be complete. It makes no driver call.
    #[inline]
    pub fn has_passed(&self) -> bool {
        self.fences().iter().all(Fence::has_passed)
    }

    /// Asks the driver whether all the work is complete, without blocking.
    ///
    /// It gives [`ContextLost`](crate::ErrorKind::ContextLost) only once no other context's part of
    /// the work is still running.
    pub fn is_done(&self) -> Result<bool> {
        Verdict::of(self.fences(), Fence::is_done)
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

    /// Blocks until all the work is complete. An error from one stream does not end the wait for
    /// the others.
    ///
    /// After [`ContextLost`](crate::ErrorKind::ContextLost) none of the work is still running; after
    /// another error some may be.
    pub fn wait(&self) -> Result<()> {
        Verdict::of(self.fences(), |fence| fence.wait().map(|()| true)).map(drop)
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
        if let Some(&last) = self.fences().last()
            && !last.is_of_lent_stream()
            && let Ok(fence) = self.then_on(last, context, &mut call)
        {
            return Ok(fence);
        }
        let cleanup = Stream::internal(context, InternalStream::Cleanup)?;
        self.then_on(cleanup.lazy_fence(), context, &mut call)
    }

    /// As [`then`](Self::then), on the stream of the fence `stream`.
    #[inline]
    fn then_on(
        &self,
        stream: Fence,
        context: &Context,
        call: impl FnMut(&Driver, CUstream) -> Result<()>,
    ) -> Result<Fence> {
        for &fence in self.fences() {
            stream.order_after(fence)?;
        }
        let turn = stream.timeline.turn()?;
        turn.call(stream.epoch, context.driver(), call)?;
        // Without the turn, the stream could close its last epoch before the fence is taken.
        Ok(stream.timeline.fence())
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
        let (mut pending, mut fences) = (Self::new(), fences.into_iter());
        while let Some(fence) = fences.next() {
            pending.push(fence);
            if pending.fences().len() > FEW {
                let known = pending.fences().iter().copied();
                return Self::of_many(known.chain(fences).collect());
            }
        }
        pending
    }
}
