//! Moving new managed memory to where it will be used.

use super::super::same_kind;
use super::Order;
use crate::memory::{Allocator, Block, Foreign, Kind, Location, Managed, managed};
use crate::{Capabilities, Result, Stream};
use std::{alloc::Layout, sync::Arc};

/// Queues a prefetch of each new managed block on its stream, which spares the first kernel its page faults.
/// Device and pinned memory cannot move, and passes through untouched. So does what is allocated in a
/// capture, which takes no prefetch. If the [prefetch](managed::prefetch) fails, the allocation fails with
/// its error.
///
/// Allocating and freeing otherwise fail and wait as in the inner allocator.
///
/// ```
/// # use cudamem::allocator::adaptor::Prefetching;
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// use cudamem::memory::managed::{self, Attachment, ManagedAllocator};
/// use cudamem::memory::{Buffer, Location, Managed};
///
/// let inner = ManagedAllocator::new(&stream, Attachment::Global)?;
/// let allocator = Prefetching::new(inner, Location::Device(0))?;
/// let buffer = Buffer::<u8, Managed>::new_in(allocator, &stream, 1 << 20)?;
/// stream.synchronize()?;
/// assert_eq!(managed::last_prefetch_location(&buffer)?, Some(Location::Device(0)));
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Prefetching<A>(Arc<State<A>>);

struct State<A> {
    inner: A,
    to: Location,
}

handle!(Prefetching);

impl<A> Prefetching<A> {
    /// Prefetches to `to`. For managed memory it needs [`Capabilities::CONCURRENT_MANAGED_ACCESS`].
    pub fn new<K: Kind>(inner: A, to: impl Into<Location>) -> Result<Self>
    where
        A: Allocator<K>,
    {
        if same_kind::<K, Managed>() {
            inner
                .context()
                .require(Capabilities::CONCURRENT_MANAGED_ACCESS)?;
        }
        let to = to.into();
        Ok(Self(Arc::new(State { inner, to })))
    }

    /// Where the memory is sent.
    pub fn location(&self) -> Location {
        self.0.to
    }
}

impl<A> Prefetching<A> {
    #[track_caller]
    fn obtain<K: Kind>(&self, layout: Layout, on: Order<'_>) -> Result<Block>
    where
        A: Allocator<K>,
    {
        let mut block = on.allocate(self.inner(), layout)?;
        let stream = match on {
            Order::Stream(stream) if same_kind::<K, Managed>() && block.size() != 0 => stream,
            _ => return Ok(block),
        };
        // SAFETY: the block is new managed memory, and `new` checked for concurrent access.
        let borrowed = unsafe {
            Foreign::<u8, Managed>::from_raw(self.context(), block.clone(), block.size())
        };
        let queued = borrowed.and_then(|borrowed| {
            let queued = managed::prefetch(&borrowed, self.location(), stream);
            borrowed.into_pending()?;
            queued
        });
        // The host will wait for the prefetch, and must not wait for later kernels with it.
        let mut pending = block.take_pending();
        pending.push(stream.record().unwrap_or_else(|_| stream.fence()));
        let block = block.with_pending(pending);
        if let Err(error) = queued {
            // SAFETY: only the prefetch may have used the block.
            unsafe { super::give_back(self.inner(), block) };
            return Err(error.context("prefetching a new block"));
        }
        Ok(block)
    }
}

// SAFETY: the blocks are the inner allocator's, and the prefetch joins their pending work.
unsafe impl<K: Kind, A: Allocator<K>> Allocator<K> for Prefetching<A> {
    forwards!();
}
