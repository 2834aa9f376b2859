//! Large pinned buffers, made from huge pages that several threads touch.

#[cfg(target_os = "linux")]
mod pages;
#[cfg(target_os = "linux")]
mod registered;
#[cfg(target_os = "linux")]
mod room;

use crate::bytemuck::Pod;
use crate::memory::pinned::PinnedAllocator;
use crate::memory::{Allocator, Block, Buffer, Pinned};
use crate::{AsContext, Context, Pending, Result, Stream};
use std::{alloc::Layout, sync::Arc};

/// Allocates `len` zeroed elements of pinned memory from a [`HugePageAllocator`].
///
/// For several MiB or more this is much faster than [`pinned::alloc`](crate::memory::pinned::alloc). Too many
/// bytes give [`OutOfMemory`](crate::ErrorKind::OutOfMemory) or [`Overflow`](crate::ErrorKind::Overflow).
/// Dropping the buffer **waits for the whole device**.
pub fn alloc_pinned<T: Pod>(context: &impl AsContext, len: usize) -> Result<Buffer<T, Pinned>> {
    let stream = context.as_context()?.legacy_stream()?;
    Buffer::new_in(HugePageAllocator::new(context)?, &stream, len)
}

/// Pins large blocks quickly: it maps huge pages on the GPU's NUMA node, has several threads touch
/// them, and registers them. The threads end before the call returns.
///
/// Blocks are zeroed, and rounded up to 2 MiB. Smaller ones come from the driver's plain call, and
/// so do all on systems other than Linux and on devices that cannot register memory. Freeing a
/// block **waits for the whole device**, so this suits a sub-allocator's upstream.
///
/// A block beyond the memory limit of the process's container gives
/// [`OutOfMemory`](crate::ErrorKind::OutOfMemory), before any page is touched.
///
/// ```
/// use cudamem::allocator::{SubAllocator, SubAllocatorOptions};
/// use cudamem::transfer::HugePageAllocator;
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let options = SubAllocatorOptions::new().preallocate(8 << 20);
/// let staging = SubAllocator::with_upstream(HugePageAllocator::new(&stream)?, &options)?;
/// assert_eq!(staging.zeros::<u8>(&stream, 4)?.read()?, [0; 4]);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct HugePageAllocator {
    plain: PinnedAllocator,
}

impl HugePageAllocator {
    /// An allocator for `context`.
    pub fn new(context: &impl AsContext) -> Result<Self> {
        PinnedAllocator::new(context).map(|plain| Self { plain })
    }
}

// SAFETY: each block is the plain allocator's, or fresh zeroed pages that stay mapped and registered
// until its pending work is complete. The tag tells which.
unsafe impl Allocator<Pinned> for HugePageAllocator {
    fn context(&self) -> &Context {
        self.plain.context()
    }

    fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        #[cfg(target_os = "linux")]
        if let Some(block) = registered::allocate(self.context(), layout)? {
            return Ok(block);
        }
        self.plain.allocate(layout, stream)
    }

    unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
        #[cfg(target_os = "linux")]
        if block.tag() == registered::TAG {
            // SAFETY: the caller's promise, and the tag says where the block came from.
            return unsafe { registered::deallocate(self.context(), block.with_pending(pending)) };
        }
        // SAFETY: as above.
        unsafe { self.plain.deallocate(block, pending) }
    }

    fn try_share(&self) -> Option<Arc<dyn Allocator<Pinned>>> {
        Some(Arc::new(self.clone()))
    }
}

#[cfg(target_os = "linux")]
pub(super) fn page_size() -> usize {
    // SAFETY: the call only reads a setting, which every system has.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Hints that the untouched pages of `bytes` should be huge ones, which fault far less often.
pub(super) fn ask_for_huge_pages(bytes: &mut [u8]) {
    #[cfg(target_os = "linux")]
    pages::ask_for_huge_pages(bytes);
    #[cfg(not(target_os = "linux"))]
    let _ = bytes;
}
