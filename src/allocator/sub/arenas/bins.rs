//! Size classes, and a two-level bitmap of those that have a free block.

use crate::allocator::sub::position::UNIT;

/// Each power of two is divided into `1 << STEPS` classes.
const STEPS: u32 = 5;
const WORDS: usize = 16;
const BINS: usize = WORDS * 64;
/// A class above that of any size.
pub(super) const LAST_BIN: usize = BINS - 1;

/// The class of a size. Classes rise with size, and those of small sizes hold one size each.
#[inline]
pub(super) fn bin_of(size: u64) -> usize {
    let units = size / UNIT;
    let shift = (units | 1 << STEPS).ilog2() - STEPS;
    (((shift as usize) << STEPS) + (units >> shift) as usize) % BINS
}

/// The first entry of each class; 0 stands for none.
// Beside the last word of `occupied`, the summary would be changed with it by one wide load and
// store, which stalls after the narrow stores of `set_head`.
#[repr(C)]
pub(super) struct Bins {
    occupied_words: u64,
    occupied: [u64; WORDS],
    heads: [u32; BINS],
}

impl Bins {
    pub(super) fn new() -> Self {
        Self {
            occupied_words: 0,
            occupied: [0; WORDS],
            heads: [0; BINS],
        }
    }

    #[inline]
    pub(super) fn head(&self, bin: usize) -> u32 {
        self.heads[bin % BINS]
    }

    /// Makes `entry` the first of its class, and returns the one that was.
    #[inline]
    pub(super) fn push(&mut self, bin: usize, entry: u32) -> u32 {
        let bin = bin % BINS;
        self.occupied[bin / 64] |= 1 << (bin % 64);
        self.occupied_words |= 1 << (bin / 64);
        std::mem::replace(&mut self.heads[bin], entry)
    }

    /// Sets the first entry of a class that has lost one.
    #[inline(always)]
    pub(super) fn set_head(&mut self, bin: usize, first: u32) {
        let bin = bin % BINS;
        self.heads[bin] = first;
        let word = &mut self.occupied[bin / 64];
        *word &= !(u64::from(first == 0) << (bin % 64));
        self.occupied_words &= !(u64::from(*word == 0) << (bin / 64));
    }

    /// The largest class of a size that has an entry.
    pub(super) fn last_occupied(&self) -> Option<usize> {
        let of_sizes = |word: usize| self.occupied[word] & !(u64::from(word == WORDS - 1) << 63);
        let word = (0..WORDS).rfind(|&word| of_sizes(word) != 0)?;
        Some(word * 64 + of_sizes(word).ilog2() as usize)
    }

    /// The smallest class above `bin` that has an entry.
    #[inline(always)]
    pub(super) fn next_occupied(&self, bin: usize) -> Option<usize> {
        let word = bin / 64 % WORDS;
        let above = self.occupied[word] & (!1 << (bin % 64));
        if above != 0 {
            return Some(word * 64 + above.trailing_zeros() as usize);
        }
        let words = self.occupied_words & (!1 << word);
        let word = words.trailing_zeros() as usize % WORDS;
        (words != 0).then(|| word * 64 + self.occupied[word].trailing_zeros() as usize)
    }
}
