//! Statistics.

use super::super::lock;
use super::Order;
use crate::memory::{Allocator, Block, Kind};
use crate::{Result, Stream};
use std::alloc::Layout;
use std::sync::{Arc, Mutex};

/// Keeps statistics on the blocks that pass through it. Empty blocks do not count.
///
/// Allocating and freeing fail and wait as in the inner allocator.
///
/// ```
/// # use cudamem::{allocator::{PoolAllocator, adaptor::*}, memory::Buffer};
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let allocator = Counting::new(PoolAllocator::new(&stream)?);
/// drop(Buffer::<u8>::new_in(allocator.clone(), &stream, 4096)?);
/// let counts = allocator.statistics();
/// assert_eq!((counts.used(), counts.peak_used()), (0, 4096));
/// # Ok::<(), cudamem::Error>(())
/// ```
#[doc(alias = "statistics")]
pub struct Counting<A>(Arc<State<A>>);

struct State<A> {
    inner: A,
    counts: Mutex<Counts>,
}

handle!(Counting);

/// The figures of a [`Counting`] allocator at one moment. Bytes are those of the blocks, which the
/// inner allocator may have rounded up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    used: usize,
    peak_used: usize,
    blocks: usize,
    peak_blocks: usize,
    total_bytes: u64,
    total_blocks: u64,
    failures: u64,
}

impl Counts {
    /// The bytes that are allocated.
    pub fn used(&self) -> usize {
        self.used
    }

    /// The most that [`used`](Self::used) has been.
    pub fn peak_used(&self) -> usize {
        self.peak_used
    }

    /// The blocks that are allocated.
    pub fn blocks(&self) -> usize {
        self.blocks
    }

    /// The most that [`blocks`](Self::blocks) has been.
    pub fn peak_blocks(&self) -> usize {
        self.peak_blocks
    }

    /// The bytes of all allocations so far, freed or not.
    pub fn total_bytes(&self) -> u64 {
        self.total_bytes
    }

    /// The allocations so far, freed or not.
    pub fn total_blocks(&self) -> u64 {
        self.total_blocks
    }

    /// The allocations that failed.
    pub fn failures(&self) -> u64 {
        self.failures
    }

    fn add(&mut self, bytes: usize) {
        self.used += bytes;
        self.blocks += 1;
        self.peak_used = self.peak_used.max(self.used);
        self.peak_blocks = self.peak_blocks.max(self.blocks);
        self.total_bytes = self.total_bytes.saturating_add(bytes as u64);
        self.total_blocks += 1;
    }
}

impl<A> Counting<A> {
    /// Starts counting from zero.
    pub fn new(inner: A) -> Self {
        let counts = Mutex::default();
        Self(Arc::new(State { inner, counts }))
    }

    /// The figures, all from the same moment.
    pub fn statistics(&self) -> Counts {
        *lock(&self.0.counts)
    }

    /// Lowers the peaks to the present figures, to measure one phase of a program.
    pub fn reset_peaks(&self) {
        let mut counts = lock(&self.0.counts);
        (counts.peak_used, counts.peak_blocks) = (counts.used, counts.blocks);
    }

    fn free(&self, block: Block, free: impl FnOnce(Block) -> Result<()>) -> Result<()> {
        let bytes = block.size();
        free(block)?;
        let mut counts = lock(&self.0.counts);
        counts.used -= bytes;
        counts.blocks -= usize::from(bytes != 0);
        Ok(())
    }
}

impl<A> Counting<A> {
    #[track_caller]
    fn obtain<K: Kind>(&self, layout: Layout, on: Order<'_>) -> Result<Block>
    where
        A: Allocator<K>,
    {
        // After a fork the lock may be held for good.
        self.context().driver().check_usable()?;
        let allocated = on.allocate(self.inner(), layout);
        match &allocated {
            Ok(block) if block.size() == 0 => {}
            Ok(block) => lock(&self.0.counts).add(block.size()),
            Err(_) => lock(&self.0.counts).failures += 1,
        }
        allocated
    }
}

// SAFETY: the blocks are the inner allocator's, unchanged.
unsafe impl<K: Kind, A: Allocator<K>> Allocator<K> for Counting<A> {
    forwards!(Self::free);
}
