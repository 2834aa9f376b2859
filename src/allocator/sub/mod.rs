//! An allocator that divides large pieces of memory, with no driver call on its fast path.
//!
//! It has three layers, each of which knows only the next:
//!
//! | Layer | Has | Its nouns |
//! |---|---|---|
//! | `arenas/` | The memory that each stream allocates from | An *arena* belongs to one stream, and has a *shelf* for each zone. A shelf's *fit* finds, splits and joins blocks. The *roster* lists arenas and their *offers* of spare memory. A *miss* is a request that the fit cannot meet. A *heap* takes the place of an arena for a graph pool |
//! | `central/` | The free memory that no arena has | The *index* finds it by size, with its work. Memory is *in transit* while a thread gets it or gives it back |
//! | `supply/` | All that was taken from the driver or an upstream | A *piece* is a *slab*, or physical memory that is mapped in a range of addresses. A *hole* is where nothing is mapped |
//!
//! They speak of memory by *position*, and keep two *zones* apart; see `position.rs`. The *ledger* counts
//! what is held against the limit.

mod arenas;
mod central;
mod options;
mod position;
mod readiness;
mod runs;
mod statistics;
mod supply;
mod whole;

pub(super) use arenas::is_of_graph_pool;
pub use options::SubAllocatorOptions;
pub use statistics::SubAllocatorStatistics;

use super::{lock, same_kind};
use crate::memory::device::DeviceAllocator;
use crate::memory::graph::Capturing;
use crate::memory::managed::{Attachment, ManagedAllocator};
use crate::memory::pinned::PinnedAllocator;
use crate::memory::virtual_memory::Contents;
use crate::memory::{Allocator, Block, Buffer, Kind, Managed, OnDevice, Pinned};
use crate::{AsContext, Capabilities, Context, Device, Error, ErrorKind, Pending, Result, Stream};
use arenas::Arenas;
use bytemuck::Pod;
use central::Central;
use std::{alloc::Layout, fmt, ops::Range, sync::Arc};
use supply::{Pages, Slabs, Source};
use whole::Whole;

/// How many reference counts the buffers of [`SubAllocator::alloc`] are spread over.
const LEASES: usize = 32;
/// Outgrown slabs may come to this much before they are given back, which waits for the whole device.
const OUTGROWN_KEPT: u64 = 16 << 20;

/// Divides large pieces of memory into blocks, and keeps freed ones for reuse. Clones share it.
///
/// A stream that has a free block of its own gets it with no driver call, and under a lock that
/// other streams leave alone. Otherwise the allocator tries, in this order:
///
/// 1. Freed memory whose work is complete, apart from the working sets of other streams.
/// 2. Growth, while less than 32 MiB or eight times the request is busy; four times, for pinned and
///    managed memory. Beyond that the stream waits for busy memory, on the GPU, so memory stays bounded
///    however far the host runs ahead. Streams that share no buffer do not wait for each other.
/// 3. At the size limit, the [slack](SubAllocatorOptions::slack) or the end of the device: all freed
///    memory, busy or not. Idle pieces are moved side by side for that, without a wait on the host.
/// 4. For slabs, a [`trim`](Self::trim), which blocks, and growth again.
///
/// Reused memory keeps its old bytes.
///
/// In a capture it allocates for that one's [`GraphPool`](crate::memory::graph::GraphPool). All that a
/// pool has counts as used until the pool ends, and is suspended and resumed with the rest.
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
///
/// # Errors
///
/// Making one gives [`InvalidArgument`](ErrorKind::InvalidArgument) for a bad
/// [slack](SubAllocatorOptions::slack), [`OutOfMemory`](ErrorKind::OutOfMemory) if it cannot
/// [preallocate](SubAllocatorOptions::preallocate), and [`Unsupported`](ErrorKind::Unsupported) if the device
/// lacks that kind of memory.
///
/// Allocating gives the [errors of all allocators](crate::allocator#errors), and:
///
/// - [`OutOfMemory`](ErrorKind::OutOfMemory) also beyond about 2<sup>28</sup> blocks on one stream.
/// - [`OutOfAddressSpace`](ErrorKind::OutOfAddressSpace) if it needs more addresses, and can get none.
/// - [`Suspended`](ErrorKind::Suspended) between [`suspend`](Self::suspend) and [`resume`](Self::resume).
/// - [`Capture`](ErrorKind::Capture) for managed memory in a capture, without concurrent managed access.
///
/// # Waiting
///
/// Allocating waits for the GPU only where it gives slabs back: in step 4, or when it has outgrown many.
/// Freeing a block never blocks. [`trim`](Self::trim), `suspend` and `resume` do, and dropping the last clone
/// or buffer waits for the work that uses the memory.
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
    Divided(Arenas<K>),
    Whole(Whole<K>),
}

