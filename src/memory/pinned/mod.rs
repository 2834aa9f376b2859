//! Page-locked host memory, which the GPU copies at full speed and in the background.
//!
//! Choose it for the host's side of copies that are large or frequent; for a few bytes, [`Stream::upload`]
//! takes an ordinary slice. [`alloc`] gives new memory, and [`register()`] pins what you already have. All of it
//! is mapped: a kernel can take a pinned view as it takes any other.
//!
//! ```
//! use cudamem::memory::{device, pinned};
//!
//! let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
//! let mut host = pinned::alloc::<u32>(&stream, 3)?;
//! let mut values = device::alloc(&stream, 3)?;
//! host.write()?.copy_from_slice(&[1, 2, 3]);
//! stream.copy(&mut values, &host)?;
//! host.write()?.fill(0); // waits for the copy
//! assert_eq!(stream.to_vec(&values)?, [1, 2, 3]);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Waiting
//!
//! Pinning costs milliseconds, and freeing or unregistering **waits for the whole device**, so keep such
//! buffers, or take them from a [host pool](super::pool::Pool::host). Borrowing a slice waits for the work that
//! conflicts with it. The queries do not wait.
//!
//! # Errors
//!
//! Allocating gives:
//!
//! - [`Unsupported`](ErrorKind::Unsupported) without [`Capabilities::MAPPED_HOST_MEMORY`];
//! - [`OutOfMemory`](ErrorKind::OutOfMemory) if the host cannot lock that much;
//! - [`Overflow`](ErrorKind::Overflow) if the size in bytes does not fit in an `isize`;
//! - [`Misaligned`](ErrorKind::Misaligned) for an alignment above a page, if the device maps the memory at an
//!   address that lacks it.
//!
//! Registering has [errors of its own](Registration#errors).

mod register;

pub use register::{RegisterFlags, Registration, register, register_scoped};

use super::allocator::free_after;
use super::block::layout_of;
use super::{Allocator, Block, Buffer, Pinned, View};
use crate::driver::{output, retry};
use crate::sys::{self, c_void};
use crate::{AsContext, Capabilities, Context, Driver, Error, ErrorKind, Pending, Result, Stream};
use bytemuck::Pod;
use std::{alloc::Layout, sync::Arc};

bitflags::bitflags! {
    /// How pinned memory is allocated.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct PinnedFlags: u32 {
        /// Every context treats the memory as pinned, as it does anyway with unified addressing.
        const PORTABLE = sys::CU_MEMHOSTALLOC_PORTABLE;
        /// Kernels can reach the memory. This crate always sets it.
        const MAPPED = sys::CU_MEMHOSTALLOC_DEVICEMAP;
        /// The CPU does not cache the memory: some links upload it faster, but reading it is very slow.
        const WRITE_COMBINED = sys::CU_MEMHOSTALLOC_WRITECOMBINED;
    }
}

/// Allocates `len` zeroed elements.
///
/// Dropping the buffer **waits for the whole device**. See the module's [errors](self#errors).
#[doc(
    alias = "cuMemAllocHost",
    alias = "cuMemFreeHost",
    alias = "cudaMallocHost"
)]
pub fn alloc<T: Pod>(context: &impl AsContext, len: usize) -> Result<Buffer<T, Pinned>> {
    alloc_with_flags(context, len, PinnedFlags::empty())
}

/// As [`alloc`], in the way that `flags` say.
#[doc(alias = "cuMemHostAlloc", alias = "cudaHostAlloc")]
pub fn alloc_with_flags<T: Pod>(
    context: &impl AsContext,
    len: usize,
    flags: PinnedFlags,
) -> Result<Buffer<T, Pinned>> {
    let layout = layout_of::<T>(len)?;
    let allocator = PinnedAllocator::with_flags(context, flags)?;
    // SAFETY: `allocate_zeroed` is the allocator's `allocate`.
    unsafe { Buffer::allocate(allocator, layout, len, PinnedAllocator::allocate_zeroed) }
}

/// As [`alloc`], with a copy of `values`.
pub fn from_slice<T: Pod>(context: &impl AsContext, values: &[T]) -> Result<Buffer<T, Pinned>> {
    let copy = |allocator: &PinnedAllocator, layout| {
        let block = allocator.allocate_uninitialised(layout)?;
        // SAFETY: the block is new, and as large as `values`.
        unsafe {
            block
                .host_ptr()
                .copy_from_nonoverlapping(values.as_ptr().cast(), block.size())
        };
        Ok(block)
    };
    // SAFETY: `copy` gives an initialised block of the allocator.
    unsafe {
        Buffer::allocate(
            PinnedAllocator::new(context)?,
            Layout::for_value(values),
            values.len(),
            copy,
        )
    }
}

