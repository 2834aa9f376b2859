//! The backing of a buffer from an [`Allocator`].

use super::{Allocator, Block, Kind};
use crate::track::{Backing, Birth, Extent, RecordRef};
use crate::{Context, Error, ErrorKind, Pending, Result, Stream, sys};
use std::{alloc::Layout, any::Any, marker::PhantomData, sync::Arc};

pub(super) struct Allocated<A, K> {
    pub(super) allocator: A,
    extent: Extent,
    tag: u64,
    kind: PhantomData<K>,
}

impl<A: Allocator<K>, K: Kind> Allocated<A, K> {
    /// Allocates, and makes the record that tracks the memory. It returns the record because one pointer comes
    /// back in a register, whereas a block or a buffer would be copied through memory.
    #[inline]
    #[track_caller]
    pub(super) fn obtain(allocator: A, layout: Layout, stream: &Stream) -> Result<RecordRef> {
        // This is not a closure, because `#[track_caller]` would then not pass the call site on.
        let block = if layout.size() == 0 {
            Block::new(0, 0)
        } else {
            stream.check_same_driver(allocator.context(), "allocator")?;
            if let Err(refusal) = stream.check_usable() {
                return obtain_despite_capture(Box::new(allocator), layout, stream, refusal);
            }
            allocator.allocate(layout, stream)?
        };
        // SAFETY: the block comes from `allocator`.
        Ok(unsafe { Self::adopt(allocator, block) })
    }

    /// # Safety
    ///
    /// As for [`Buffer::from_raw`].
    #[inline(always)]
    pub(super) unsafe fn adopt(allocator: A, block: Block) -> RecordRef {
        let backing = Self::new(allocator, &block);
        // SAFETY: the allocator's contract is that of `RecordRef::new`.
        unsafe { RecordRef::new(block.extent_as::<K>(), &block.pending, backing) }
    }

    #[inline(always)]
    fn new(allocator: A, block: &Block) -> Self {
        Self {
            allocator,
            extent: block.extent,
            tag: block.tag,
            kind: PhantomData,
        }
    }

    /// None for the empty block, which never came from the allocator.
    #[inline]
    fn block(&self) -> Option<Block> {
        (self.extent.size != 0).then(|| Block {
            extent: self.extent,
            tag: self.tag,
            pending: Pending::new(),
        })
    }
}

impl<A: Allocator<K>, K: Kind> Backing for Allocated<A, K> {
    #[inline]
    fn context(&self) -> &Context {
        self.allocator.context()
    }

    #[inline(always)]
    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        match self.block() {
            // SAFETY: the block came from this allocator, and the caller's promise covers its uses.
            Some(block) => unsafe { self.allocator.deallocate(block, pending) },
            None => Ok(()),
        }
    }

    unsafe fn release_on(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: as in `release`.
        self.block().map_or(Ok(()), |block| unsafe {
            self.allocator.deallocate_on(block, stream)
        })
    }

    fn share_allocator(&self) -> Option<Box<dyn Any>> {
        // An allocator that is shared already is cloned as it is. Wrapping it again would add one more `Arc`
        // for each `try_clone` of a clone.
        let is_shared = (&self.allocator as &dyn Any).downcast_ref::<Arc<dyn Allocator<K>>>();
        let shared = is_shared.cloned().or_else(|| self.allocator.try_share())?;
        Some(Box::new(shared))
    }

    fn tag(&self) -> Option<u64> {
        Some(self.tag)
    }

    fn reuses_memory(&self) -> bool {
        let driver_frees = |allocator: &dyn Any| {
            allocator.is::<super::managed::ManagedAllocator>()
                || allocator.is::<super::pool::Pool<K>>()
        };
        !driver_frees(&self.allocator)
    }
}

/// Allocates for a stream that failed its check with `refusal`. Unless a capture is the cause, that is the
/// error.
#[cold]
#[track_caller]
fn obtain_despite_capture<K: Kind>(
    allocator: Box<dyn Allocator<K>>,
    layout: Layout,
    stream: &Stream,
    refusal: Error,
) -> Result<RecordRef> {
    // The legacy stream refuses every call while a blocking stream is captured, so allocate on a new stream.
    // The block's pending work makes later use on the legacy stream wait for that.
    if refusal.has_status(sys::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) {
        let block = allocator.allocate(layout, &stream.context().stream()?)?;
        // SAFETY: the block comes from `allocator`.
        return Ok(unsafe { Allocated::adopt(allocator, block) });
    }
    if refusal.kind() != ErrorKind::Capture {
        return Err(refusal);
    }
    let capture = stream.capturing()?.ok_or(refusal)?;
    if allocator.context() != stream.context() {
        return Err(Error::new(
            ErrorKind::Capture,
            "a capture allocates only in its own context; allocate this before it",
        ));
    }
    let block = allocator.allocate_in_capture(layout, &capture)?;
    let mut extent = block.extent_as::<K>();
    let born = Born {
        birth: capture.bear(&mut extent, layout.size()),
        allocated: Allocated::new(allocator, &block),
    };
    // SAFETY: the allocator's contract is that of `RecordRef::new`.
    let memory = unsafe { RecordRef::new(extent, &block.pending, born) };
    block.pending.order_before(stream).map(|()| memory)
}

/// Memory that was allocated in a capture.
struct Born<K: Kind> {
    birth: Birth,
    allocated: Allocated<Box<dyn Allocator<K>>, K>,
}

impl<K: Kind> Backing for Born<K> {
    fn context(&self) -> &Context {
        self.allocated.context()
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        // SAFETY: the caller's promise covers the uses outside the capture, and `end` adds the others.
        (self.birth).end(pending, |all| unsafe { self.allocated.release(all) })
    }

    fn share_allocator(&self) -> Option<Box<dyn Any>> {
        self.allocated.share_allocator()
    }

    fn birth(&self) -> Option<&Birth> {
        Some(&self.birth)
    }

    fn reuses_memory(&self) -> bool {
        true
    }
}
