//! Allocating from a pool.

use super::Pool;
use crate::memory::kind::Class;
use crate::memory::{Allocator, Block, Buffer, Kind, async_ops};
use crate::track::MemoryFlags;
use crate::{Context, Error, ErrorKind, Pending, Result, Stream};
use bytemuck::Pod;
use std::{alloc::Layout, sync::Arc};

impl<K: Kind> Pool<K> {
    /// Allocates `len` elements in the order of `stream`, without waiting.
    ///
    /// Device memory has unspecified contents; pinned and managed memory is zeroed on the stream.
    /// Dropping the buffer queues the free on the stream that used it last.
    ///
    /// A pool that cannot grow gives [`OutOfMemory`](ErrorKind::OutOfMemory), and a capture gives
    /// [`Capture`](ErrorKind::Capture); see the module's [errors](super#errors).
    #[doc(alias = "cuMemAllocFromPoolAsync", alias = "cudaMallocFromPoolAsync")]
    #[inline]
    pub fn alloc<T: Pod>(&self, stream: &Stream, len: usize) -> Result<Buffer<T, K>> {
        Buffer::new_in(self.clone(), stream, len)
    }

    /// As [`alloc`](Self::alloc), with every byte set to zero.
    pub fn zeros<T: Pod>(&self, stream: &Stream, len: usize) -> Result<Buffer<T, K>> {
        match K::CLASS {
            Class::Device => self.alloc(stream, len)?.zeroed_on(stream),
            Class::Pinned | Class::Managed => self.alloc(stream, len),
        }
    }

    /// Queues the zeroing of a new block that the host can borrow.
    fn initialise(&self, block: &mut Block, stream: &Stream) -> Result<()> {
        let (address, size) = (block.address(), block.size());
        block.extent.host = address as usize;
        let reachable = self.is_accessible_from(&stream.device())?;
        if !reachable || stream.context() != &self.context {
            block.extent.flags |= MemoryFlags::CHECK_ACCESS;
        }
        if reachable {
            // SAFETY: the block is new, and allocated in this stream's order.
            stream.call(|driver, stream| unsafe {
                driver.memset_d8_async(address, 0, size, stream)
            })?;
        } else {
            stream.queue_host_function(move || {
                // SAFETY: as above; every later use, the free too, follows the block's pending work.
                unsafe {
                    std::ptr::with_exposed_provenance_mut::<u8>(address as usize)
                        .write_bytes(0, size)
                }
            })?;
        }
        // Record the event now. The host waits for the zeroing before it borrows the block, and an event that
        // was recorded only then would also cover all the work queued in between.
        block.pending = stream.eager_fence().into();
        Ok(())
    }

    /// Says that another library is to free one of the blocks, which the pool must outlast.
    #[cfg(feature = "cudarc")]
    pub(crate) fn expect_foreign_free(&self) {
        self.handle.ending().note_strays();
    }

    /// Notes a block that will never be freed because the context is lost. Other errors need no note: the free
    /// is tried again, or the leaked buffer keeps the pool alive.
    #[cold]
    fn note_failed_free(&self, error: &Error) {
        if error.kind() == ErrorKind::ContextLost {
            self.handle.ending().note_lost_block();
        }
    }

    #[cold]
    fn explain(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::OutOfMemory {
            return error;
        }
        match self.statistics() {
            Ok(now) => error.context(format_args!(
                "a pool with {} bytes used and {} reserved",
                now.used(),
                now.reserved()
            )),
            Err(_) => error,
        }
    }
}

// SAFETY: each block is a fresh allocation in stream order, zeroed if the host can borrow it, and
// its free follows its pending work. The pool is not destroyed until its frees are done.
unsafe impl<K: Kind> Allocator<K> for Pool<K> {
    #[inline]
    fn context(&self) -> &Context {
        &self.context
    }

    #[inline]
    fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        stream.check_same_driver(&self.context, "pool")?;
        if Self::KEEPS_MEMORY {
            self.keep_memory()?;
        }
        let allocated = async_ops::allocate_on(layout, stream, |driver, address, bytes, stream| {
            // SAFETY: `self` keeps the pool alive, and the call writes one address.
            unsafe { driver.mem_alloc_from_pool_async(address, bytes, self.as_raw(), stream) }
        });
        let mut block = allocated.map_err(|error| self.explain(error))?;
        if K::CLASS != Class::Device
            && block.size() != 0
            && let Err(error) = self.initialise(&mut block, stream)
        {
            // SAFETY: only this stream has used the block.
            if unsafe { self.deallocate_on(block, stream) }.is_err() {
                self.handle.ending().note_lost_block();
            }
            return Err(error);
        }
        Ok(block)
    }

    #[inline]
    unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
        let note = |fence| self.handle.ending().note_free(fence);
        // SAFETY: the caller's promise.
        unsafe { async_ops::free_after(&self.context, &block, &pending, note) }
            .inspect_err(|error| self.note_failed_free(error))
    }

    unsafe fn deallocate_on(&self, block: Block, stream: &Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { async_ops::free_on(&block, stream) }
            .inspect_err(|error| self.note_failed_free(error))?;
        self.handle.ending().note_free(stream.lazy_fence());
        Ok(())
    }

    fn try_share(&self) -> Option<Arc<dyn Allocator<K>>> {
        Some(Arc::new(self.clone()))
    }
}