/// The flags that the driver has for the memory of `view`; none for an empty one.
#[doc(alias = "cuMemHostGetFlags", alias = "cudaHostGetFlags")]
pub fn flags<'a, T: Pod>(view: impl Into<View<'a, T, Pinned>>) -> Result<PinnedFlags> {
    let view = view.into();
    if view.size_bytes() == 0 {
        return Ok(PinnedFlags::empty());
    }
    let host = view.as_host_ptr().cast();
    // SAFETY: the view keeps the memory alive, and the call writes one set of flags.
    let flags = view
        .context()
        .call(|driver| output(|flags| unsafe { driver.mem_host_get_flags(flags, host) }))?;
    Ok(PinnedFlags::from_bits_truncate(flags))
}

/// The address at which kernels of `context` see the memory of `view`; 0 for an empty one.
/// In the memory's own context it is [`View::as_raw`].
///
/// It gives [`InvalidArgument`](ErrorKind::InvalidArgument) if the memory is not mapped for that context.
#[doc(
    alias = "cuMemHostGetDevicePointer",
    alias = "cudaHostGetDevicePointer"
)]
pub fn device_address<'a, T: Pod>(
    view: impl Into<View<'a, T, Pinned>>,
    context: &impl AsContext,
) -> Result<sys::CUdeviceptr> {
    let view = view.into();
    if view.size_bytes() == 0 {
        return Ok(0);
    }
    context
        .as_context()?
        .call(|driver| mapped_address(driver, view.as_host_ptr().cast()))
}

fn mapped_address(driver: &Driver, host: *mut c_void) -> Result<sys::CUdeviceptr> {
    // SAFETY: the driver only looks `host` up, and writes one address.
    output(|address| unsafe { driver.mem_host_get_device_pointer(address, host, 0) })
}

/// The driver's pinned allocation as an [`Allocator`]. Its blocks are zeroed.
///
/// Deallocating **waits for the whole device**. See the module's [errors](self#errors).
///
/// ```
/// use cudamem::memory::{Buffer, Pinned, pinned::PinnedAllocator};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let page = Buffer::<u8, Pinned>::aligned_in(PinnedAllocator::new(&stream)?, &stream, 100, 4096)?;
/// assert_eq!(page.read()?.as_ptr().addr() % 4096, 0);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PinnedAllocator {
    context: Context,
    flags: PinnedFlags,
}

impl PinnedAllocator {
    /// An allocator of ordinary pinned memory.
    pub fn new(context: &impl AsContext) -> Result<Self> {
        Self::with_flags(context, PinnedFlags::empty())
    }

    /// An allocator that passes `flags` to the driver.
    pub fn with_flags(context: &impl AsContext, flags: PinnedFlags) -> Result<Self> {
        let context = context.as_context()?.clone();
        context.require(Capabilities::MAPPED_HOST_MEMORY)?;
        Ok(Self { context, flags })
    }

    fn allocate_zeroed(&self, layout: Layout) -> Result<Block> {
        let block = self.allocate_uninitialised(layout)?;
        // SAFETY: the block is new, and open to the host.
        Ok(unsafe { block.zeroed() })
    }

    fn allocate_uninitialised(&self, layout: Layout) -> Result<Block> {
        Block::from_driver(layout, |bytes| {
            self.context.call(|driver| {
                let host = output(|host| match self.flags.is_empty() {
                    // SAFETY: the call writes one pointer.
                    true => unsafe { driver.mem_alloc_host(host, bytes) },
                    // SAFETY: the call writes one pointer.
                    false => unsafe { driver.mem_host_alloc(host, bytes, (self.flags | PinnedFlags::MAPPED).bits()) },
                })?;
                let mapped = mapped_address(driver, host).and_then(|address| {
                    if (address as usize ^ host.addr()).is_multiple_of(layout.align()) {
                        return Ok(Block::new(address, bytes).with_host_ptr(host.cast()));
                    }
                    let message = "this device maps pinned memory at a differently aligned address; ask for at most a page";
                    Err(Error::new(ErrorKind::Misaligned, message))
                });
                // SAFETY: nothing has used the allocation. If the free fails too, it leaks.
                mapped.inspect_err(|_| drop(retry(|| unsafe { driver.mem_free_host(host) })))
            })
        })
    }
}

// SAFETY: each block is a fresh, zeroed allocation of the driver, freed only after its pending work.
unsafe impl Allocator<Pinned> for PinnedAllocator {
    fn context(&self) -> &Context {
        &self.context
    }

    fn allocate(&self, layout: Layout, _: &Stream) -> Result<Block> {
        self.allocate_zeroed(layout)
    }

    unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
        let host = block.host_ptr().wrapping_sub(block.tag() as usize);
        // SAFETY: the block is ours, and its work is complete.
        free_after(&self.context, &block, &pending, |driver| unsafe {
            driver.mem_free_host(host.cast())
        })
    }

    fn try_share(&self) -> Option<Arc<dyn Allocator<Pinned>>> {
        Some(Arc::new(self.clone()))
    }
}
