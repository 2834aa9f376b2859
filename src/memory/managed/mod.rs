//! Managed memory, which the driver moves to whichever processor touches it.
//!
//! Choose it when the host and the GPU work on the same data and you would rather not write the copies, or when
//! the data may not fit on the device. [`prefetch()`] and [`advise`] save page faults. Where you know what to
//! copy and when, [`async_ops`](super::async_ops) with [`pinned`](super::pinned) is more predictable.
//!
//! ```
//! use cudamem::memory::managed::{self, Attachment};
//!
//! let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
//! let mut values = managed::from_slice(&stream, &[1, 2, 3, 4], Attachment::Global)?;
//! stream.fill(values.slice_mut(2..), 0)?;
//! assert_eq!(values.read()?, [1, 2, 0, 0]); // waits for the fill
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Without concurrent access
//!
//! On devices without [`CONCURRENT_MANAGED_ACCESS`](Capabilities::CONCURRENT_MANAGED_ACCESS), such as Jetson
//! and all under Windows, the crate attaches a buffer to the host when you borrow a slice and back when the GPU
//! uses it. A kernel is refused there, with [`InUse`](crate::ErrorKind::InUse), while a slice may be alive:
//! read through [`with_read`](super::View::with_read), or after `read` pass the buffer as `&mut` once.
//!
//! # Waiting
//!
//! Dropping a buffer **waits for the whole device**, and borrowing a slice waits for the work that conflicts
//! with it. No function here waits: those that take a stream queue their work on it.
//!
//! # Errors
//!
//! - [`Unsupported`](crate::ErrorKind::Unsupported): allocating needs [`Capabilities::MANAGED_MEMORY`], and
//!   other calls name what they need.
//! - [`OutOfMemory`](crate::ErrorKind::OutOfMemory) or [`Overflow`](crate::ErrorKind::Overflow): there is no
//!   room, or the size in bytes does not fit in an `isize`.
//! - [`InvalidArgument`](crate::ErrorKind::InvalidArgument): new memory cannot have [`Attachment::Stream`], and
//!   a batch or a discard cannot run on the legacy stream.
//! - [`InvalidArgument`](crate::ErrorKind::InvalidArgument) or [`NoDevice`](crate::ErrorKind::NoDevice): there
//!   is no such [`Location`].
//! - [`Capture`](crate::ErrorKind::Capture): prefetching, discarding and attaching cannot be captured. They
//!   also have the other errors of all work that is queued on a [`Stream`].

mod advice;
mod attributes;
mod prefetch;

pub use crate::track::Attachment;
pub use advice::{Advice, advise};
pub use attributes::{
    RangeAttributes, accessed_by, attributes, is_read_mostly, last_prefetch_location,
    preferred_location,
};
pub use prefetch::{
    discard, discard_and_prefetch, discard_and_prefetch_batch, discard_batch, prefetch,
    prefetch_batch,
};

use super::allocator::free_after;
use super::block::layout_of;
use super::{Allocator, Block, Buffer, Location, Managed};
use crate::driver::output;
use crate::track::MemoryFlags;
use crate::{AsContext, Capabilities, Context, Error, Pending, Result, Stream, sys};
use bytemuck::Pod;
use std::{alloc::Layout, sync::Arc};

/// Allocates `len` zeroed elements, attached globally or to the host. Their pages start on the host.
///
/// Dropping the buffer **waits for the whole device**. See the module's [errors](self#errors).
#[doc(alias = "cuMemAllocManaged", alias = "cudaMallocManaged")]
pub fn alloc<T: Pod>(
    context: &impl AsContext,
    len: usize,
    attachment: Attachment,
) -> Result<Buffer<T, Managed>> {
    // SAFETY: `allocate_zeroed` is the allocator's `allocate`.
    unsafe { alloc_by(context, len, attachment, ManagedAllocator::allocate_zeroed) }
}

/// As [`alloc`], but touches no page, so each starts where it is first used.
///
/// # Safety
///
/// Each element must be written, by the GPU or through a raw pointer, before the host borrows it.
pub unsafe fn alloc_uninit<T: Pod>(
    context: &impl AsContext,
    len: usize,
    attachment: Attachment,
) -> Result<Buffer<T, Managed>> {
    // SAFETY: the caller initialises the block before it matters.
    unsafe {
        alloc_by(
            context,
            len,
            attachment,
            ManagedAllocator::allocate_uninitialised,
        )
    }
}

/// Allocates a copy of `values`; otherwise as [`alloc`].
pub fn from_slice<T: Pod>(
    context: &impl AsContext,
    values: &[T],
    attachment: Attachment,
) -> Result<Buffer<T, Managed>> {
    let copy = |allocator: &ManagedAllocator, layout| {
        let block = allocator.allocate_uninitialised(layout)?;
        // SAFETY: the block is new, as large as `values`, and open to the host.
        unsafe {
            block
                .host_ptr()
                .copy_from_nonoverlapping(values.as_ptr().cast(), block.size())
        };
        Ok(block)
    };
    // SAFETY: `copy` gives an initialised block of the allocator.
    unsafe { alloc_by(context, values.len(), attachment, copy) }
}

