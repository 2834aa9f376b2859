//! Positions: numbers for all of an allocator's bytes, which the three layers pass to each other.
//!
//! A position is the number of a *segment*, which is a slab or a range of addresses, followed by an
//! offset in it. Segments are smaller than their share, so positions of two segments never touch.

use std::ops::{Index, IndexMut, Range};

/// Every block's size and position are multiples of this.
pub(super) const UNIT: u64 = 256;
pub(super) const MIB: u64 = 1 << 20;

/// A quarter of the usual page. Larger blocks fill the holes between each other well.
const LARGEST_SMALL: u64 = MIB / 2;

const OFFSET_BITS: u32 = 42;
/// The largest block, and the largest segment.
pub(super) const LARGEST: u64 = 1 << (OFFSET_BITS - 1);

#[inline]
pub(super) fn segment_of(position: u64) -> usize {
    (position >> OFFSET_BITS) as usize
}

#[inline]
pub(super) fn offset_of(position: u64) -> usize {
    (position % (1 << OFFSET_BITS)) as usize
}

pub(super) fn start_of(segment: usize) -> u64 {
    (segment as u64) << OFFSET_BITS
}

#[inline]
pub(super) fn len(range: &Range<u64>) -> u64 {
    range.end - range.start
}

/// Small and large blocks are kept apart, so that a small one that lives long pins little memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Zone {
    Small = 0,
    Large = 1,
}

impl Zone {
    pub(super) const BOTH: [Self; 2] = [Self::Small, Self::Large];

    #[inline]
    pub(super) fn of(size: u64) -> Self {
        Self::large_if(size > LARGEST_SMALL)
    }

    #[inline]
    pub(super) fn large_if(is_large: bool) -> Self {
        if is_large { Self::Large } else { Self::Small }
    }

    pub(super) fn other(self) -> Self {
        Self::large_if(self == Self::Small)
    }
}

/// One `T` for each zone.
#[derive(Default)]
pub(super) struct Zoned<T>(pub(super) [T; 2]);

impl<T> Index<Zone> for Zoned<T> {
    type Output = T;

    #[inline]
    fn index(&self, zone: Zone) -> &T {
        &self.0[zone as usize]
    }
}

impl<T> IndexMut<Zone> for Zoned<T> {
    #[inline]
    fn index_mut(&mut self, zone: Zone) -> &mut T {
        &mut self.0[zone as usize]
    }
}
