//! Stream-ordered allocation from the device's current pool: the usual way to get device memory.
//!
//! It needs [`Capabilities::MEMORY_POOLS`]; without that, use [`device`](super::device). For a size limit or
//! settings of your own, create a [`Pool`](super::pool::Pool).
//!
//! ```
//! use cudamem::memory::async_ops;
//!
//! let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
//! let mut values = async_ops::from_slice(&stream, &[1, 2, 3, 4])?;
//! stream.fill(values.slice_mut(..2), 0)?;
//! assert_eq!(stream.to_vec(&values)?, [0, 0, 3, 4]);
//! drop(values); // queues the free
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! The default pool returns its unused memory to the system at each synchronization, so a loop
//! that allocates, frees and synchronizes is slow until you raise
//! [its release threshold](super::pool::Pool::set_release_threshold). This crate never changes it.
//!
//! In a capture, an allocation and its drop become the driver's nodes, which needs
//! [`Capabilities::GRAPH_MEMORY`]. Such a buffer serves only that capture, and must be dropped before its end.
//!
//! # Waiting
//!
//! Neither allocating nor dropping a buffer waits. [`from_slice`] and [`free`] say when they do.
//!
//! # Errors
//!
//! Besides the errors of all work that is queued on a [`Stream`], allocating gives:
//!
//! - [`Unsupported`](ErrorKind::Unsupported) without the capability;
//! - [`OutOfMemory`](ErrorKind::OutOfMemory) if the pool cannot grow;
//! - [`Overflow`](ErrorKind::Overflow) if the size in bytes does not fit in an `isize`.

mod unpadded;

pub(crate) use unpadded::Unpadded;

use super::block::{DRIVER_ALIGNMENT, layout_of};
use super::graph::Capturing;
use super::{Allocator, Block, Buffer, Kind};
use crate::driver::output;
use crate::error::attempt;
use crate::stream::Recording;
use crate::sys::{CUdeviceptr, CUstream};
use crate::track::MemoryFlags;
use crate::{
    AsContext, Capabilities, Context, Driver, Error, ErrorKind, Fence, Pending, Rejected, Result,
    Stream,
};
use bytemuck::Pod;
use std::{alloc::Layout, sync::Arc};

/// Allocates `len` elements with unspecified contents, in the order of `stream`.
///
/// Any stream may use the buffer. Dropping it queues the free on the stream that used it last. Neither waits;
/// see the module's [errors](self#errors).
#[doc(alias = "cuMemAllocAsync", alias = "cudaMallocAsync")]
#[inline]
pub fn alloc<T: Pod>(stream: &Stream, len: usize) -> Result<Buffer<T>> {
    let bytes = layout_of::<T>(len)?.size();
    if bytes == 0 || align_of::<T>() > DRIVER_ALIGNMENT {
        return Buffer::new_in(AsyncAllocator::new(stream)?, stream, len);
    }
    match Unpadded::allocate(stream, bytes) {
        // SAFETY: the memory is new, on the device, and large and aligned enough.
        Ok(memory) => Ok(unsafe { Buffer::over(memory, len) }),
        Err(error) => alloc_despite_capture(stream, len, error),
    }
}

#[cold]
fn alloc_despite_capture<T: Pod>(stream: &Stream, len: usize, error: Error) -> Result<Buffer<T>> {
    match error.kind() {
        ErrorKind::Capture => Buffer::new_in(AsyncAllocator::new(stream)?, stream, len),
        _ => Err(error),
    }
}

/// As [`alloc`], with every byte set to zero.
pub fn zeros<T: Pod>(stream: &Stream, len: usize) -> Result<Buffer<T>> {
    alloc(stream, len)?.zeroed_on(stream)
}

/// As [`alloc`], with a copy of `values`. It may wait, as [`Stream::upload`] does.
pub fn from_slice<T: Pod>(stream: &Stream, values: &[T]) -> Result<Buffer<T>> {
    let mut buffer = alloc(stream, values.len())?;
    stream.upload(&mut buffer, values)?;
    Ok(buffer)
}

/// Frees `buffer` in the order of `stream`, after its uses on every stream.
///
/// It takes any buffer. Memory from pools, and from [`device::alloc`](super::device::alloc) on a
/// device that has pools, is freed without waiting; the driver's other frees block.
///
/// It gives [`InUse`](ErrorKind::InUse) while a graph or texture holds the buffer, and the errors of all work
/// that is queued on a [`Stream`].
#[doc(alias = "cuMemFreeAsync", alias = "cudaFreeAsync")]
pub fn free<T: Pod, K: Kind>(
    buffer: Buffer<T, K>,
    stream: &Stream,
) -> Result<(), Rejected<Buffer<T, K>>> {
    attempt(buffer, |buffer| {
        stream.check_same_driver(buffer.context(), "buffer")?;
        // Memory that was allocated in a capture is freed there after its own uses, so it is not ordered with
        // the rest of `stream`.
        let is_captured = buffer.span.memory.birth().is_some() && stream.recording()?.is_some();
        if !is_captured {
            stream.check_usable()?;
        }
        // SAFETY: the buffer is dropped on success.
        unsafe { buffer.span.memory.release((!is_captured).then_some(stream)) }
    })
}

