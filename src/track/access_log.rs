//! The uses of one piece of memory that may still be running.

use super::ranges::{contains, hull, overlap, touch, without};
use crate::{Fence, Pending};
use smallvec::SmallVec;
use std::ops::Range;

/// Past this many entries the oldest are widened into one, which can only add waits.
const MOST_ENTRIES: usize = 32;
/// How many uses after a crossing between streams are marked with an event at once.
const EAGER_USES: usize = 16;

#[derive(Clone, Debug)]
struct Use {
    range: Range<usize>,
    fence: Fence,
    writes: bool,
}

pub(super) struct AccessLog {
    /// Oldest first.
    uses: List,
    eager_uses: usize,
}

/// Most memory has one use at a time, which needs no allocation.
enum List {
    Few(Option<Use>),
    Many(Vec<Use>),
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
            uses: pending.unpack(
                |fence| List::Few(fence.map(written)),
                |fences| List::Many(fences.iter().copied().map(written).collect()),
            ),
            eager_uses: 0,
        }
    }

    #[inline(always)]
    pub(super) fn all(&self) -> Pending {
        match &self.uses {
            List::Few(None) => Pending::new(),
            List::Few(Some(only)) => only.fence.into(),
            List::Many(uses) => uses.iter().map(|entry| entry.fence).collect(),
        }
    }

    /// The unfinished work that must precede a use of `range`, other than that of `stream`.
    #[inline]
    pub(super) fn conflicts(
        &self,
        range: &Range<usize>,
        writes: bool,
        stream: Option<Fence>,
    ) -> Pending {
        let conflicts = self.uses.as_slice().iter().filter(|entry| {
            stream.is_none_or(|stream| !stream.same_stream(entry.fence))
                && (writes || entry.writes)
                && overlap(&entry.range, range)
                && !entry.fence.has_passed()
        });
        conflicts.map(|entry| entry.fence).collect()
    }

    /// The key of a stream whose next use needs no wait and no event, as it made all the others; or 0.
    #[inline]
    pub(super) fn sole_stream(&self) -> usize {
        match self.uses.as_slice() {
            [first, others @ ..]
                if self.eager_uses == 0
                    && others
                        .iter()
                        .all(|other| other.fence.same_stream(first.fence)) =>
            {
                first.fence.stream_key()
            }
            _ => 0,
        }
    }

    pub(super) fn note_crossing(&mut self) {
        self.eager_uses = EAGER_USES;
    }

    /// Whether the memory crossed streams lately, and so will probably do so again.
    #[inline]
    pub(super) fn take_eager(&mut self) -> bool {
        let eager = self.eager_uses > 0;
        self.eager_uses -= usize::from(eager);
        eager
    }

    #[inline]
    pub(super) fn stamp(&mut self, range: Range<usize>, writes: bool, fence: Fence) {
        let new = Use {
            range,
            fence,
            writes,
        };
        match self.uses.as_mut_slice() {
            [only] if only.stands_for(&new) => {}
            [only] if new.stands_for(only) => *only = new,
            _ => self.uses.insert(new),
        }
    }
}

impl List {
    #[inline]
    fn as_slice(&self) -> &[Use] {
        match self {
            Self::Few(only) => only.as_slice(),
            Self::Many(uses) => uses,
        }
    }

    #[inline]
    fn as_mut_slice(&mut self) -> &mut [Use] {
        match self {
            Self::Few(only) => only.as_mut_slice(),
            Self::Many(uses) => uses,
        }
    }

    fn insert(&mut self, mut new: Use) {
        if let Self::Few(none @ None) = self {
            *none = Some(new);
            return;
        }
        if let Self::Many(uses) = self
            && let Some(position) = uses.iter().position(|old| old.stands_for(&new))
        {
            uses[position..].rotate_left(1);
            return;
        }
        let mut kept = SmallVec::<[Use; 8]>::new();
        let used = new.range.clone();
        for old in self.as_slice().iter().filter(|old| !old.fence.has_passed()) {
            if old.fence == new.fence && old.writes == new.writes && touch(&old.range, &new.range) {
                new.range = hull(&old.range, &new.range);
            } else if overlap(&old.range, &used)
                && (new.writes || !old.writes)
                && new.fence.covers(old.fence)
            {
                // Checking `covers` rather than trusting the caller's waits keeps the record true
                // after a failed wait, and when an unsafe shared write races with this one.
                kept.extend(without(&old.range, &used).map(|range| Use { range, ..*old }));
            } else {
                kept.push(old.clone());
            }
        }
        match self {
            Self::Few(only) if kept.is_empty() => *only = Some(new),
            Self::Few(_) => *self = Self::Many(kept.into_iter().chain([new]).collect()),
            Self::Many(uses) => {
                uses.clear();
                uses.extend(kept);
                uses.push(new);
                while uses.len() > MOST_ENTRIES && widen_oldest(uses) {}
            }
        }
    }
}

/// Joins the two oldest entries of one stream and kind, if there are such.
fn widen_oldest(uses: &mut Vec<Use>) -> bool {
    let alike = |a: &Use, b: &Use| a.writes == b.writes && a.fence.same_stream(b.fence);
    let pair = (1..uses.len()).find_map(|later| {
        let earlier = uses[..later]
            .iter()
            .position(|old| alike(old, &uses[later]));
        Some((earlier?, later))
    });
    let Some((earlier, later)) = pair else {
        return false;
    };
    let old = uses.remove(earlier);
    let joined = &mut uses[later - 1];
    joined.range = hull(&joined.range, &old.range);
    if joined.fence.is_up_to(old.fence) {
        joined.fence = old.fence;
    }
    true
}

impl Use {
    /// Whether everything that must wait for `other` waits long enough by waiting for this.
    #[inline]
    fn stands_for(&self, other: &Use) -> bool {
        other.fence.is_up_to(self.fence)
            && (self.writes || !other.writes)
            && contains(&self.range, &other.range)
    }
}

#[cfg(all(test, feature = "sim", not(loom)))]
mod tests {
    use super::*;
    use crate::{Driver, Result, sim::Simulator};

    /// Only threads that share a stream can stamp in this order, so no program can be sure to.
    #[test]
    fn widening_keeps_the_later_fence_though_it_was_stamped_first() -> Result<()> {
        let stream = Driver::simulated(&Simulator::default())?
            .device(0)?
            .stream()?;
        let (early, late) = (stream.record()?, stream.record()?);
        let mut log = AccessLog::new(0, &Pending::new());
        log.stamp(0..1, true, late);
        (1..=MOST_ENTRIES).for_each(|at| log.stamp(2 * at..2 * at + 1, true, early));
        assert_eq!(log.uses.as_slice().len(), MOST_ENTRIES);
        assert_eq!(log.conflicts(&(0..1), false, None).fences(), [late]);
        Ok(())
    }
}
