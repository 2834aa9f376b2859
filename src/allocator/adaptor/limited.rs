//! A limit on the bytes in use.

use super::Order;
use crate::memory::{Allocator, Block, Kind};
use crate::{Error, ErrorKind, Result, Stream};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{alloc::Layout, sync::Arc};

/// Gives [`OutOfMemory`](ErrorKind::OutOfMemory) rather than have more than a limit allocated.
///
/// It counts the sizes of the blocks, which the inner allocator may have rounded up, and not what
/// that allocator keeps in reserve. A block stops counting when it is freed, even with work pending.
///
/// Allocating and freeing otherwise fail and wait as in the inner allocator.
///
/// ```
/// # use cudamem::{allocator::{PoolAllocator, adaptor::*}, memory::Buffer};
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let allocator = Limited::new(PoolAllocator::new(&stream)?, 4096);
/// let all = Buffer::<u8>::new_in(allocator.clone(), &stream, 4096)?;
/// let more = Buffer::<u8>::new_in(allocator.clone(), &stream, 1);
/// assert_eq!(more.unwrap_err().kind(), cudamem::ErrorKind::OutOfMemory);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Limited<A>(Arc<State<A>>);

struct State<A> {
    inner: A,
    limit: usize,
    used: AtomicUsize,
}

handle!(Limited);

/// Bytes that count against the limit until this is dropped, as on an error or a panic.
struct Claim<'a>(&'a AtomicUsize, usize);

impl Claim<'_> {
    fn raise_to(&mut self, bytes: usize, limit: usize) -> Result<()> {
        let more = bytes.saturating_sub(self.1);
        let raise = |used: usize| used.checked_add(more).filter(|&total| total <= limit);
        self.0
            .fetch_update(Relaxed, Relaxed, raise)
            .map_err(|used| {
                let used = used - self.1;
                let message = format!(
                    "allocating {bytes} bytes with {used} used would pass the limit of {limit}; \
                 free memory or raise the limit"
                );
                Error::new(ErrorKind::OutOfMemory, message)
            })?;
        self.1 += more;
        Ok(())
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

impl<A> Limited<A> {
    /// Allows `limit` bytes at a time.
    pub fn new(inner: A, limit: usize) -> Self {
        let used = AtomicUsize::new(0);
        Self(Arc::new(State { inner, limit, used }))
    }

    /// The limit, in bytes.
    pub fn limit(&self) -> usize {
        self.0.limit
    }

    /// The bytes that count against the limit.
    pub fn used(&self) -> usize {
        self.0.used.load(Relaxed)
    }

    fn free(&self, block: Block, free: impl FnOnce(Block) -> Result<()>) -> Result<()> {
        let bytes = block.size();
        free(block)?;
        self.0.used.fetch_sub(bytes, Relaxed);
        Ok(())
    }
}

impl<A> Limited<A> {
    #[track_caller]
    fn obtain<K: Kind>(&self, layout: Layout, on: Order<'_>) -> Result<Block>
    where
        A: Allocator<K>,
    {
        let mut claim = Claim(&self.0.used, 0);
        claim.raise_to(layout.size(), self.limit())?;
        let block = on.allocate(self.inner(), layout)?;
        if let Err(error) = claim.raise_to(block.size(), self.limit()) {
            // SAFETY: the block is new and unused.
            unsafe { super::give_back(self.inner(), block) };
            return Err(error);
        }
        std::mem::forget(claim);
        Ok(block)
    }
}

// SAFETY: the blocks are the inner allocator's, unchanged.
unsafe impl<K: Kind, A: Allocator<K>> Allocator<K> for Limited<A> {
    forwards!(Self::free);
}
