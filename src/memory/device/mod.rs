//! Plain device memory, which every driver has.
//!
//! Choose it for buffers that live long, for [rows with a pitch](alloc_pitched), or where there are no memory
//! pools. Otherwise use [`async_ops`](super::async_ops), which is faster and does not wait.
//!
//! ```
//! use cudamem::memory::device;
//!
//! let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
//! let values = device::from_slice(&stream, &[1.0_f32, 2.0, 3.0])?;
//! assert_eq!(stream.to_vec(values.slice(1..))?, [2.0, 3.0]);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Waiting
//!
//! Allocating takes tens of microseconds, but only [`from_slice`] waits for queued work. Dropping a buffer
//! **waits for the whole device**, which [`async_ops::free`](super::async_ops::free) can avoid.
//!
//! # Errors
//!
//! Allocating gives [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the device has no room, and
//! [`Overflow`](crate::ErrorKind::Overflow) if the size in bytes does not fit in an `isize`. [`zeros`] and
//! [`from_slice`] also have the errors of all work that is queued on a [`Stream`].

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
///
/// Dropping the buffer **waits for the whole device**. See the module's [errors](self#errors).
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

/// As [`alloc`], with every byte set to zero on the legacy stream. Later use waits for that, but the host does
/// not. It happens once and at once, even if `context` is a stream in capture.
pub fn zeros<T: Pod>(context: &impl AsContext, len: usize) -> Result<Buffer<T>> {
    alloc(context, len)?.zeroed_on(&*context.as_context()?.legacy_stream()?)
}

/// As [`alloc`], with a copy of `values`. It waits as [`copy::upload`](super::copy::upload) does.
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

/// The free and total memory of the context's device. It does not wait.
#[doc(alias = "cuMemGetInfo", alias = "cudaMemGetInfo")]
pub fn info(context: &impl AsContext) -> Result<Info> {
    let (mut free, mut total) = (0, 0);
    context
        .as_context()?
        // SAFETY: the call writes two sizes.
        .call(|driver| unsafe { driver.mem_get_info(&mut free, &mut total) })?;
    Ok(Info { free, total })
}

/// `cuMemAlloc` and `cuMemFree` as an [`Allocator`], with the module's [errors](self#errors).
///
/// [`deallocate`](Allocator::deallocate) **waits for the whole device**.
/// [`deallocate_on`](Allocator::deallocate_on) does not, for a stream of its own context on a device that has
/// memory pools.
///
/// ```
/// use cudamem::memory::{Buffer, device::DeviceAllocator};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let values = Buffer::<u16>::zeros_in(DeviceAllocator::new(&stream)?, &stream, 3)?;
/// assert_eq!(stream.to_vec(&values)?, [0; 3]);
/// # Ok::<(), cudamem::Error>(())
/// ```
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
