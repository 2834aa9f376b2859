//! Plain device memory, which every driver has.
//!
//! Allocating takes tens of microseconds, and freeing **waits for the whole device**. Where that
//! matters, use [`async_ops`](super::async_ops).

mod pitched;

pub use pitched::{PitchedBuffer, alloc_pitched};

use super::allocator::free_after;
use super::block::layout_of;
use super::{Allocator, Block, Buffer};
use crate::driver::output;
use crate::{AsContext, Capabilities, Context, Pending, Result, Stream};
use bytemuck::Pod;
use std::{alloc::Layout, sync::Arc};

/// Allocates `len` elements with unspecified contents.
#[doc(alias = "cuMemAlloc", alias = "cuMemFree", alias = "cudaMalloc")]
pub fn alloc<T: Pod>(context: &impl AsContext, len: usize) -> Result<Buffer<T>> {
    let layout = layout_of::<T>(len)?;
    // SAFETY: `allocate_now` is the allocator's `allocate`.
    unsafe {
        Buffer::allocate(
            DeviceAllocator::new(context)?,
            layout,
            len,
            DeviceAllocator::allocate_now,
        )
    }
}

/// Allocates `len` elements whose bytes are all zero. They are set on the legacy stream, and later
/// use waits for that.
pub fn zeros<T: Pod>(context: &impl AsContext, len: usize) -> Result<Buffer<T>> {
    alloc(context, len)?.zeroed_on(&*context.as_context()?.legacy_stream()?)
}

/// Allocates a copy of `values`, by [`copy::upload`](super::copy::upload).
pub fn from_slice<T: Pod>(context: &impl AsContext, values: &[T]) -> Result<Buffer<T>> {
    let mut buffer = alloc(context, values.len())?;
    super::copy::upload(&mut buffer, values)?;
    Ok(buffer)
}

/// A device's memory at one moment, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Info {
    free: usize,
    total: usize,
}

impl Info {
    /// What no process has taken. Memory that a pool keeps in reserve is not free.
    pub fn free(&self) -> usize {
        self.free
    }

    /// All of it.
    pub fn total(&self) -> usize {
        self.total
    }
}

/// The free and total memory of the context's device.
#[doc(alias = "cuMemGetInfo", alias = "cudaMemGetInfo")]
pub fn info(context: &impl AsContext) -> Result<Info> {
    let (mut free, mut total) = (0, 0);
    context
        .as_context()?
        // SAFETY: the call writes two sizes.
        .call(|driver| unsafe { driver.mem_get_info(&mut free, &mut total) })?;
    Ok(Info { free, total })
}

/// `cuMemAlloc` and `cuMemFree` as an [`Allocator`].
///
/// [`deallocate_on`](Allocator::deallocate_on) does not block where the device has memory pools.
#[derive(Clone, Debug)]
pub struct DeviceAllocator(Context);

impl DeviceAllocator {
    /// An allocator for the context's device.
    pub fn new(context: &impl AsContext) -> Result<Self> {
        context.as_context().cloned().map(Self)
    }

    fn allocate_now(&self, layout: Layout) -> Result<Block> {
        Block::from_driver(layout, |bytes| {
            // SAFETY: the call writes one address.
            let address = self
                .0
                .call(|driver| output(|address| unsafe { driver.mem_alloc(address, bytes) }))?;
            Ok(Block::new(address, bytes))
        })
    }
}

// SAFETY: each block is a fresh allocation of the driver, freed only after its pending work.
unsafe impl Allocator for DeviceAllocator {
    fn context(&self) -> &Context {
        &self.0
    }

    fn allocate(&self, layout: Layout, _: &Stream) -> Result<Block> {
        self.allocate_now(layout)
    }

    unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
        // SAFETY: the block is ours, and its work is complete.
        free_after(&self.0, &block, &pending, |driver| unsafe {
            driver.mem_free(block.base())
        })
    }

    unsafe fn deallocate_on(&self, block: Block, stream: &Stream) -> Result<()> {
        if stream.context() == &self.0 && self.0.capabilities().contains(Capabilities::MEMORY_POOLS)
        {
            // SAFETY: the caller's promise; the driver frees plain allocations this way too.
            unsafe { super::async_ops::free_on(&block, stream) }
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.deallocate(block, stream.fence().into()) }
        }
    }

    fn try_share(&self) -> Option<Arc<dyn Allocator>> {
        Some(Arc::new(self.clone()))
    }
}
