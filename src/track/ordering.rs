//! A use by the GPU: the waits before it is queued, and the stamp afterwards.

use super::access_log::{ANY_READER, AccessLog, Use};
use super::{Access, Record};
use crate::sync::{MutexGuard, lock, lock_after_trying};
use crate::{Fence, Pending, Result, Stream};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::atomic::Ordering;

/// Who uses the memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum User {
    /// Ordinary work, or the host.
    Outside,
    /// A kernel, or what a closure queues. It may read what it writes.
    Opaque,
    /// A launch of a graph, which is ordered with other graphs as a whole; see `standing.rs`.
    Graph,
}

impl Record {
    /// All the work that may still be using the memory.
    pub(crate) fn pending(&self) -> Result<Pending> {
        self.process.check()?;
        let mut pending = self.launches_of_pool()?;
        let log = lock(&self.log);
        pending.merge(&log.all());
        (log.claims).visit_launches(&(0..usize::MAX), true, |fence| pending.push(fence));
        Ok(pending)
    }

    /// Counts `pending` as writing all of the memory. It makes no driver call.
    pub(crate) fn add_pending(&self, pending: &Pending) {
        let range = 0..self.extent.size;
        if self.process.is_gone() || range.is_empty() {
            return;
        }
        self.change_log(|log| {
            log.claims.note_use(&range, true);
            for &fence in pending.fences() {
                let (range, writes) = (range.clone(), true);
                log.stamp(Use {
                    range,
                    fence,
                    writes,
                });
            }
        });
    }

    /// Whether any use on `stream` may just be queued and stamped: the memory is a plain allocation of
    /// its context, which no other stream uses.
    #[inline(always)]
    pub(crate) fn needs_no_order(&self, stream: &Stream) -> bool {
        self.extent.flags.is_empty()
            && self.is_at_home_in(stream.context())
            && self.free_user.load(Ordering::Relaxed) == stream.lazy_fence().stream_key()
    }

    /// Makes `stream` wait for conflicting uses. True if this use should get an event at once.
    #[inline]
    pub(crate) fn order(
        &self,
        stream: &Stream,
        range: Range<usize>,
        access: Access,
        user: User,
    ) -> Result<bool> {
        let now = stream.lazy_fence();
        // A relaxed load is enough. Borrows ensure that any conflicting use was stamped before this one
        // began, so this sees the value that it stored, or a later one.
        let free_user = self.free_user.load(Ordering::Relaxed);
        if free_user == now.stream_key() || free_user == ANY_READER && !access.writes() {
            return Ok(false);
        }
        self.order_after_others(now, range, access, user)
    }

    #[inline(never)]
    fn order_after_others(
        &self,
        now: Fence,
        range: Range<usize>,
        access: Access,
        user: User,
    ) -> Result<bool> {
        let writes = access.writes();
        let reads = access.needs_contents() || writes && user == User::Opaque;
        let (conflicts, eager) = self.change_log(|log| -> Result<_> {
            log.claims.admit(&range, reads, writes)?;
            let conflicts = log.conflicts(&range, writes, user, Some(now));
            Ok((conflicts, log.take_eager()))
        })?;
        if conflicts.fences().is_empty() {
            return Ok(eager);
        }
        // Reading data that this stream has already waited for is not a hand-over between streams, so it does
        // not make later uses record an event.
        let mut handed_over = writes;
        for &fence in conflicts.fences() {
            handed_over |= now.order_after(fence)?;
        }
        if handed_over {
            self.change_log(AccessLog::note_hand_over);
        }
        Ok(eager || handed_over)
    }

    /// Notes that the work up to `fence` uses `range`, which is not empty.
    #[inline(always)]
    pub(crate) fn stamp(&self, range: Range<usize>, writes: bool, fence: Fence, user: User) {
        let new = Use {
            range,
            fence,
            writes,
        };
        let mut log = lock_after_trying(&self.log);
        if !log.stamp_quickly(&new) {
            self.stamp_fully(log, new, user);
        }
    }

    #[inline(never)]
    fn stamp_fully(&self, mut log: MutexGuard<'_, AccessLog>, new: Use, user: User) {
        if user != User::Graph {
            log.claims.note_use(&new.range, new.writes);
        }
        log.stamp(new);
        let questions = log.tidy();
        self.free_user.store(log.free_user(), Ordering::Relaxed);
        drop(log);
        // A question about a lent stream would end every capture in its context.
        for fence in questions.iter().filter(|it| !it.is_of_lent_stream()) {
            // Whoever waits for the work meets the error again.
            let _ = fence.is_done();
        }
    }

    pub(super) fn change_log<R>(&self, change: impl FnOnce(&mut AccessLog) -> R) -> R {
        let mut log = lock_after_trying(&self.log);
        let result = change(&mut log);
        self.free_user.store(log.free_user(), Ordering::Relaxed);
        result
    }
}

impl AccessLog {
    /// The unfinished work that must precede a use of `range`, other than that of `stream`.
    pub(super) fn conflicts(
        &mut self,
        range: &Range<usize>,
        writes: bool,
        user: User,
        stream: Option<Fence>,
    ) -> Pending {
        let mut fences = SmallVec::<[Fence; 4]>::new();
        let mut add = |fence: Fence| {
            if stream.is_none_or(|stream| !stream.same_stream(fence)) && !fence.has_passed() {
                fences.push(fence);
            }
        };
        self.visit_conflicts(range, writes, |entry| add(entry.fence));
        if user != User::Graph {
            self.claims.visit_launches(range, writes, add);
        }
        fences.into_iter().collect()
    }
}
