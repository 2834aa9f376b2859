//! Byte ranges that may overlap, each with the latest fence of each stream that has used it.
//!
//! It is not a `rangemap::RangeMap`, which cuts overlapping ranges into disjoint ones.

use crate::Fence;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;

/// At most one fence for each stream, in the order of the streams' keys.
#[derive(Default)]
pub(super) struct Fences(SmallVec<[Fence; 1]>);

impl Fences {
    pub(super) fn as_slice(&self) -> &[Fence] {
        &self.0
    }

    /// Keeps the later of `fence` and the one that its stream has. True if it had none.
    pub(super) fn add(&mut self, fence: Fence) -> bool {
        match (self.0).binary_search_by_key(&fence.stream_key(), Fence::stream_key) {
            Ok(place) if self.0[place].is_up_to(fence) => self.0[place] = fence,
            Ok(_) => {}
            Err(place) => {
                self.0.insert(place, fence);
                return true;
            }
        }
        false
    }

    /// Returns how many were removed.
    pub(super) fn remove(&mut self, mut is_unwanted: impl FnMut(Fence) -> bool) -> usize {
        let before = self.0.len();
        self.0.retain(|fence| !is_unwanted(*fence));
        before - self.0.len()
    }
}

/// A range's class, start and end. Ranges of class `c` are at most `2^c` bytes long, and more than
/// half that, so those that reach a byte start within `2^c` bytes before it.
type Key = (u32, usize, usize);

fn key_of(range: &Range<usize>) -> Key {
    let class = usize::BITS - range.len().saturating_sub(1).leading_zeros();
    (class, range.start, range.end)
}

/// Finding what overlaps a range takes one search for each class of length that is in use.
#[derive(Default)]
pub(super) struct RangeIndex {
    ranges: BTreeMap<Key, Fences>,
    /// A bit for each class that may have a range.
    classes: u128,
    fences: usize,
}

impl RangeIndex {
    /// The number of fences in all ranges.
    pub(super) fn len(&self) -> usize {
        self.fences
    }

    /// True if the stream of `fence` did not have this very range yet.
    pub(super) fn add(&mut self, range: &Range<usize>, fence: Fence) -> bool {
        let key = key_of(range);
        self.classes |= 1 << key.0;
        let is_new = self.ranges.entry(key).or_default().add(fence);
        self.fences += usize::from(is_new);
        is_new
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Range<usize>, &[Fence])> {
        (self.ranges.iter()).map(|(&(_, start, end), fences)| (start..end, fences.as_slice()))
    }

    /// `range` must not be empty.
    pub(super) fn overlapping(
        &self,
        range: Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, &[Fence])> {
        let without_lowest = |&classes: &u128| Some(classes & classes.wrapping_sub(1));
        let classes = std::iter::successors(Some(self.classes), without_lowest)
            .take_while(|&classes| classes != 0)
            .map(u128::trailing_zeros);
        let near = classes.flat_map(move |class| {
            let longest = 1_usize.checked_shl(class).unwrap_or(usize::MAX);
            let earliest = (range.start + 1).saturating_sub(longest);
            (self.ranges).range((class, earliest, 0)..(class, range.end, 0))
        });
        near.filter(move |((_, _, end), _)| *end > range.start)
            .map(|(&(_, start, end), fences)| (start..end, fences.as_slice()))
    }

    /// Removes fences from exactly this range.
    pub(super) fn remove(&mut self, range: &Range<usize>, is_unwanted: impl FnMut(Fence) -> bool) {
        if let Entry::Occupied(mut entry) = self.ranges.entry(key_of(range)) {
            self.fences -= entry.get_mut().remove(is_unwanted);
            if entry.get().0.is_empty() {
                entry.remove();
            }
        }
    }

    /// Removes the fences that are known to have passed.
    pub(super) fn retire(&mut self) {
        self.classes = 0;
        self.ranges.retain(|&(class, ..), fences| {
            self.fences -= fences.remove(|fence| fence.has_passed());
            self.classes |= u128::from(!fences.0.is_empty()) << class;
            !fences.0.is_empty()
        });
    }
}
