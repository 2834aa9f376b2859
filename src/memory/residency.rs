//! Memory that can be given back for a while, though its buffers live on.

use crate::track::Gate;
use crate::{Context, Result};

/// Says whether some device memory is there. It is for allocators that give their memory back and keep
/// their addresses, as the sub-allocator's `suspend` does.
///
/// While it is suspended, queueing work on a block that was [marked](super::Block::with_residency) with it
/// gives [`Suspended`](crate::ErrorKind::Suspended), and so does launching a graph that uses one. Keep it
/// for as long as those blocks live. It does not stop the host from borrowing pinned or managed memory.
///
/// ```
/// use cudamem::memory::{Buffer, Residency, device, device::DeviceAllocator};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let residency = Residency::new();
/// let block = device::alloc::<u8>(&stream, 64)?.into_raw()?.with_residency(&residency);
/// // SAFETY: the block is one of that allocator, and nothing else has it.
/// let mut buffer = unsafe { Buffer::<u8>::from_raw(DeviceAllocator::new(&stream)?, block, 64) }?;
/// residency.suspend(stream.context())?;
/// assert!(stream.fill(&mut buffer, 1).is_err());
/// residency.resume();
/// stream.fill(&mut buffer, 1)?;
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Debug)]
pub struct Residency(pub(crate) &'static Gate);

impl Residency {
    /// One that is not suspended.
    pub fn new() -> Self {
        Self(Gate::take())
    }

    /// Refuses new work, and **blocks** until all earlier work on the blocks is complete, as is all other
    /// work of `context`, which must be theirs. Their memory can then be unmapped.
    ///
    /// After an error it is as it was. It gives [`InUse`](crate::ErrorKind::InUse) inside
    /// [`Stream::enqueue`](crate::Stream::enqueue), and [`Capture`](crate::ErrorKind::Capture) while a stream
    /// of the context is being captured.
    pub fn suspend(&self, context: &Context) -> Result<()> {
        self.0.close(context)
    }

    /// Allows work again. Whoever unmapped the memory maps it first.
    pub fn resume(&self) {
        self.0.open();
    }

    /// Whether work is refused.
    #[inline]
    pub fn is_suspended(&self) -> bool {
        self.0.is_closed()
    }
}

impl Default for Residency {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Residency {
    fn drop(&mut self) {
        self.0.give_back();
    }
}
