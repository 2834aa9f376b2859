//! An allocator that divides large pieces of memory, with no driver call on its fast path.
//!
//! Each stream allocates from an arena of its own, a segregated fit behind its own lock. Memory
//! moves between arenas, and comes from the source, only when a stream has none that fits.

mod arena;
mod arenas;
mod bins;
mod fit;
mod heap;
mod options;
mod range;
mod readiness;
mod statistics;
mod supply;
mod survey;
mod whole;

pub use options::SubAllocatorOptions;
pub use statistics::SubAllocatorStatistics;

use super::{lock, same_kind};
use crate::memory::device::DeviceAllocator;
use crate::memory::managed::{Attachment, ManagedAllocator};
use crate::memory::pinned::PinnedAllocator;
use crate::memory::{Allocator, Block, Buffer, Kind, Managed, OnDevice, Pinned};
use crate::{AsContext, Capabilities, Context, Pending, Result, Stream};
use bytemuck::Pod;
use heap::Heap;
use range::AddressRange;
use std::{alloc::Layout, fmt, sync::Arc};
use supply::Source;
use whole::Whole;

/// How many reference counts the buffers of [`SubAllocator::alloc`] are spread over.
const LEASES: usize = 32;

/// Divides large pieces of memory into blocks, and keeps freed ones for reuse. Clones share it.
///
/// A stream that has a free block of its own gets it with no driver call, and under a lock that
/// other streams leave alone. Otherwise the allocator tries, in this order:
///
/// 1. Freed memory of any stream whose work is complete.
/// 2. Freed memory that is still busy. The stream waits for that work, on the GPU, so memory stays
///    bounded however far the host runs ahead. [`preallocate`](SubAllocatorOptions::preallocate)
///    some slack if streams must not hold each other up.
/// 3. Growth.
/// 4. A [`trim`](Self::trim), which blocks, and growth again.
///
/// With pinned and managed memory the host would have to wait for a busy block, so growth comes
/// before step 2 until 32 MiB, or four times the request, is busy. Reused memory keeps its old bytes.
/// One stream can have about 2<sup>28</sup> blocks; more give [`OutOfMemory`](crate::ErrorKind::OutOfMemory).
///
/// Freeing a block never blocks. Dropping the last clone or buffer waits for the work that uses
/// the memory. Allocating on a stream that is being captured gives [`Capture`](crate::ErrorKind::Capture):
/// allocate before, and the graph keeps the buffer alive.
///
/// ```
/// use cudamem::allocator::{SubAllocator, SubAllocatorOptions};
///
/// let device = cudamem::Driver::from_env()?.device(0)?;
/// let stream = device.stream()?;
/// let allocator = SubAllocator::new(&device, &SubAllocatorOptions::new().size_limit(1 << 30))?;
/// let mut scratch = allocator.alloc::<f32>(&stream, 1024)?;
/// stream.fill(&mut scratch, 0.0)?;
/// assert_eq!(allocator.statistics().used(), 4096);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct SubAllocator<K: Kind = OnDevice>(Arc<Handle<K>>);

struct Handle<K: Kind> {
    lease: Lease<K>,
    leases: [Arc<Lease<K>>; LEASES],
}

/// Keeps the allocator alive. Threads that cloned one `Arc` for each buffer would fight over its count.
#[repr(align(128))]
struct Lease<K: Kind>(Arc<Inner<K>>);

struct Inner<K: Kind> {
    blocks: Blocks<K>,
    context: Context,
}

#[expect(clippy::large_enum_variant, reason = "the fast path saves a load")]
enum Blocks<K: Kind> {
    Divided(Heap<K>),
    Whole(Whole<K>),
}

impl SubAllocator {
    /// An allocator of device memory. It grows one range of addresses, so that any free neighbours
    /// can be joined. Without [`VIRTUAL_MEMORY`](Capabilities::VIRTUAL_MEMORY) it takes slabs
    /// from `cuMemAlloc`.
    pub fn new(context: &impl AsContext, options: &SubAllocatorOptions) -> Result<Self> {
        let context = context.as_context()?;
        match AddressRange::reserve(context, options.size_limit)? {
            Some(range) => Self::divide(Source::Range(range), context.clone(), options),
            None => Self::with_upstream(DeviceAllocator::new(context)?, options),
        }
    }
}

impl SubAllocator<Pinned> {
    /// An allocator of pinned host memory.
    pub fn pinned(context: &impl AsContext, options: &SubAllocatorOptions) -> Result<Self> {
        Self::with_upstream(PinnedAllocator::new(context)?, options)
    }
}

impl SubAllocator<Managed> {
    /// An allocator of managed memory, attached globally.
    ///
    /// Without [`CONCURRENT_MANAGED_ACCESS`](Capabilities::CONCURRENT_MANAGED_ACCESS), buffers
    /// cannot share an allocation. It then keeps whole ones for reuse, and has no use for the
    /// options `growth` and `preallocate`.
    pub fn managed(context: &impl AsContext, options: &SubAllocatorOptions) -> Result<Self> {
        Self::with_upstream(ManagedAllocator::new(context, Attachment::Global)?, options)
    }
}

impl<K: Kind> SubAllocator<K> {
    /// An allocator that divides slabs from `upstream`.
    pub fn with_upstream(
        upstream: impl Allocator<K>,
        options: &SubAllocatorOptions,
    ) -> Result<Self> {
        let context = upstream.context().clone();
        let concurrent = Capabilities::CONCURRENT_MANAGED_ACCESS;
        if same_kind::<K, Managed>() && !context.capabilities().contains(concurrent) {
            let whole = Whole::new(Arc::new(upstream), options);
            return Ok(Self::share(Blocks::Whole(whole), context));
        }
        Self::divide(Source::Slabs(Arc::new(upstream)), context, options)
    }