/// # Safety
///
/// As for [`Buffer::allocate`].
unsafe fn alloc_by<T: Pod>(
    context: &impl AsContext,
    len: usize,
    attachment: Attachment,
    allocate: impl FnOnce(&ManagedAllocator, Layout) -> Result<Block>,
) -> Result<Buffer<T, Managed>> {
    let layout = layout_of::<T>(len)?;
    let allocator = ManagedAllocator::new(context, attachment)?;
    let actual = allocator.attachment;
    // SAFETY: the caller's promise.
    let buffer = unsafe { Buffer::allocate(allocator, layout, len, allocate) }?;
    buffer.span.memory.set_first_attachment(actual, attachment);
    Ok(buffer)
}

/// Changes which GPU work may touch `buffer`, in the order of `stream` and after all its uses.
///
/// [`Attachment::Stream`] means `stream`; the legacy one gives
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument). Only a whole allocation can be attached: a part, or
/// memory from a pool or a sub-allocator, gives [`Unsupported`](crate::ErrorKind::Unsupported). It does not
/// wait; see also the module's [errors](self#errors).
#[doc(alias = "cuStreamAttachMemAsync", alias = "cudaStreamAttachMemAsync")]
pub fn attach<T: Pod>(
    buffer: &mut Buffer<T, Managed>,
    attachment: Attachment,
    stream: &Stream,
) -> Result<()> {
    if attachment == Attachment::Stream && stream.is_legacy() {
        return Err(Error::invalid(
            "memory cannot be attached to the legacy stream alone; create a stream",
        ));
    }
    let region = buffer.view_mut().region;
    if region.memory.extent().size == 0 {
        region.memory.set_first_attachment(attachment, attachment);
        return Ok(());
    }
    region.memory.attach(stream, attachment)
}

/// The attachment that was last chosen for `buffer`, by [`alloc`] or [`attach`]; otherwise global.
pub fn attachment<T: Pod>(buffer: &Buffer<T, Managed>) -> Attachment {
    buffer.span.memory.attachment()
}

/// `cuMemAllocManaged` and `cuMemFree` as an [`Allocator`]. Its blocks are zeroed.
///
/// Deallocating **waits for the whole device**. See the module's [errors](self#errors).
///
/// ```
/// use cudamem::memory::managed::{Attachment, ManagedAllocator};
/// use cudamem::memory::{Buffer, Managed};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let allocator = ManagedAllocator::new(&stream, Attachment::Global)?;
/// assert_eq!(Buffer::<u32, Managed>::new_in(allocator, &stream, 3)?.read()?, [0; 3]);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ManagedAllocator {
    context: Context,
    attachment: Attachment,
}

impl ManagedAllocator {
    /// An allocator of memory that is attached globally or to the host.
    pub fn new(context: &impl AsContext, attachment: Attachment) -> Result<Self> {
        if attachment == Attachment::Stream {
            return Err(Error::invalid(
                "memory starts attached globally or to the host; call `attach` afterwards",
            ));
        }
        let context = context.as_context()?.clone();
        context.require(Capabilities::MANAGED_MEMORY)?;
        // Without concurrent access, memory always starts attached to the host. The host could not zero
        // globally attached memory while any kernel runs.
        let concurrent = context
            .capabilities()
            .contains(Capabilities::CONCURRENT_MANAGED_ACCESS);
        let attachment = if concurrent {
            attachment
        } else {
            Attachment::Host
        };
        Ok(Self {
            context,
            attachment,
        })
    }

    fn allocate_zeroed(&self, layout: Layout) -> Result<Block> {
        let block = self.allocate_uninitialised(layout)?;
        // SAFETY: the block is new, and open to the host.
        Ok(unsafe { block.zeroed() })
    }

    fn allocate_uninitialised(&self, layout: Layout) -> Result<Block> {
        Block::from_driver(layout, |bytes| {
            let flag = self.attachment.flag();
            let address = self.context.call(|driver| {
                // SAFETY: the call writes one address.
                output(|address| unsafe { driver.mem_alloc_managed(address, bytes, flag) })
            })?;
            let mut block = Block::new(address, bytes);
            (block.extent.host, block.extent.flags) = (address as usize, MemoryFlags::ATTACHABLE);
            Ok(block)
        })
    }
}

// SAFETY: each block is a fresh, whole, zeroed allocation, freed only after its pending work.
unsafe impl Allocator<Managed> for ManagedAllocator {
    fn context(&self) -> &Context {
        &self.context
    }

    fn allocate(&self, layout: Layout, _: &Stream) -> Result<Block> {
        self.allocate_zeroed(layout)
    }

    unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
        // SAFETY: the block is ours, and its work is complete.
        free_after(&self.context, &block, &pending, |driver| unsafe {
            driver.mem_free(block.base())
        })
    }

    fn try_share(&self) -> Option<Arc<dyn Allocator<Managed>>> {
        Some(Arc::new(self.clone()))
    }
}

/// A place for managed pages, in the form that this driver takes.
enum Place {
    Location(sys::CUmemLocation),
    /// Before CUDA 12.2.
    Processor(sys::CUdevice),
}

impl Place {
    fn new(context: &Context, location: Location) -> Result<Self> {
        context.require(Capabilities::CONCURRENT_MANAGED_ACCESS)?;
        let raw = location.to_raw()?;
        match (location, context.require(Capabilities::MANAGED_NUMA)) {
            (_, Ok(())) => Ok(Self::Location(raw)),
            (Location::Device(_), _) => Ok(Self::Processor(raw.id())),
            (Location::Host, _) => Ok(Self::Processor(sys::CU_DEVICE_CPU)),
            (Location::HostNuma(_) | Location::CurrentHostNuma, Err(unsupported)) => {
                Err(unsupported)
            }
        }
    }
}
