//! A least alignment.

use super::Order;
use crate::memory::{Allocator, Block, Kind};
use crate::{Error, ErrorKind, Result, Stream};
use std::{alloc::Layout, sync::Arc};

/// Starts every block at a multiple of an alignment and pads it to one, so that no two share a page of that
/// size. A size that overflows when padded gives [`Overflow`](ErrorKind::Overflow).
///
/// Allocating and freeing otherwise fail and wait as in the inner allocator.
///
/// ```
/// # use cudamem::{allocator::{PoolAllocator, adaptor::*}, memory::Buffer};
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let allocator = Aligned::new(PoolAllocator::new(&stream)?, 4096)?;
/// let buffer = Buffer::<u8>::new_in(allocator, &stream, 100)?;
/// assert_eq!(buffer.as_raw() % 4096, 0);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Aligned<A>(Arc<State<A>>);

struct State<A> {
    inner: A,
    alignment: usize,
}

handle!(Aligned);

impl<A> Aligned<A> {
    /// Aligns to at least `alignment` bytes. One that is no power of two gives
    /// [`Misaligned`](ErrorKind::Misaligned).
    pub fn new(inner: A, alignment: usize) -> Result<Self> {
        if Layout::from_size_align(1, alignment).is_err() {
            let message =
                format!("the alignment must be a power of two that fits an isize, not {alignment}");
            return Err(Error::new(ErrorKind::Misaligned, message));
        }
        Ok(Self(Arc::new(State { inner, alignment })))
    }

    /// The least alignment, in bytes.
    pub fn alignment(&self) -> usize {
        self.0.alignment
    }
}

impl<A> Aligned<A> {
    #[inline]
    #[track_caller]
    fn obtain<K: Kind>(&self, layout: Layout, on: Order<'_>) -> Result<Block>
    where
        A: Allocator<K>,
    {
        let (size, alignment) = (layout.size(), self.alignment());
        let padded = size
            .checked_next_multiple_of(alignment)
            .and_then(|padded| Layout::from_size_align(padded, layout.align().max(alignment)).ok());
        let padded = padded.ok_or_else(|| {
            let message = format!("{size} bytes overflow when padded to {alignment}; ask for less");
            Error::new(ErrorKind::Overflow, message)
        })?;
        on.allocate(self.inner(), padded)
    }
}

// SAFETY: the blocks are the inner allocator's, for a layout that is no smaller and no less aligned.
unsafe impl<K: Kind, A: Allocator<K>> Allocator<K> for Aligned<A> {
    forwards!();
}