    fn divide(source: Source<K>, context: Context, options: &SubAllocatorOptions) -> Result<Self> {
        context.driver().check_usable()?;
        let heap = Heap::new(source, !same_kind::<K, OnDevice>(), options);
        if options.preallocate != 0 {
            heap.preallocate(options.preallocate, &context)?;
        }
        Ok(Self::share(Blocks::Divided(heap), context))
    }

    fn share(blocks: Blocks<K>, context: Context) -> Self {
        let inner = Arc::new(Inner { blocks, context });
        Self(Arc::new(Handle {
            leases: std::array::from_fn(|_| Arc::new(Lease(inner.clone()))),
            lease: Lease(inner),
        }))
    }

    /// Allocates `len` elements with unspecified contents, in the order of `stream`.
    #[inline]
    pub fn alloc<T: Pod>(&self, stream: &Stream, len: usize) -> Result<Buffer<T, K>> {
        let lease = &self.0.leases[stream.id().get() as usize % LEASES];
        Buffer::new_in(lease.clone(), stream, len)
    }

    /// As [`alloc`](Self::alloc), with every byte set to zero in the order of `stream`.
    pub fn zeros<T: Pod>(&self, stream: &Stream, len: usize) -> Result<Buffer<T, K>> {
        Buffer::zeros_in(self.clone(), stream, len)
    }

    /// Gives back each slab, or piece of the range, in which no block is in use.
    /// It may block until the work that used that memory is complete.
    pub fn trim(&self) -> Result<()> {
        self.context().driver().check_usable()?;
        match &self.0.lease.0.blocks {
            Blocks::Divided(heap) => heap.trim(),
            Blocks::Whole(whole) => whole.trim(),
        }
    }

    /// How much memory is used and held. It takes no lock.
    pub fn statistics(&self) -> SubAllocatorStatistics {
        match &self.0.lease.0.blocks {
            Blocks::Divided(heap) => heap.statistics(),
            Blocks::Whole(whole) => whole.statistics(),
        }
    }
}

impl<K: Kind> Blocks<K> {
    /// The box keeps the fast path's block from having to share a place in memory with this one.
    #[cold]
    fn allocate_slowly(&self, layout: Layout, stream: &Stream) -> Result<Box<Block>> {
        let block = match self {
            _ if layout.size() == 0 => Block::new(0, 0),
            Self::Divided(heap) => heap.allocate_slowly(layout, stream)?,
            Self::Whole(whole) => whole.allocate(layout, stream)?,
        };
        Ok(Box::new(block))
    }
}

// SAFETY: each position of the source's memory is in one node of one arena, and a node is handed
// out only when its stream follows the fences it carries. Those survive each split, join and move,
// and go to the source with the memory. Whole managed blocks are passed on as they came.
unsafe impl<K: Kind> Allocator<K> for Lease<K> {
    #[inline]
    fn context(&self) -> &Context {
        &self.0.context
    }

    // Inlined, the block goes from registers to where the caller wants it. Returned through memory,
    // it is read back in wider pieces than it was written in, which stalls the processor.
    #[inline(always)]
    fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        stream.check_usable()?;
        if let Blocks::Divided(heap) = &self.0.blocks
            && let Some(block) = heap.allocate_quickly(layout, stream)
        {
            return Ok(block);
        }
        Ok(*self.0.blocks.allocate_slowly(layout, stream)?)
    }

    #[inline(always)]
    unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
        self.context().driver().check_usable()?;
        match &self.0.blocks {
            _ if block.size() == 0 => {}
            Blocks::Divided(heap) => heap.arenas.give_back(block.tag(), &pending),
            Blocks::Whole(whole) => whole.deallocate(block, pending),
        }
        Ok(())
    }

    #[inline]
    unsafe fn deallocate_on(&self, block: Block, stream: &Stream) -> Result<()> {
        // The fence of a stream in a capture does not cover the launches of its graph.
        stream.check_usable()?;
        // SAFETY: the caller's promise.
        unsafe { self.deallocate(block, stream.fence().into()) }
    }
}

// SAFETY: every call goes to one allocator.
unsafe impl<K: Kind> Allocator<K> for SubAllocator<K> {
    #[inline]
    fn context(&self) -> &Context {
        self.0.lease.context()
    }

    #[inline(always)]
    fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        self.0.lease.allocate(layout, stream)
    }

    #[inline(always)]
    unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.0.lease.deallocate(block, pending) }
    }

    #[inline]
    unsafe fn deallocate_on(&self, block: Block, stream: &Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.0.lease.deallocate_on(block, stream) }
    }

    fn try_share(&self) -> Option<Arc<dyn Allocator<K>>> {
        Some(Arc::new(self.clone()))
    }
}

impl<K: Kind> Clone for SubAllocator<K> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Kind> fmt::Debug for SubAllocator<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SubAllocator")
            .field("context", self.context())
            .field("statistics", &self.statistics())
            .finish_non_exhaustive()
    }
}

/// Whether to get more memory for a request of `size`, rather than make the host wait for `busy` bytes.
fn may_outgrow(busy: u64, size: u64) -> bool {
    busy < size.saturating_mul(4).max(32 << 20)
}

/// Gives `block` to `owner` as dropping a buffer does: now, later, or after a fork never.
///
/// # Safety
///
/// As for [`Allocator::deallocate`], with the block's own pending work.
unsafe fn release_on_drop<K: Kind>(owner: Arc<dyn Allocator<K>>, block: Block) {
    // SAFETY: the caller's promise. A block always holds no bytes, so this cannot fail.
    drop(unsafe { Buffer::<u8, K>::from_raw(owner, block, 0) });
}
