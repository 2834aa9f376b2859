//! Divides the segments of one private pool into blocks. It makes no driver call.
//!
//! A segment serves one stream, so that stream's order makes reuse safe, in a graph as well.

use cudamem::memory::Block;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The requests that share segments. Small blocks live apart, so that none splits a large stretch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Class {
    pub(super) stream: usize,
    pub(super) is_small: bool,
}

pub(super) struct Segment {
    pub(super) memory: Block,
    pub(super) class: Class,
}

impl Segment {
    pub(super) fn range(&self) -> Range<u64> {
        self.memory.address()..self.memory.address() + self.memory.size() as u64
    }
}

#[derive(Default)]
pub(super) struct Segments {
    /// By address.
    all: BTreeMap<u64, Segment>,
    /// The end of each free stretch, by its start. None spans two segments.
    free: BTreeMap<u64, u64>,
    /// The same stretches, by class, size and start.
    fits: BTreeSet<(Class, u64, u64)>,
}

impl Segments {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Segment> {
        self.all.values()
    }

    /// The segment that has all of `range`.
    pub(super) fn around(&self, range: &Range<u64>) -> Option<&Segment> {
        let (_, segment) = self.all.range(..=range.start).next_back()?;
        (range.end <= segment.range().end).then_some(segment)
    }

    pub(super) fn add(&mut self, segment: Segment) {
        self.list(segment.class, segment.range());
        self.all.insert(segment.memory.address(), segment);
    }

    /// Takes `size` from the tightest free stretch; or all of that, unless it `splits`.
    pub(super) fn take(&mut self, class: Class, size: u64, splits: bool) -> Option<Range<u64>> {
        let candidates = (class, size, 0)..=(class, u64::MAX, u64::MAX);
        let &(_, found, start) = self.fits.range(candidates).next()?;
        let range = start..start + if splits { size } else { found };
        self.claim(&range).then_some(range)
    }

    /// Takes `range`, if all of it is free.
    pub(super) fn claim(&mut self, range: &Range<u64>) -> bool {
        let before = self.free.range(..=range.start).next_back();
        let (Some((&start, &end)), Some(segment)) = (before, self.around(range)) else {
            return false;
        };
        let class = segment.class;
        if end < range.end {
            return false;
        }
        self.unlist(class, start);
        self.list(class, start..range.start);
        self.list(class, range.end..end);
        true
    }

    /// Frees what was taken, and joins it to its neighbours.
    pub(super) fn give_back(&mut self, mut range: Range<u64>) {
        let segment = self.around(&range).expect("a block keeps its segment");
        let (class, whole) = (segment.class, segment.range());
        if let Some((&start, &end)) = self.free.range(whole.start..range.start).next_back()
            && end == range.start
        {
            self.unlist(class, start);
            range.start = start;
        }
        if range.end < whole.end {
            range.end = self.unlist(class, range.end).unwrap_or(range.end);
        }
        self.list(class, range);
    }

    /// Takes out the segments in which nothing is taken.
    pub(super) fn take_empty(&mut self) -> Vec<Segment> {
        let is_empty = |range: &Range<u64>| self.free.get(&range.start) == Some(&range.end);
        let empty = Vec::from_iter(self.iter().map(Segment::range).filter(is_empty));
        let take = |range: Range<u64>| {
            let segment = self.all.remove(&range.start)?;
            self.unlist(segment.class, range.start);
            Some(segment)
        };
        empty.into_iter().filter_map(take).collect()
    }

    fn list(&mut self, class: Class, range: Range<u64>) {
        if !range.is_empty() {
            self.free.insert(range.start, range.end);
            (self.fits).insert((class, range.end - range.start, range.start));
        }
    }

    /// Gives the end of the free stretch at `start`, if there was one.
    fn unlist(&mut self, class: Class, start: u64) -> Option<u64> {
        let end = self.free.remove(&start)?;
        self.fits.remove(&(class, end - start, start));
        Some(end)
    }
}
