//! The uses of a piece of memory that has many.
//!
//! Writes and reads have an index each. A write takes its bytes over from the writes that it follows,
//! so writes are disjoint within a context. Reads keep their ranges: cutting those into disjoint ones
//! would make each read pay for the other streams' reads, with which it has no conflict.
//! Neither index is a `rangemap::RangeMap`, which cannot hold ranges that overlap, as reads do and as the
//! writes of two contexts may.

use super::access_log::Use;
use super::range_index::{Fences, RangeIndex};
use super::ranges::{contains, hull, overlap, without};
use crate::{Fence, Pending};
use smallvec::SmallVec;
use std::ops::Range;

/// The least effort between two passes that retire what has passed.
const LEAST_EFFORT: usize = 1024;
/// The effort that pays for asking the driver about one stream.
const EFFORT_PER_QUESTION: usize = 32;
/// With fewer uses left than this, the driver is not asked.
const FEWEST_TO_ASK_ABOUT: usize = 128;

pub(super) struct IndexedLog {
    writes: RangeIndex,
    reads: RangeIndex,
    /// The latest fence of each stream in either index.
    latest: Fences,
    /// The fence of the last use.
    last: Fence,
    /// How many entries were added or looked at since the last pass.
    effort: usize,
    /// What `latest` held when the driver was last asked.
    asked: Vec<Fence>,
}

impl IndexedLog {
    /// `earlier` are in the order in which they were made.
    pub(super) fn new(earlier: &[Use], last: Use) -> Self {
        let mut log = Self {
            writes: RangeIndex::default(),
            reads: RangeIndex::default(),
            latest: Fences::default(),
            last: last.fence,
            effort: 0,
            asked: Vec::new(),
        };
        (earlier.iter().cloned().chain([last])).for_each(|entry| log.stamp(entry));
        log
    }

    pub(super) fn len(&self) -> usize {
        self.writes.len() + self.reads.len()
    }

    /// The last use comes last, so that a free can go to its stream.
    pub(super) fn all(&self) -> Pending {
        let latest = self.latest.as_slice().iter().copied();
        latest.chain([self.last]).collect()
    }

    pub(super) fn sole_stream(&self) -> Option<Fence> {
        match *self.latest.as_slice() {
            [only] => Some(only),
            _ => None,
        }
    }

    pub(super) fn has_writes(&self) -> bool {
        self.writes.len() != 0
    }

    pub(super) fn uses(&self) -> impl Iterator<Item = Use> {
        flatten(self.writes.iter(), true).chain(flatten(self.reads.iter(), false))
    }

    /// The uses that overlap `range`: all if `writes`, and otherwise only those that write.
    pub(super) fn conflicting(
        &mut self,
        range: &Range<usize>,
        writes: bool,
    ) -> impl Iterator<Item = Use> {
        let written = flatten(self.writes.overlapping(range.clone()), true);
        let read = writes.then(|| flatten(self.reads.overlapping(range.clone()), false));
        (written.chain(read.into_iter().flatten())).inspect(|_| self.effort += 1)
    }

    pub(super) fn stamp(&mut self, new: Use) {
        self.latest.add(new.fence);
        self.last = new.fence;
        let is_new = if new.writes {
            self.forget_reads_within(&new);
            let range = self.take_over(&new);
            self.writes.add(&range, new.fence)
        } else {
            self.reads.add(&new.range, new.fence)
        };
        self.effort += usize::from(is_new);
    }

    /// A read that reaches beyond the write stays whole. That adds no wait that the write lacks.
    fn forget_reads_within(&mut self, write: &Use) {
        let mut within = SmallVec::<[Range<usize>; 4]>::new();
        for (range, fences) in self.reads.overlapping(write.range.clone()) {
            self.effort += fences.len();
            within.extend(contains(&write.range, &range).then_some(range));
        }
        for range in within {
            (self.reads).remove(&range, |old| write.fence.replaces(old) || old.has_passed());
        }
    }

    /// Cuts the bytes of `write` out of the writes that it follows. Returns its range, joined with
    /// those beside it that have the very same fence.
    fn take_over(&mut self, write: &Use) -> Range<usize> {
        let around = write.range.start.saturating_sub(1)..write.range.end.saturating_add(1);
        let near: SmallVec<[Use; 4]> = flatten(self.writes.overlapping(around), true).collect();
        let mut joined = write.range.clone();
        for old in near {
            let is_same = old.fence == write.fence;
            let is_replaced =
                || overlap(&old.range, &write.range) && write.fence.replaces(old.fence);
            if !(is_same || old.fence.has_passed() || is_replaced()) {
                continue;
            }
            self.writes.remove(&old.range, |fence| fence == old.fence);
            if is_same {
                joined = hull(&joined, &old.range);
            } else if !old.fence.has_passed() {
                for rest in without(&old.range, &write.range) {
                    self.writes.add(&rest, old.fence);
                }
            }
        }
        joined
    }

    /// Retires what has passed, once enough effort has been spent to pay for that.
    ///
    /// If much is left, this returns fences for the caller to ask the driver about. That gives the
    /// latest ones an event, and finds those of the time before complete, so the log stays within a
    /// multiple of what the GPU has queued even if nobody ever waits for it.
    pub(super) fn tidy(&mut self) -> Vec<Fence> {
        let questions = self.latest.as_slice().len() * EFFORT_PER_QUESTION;
        if self.effort < LEAST_EFFORT.max(self.len() / 4 + questions) {
            return Vec::new();
        }
        self.effort = 0;
        self.writes.retire();
        self.reads.retire();
        self.latest.remove(|fence| fence.has_passed());
        if self.len() < FEWEST_TO_ASK_ABOUT {
            return Vec::new();
        }
        let mut fences = std::mem::replace(&mut self.asked, self.latest.as_slice().to_vec());
        fences.extend(&self.asked);
        fences
    }
}

fn flatten<'a>(
    ranges: impl Iterator<Item = (Range<usize>, &'a [Fence])>,
    writes: bool,
) -> impl Iterator<Item = Use> {
    ranges.flat_map(move |(range, fences)| {
        fences.iter().map(move |&fence| Use {
            range: range.clone(),
            fence,
            writes,
        })
    })
}
