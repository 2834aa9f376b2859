//! The backing of [`alloc`](super::alloc), kept lean so that it costs little more than the bare driver call.
//!
//! It does what a buffer of an [`AsyncAllocator`] does, but makes no [`Block`] on the way. It also reuses a
//! handle to the context that the stream has kept from an earlier free, which saves cloning one.

use super::{AsyncAllocator, free_after, free_on};
use crate::driver::output;
use crate::memory::{Allocator, Block};
use crate::track::{Backing, Extent, RecordRef};
use crate::{Capabilities, Context, Fence, Pending, Result, Stream};
use std::{any::Any, sync::Arc};

/// A whole allocation of `cuMemAllocAsync`.
pub(crate) struct Unpadded {
    /// None once the memory is freed.
    context: Option<Context>,
    address: u64,
}

impl Unpadded {
    #[inline]
    pub(super) fn allocate(stream: &Stream, size: usize) -> Result<RecordRef> {
        stream.context().require(Capabilities::MEMORY_POOLS)?;
        let allocated = stream.allocate_in_turn(move |driver, stream| {
            // SAFETY: the call writes one address.
            output(|address| unsafe { driver.mem_alloc_async(address, size, stream) })
        });
        let (address, context) =
            allocated.map_err(|error| error.context(format_args!("allocating {size} bytes")))?;
        let extent = Extent {
            address,
            size,
            ..Extent::default()
        };
        let backing = Self {
            context: Some(context),
            address,
        };
        // SAFETY: the allocation is new, and valid in the order of the stream until it is released.
        Ok(unsafe { RecordRef::new(extent, &stream.fence().into(), backing) })
    }

    /// The fast path, which frees the memory on the stream of `last`. False if that stream cannot take the call
    /// directly; the memory is then still allocated.
    ///
    /// # Safety
    ///
    /// `last` must cover all use of the memory.
    #[inline(always)]
    unsafe fn free_quickly(&mut self, last: Fence) -> bool {
        let address = self.address;
        last.call_and_keep_context(
            &mut self.context,
            #[inline(always)]
            // SAFETY: the caller's promise.
            |driver, stream| unsafe { driver.mem_free_async(address, stream) },
        )
    }

    /// Only the address matters to a free.
    fn block(&self) -> Block {
        Block::new(self.address, 1)
    }
}

impl Backing for Unpadded {
    #[inline]
    fn context(&self) -> &Context {
        (self.context.as_ref()).expect("a record is only dropped once it is released")
    }

    #[inline(always)]
    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        let only = pending.unpack(|few| few, |_| None);
        // SAFETY: the caller's promise.
        unsafe {
            match only {
                Some(only) if self.free_quickly(only) => Ok(()),
                _ => free_after(self.context(), &self.block(), &pending, drop),
            }
        }
    }

    unsafe fn release_on(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { free_on(&self.block(), stream) }
    }

    fn share_allocator(&self) -> Option<Box<dyn Any>> {
        let allocator: Arc<dyn Allocator> = Arc::new(AsyncAllocator(self.context().clone()));
        Some(Box::new(allocator))
    }

    fn tag(&self) -> Option<u64> {
        Some(0)
    }
}
