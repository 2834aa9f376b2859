//! Arithmetic on byte ranges.
//!
//! These work on two ranges and store nothing, where a `rangemap` set would allocate.

use std::ops::Range;

#[inline]
pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

#[inline]
pub(super) fn contains(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Whether the two overlap or are adjacent.
pub(super) fn touch(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start <= b.end && b.start <= a.end
}

pub(super) fn hull(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.min(b.start)..a.end.max(b.end)
}

/// The parts of `range` on either side of `hole`.
pub(super) fn without(
    range: &Range<usize>,
    hole: &Range<usize>,
) -> impl Iterator<Item = Range<usize>> + use<> {
    let parts = [
        range.start..range.end.min(hole.start),
        range.start.max(hole.end)..range.end,
    ];
    parts.into_iter().filter(|part| !part.is_empty())
}
