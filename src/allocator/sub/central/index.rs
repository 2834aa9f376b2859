//! The free memory of one zone that no arena has, with the work that may still be using it.

use crate::Pending;
use crate::allocator::sub::position::len;
use crate::allocator::sub::readiness::{Readiness, unfinished};
use crate::allocator::sub::runs::Runs;
use std::collections::BTreeMap;
use std::ops::Range;

/// How many runs a search tries for one whose work the stream follows already.
const CANDIDATES: usize = 4;
/// How many busy stretches each search looks at, to see whether their work is over.
const SETTLED_AT_ONCE: usize = 4;

#[derive(Default)]
pub(crate) struct Index {
    /// All of it.
    pub(crate) free: Runs,
    /// What has no work.
    ready: Runs,
    /// The rest: the end and the work of each stretch, by its start.
    busy: BTreeMap<u64, (u64, Pending)>,
    /// Where [`settle`](Self::settle) goes on.
    cursor: u64,
}

impl Index {
    pub(crate) fn busy_bytes(&self) -> u64 {
        self.free.bytes() - self.ready.bytes()
    }

    pub(crate) fn insert(&mut self, range: Range<u64>, pending: &Pending) {
        self.free.insert(range.clone());
        match unfinished(pending) {
            pending if pending.fences().is_empty() => self.ready.insert(range),
            pending => drop(self.busy.insert(range.start, (range.end, pending))),
        }
    }

    /// Counts all the work as over.
    pub(crate) fn forget_work(&mut self) {
        for (start, (end, _)) in std::mem::take(&mut self.busy) {
            self.ready.insert(start..end);
        }
    }

    /// Takes out `range`, all of which is free, and returns its work.
    pub(crate) fn take(&mut self, range: &Range<u64>) -> Pending {
        let work = self.work_in(range);
        self.free.remove(range);
        self.ready.remove(range);
        for stretch in Vec::from_iter(self.busy_in(range).map(|(stretch, _)| stretch)) {
            let Some((_, pending)) = self.busy.remove(&stretch.start) else {
                continue;
            };
            for rest in [stretch.start..range.start, range.end..stretch.end] {
                if !rest.is_empty() {
                    self.busy.insert(rest.start, (rest.end, pending.clone()));
                }
            }
        }
        work
    }

    pub(crate) fn work_in(&self, range: &Range<u64>) -> Pending {
        let fences = self
            .busy_in(range)
            .flat_map(|(_, pending)| pending.fences());
        fences
            .copied()
            .filter(|fence| !fence.has_passed())
            .collect()
    }

    fn busy_in(
        &self,
        range: &Range<u64>,
    ) -> impl DoubleEndedIterator<Item = (Range<u64>, &Pending)> {
        let reaching = self.busy.range(..range.start).next_back();
        let reaching = reaching.filter(|(_, (end, _))| *end > range.start);
        (reaching.into_iter().chain(self.busy.range(range.clone())))
            .map(|(&start, (end, pending))| (start..*end, pending))
    }

    /// The start of `run`, as far as it needs no wait.
    pub(crate) fn usable_front(
        &self,
        run: Range<u64>,
        readiness: &mut Readiness<'_>,
    ) -> Range<u64> {
        let first_busy = (self.busy_in(&run)).find(|(_, pending)| !readiness.allows(pending));
        run.start..first_busy.map_or(run.end, |(busy, _)| busy.start.max(run.start))
    }

    /// The end of `run`, as far as it needs no wait.
    pub(crate) fn usable_back(&self, run: Range<u64>, readiness: &mut Readiness<'_>) -> Range<u64> {
        let last_busy = (self.busy_in(&run)).rfind(|(_, pending)| !readiness.allows(pending));
        last_busy.map_or(run.start, |(busy, _)| busy.end.min(run.end))..run.end
    }

    /// Between `size` and `most` in one stretch that needs no wait, from the tightest run that has it.
    pub(crate) fn find(
        &self,
        size: u64,
        most: u64,
        readiness: &mut Readiness<'_>,
    ) -> Option<Range<u64>> {
        let clip = |run: Range<u64>| run.start..run.end.min(run.start + most);
        let candidates = self.free.at_least(size).take(CANDIDATES);
        (candidates.map(|run| self.usable_front(clip(run), readiness)))
            .find(|usable| len(usable) >= size)
            .or_else(|| self.ready.at_least(size).next().map(clip))
    }

    /// Moves busy stretches whose work is over to the ready ones, up to the first few that are not.
    pub(crate) fn settle(&mut self, readiness: &mut Readiness<'_>) {
        let (mut left, mut still_busy) = (self.busy.len(), 0);
        while left > 0 && still_busy < SETTLED_AT_ONCE {
            let next = self.busy.range(self.cursor..).next();
            let Some((&start, (end, pending))) = next.or(self.busy.first_key_value()) else {
                return;
            };
            (self.cursor, left) = (*end, left - 1);
            if pending.has_passed() {
                self.ready.insert(start..*end);
                self.busy.remove(&start);
            } else {
                readiness.allows(pending);
                still_busy += 1;
            }
        }
    }
}
