//! The everyday allocator.

use super::sub::is_of_graph_pool;
use super::{SubAllocator, SubAllocatorOptions};
use crate::memory::device::DeviceAllocator;
use crate::memory::graph::Capturing;
use crate::memory::pool::{Pool, PoolOptions};
use crate::memory::{Allocator, Block, Buffer};
use crate::{AsContext, Capabilities, Context, Pending, Result, Stream};
use bytemuck::Pod;
use std::sync::{Arc, OnceLock};
use std::{alloc::Layout, fmt};

/// Device memory from a stream-ordered pool of its own, which keeps what is freed for reuse.
///
/// Where the driver or the device has no pools it uses `cuMemAlloc`, whose frees wait for the whole
/// device; [`source`](Self::source) says which. Clones share the pool. Make one for each device.
///
/// What is allocated in a capture comes from a [`SubAllocator`] of its own, and not from the driver's pool.
///
/// ```
/// # let device = cudamem::Driver::from_env()?.device(0)?;
/// # let stream = device.stream()?;
/// let allocator = cudamem::allocator::PoolAllocator::new(&device)?;
/// let mut buffer = allocator.alloc::<f32>(&stream, 4)?;
/// stream.fill(&mut buffer, 0.5)?;
/// assert_eq!(stream.to_vec(&buffer)?, [0.5; 4]);
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Waiting
///
/// With a pool, neither allocating nor dropping a buffer waits. [`trim`](Self::trim) does, and dropping the
/// last clone or buffer waits for the frees that are still queued.
#[derive(Clone, Debug)]
pub struct PoolAllocator(Arc<Sources>);

#[derive(Debug)]
struct Sources {
    chosen: Chosen,
    for_graphs: OnceLock<SubAllocator>,
}

#[derive(Debug)]
enum Chosen {
    Pool(Pool),
    Plain(DeviceAllocator),
}

/// Where a [`PoolAllocator`] gets its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PoolSource {
    /// A stream-ordered pool.
    Pool,
    /// `cuMemAlloc`, as [`Capabilities::MEMORY_POOLS`] is missing.
    Plain,
}

impl PoolAllocator {
    /// An allocator for the context's device. The device's default pool is left as it is.
    pub fn new(context: &impl AsContext) -> Result<Self> {
        let context = context.as_context()?;
        let chosen = if context.capabilities().contains(Capabilities::MEMORY_POOLS) {
            let options = PoolOptions::new().release_threshold(usize::MAX);
            Chosen::Pool(Pool::new(context, &options)?)
        } else {
            Chosen::Plain(DeviceAllocator::new(context)?)
        };
        let for_graphs = OnceLock::new();
        Ok(Self(Arc::new(Sources { chosen, for_graphs })))
    }

    /// Allocates `len` elements with unspecified contents, in the order of `stream`. It gives the [errors of
    /// allocating](crate::allocator#errors).
    #[inline]
    pub fn alloc<T: Pod>(&self, stream: &Stream, len: usize) -> Result<Buffer<T>> {
        Buffer::new_in(self.clone(), stream, len)
    }

    /// Which source was chosen.
    pub fn source(&self) -> PoolSource {
        match self.0.chosen {
            Chosen::Pool(_) => PoolSource::Pool,
            Chosen::Plain(_) => PoolSource::Plain,
        }
    }

    /// The pool, if there is one, for its statistics and settings.
    pub fn pool(&self) -> Option<&Pool> {
        match &self.0.chosen {
            Chosen::Pool(pool) => Some(pool),
            Chosen::Plain(_) => None,
        }
    }

    /// Returns all unused memory to the system.
    ///
    /// It **waits for the device**, so that queued frees count; [`Pool::trim_to`] does not. That wait gives
    /// [`Capture`](crate::ErrorKind::Capture) during a capture in the context. Without a pool, there is only
    /// the memory of ended graphs to return.
    pub fn trim(&self) -> Result<()> {
        (self.0.for_graphs.get()).map_or(Ok(()), SubAllocator::trim)?;
        let Some(pool) = self.pool() else {
            return Ok(());
        };
        pool.context().synchronize()?;
        pool.trim_to(0)
    }

    #[inline]
    fn chosen(&self) -> &dyn Allocator {
        match &self.0.chosen {
            Chosen::Pool(pool) => pool,
            Chosen::Plain(plain) => plain,
        }
    }

    #[inline]
    fn source_of(&self, block: &Block) -> &dyn Allocator {
        match self.0.for_graphs.get() {
            Some(for_graphs) if is_of_graph_pool(block) => for_graphs,
            _ => self.chosen(),
        }
    }
}

// SAFETY: each block goes back to the allocator that gave it. The driver's tags are small paddings.
unsafe impl Allocator for PoolAllocator {
    #[inline]
    fn context(&self) -> &Context {
        self.chosen().context()
    }

    #[inline]
    fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        self.chosen().allocate(layout, stream)
    }

    fn allocate_in_capture(&self, layout: Layout, capture: &Capturing<'_>) -> Result<Block> {
        let for_graphs = match self.0.for_graphs.get() {
            Some(for_graphs) => for_graphs,
            None => {
                let new = SubAllocator::new(self.context(), &SubAllocatorOptions::new())?;
                self.0.for_graphs.get_or_init(|| new)
            }
        };
        for_graphs.allocate_in_capture(layout, capture)
    }

    #[inline]
    unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.source_of(&block).deallocate(block, pending) }
    }

    #[inline]
    unsafe fn deallocate_on(&self, block: Block, stream: &Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.source_of(&block).deallocate_on(block, stream) }
    }

    fn try_share(&self) -> Option<Arc<dyn Allocator>> {
        Some(Arc::new(self.clone()))
    }
}

impl fmt::Display for PoolSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pool => "a stream-ordered pool",
            Self::Plain => "cuMemAlloc",
        })
    }
}
