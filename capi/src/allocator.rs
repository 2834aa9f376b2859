//! A sub-allocator that is used through raw streams and pointers.

use crate::backend::Pools;
use crate::blocks::{Blocks, NO_POOL, Record, Users};
use crate::graphs::KeptBlocks;
use crate::lanes::{Lane, Lanes};
use crate::source::Source;
use crate::{CUDAMEM_LASTING_STREAMS, FullOptions, GraphPool, process};
use cudamem::allocator::SubAllocator;
use cudamem::memory::{Allocator as _, Block};
use cudamem::sys::{CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, CUstream};
use cudamem::{Device, Error, ErrorKind, Result, Stream};
use std::{alloc::Layout, fmt, sync::OnceLock};

/// What `cudaMalloc` gives.
const ALIGNMENT: usize = 256;

/// A block's address, size, tag and graph pool. Unlike the block, they stay in registers.
type Placed = (u64, usize, u64, u64);

#[inline(always)]
fn place(block: &Block, pool: u64) -> Placed {
    (block.address(), block.size(), block.tag(), pool)
}

/// A pool of one GPU's memory. Any thread may use it.
pub struct Allocator {
    pub(crate) source: Source,
    blocks: Blocks,
    pub(crate) lanes: Lanes,
    kept: KeptBlocks,
    /// PyTorch's private pools.
    pub(crate) pools: Pools,
    /// The size limit that it was made with.
    pub(crate) first_limit: Option<usize>,
    /// Allocates for callers that need memory with no unfinished work.
    aside: OnceLock<Stream>,
}

impl Allocator {
    /// Lets C code allocate from `pool`. Drop the result; it is not for `cudamem_destroy`.
    pub fn new(pool: SubAllocator) -> Self {
        Self::with_flags(pool, 0)
    }

    pub(crate) fn create(device: &Device, options: &FullOptions) -> Result<Self> {
        let pool = SubAllocator::new(device, &options.for_pool())?;
        Ok(Self::with_flags(pool, options.flags))
    }

    fn with_flags(pool: SubAllocator, flags: u64) -> Self {
        pool.context().driver().expect_foreign_captures();
        Self {
            first_limit: pool.size_limit(),
            source: Source::new(pool),
            pools: Pools::default(),
            aside: OnceLock::new(),
            blocks: Blocks::default(),
            kept: KeptBlocks::default(),
            lanes: Lanes::new(flags & CUDAMEM_LASTING_STREAMS != 0),
        }
    }

    /// The pool, for Rust code to allocate from.
    pub fn pool(&self) -> &SubAllocator {
        &self.source.pool
    }

    /// # Safety
    ///
    /// `stream` must be alive during the call or, with lasting streams, as long as `self`.
    #[inline]
    pub(crate) unsafe fn allocate(&self, size: usize, stream: CUstream) -> Result<u64> {
        if size == 0 {
            return Ok(0);
        }
        let layout = layout_of(size)?;
        self.collect();
        // SAFETY: the caller's promise.
        let (lane, stream) = unsafe { self.enter(stream) }?;
        let placed = match self.source.allocate(layout, stream) {
            Ok(block) => place(&block, NO_POOL),
            Err(error) => self.allocate_again(layout, stream, error)?,
        };
        Ok(self.list(placed, lane))
    }

    /// Enters a new block in the table, and gives its address.
    #[inline(always)]
    fn list(&self, (address, size, tag, pool): Placed, lane: &Lane) -> u64 {
        let users = Users::new(lane);
        (self.blocks.table(address)).insert(
            address,
            Record {
                size,
                tag,
                users,
                pool,
            },
        );
        address
    }

    /// Tries again after `error`, if that is because of a capture, or if private pools that have ended
    /// still had memory.
    #[cold]
    fn allocate_again(&self, layout: Layout, stream: &Stream, error: Error) -> Result<Placed> {
        let (block, pool) = match error.kind() {
            ErrorKind::Capture => {
                let capture = stream.capturing()?.ok_or(error)?;
                let block = self.source.allocate_in_capture(layout, &capture)?;
                (block, capture.pool().id())
            }
            ErrorKind::OutOfMemory if self.pools.reclaim(&self.source)? => {
                (self.source.allocate(layout, stream)?, NO_POOL)
            }
            _ => return Err(error),
        };
        Ok(place(&block, pool))
    }

    pub(crate) fn allocate_sync(&self, size: usize) -> Result<u64> {
        if size == 0 {
            return Ok(0);
        }
        // SAFETY: the legacy stream lives as long as the context.
        let (lane, _) = unsafe { self.enter(std::ptr::null_mut()) }?;
        let block = self.idle_block(layout_of(size)?)?;
        Ok(self.list(place(&block, NO_POOL), lane))
    }

