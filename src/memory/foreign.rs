//! Memory that another library owns.

use super::block::layout_of;
use super::{Block, Kind, OnDevice, Span, lends_host_slices, lends_views};
use crate::driver::retry;
use crate::error::attempt;
use crate::track::{Backing, MemoryFlags, RecordRef};
use crate::{Context, Error, ErrorKind, Pending, Rejected, Result};
use bytemuck::Pod;

/// Lends views of memory that something else owns and frees.
///
/// Dropping it **blocks** until the work queued through it is complete, so that the owner may then
/// free the memory. [`into_pending`](Self::into_pending) ends the borrow without blocking.
///
/// If that wait fails and the context is not known to be lost, the process aborts. A graph or texture cannot
/// keep borrowed memory, and gives [`InvalidArgument`](ErrorKind::InvalidArgument).
///
/// ```
/// use cudamem::memory::{Block, Foreign, device};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let theirs = device::alloc::<u32>(&stream, 4)?; // stands for another library's memory
/// let block = Block::new(theirs.as_raw(), theirs.size_bytes());
/// // SAFETY: the memory has no earlier work, and outlives the borrow, during which nothing else uses it.
/// let mut borrowed = unsafe { Foreign::<u32>::from_raw(stream.context(), block, 4) }?;
/// stream.fill(&mut borrowed, 7)?;
/// drop(borrowed); // waits for the fill
/// assert_eq!(stream.to_vec(&theirs)?, [7; 4]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Foreign<T: Pod, K: Kind = OnDevice> {
    span: Span<T, K>,
}

lends_views!([T: Pod, K: Kind] Foreign<T, K>, T, K, span);
lends_host_slices!([T: Pod, K: super::HostKind] Foreign<T, K>, T);

impl<T: Pod, K: Kind> Foreign<T, K> {
    /// Borrows the first `len` elements of `block`.
    ///
    /// It gives [`OutOfBounds`](ErrorKind::OutOfBounds) if the block is too small,
    /// [`Misaligned`](ErrorKind::Misaligned) if its address does not suit `T`, and
    /// [`Overflow`](ErrorKind::Overflow) if `len` is beyond any block.
    ///
    /// # Safety
    ///
    /// - `block` must be memory of kind `K` that `context` can reach, initialised if the host can
    ///   borrow it, and its pending work must cover all earlier use.
    /// - Until the borrow ends, the memory must stay valid, and nothing else may write it, or read
    ///   it while this writes. It must not end inside a host function, which cannot wait.
    /// - Without concurrent managed access, only device and pinned memory can be borrowed.
    pub unsafe fn from_raw(context: &Context, block: Block, len: usize) -> Result<Self> {
        block.check_holds(layout_of::<T>(len)?)?;
        let mut extent = block.extent_as::<K>();
        extent.flags |= MemoryFlags::SCOPED;
        // SAFETY: the caller's promise, and the check above.
        let span = unsafe {
            Span::new(
                RecordRef::new(extent, block.pending(), Loan(context.clone())),
                0,
                len,
            )
        };
        Ok(Self { span })
    }

    /// Ends the borrow, and returns the work that must be complete before the memory's next use.
    pub fn into_pending(self) -> Result<Pending, Rejected<Self>> {
        // SAFETY: `self` is dropped on success.
        attempt(self, |foreign| unsafe { foreign.span.memory.disown() })
    }
}

struct Loan(Context);

impl Backing for Loan {
    fn context(&self) -> &Context {
        &self.0
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        end_borrow(&self.0, &pending)
    }

    fn reuses_memory(&self) -> bool {
        true
    }
}

/// Waits for work on memory that cannot be leaked, because it is not ours; aborts if that fails.
pub(crate) fn end_borrow(context: &Context, pending: &Pending) -> Result<()> {
    let is_over = |error: &Error| error.kind() == ErrorKind::ContextLost;
    let waited = retry(|| pending.wait()).or_else(|error| {
        if is_over(&error) {
            return Err(error);
        }
        // Waiting for the whole context may let the last try succeed. Its own error is ignored: even if this
        // context is lost, `pending` may have work that is still running in another.
        let _ = context.synchronize_despite_captures();
        pending.wait()
    });
    match waited {
        Err(error) if !is_over(&error) => crate::stream::abort(&error),
        waited => waited,
    }
}
