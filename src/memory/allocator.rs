//! The trait through which buffers get and return their memory.

use super::{Block, Kind, OnDevice};
use crate::{Context, Pending, Result, Stream};
use std::{alloc::Layout, sync::Arc};

/// A source of memory of kind `K`, for [`Buffer::new_in`](super::Buffer::new_in).
///
/// The driver's own are [`DeviceAllocator`](super::device::DeviceAllocator),
/// [`AsyncAllocator`](super::async_ops::AsyncAllocator), [`Pool`](super::pool::Pool),
/// [`PinnedAllocator`](super::pinned::PinnedAllocator) and
/// [`ManagedAllocator`](super::managed::ManagedAllocator).
///
/// # Safety
///
/// - A block is at least as large and as aligned as its layout, on the host and on the device. It
///   is memory of kind `K` that [`context`](Self::context) can reach, and overlaps no live block.
/// - It stays valid until it is deallocated and that call's pending work is complete, or the
///   allocator is dropped; dropping the allocator must not free memory that work may still use.
/// - Its [`pending`](Block::pending) covers all earlier use of the memory, and work queued on the
///   allocating stream runs after that work without a further wait.
/// - Pinned and managed blocks hold initialised bytes once that work is complete.
/// - On a device without concurrent managed access, a managed block is a whole allocation.
pub unsafe trait Allocator<K: Kind = OnDevice>: Send + Sync + 'static {
    /// The context that the memory belongs to; always the same one.
    fn context(&self) -> &Context;

    /// Gets memory for use on `stream`. A layout of size 0 gives a block of size 0.
    ///
    /// In every implementation, [`Location::caller`](std::panic::Location::caller) is the call site
    /// that asked for the buffer; a panic names that site too.
    #[track_caller]
    fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block>;

    /// Takes a block back, to be reused once `pending` is complete. After an error the block is
    /// still the caller's.
    ///
    /// # Safety
    ///
    /// `block` must be as this allocator gave it, apart from its pending work, and not yet
    /// deallocated. `pending` must cover every use of it, and the work that it came with.
    unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()>;

    /// Takes a block back in the order of `stream`.
    ///
    /// # Safety
    ///
    /// As for [`deallocate`](Self::deallocate), with the work queued on `stream` so far as `pending`.
    #[inline]
    unsafe fn deallocate_on(&self, block: Block, stream: &Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.deallocate(block, stream.fence().into()) }
    }

    /// Another handle to this allocator, from which [`Buffer::try_clone`](super::Buffer::try_clone)
    /// allocates. By default there is none; one that is cheap to clone gives `Arc::new(self.clone())`.
    fn try_share(&self) -> Option<Arc<dyn Allocator<K>>> {
        None
    }
}

macro_rules! forwards {
    ($($pointer:ty: |$this:ident| $share:expr;)*) => {$(
        // SAFETY: every call goes to one allocator, which the pointer keeps alive.
        unsafe impl<K: Kind, A: Allocator<K> + ?Sized> Allocator<K> for $pointer {
            #[inline]
            fn context(&self) -> &Context {
                (**self).context()
            }

            #[inline(always)]
            fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
                (**self).allocate(layout, stream)
            }

            #[inline(always)]
            unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
                // SAFETY: the caller's promise.
                unsafe { (**self).deallocate(block, pending) }
            }

            #[inline]
            unsafe fn deallocate_on(&self, block: Block, stream: &Stream) -> Result<()> {
                // SAFETY: the caller's promise.
                unsafe { (**self).deallocate_on(block, stream) }
            }

            fn try_share(&self) -> Option<Arc<dyn Allocator<K>>> {
                let $this = self;
                $share
            }
        }
    )*};
}

forwards! {
    Arc<A>: |this| Some(Arc::new(this.clone()));
    Box<A>: |this| (**this).try_share();
    &'static A: |this| Some(Arc::new(*this));
}

/// The `deallocate` of memory whose free is not stream-ordered: waits on the host, then frees.
pub(crate) fn free_after(
    context: &Context,
    block: &Block,
    pending: &Pending,
    free: impl FnOnce(&crate::Driver) -> Result<()>,
) -> Result<()> {
    if block.size() == 0 {
        return Ok(());
    }
    context.driver().check_usable()?;
    pending.wait()?;
    context.call(free)
}