impl SubAllocator {
    /// An allocator of device memory. It maps memory into ranges of addresses, so that free neighbours
    /// can be joined and idle memory moved. Without [`VIRTUAL_MEMORY`](Capabilities::VIRTUAL_MEMORY), or
    /// when no addresses are left, it takes slabs from `cuMemAlloc`.
    pub fn new(context: &impl AsContext, options: &SubAllocatorOptions) -> Result<Self> {
        let context = context.as_context()?;
        options.check()?;
        let slabs = Slabs {
            upstream: Arc::new(DeviceAllocator::new(context)?),
            is_plain: true,
        };
        let pages = Pages::new(context, options)?;
        Self::divide(Source { pages, slabs }, context.clone(), options)
    }

    /// Lets `device` read and write all present and later blocks. Peer access alone does not do that for
    /// mapped memory.
    ///
    /// A device that is no peer gives [`Unsupported`](ErrorKind::Unsupported), as does an allocator
    /// [with an upstream](Self::with_upstream).
    pub fn grant_access(&self, device: &Device) -> Result<()> {
        self.arenas()?.central.grant_access(device)
    }

    /// Gives all the device memory back, and keeps the addresses. Buffers and graphs stay valid, but
    /// using them or allocating gives [`Suspended`](ErrorKind::Suspended) until [`resume`](Self::resume).
    ///
    /// It **blocks** until all work of the context is complete. Saved contents go to pinned memory, which
    /// is kept for the next time until a [`trim`](Self::trim). If they cannot be saved, nothing changes.
    /// It does nothing to an allocator that is suspended already.
    ///
    /// Slabs cannot be suspended: an allocator that maps no memory gives
    /// [`Unsupported`](ErrorKind::Unsupported), and slabs that were taken for want of addresses stay.
    /// Work on a bare pointer or an exported tensor is not refused, and faults.
    ///
    /// During a capture in the context it gives [`Capture`](ErrorKind::Capture), and inside
    /// [`Stream::enqueue`] it gives [`InUse`](ErrorKind::InUse). With no room for the saved contents it gives
    /// [`OutOfMemory`](ErrorKind::OutOfMemory).
    ///
    /// ```
    /// use cudamem::allocator::{SubAllocator, SubAllocatorOptions};
    /// use cudamem::memory::virtual_memory::Contents;
    ///
    /// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
    /// let allocator = SubAllocator::new(&stream, &SubAllocatorOptions::new())?;
    /// let mut weights = allocator.alloc::<f32>(&stream, 4)?;
    /// stream.fill(&mut weights, 0.5)?;
    /// allocator.suspend(Contents::Saved)?;
    /// assert_eq!(allocator.statistics().held(), 0);
    /// allocator.resume()?;
    /// assert_eq!(stream.to_vec(&weights)?, [0.5; 4]);
    /// # Ok::<(), cudamem::Error>(())
    /// ```
    #[doc(alias = "sleep")]
    pub fn suspend(&self, contents: Contents) -> Result<()> {
        let arenas = self.arenas()?;
        arenas.central.suspend(contents, || arenas.gather())
    }

    /// Maps memory behind each block that is in use, and waits until saved contents are back.
    ///
    /// After an error, such as [`OutOfMemory`](ErrorKind::OutOfMemory), the allocator is still suspended
    /// and has lost nothing, so it can be tried again. It does nothing to one that is not suspended.
    #[doc(alias = "wake")]
    pub fn resume(&self) -> Result<()> {
        let arenas = self.arenas()?;
        arenas.central.resume(|| arenas.gather())
    }