/// `cuMemAllocAsync` and `cuMemFreeAsync` as an [`Allocator`], for streams of one device.
///
/// It never waits, and has the module's [errors](self#errors). A stream of another device gives
/// [`Unreachable`](ErrorKind::Unreachable).
///
/// ```
/// use cudamem::memory::{Buffer, async_ops::AsyncAllocator};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let page = Buffer::<u8>::aligned_in(AsyncAllocator::new(&stream)?, &stream, 100, 4096)?;
/// assert_eq!(page.as_raw() % 4096, 0);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct AsyncAllocator(Context);

impl AsyncAllocator {
    /// An allocator for the context's device, which needs [`Capabilities::MEMORY_POOLS`].
    #[inline]
    pub fn new(context: &impl AsContext) -> Result<Self> {
        let context = context.as_context()?;
        context.require(Capabilities::MEMORY_POOLS)?;
        Ok(Self(context.clone()))
    }
}

// SAFETY: each block is a fresh allocation in stream order, and its free follows its pending work.
unsafe impl Allocator for AsyncAllocator {
    #[inline]
    fn context(&self) -> &Context {
        &self.0
    }

    #[inline]
    fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        if stream.context().identity() != self.0.identity() && stream.device() != self.0.device() {
            let message =
                "the stream is on another device than the allocator; make an allocator for each";
            return Err(Error::new(ErrorKind::Unreachable, message));
        }
        // SAFETY: the call writes one address.
        allocate_on(layout, stream, |driver, address, bytes, stream| unsafe {
            driver.mem_alloc_async(address, bytes, stream)
        })
    }

    fn allocate_in_capture(&self, layout: Layout, capture: &Capturing<'_>) -> Result<Block> {
        self.0.require(Capabilities::GRAPH_MEMORY)?;
        let mut number = 0;
        let mut block = Block::from_driver(layout, |bytes| {
            let address;
            (address, number) = capture.allocate_by_node(bytes)?;
            Ok(Block::new(address, bytes))
        })?;
        block
            .extent
            .flags
            .set(MemoryFlags::IN_GRAPH, block.size() != 0);
        Ok(block.with_tag(number))
    }

    #[inline(always)]
    unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match is_of_node(&block) {
                true => Recording::free_by_node(&self.0, block.tag(), block.address()),
                false => free_after(&self.0, &block, &pending, drop),
            }
        }
    }

    unsafe fn deallocate_on(&self, block: Block, stream: &Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match is_of_node(&block) {
                true => self.deallocate(block, Pending::new()),
                false => free_on(&block, stream),
            }
        }
    }

    fn try_share(&self) -> Option<Arc<dyn Allocator>> {
        Some(Arc::new(self.clone()))
    }
}

#[inline(always)]
fn is_of_node(block: &Block) -> bool {
    block.extent.flags.contains(MemoryFlags::IN_GRAPH)
}

/// Makes a stream-ordered allocation through `call`, which gets the size in bytes.
#[inline]
pub(super) fn allocate_on(
    layout: Layout,
    stream: &Stream,
    call: impl Fn(&Driver, *mut CUdeviceptr, usize, CUstream) -> Result<()>,
) -> Result<Block> {
    Block::from_driver(layout, |bytes| {
        stream.check_usable()?;
        let _relaxed = stream.context().driver().relaxed_if_shared()?;
        let address = stream.call_in_turn(|driver, stream| {
            output(|address| call(driver, address, bytes, stream))
        })?;
        Ok(Block::new(address, bytes).with_pending(stream.fence().into()))
    })
}

/// Queues the free after `pending`, and calls `queued` with the fence that passes once it is done.
///
/// # Safety
///
/// `block` must come from [`allocate_on`], and `pending` must cover all its uses.
#[inline]
pub(super) unsafe fn free_after(
    context: &Context,
    block: &Block,
    pending: &Pending,
    queued: impl FnOnce(Fence),
) -> Result<()> {
    if block.size() == 0 {
        return Ok(());
    }
    let _relaxed = context.driver().relaxed_if_shared()?;
    let base = block.base();
    // SAFETY: `then` passes a live stream that follows every use.
    pending
        .then(context, move |driver, stream| unsafe {
            driver.mem_free_async(base, stream)
        })
        .map(queued)
}

/// # Safety
///
/// `block` must be a whole device or pool allocation, and `stream` must follow all its uses.
pub(super) unsafe fn free_on(block: &Block, stream: &Stream) -> Result<()> {
    if block.size() == 0 {
        return Ok(());
    }
    stream.check_usable()?;
    let _relaxed = stream.context().driver().relaxed_if_shared()?;
    // SAFETY: the caller's promise.
    stream.call(|driver, stream| unsafe { driver.mem_free_async(block.base(), stream) })
}