    /// A block that no unfinished work uses. It may wait for that, and leaves captures intact.
    pub(crate) fn idle_block(&self, layout: Layout) -> Result<Block> {
        let aside = match self.aside.get() {
            Some(aside) => aside,
            None => {
                let new = self.pool().context().stream()?;
                self.aside.get_or_init(|| new)
            }
        };
        let block = self.source.allocate(layout, aside)?;
        if let Err(error) = aside.synchronize() {
            // SAFETY: the block is new, and `aside` follows its work.
            unsafe { self.source.deallocate(block, aside.fence().into()) }?;
            return Err(error);
        }
        Ok(block)
    }

    /// The lane of `stream`, and the stream to use for the length of this call.
    ///
    /// # Safety
    ///
    /// As for [`allocate`](Self::allocate).
    #[inline]
    pub(crate) unsafe fn enter(&self, stream: CUstream) -> Result<(&Lane, &Stream)> {
        // SAFETY: the caller's promise.
        unsafe { self.lanes.enter(self.pool().context(), stream) }
    }

    pub(crate) fn trim(&self) -> Result<()> {
        self.check_usable()?;
        self.pools.reclaim(&self.source)?;
        self.pool().trim()
    }

    /// # Safety
    ///
    /// As for [`allocate`](Self::allocate).
    pub(crate) unsafe fn begin_pool(&self, pool: &GraphPool, stream: CUstream) -> Result<()> {
        // SAFETY: the caller's promise.
        pool.begin(unsafe { self.enter(stream) }?.1)
    }

    /// # Safety
    ///
    /// All use of the block must be complete, or queued on the streams that it is known to have.
    #[inline]
    pub(crate) unsafe fn free(&self, address: u64) -> Result<()> {
        self.check_usable()?;
        let record = self.blocks.table(address).remove(address);
        let Record {
            size, tag, users, ..
        } = record.ok_or_else(|| unknown(address))?;
        let block = Block::new(address, size).with_tag(tag);
        // SAFETY: `self` keeps its lanes. The block is the pool's, and is no longer in the table.
        // Its first lane follows the work that it came with; the caller promises the rest.
        unsafe {
            // With a call of its own, the usual case keeps its fence in registers.
            match users.sole() {
                Some(lane) => self.source.deallocate(block, lane.as_ref().fence().into()),
                None => self.kept.free(&self.source, block, users.into_pending()),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`allocate`](Self::allocate).
    pub(crate) unsafe fn record_any_use(&self, address: u64, stream: CUstream) -> Result<()> {
        // SAFETY: the caller's promise. Shared allocators, and so their lanes, are never destroyed.
        unsafe {
            let user = self.enter(stream).or_else(|error| {
                (process::all_shared().find_map(|other| other.enter(stream).ok())).ok_or(error)
            })?;
            self.record_use(address, user)
        }
    }

    /// # Safety
    ///
    /// The lane must outlive the block.
    pub(crate) unsafe fn record_use(
        &self,
        address: u64,
        (lane, stream): (&Lane, &Stream),
    ) -> Result<()> {
        let capture = match stream.capturing() {
            // The legacy stream takes no work just now, but the block can wait for its earlier work.
            Err(error) if error.status() == Some(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT as i32) => None,
            capture => capture?,
        };
        let mut table = self.blocks.table(address);
        let record = table.find(address).ok_or_else(|| unknown(address))?;
        match capture {
            None => record.users.add(lane),
            // The graph keeps its pool's memory anyway, and later work of the capture may reuse it.
            Some(capture) if record.pool != NO_POOL && record.pool == capture.pool().id() => {
                record.users.add(lane)
            }
            Some(capture) => {
                record.users.add_graph(lane);
                capture.keep(self.kept.keep(&self.source, address));
            }
        }
        Ok(())
    }

    #[cfg(unix)]
    pub(crate) fn has_block(&self, address: u64) -> Result<bool> {
        self.check_usable()?;
        Ok(self.blocks.table(address).find(address).is_some())
    }

    pub(crate) fn check_unused(&self) -> Result<()> {
        self.check_usable()?;
        match self.blocks.count() {
            0 => Ok(()),
            count => Err(Error::new(
                ErrorKind::InUse,
                format_args!("the allocator has blocks in use ({count}); free them first"),
            )),
        }
    }

    /// Takes back what graphs have let go of. C code never synchronizes through the crate, which would.
    #[inline]
    pub(crate) fn collect(&self) -> &SubAllocator {
        self.pool().context().driver().release_deferred();
        self.pool()
    }

    /// After a fork, a lock may be held by a thread that is gone.
    #[inline]
    pub(crate) fn check_usable(&self) -> Result<()> {
        self.pool().context().driver().check_usable()
    }
}

#[inline]
pub(crate) fn layout_of(size: usize) -> Result<Layout> {
    Layout::from_size_align(size, ALIGNMENT).map_err(|_| {
        Error::new(
            ErrorKind::OutOfMemory,
            format_args!("no device has {size} bytes"),
        )
    })
}

#[cold]
pub(crate) fn unknown(address: u64) -> Error {
    let message = format!(
        "{address:#x} is no block of this allocator: it is null, freed already, another's, or not a block's start"
    );
    Error::new(ErrorKind::NotFound, message)
}

impl fmt::Debug for Allocator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Allocator").field(self.pool()).finish()
    }
}
