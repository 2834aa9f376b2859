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
pub struct Foreign<T: Pod, K: Kind = OnDevice> {
    span: Span<T, K>,
}

lends_views!([T: Pod, K: Kind] Foreign<T, K>, T, K, span);
lends_host_slices!([T: Pod, K: super::HostKind] Foreign<T, K>, T);

impl<T: Pod, K: Kind> Foreign<T, K> {
    /// Borrows the first `len` elements of `block`.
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
        // This can only help the wait. If it finds the context lost, others may still be running.
        let _ = context.synchronize_despite_captures();
        pending.wait()
    });
    match waited {
        Err(error) if !is_over(&error) => crate::stream::abort(&error),
        waited => waited,
    }
}
