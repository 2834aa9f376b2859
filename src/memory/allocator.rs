//! The trait through which buffers get and return their memory.

use super::{Block, Kind, OnDevice};
use crate::stream::Capturing;
use crate::{Context, Error, ErrorKind, Pending, Result, Stream};
use std::{alloc::Layout, sync::Arc};

/// A source of memory of kind `K`, for [`Buffer::new_in`](super::Buffer::new_in).
///
/// The driver's own are [`DeviceAllocator`](super::device::DeviceAllocator),
/// [`AsyncAllocator`](super::async_ops::AsyncAllocator), [`Pool`](super::pool::Pool),
/// [`PinnedAllocator`](super::pinned::PinnedAllocator) and
/// [`ManagedAllocator`](super::managed::ManagedAllocator).
///
/// With the `allocator` feature, `cudamem::allocator` has faster ones and adaptors. Implement the trait to
/// write your own. This one counts the bytes that are in use:
///
/// ```
/// use cudamem::memory::{Allocator, Block, Buffer, device::DeviceAllocator};
/// use cudamem::{Context, Pending, Result, Stream};
/// use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
/// use std::{alloc::Layout, sync::Arc};
///
/// struct Counting(DeviceAllocator, AtomicUsize);
///
/// // SAFETY: every block is the inner allocator's, unchanged.
/// unsafe impl Allocator for Counting {
///     fn context(&self) -> &Context {
///         self.0.context()
///     }
///
///     fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
///         let block = self.0.allocate(layout, stream)?;
///         self.1.fetch_add(block.size(), Relaxed);
///         Ok(block)
///     }
///
///     unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
///         let size = block.size();
///         // SAFETY: the caller's promise.
///         unsafe { self.0.deallocate(block, pending) }?;
///         self.1.fetch_sub(size, Relaxed);
///         Ok(())
///     }
/// }
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let counting = Arc::new(Counting(DeviceAllocator::new(&stream)?, AtomicUsize::new(0)));
/// let buffer = Buffer::<f32>::new_in(counting.clone(), &stream, 256)?;
/// assert_eq!(counting.1.load(Relaxed), 1024);
/// drop(buffer);
/// assert_eq!(counting.1.load(Relaxed), 0);
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Waiting
///
/// Each allocator chooses, and says so. One that cannot free in stream order [waits](Pending::wait) for the
/// pending work in [`deallocate`](Self::deallocate), and so blocks the drop of its buffers.
///
/// # Errors
///
/// An allocator that has no room gives [`OutOfMemory`](ErrorKind::OutOfMemory). Make errors of your own with
/// [`Error::new`]. If `deallocate` fails while a buffer is dropped, it may be called again for that block; if
/// it keeps failing, the error is logged and the block leaks.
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
/// - A block of [`allocate_in_capture`](Self::allocate_in_capture) stays valid after it is
///   deallocated, and only captures of the same pool get its bytes, until that pool has
///   [ended](super::graph::PoolEvent::Ends) and its work is complete. Such a block needs concurrent
///   managed access to be managed. In a foreign capture, all earlier use outside the pool is complete.
pub unsafe trait Allocator<K: Kind = OnDevice>: Send + Sync + 'static {
    /// The context that the memory belongs to; always the same one.
    fn context(&self) -> &Context;

    /// Gets memory for use on `stream`. A layout of size 0 gives a block of size 0.
    ///
    /// In every implementation, [`Location::caller`](std::panic::Location::caller) is the call site
    /// that asked for the buffer; a panic names that site too.
    #[track_caller]
    fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block>;

    /// Gets memory for a graph, which uses it at each launch. By default it refuses, with
    /// [`Capture`](ErrorKind::Capture); an allocator that wraps another opts in by passing the call on.
    ///
    /// The block goes back through [`deallocate`](Self::deallocate), often while the capture goes on. It can
    /// then be given again where its pending work is [`ready_on`](Pending::ready_on) the capture's stream, and to
    /// any later capture of the pool. The graph's launches wait for pending work that it comes with.
    #[track_caller]
    fn allocate_in_capture(&self, layout: Layout, capture: &Capturing<'_>) -> Result<Block> {
        let _ = (layout, capture);
        let name = std::any::type_name::<Self>();
        Err(Error::new(
            ErrorKind::Capture,
            format_args!(
                "`{name}` cannot allocate in a capture; allocate before it, or use an allocator \
                 with graph pools, such as `SubAllocator`"
            ),
        ))
    }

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

            fn allocate_in_capture(&self, layout: Layout, capture: &Capturing<'_>) -> Result<Block> {
                (**self).allocate_in_capture(layout, capture)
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
