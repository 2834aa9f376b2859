//! The uses of one piece of memory that may still be running.

use super::indexed_log::IndexedLog;
use super::ranges::{contains, hull, overlap, touch};
use super::standing::Claims;
use crate::{Fence, Pending};
use std::{mem::ManuallyDrop, ops::Range};

/// With more uses than this, an index is faster than a list.
const MOST_LISTED: usize = 8;
/// How many uses after a hand-over between streams are marked with an event at once.
const EAGER_USES: usize = 16;
/// Stands for every stream that only reads, in place of the key of one.
pub(super) const ANY_READER: usize = 1;

/// Work on one stream, up to `fence`, that reads or writes `range`.
#[derive(Clone, Debug)]
pub(super) struct Use {
    pub(super) range: Range<usize>,
    pub(super) fence: Fence,
    pub(super) writes: bool,
}

pub(super) struct AccessLog {
    /// The log's `Drop` empties it, so that the usual case takes no call.
    uses: ManuallyDrop<Uses>,
    eager_uses: usize,
    /// The graphs that use the memory at each launch, without stamping it. They hold the memory, so
    /// none is left to drop.
    pub(super) claims: ManuallyDrop<Claims>,
}

enum Uses {
    /// Most memory has one use at a time, which needs no allocation.
    One(Option<Use>),
    /// Oldest first.
    Listed(Vec<Use>),
    Indexed(Box<IndexedLog>),
}

impl AccessLog {
    /// Allocation counts as a write of everything.
    #[inline(always)]
    pub(super) fn new(size: usize, pending: &Pending) -> Self {
        let written = move |fence| Use {
            range: 0..size,
            fence,
            writes: true,
        };
        Self {
            uses: ManuallyDrop::new(pending.unpack(
                |fence| Uses::One(fence.map(written)),
                |fences| Uses::Listed(fences.iter().copied().map(written).collect()),
            )),
            eager_uses: 0,
            claims: ManuallyDrop::default(),
        }
    }

    /// The work of all the stamped uses.
    #[inline(always)]
    pub(super) fn all(&self) -> Pending {
        match &*self.uses {
            Uses::One(None) => Pending::new(),
            Uses::One(Some(only)) => only.fence.into(),
            Uses::Listed(uses) => uses.iter().map(|entry| entry.fence).collect(),
            Uses::Indexed(log) => log.all(),
        }
    }

    /// Visits the unfinished uses that overlap `range`: all if `writes`, or else those that write.
    #[inline]
    pub(super) fn visit_conflicts(
        &mut self,
        range: &Range<usize>,
        writes: bool,
        mut visit: impl FnMut(Use),
    ) {
        let visit = |entry: Use| {
            if !entry.fence.has_passed() {
                visit(entry);
            }
        };
        let listed = match &mut *self.uses {
            Uses::One(only) => only.as_slice(),
            Uses::Listed(uses) => uses,
            Uses::Indexed(log) => return log.conflicting(range, writes).for_each(visit),
        };
        let conflicts = |entry: &&Use| (writes || entry.writes) && overlap(&entry.range, range);
        listed.iter().filter(conflicts).cloned().for_each(visit);
    }

    /// Whose next use needs no wait and no event: the key of a stream that made all the others,
    /// [`ANY_READER`], or 0.
    #[inline]
    pub(super) fn free_user(&self) -> usize {
        let (sole, has_writes) = match &*self.uses {
            _ if self.eager_uses != 0 || !self.claims.is_empty() => return 0,
            Uses::One(only) => (only.as_ref().map(|only| only.fence), false),
            Uses::Listed(uses) => (
                (uses.first().map(|first| first.fence))
                    .filter(|&first| uses.iter().all(|other| other.fence.same_stream(first))),
                uses.iter().any(|entry| entry.writes),
            ),
            Uses::Indexed(log) => (log.sole_stream(), log.has_writes()),
        };
        match sole {
            Some(fence) => fence.stream_key(),
            None if has_writes => 0,
            None => ANY_READER,
        }
    }

    pub(super) fn note_hand_over(&mut self) {
        self.eager_uses = EAGER_USES;
    }

    /// Whether the memory went from one stream to another lately, and so will probably do so again.
    #[inline]
    pub(super) fn take_eager(&mut self) -> bool {
        let eager = self.eager_uses > 0;
        self.eager_uses -= usize::from(eager);
        eager
    }

    /// Stamps `new` if it and the only other use are of one stream, and one stands for both. That
    /// leaves [`free_user`](Self::free_user) as it is.
    #[inline(always)]
    pub(super) fn stamp_quickly(&mut self, new: &Use) -> bool {
        match &mut *self.uses {
            Uses::One(Some(only)) if self.claims.is_empty() => {
                if new.stands_for(only) {
                    *only = new.clone();
                    return true;
                }
                only.stands_for(new)
            }
            _ => false,
        }
    }

    /// `new` must not be empty.
    pub(super) fn stamp(&mut self, mut new: Use) {
        match &mut *self.uses {
            Uses::One(Some(only)) if only.stands_for(&new) => {}
            Uses::One(only) => match only.take().filter(|old| !new.absorb(old)) {
                Some(old) => *self.uses = Uses::Listed(vec![old, new]),
                None => *only = Some(new),
            },
            Uses::Listed(uses) => {
                if let Some(position) = uses.iter().position(|old| old.stands_for(&new)) {
                    return uses[position..].rotate_left(1);
                }
                uses.retain(|old| !new.absorb(old));
                if uses.len() < MOST_LISTED {
                    return uses.push(new);
                }
                *self.uses = Uses::Indexed(Box::new(IndexedLog::new(uses, new)));
            }
            Uses::Indexed(log) => log.stamp(new),
        }
    }

    /// Keeps the log bounded. Returns fences that the caller should ask the driver about.
    pub(super) fn tidy(&mut self) -> Vec<Fence> {
        let Uses::Indexed(log) = &mut *self.uses else {
            return Vec::new();
        };
        let questions = log.tidy();
        if log.len() <= 1 {
            let only = log.uses().next();
            *self.uses = Uses::One(only);
        }
        questions
    }

    #[cfg(all(test, feature = "sim", not(loom)))]
    pub(super) fn len(&self) -> usize {
        match &*self.uses {
            Uses::One(only) => only.iter().len(),
            Uses::Listed(uses) => uses.len(),
            Uses::Indexed(log) => log.len(),
        }
    }
}

impl Drop for AccessLog {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn empty(uses: &mut Uses) {
            *uses = Uses::One(None);
        }
        if !matches!(*self.uses, Uses::One(_)) {
            empty(&mut self.uses);
        }
    }
}

impl Use {
    /// Whether this is a use of the same stream that makes `other` needless.
    #[inline]
    fn stands_for(&self, other: &Use) -> bool {
        other.fence.is_up_to(self.fence) && self.includes(other)
    }

    /// Whether whatever conflicts with `other` also conflicts with this.
    #[inline]
    fn includes(&self, other: &Use) -> bool {
        (self.writes || !other.writes) && contains(&self.range, &other.range)
    }

    /// Whether `old` can leave the log once this use is in it. This use may widen to cover it.
    fn absorb(&mut self, old: &Use) -> bool {
        if old.fence == self.fence && old.writes == self.writes && touch(&old.range, &self.range) {
            self.range = hull(&old.range, &self.range);
            return true;
        }
        // Asking the fences, rather than trusting the caller's waits, keeps the log true after a
        // failed wait, and when an unsafe shared write races with this one.
        old.fence.has_passed() || self.includes(old) && self.fence.replaces(old.fence)
    }
}
