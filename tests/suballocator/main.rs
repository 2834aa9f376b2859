//! The sub-allocator.

mod addresses;
mod bookkeeping;
mod fit;
mod host;
mod limits;
mod moves;
mod peers;
mod sleep;
mod streams;
#[path = "../support/mod.rs"]
mod support;
mod working_sets;

use cudamem::allocator::{SubAllocator, SubAllocatorOptions};
use cudamem::memory::device::DeviceAllocator;
use cudamem::memory::{Allocator, Block, Kind};
use cudamem::{Result, Stream};
use std::alloc::Layout;
use support::Gpu;

fn defaults() -> SubAllocatorOptions {
    SubAllocatorOptions::new()
}

/// Runs `test` on an allocator with a range of addresses, where there is one, and on one with slabs.
fn with_each_source(
    gpu: &Gpu,
    options: &SubAllocatorOptions,
    test: impl Fn(SubAllocator) -> Result<()>,
) -> Result<()> {
    test(SubAllocator::new(&gpu.device, options)?)?;
    let upstream = DeviceAllocator::new(&gpu.device)?;
    test(SubAllocator::with_upstream(upstream, options)?)
}

fn take<K: Kind>(allocator: &SubAllocator<K>, stream: &Stream, bytes: usize) -> Result<Block> {
    allocator.allocate(Layout::array::<u8>(bytes).unwrap(), stream)
}

/// Frees a block of [`take`] that only `stream`, or no stream, has used.
fn give<K: Kind>(allocator: &SubAllocator<K>, stream: &Stream, block: Block) -> Result<()> {
    block.pending().order_before(stream)?;
    // SAFETY: each caller passes a block of this allocator, once, and `stream` follows its uses.
    unsafe { allocator.deallocate_on(block, stream) }
}

/// Pseudo-random numbers that are the same in each run.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    /// Up to 2^`bits`, with each magnitude as likely.
    fn size(&mut self, bits: usize) -> usize {
        let magnitude = 1 + self.below(bits);
        1 + self.below(1 << magnitude)
    }
}
