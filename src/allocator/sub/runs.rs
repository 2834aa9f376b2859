//! A set of positions, as unbroken runs that can be found by place and by size.
//!
//! It is not a `rangemap::RangeSet`, which has no index by size and does not say which runs a change
//! joins or splits.

use super::position::len;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub(super) struct Runs {
    /// The end of each, by its start.
    ends: BTreeMap<u64, u64>,
    /// The size and start of each.
    sizes: BTreeSet<(u64, u64)>,
    bytes: u64,
}

impl Runs {
    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Adds `range`, none of which is in the set, and joins it to its neighbours.
    pub(super) fn insert(&mut self, mut range: Range<u64>) {
        if let Some(before) = self.ending_at(range.start) {
            self.unlist(&before);
            range.start = before.start;
        }
        if let Some(&end) = self.ends.get(&range.end) {
            self.unlist(&(range.end..end));
            range.end = end;
        }
        self.list(range);
    }

    /// Removes as much of `range` as is in the set.
    pub(super) fn remove(&mut self, range: &Range<u64>) {
        while let Some(run) = self
            .last_before(range.end)
            .filter(|run| run.end > range.start)
        {
            self.unlist(&run);
            self.list(run.start..range.start);
            self.list(range.end..run.end);
        }
    }

    /// The run that has `position`.
    pub(super) fn around(&self, position: u64) -> Option<Range<u64>> {
        (self.last_before(position + 1)).filter(|run| run.end > position)
    }

    /// The runs that share a position with `range`, in order.
    pub(super) fn overlapping(&self, range: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let first = self
            .around(range.start)
            .map_or(range.start, |run| run.start);
        (self.ends.range(first..range.end)).map(|(&start, &end)| start..end)
    }

    pub(super) fn ending_at(&self, end: u64) -> Option<Range<u64>> {
        self.last_before(end).filter(|run| run.end == end)
    }

    /// The runs of at least `size`, smallest first.
    pub(super) fn at_least(&self, size: u64) -> impl DoubleEndedIterator<Item = Range<u64>> {
        (self.sizes.range((size, 0)..)).map(|&(size, start)| start..start + size)
    }

    pub(super) fn largest(&self) -> u64 {
        self.sizes.last().map_or(0, |&(size, _)| size)
    }

    fn last_before(&self, position: u64) -> Option<Range<u64>> {
        (self.ends.range(..position).next_back()).map(|(&start, &end)| start..end)
    }

    fn list(&mut self, run: Range<u64>) {
        if !run.is_empty() {
            self.ends.insert(run.start, run.end);
            self.sizes.insert((len(&run), run.start));
            self.bytes += len(&run);
        }
    }

    fn unlist(&mut self, run: &Range<u64>) {
        self.ends.remove(&run.start);
        self.sizes.remove(&(len(run), run.start));
        self.bytes -= len(run);
    }
}