    /// Whether it is between [`suspend`](Self::suspend) and [`resume`](Self::resume).
    pub fn is_suspended(&self) -> bool {
        matches!(&self.0.lease.0.blocks, Blocks::Divided(arenas) if arenas.central.is_suspended())
    }

    /// The addresses of the memory that it holds, in use or not: in order, with neighbours joined. While it
    /// is suspended, those that it keeps. For tools that draw the memory; it does not wait.
    pub fn address_ranges(&self) -> Result<Vec<Range<u64>>> {
        Ok(self.arenas()?.central.address_ranges())
    }

    /// After a fork, a lock may be held by a thread that is gone.
    fn arenas(&self) -> Result<&Arenas<OnDevice>> {
        self.context().driver().check_usable()?;
        match &self.0.lease.0.blocks {
            Blocks::Divided(arenas) => Ok(arenas),
            Blocks::Whole(_) => Err(Error::new(
                ErrorKind::Unsupported,
                "its blocks are not divided",
            )),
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
        options.check()?;
        let context = upstream.context().clone();
        let concurrent = Capabilities::CONCURRENT_MANAGED_ACCESS;
        if same_kind::<K, Managed>() && !context.capabilities().contains(concurrent) {
            let whole = Whole::new(Arc::new(upstream), options);
            return Ok(Self::share(Blocks::Whole(whole), context));
        }
        let slabs = Slabs {
            upstream: Arc::new(upstream),
            is_plain: false,
        };
        Self::divide(Source { pages: None, slabs }, context, options)
    }

    fn divide(source: Source<K>, context: Context, options: &SubAllocatorOptions) -> Result<Self> {
        context.driver().check_usable()?;
        let arenas = Arenas::new(Central::new(source, options), !same_kind::<K, OnDevice>());
        if options.preallocate != 0 {
            arenas.preallocate(options.preallocate, &context.stream()?)?;
        }
        Ok(Self::share(Blocks::Divided(arenas), context))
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

    /// Gives back each slab or mapped piece in which no block is in use, and the pinned memory that a
    /// [suspension](SubAllocator::suspend) has left. It may block until the work on those is complete.
    pub fn trim(&self) -> Result<()> {
        self.context().driver().check_usable()?;
        self.context().driver().release_deferred();
        match &self.0.lease.0.blocks {
            Blocks::Divided(arenas) => {
                arenas.gather();
                arenas.central.release_saved();
                arenas.central.trim()
            }
            Blocks::Whole(whole) => whole.trim(),
        }
    }

    /// The most bytes that it may hold, if there is a limit.
    pub fn size_limit(&self) -> Option<usize> {
        let limit = match &self.0.lease.0.blocks {
            Blocks::Divided(arenas) => arenas.central.ledger.limit(),
            Blocks::Whole(whole) => whole.ledger.limit(),
        };
        (limit != usize::MAX).then_some(limit)
    }

    /// Replaces the [size limit](SubAllocatorOptions::size_limit). That bounds growth: what is held
    /// beyond it stays usable until a [`trim`](Self::trim) gives it back.
    pub fn set_size_limit(&self, bytes: Option<usize>) {
        let limit = bytes.unwrap_or(usize::MAX);
        match &self.0.lease.0.blocks {
            Blocks::Divided(arenas) => arenas.central.set_limit(limit),
            Blocks::Whole(whole) => whole.ledger.set_limit(limit),
        }
    }

    /// How much memory is used and held. It takes no lock.
    pub fn statistics(&self) -> SubAllocatorStatistics {
        match &self.0.lease.0.blocks {
            Blocks::Divided(arenas) => arenas.statistics(),
            Blocks::Whole(whole) => whole.statistics(),
        }
    }
}

impl<K: Kind> Blocks<K> {
    /// The result is boxed so that the caller's fast path can keep its own block in registers, rather than in
    /// a return slot that it shares with this call.
    #[cold]
    fn allocate_slowly(&self, layout: Layout, stream: &Stream) -> Result<Box<Block>> {
        let block = match self {
            _ if layout.size() == 0 => Block::new(0, 0),
            Self::Divided(arenas) => arenas.allocate_slowly(layout, stream)?,
            Self::Whole(whole) => whole.allocate(layout, stream)?,
        };
        Ok(Box::new(block))
    }

    /// The legacy stream takes no call while a blocking stream is captured, not even a wait. So another
    /// stream allocates for it, and the host waits for what the block comes with.
    #[cold]
    fn allocate_aside(
        &self,
        layout: Layout,
        stream: &Stream,
        refusal: Error,
    ) -> Result<Box<Block>> {
        if refusal.status() != Some(crate::sys::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT as i32) {
            return Err(refusal);
        }
        let block = self.allocate_slowly(layout, &stream.context().stream()?)?;
        let waited = block.pending().wait();
        match self {
            _ if waited.is_ok() => {}
            Self::Divided(arenas) => arenas.give_back(block.tag(), block.pending()),
            Self::Whole(whole) => whole.deallocate((*block).clone(), block.pending().clone()),
        }
        waited.map(|()| block)
    }
}

// SAFETY: each position is in one node of one arena or in the central index, and a node is handed
// out only when its stream follows the fences it carries. Those survive each split, join and move,
// and go to the source with the memory. Whole managed blocks are passed on as they came. A heap keeps its
// memory until its pool has ended, and gives it back with the pool's launches.
unsafe impl<K: Kind> Allocator<K> for Lease<K> {
    #[inline]
    fn context(&self) -> &Context {
        &self.0.context
    }

    // Inlined, the block goes from registers to where the caller wants it. Returned through memory,
    // it is read back in wider pieces than it was written in, which stalls the processor.
    #[inline(always)]
    fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        // A buffer has checked the stream, and so has the sub-allocator's own method.
        if let Blocks::Divided(arenas) = &self.0.blocks
            && let Some(block) = arenas.allocate_quickly(layout, stream)
        {
            return Ok(block);
        }
        Ok(*self.0.blocks.allocate_slowly(layout, stream)?)
    }

    fn allocate_in_capture(&self, layout: Layout, capture: &Capturing<'_>) -> Result<Block> {
        let Blocks::Divided(arenas) = &self.0.blocks else {
            return Err(Error::new(
                ErrorKind::Capture,
                "without concurrent managed access, a graph pool has no managed memory; allocate before the capture",
            ));
        };
        if layout.size() == 0 {
            return Ok(Block::new(0, 0));
        }
        let (pool, inner) = (capture.pool().id(), self.0.clone());
        if arenas.open_heap(pool) {
            capture.pool().listen(move |event| {
                if let Blocks::Divided(arenas) = &inner.blocks {
                    arenas.tell_heap(pool, event);
                }
            })?;
        }
        arenas.allocate_in_heap(layout, capture)
    }

    #[inline(always)]
    unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
        self.context().driver().check_usable()?;
        match &self.0.blocks {
            _ if block.size() == 0 => {}
            Blocks::Divided(arenas) if is_of_graph_pool(&block) => {
                arenas.give_back_to_heap(block.tag(), pending)
            }
            Blocks::Divided(arenas) => arenas.give_back(block.tag(), &pending),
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
        if let Err(refusal) = stream.check_usable() {
            return Ok(*self
                .0
                .lease
                .0
                .blocks
                .allocate_aside(layout, stream, refusal)?);
        }
        self.0.lease.allocate(layout, stream)
    }

    fn allocate_in_capture(&self, layout: Layout, capture: &Capturing<'_>) -> Result<Block> {
        self.0.lease.allocate_in_capture(layout, capture)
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

/// Whether to get more memory for a request of `size`, rather than wait for some of `busy` bytes.
fn may_outgrow(busy: u64, size: u64, for_host: bool) -> bool {
    busy < size
        .saturating_mul(if for_host { 4 } else { 8 })
        .max(32 << 20)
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
