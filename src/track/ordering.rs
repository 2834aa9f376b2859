//! A use by the GPU: the waits before it is queued, and the stamp afterwards.

use super::access_log::AccessLog;
use super::{Access, Record};
use crate::sync::lock;
use crate::{Fence, Pending, Result, Stream};
use std::ops::Range;
use std::sync::atomic::Ordering;

impl Record {
    /// All the work that may still be using the memory.
    pub(crate) fn pending(&self) -> Result<Pending> {
        self.process.check()?;
        Ok(lock(&self.log).all())
    }

    /// Begins a use by the GPU. After success, [`leave`](Self::leave) must follow.
    #[inline]
    pub(crate) fn enter(&self, stream: &Stream, range: Range<usize>, access: Access) -> Result<()> {
        match &self.managed {
            Some(managed) => lock(managed).enter(self, stream, &range, access),
            None => Ok(()),
        }
    }

    /// Makes `stream` wait for conflicting uses. True if this use should get an event at once.
    #[inline]
    pub(crate) fn order(
        &self,
        stream: &Stream,
        range: Range<usize>,
        access: Access,
    ) -> Result<bool> {
        let now = stream.lazy_fence();
        // A conflicting use was stamped before this one began, so we see its store or a later one.
        if self.sole_stream.load(Ordering::Relaxed) == now.stream_key() {
            return Ok(false);
        }
        self.order_after_others(now, range, access)
    }

    fn order_after_others(&self, now: Fence, range: Range<usize>, access: Access) -> Result<bool> {
        let (conflicts, eager) = self.change_log(|log| {
            let conflicts = log.conflicts(&range, access.writes(), Some(now));
            (conflicts, log.take_eager())
        });
        if conflicts.fences().is_empty() {
            return Ok(eager);
        }
        // Constants that another stream wrote once do not keep crossing.
        let mut crossed = access.writes();
        for &fence in conflicts.fences() {
            crossed |= now.order_after(fence)?;
        }
        if crossed {
            self.change_log(AccessLog::note_crossing);
        }
        Ok(eager || crossed)
    }

    #[inline]
    pub(super) fn change_log<R>(&self, change: impl FnOnce(&mut AccessLog) -> R) -> R {
        let mut log = lock(&self.log);
        let result = change(&mut log);
        self.sole_stream.store(log.sole_stream(), Ordering::Relaxed);
        result
    }

    /// Ends a use by the GPU, which `fence` covers.
    #[inline]
    pub(crate) fn leave(&self, range: Range<usize>, access: Access, fence: Fence, succeeded: bool) {
        self.change_log(|log| log.stamp(range.clone(), access.writes(), fence));
        if let Some(managed) = &self.managed {
            lock(managed).leave(
                &range,
                succeeded && !access.needs_contents() && access.writes(),
            );
        }
    }
}
