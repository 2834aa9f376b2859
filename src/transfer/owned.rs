//! Uploads of a vector that the caller gives up, which never wait.
//!
//! The stream does the staging itself: a host function copies each chunk to a pinned slot, and a copy
//! takes it on from there. The rings cannot serve, as another call may hold them while it waits.

use super::Transfer;
use super::pinned::alloc_pinned;
use super::slices::{bytes_of, check_lengths};
use crate::bytemuck::Pod;
use crate::memory::{Buffer, Kind, Pinned, ViewMut};
use crate::{Rejected, Result, Stream};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const LEAST_SLOT_BYTES: usize = 64 << 10;
const USUAL_CHUNK_BYTES: usize = 4 << 20;
/// The driver blocks a caller that has about a thousand operations queued, and a chunk takes four.
const MOST_CHUNKS: usize = 32;

type Slot = Buffer<u8, Pinned>;

/// The slots that no call is using, though streams still may be. Freeing one would wait.
#[derive(Default)]
pub(super) struct Slots(Mutex<Vec<Slot>>);

impl Slots {
    fn list(&self) -> MutexGuard<'_, Vec<Slot>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A slot of at least `bytes` that makes `stream` wait for no other.
    fn take(&self, stream: &Stream, bytes: usize) -> Result<Slot> {
        let pending = |slot: &Slot| slot.pending().ok().filter(|_| slot.len() >= bytes);
        let take_ready = || {
            let mut list = self.list();
            let is_ready = |slot| pending(slot).is_some_and(|it| it.ready_on(stream));
            list.iter()
                .position(is_ready)
                .map(|at| list.swap_remove(at))
        };
        let slot = take_ready().or_else(|| {
            let busy = Vec::from_iter(self.list().iter().filter_map(pending));
            (busy.iter().any(|it| it.is_done().unwrap_or(false))).then(take_ready)?
        });
        let len = bytes.next_power_of_two().max(LEAST_SLOT_BYTES);
        slot.map_or_else(|| alloc_pinned(stream, len), Ok)
    }
}

impl Transfer {
    /// Queues a copy of `from` to a view of equal length, and returns **without waiting** for the
    /// stream, however much work that has. The vector is dropped once it has been read.
    ///
    /// One thread stages the bytes, so [`upload`](Self::upload) is faster where waiting is acceptable.
    /// This keeps pinned memory of its own, beside [`staging_bytes`](Self::staging_bytes): for each
    /// stream with such an upload queued, up to 8 MiB, or an eighth of a vector above 128 MiB.
    ///
    /// An error gives the elements back; some of them may have been queued.
    ///
    /// ```
    /// # use cudamem::{Driver, memory::device, transfer::Transfer};
    /// # let gpu = Driver::from_env()?.device(0)?;
    /// # let (stream, transfer) = (gpu.stream()?, Transfer::new(&gpu)?);
    /// let mut tokens = device::alloc::<u32>(&gpu, 3)?;
    /// transfer.upload_vec(&stream, &mut tokens, vec![7, 8, 9])?;
    /// assert_eq!(stream.to_vec(&tokens)?, [7, 8, 9]);
    /// # Ok::<(), cudamem::Error>(())
    /// ```
    pub fn upload_vec<'a, T: Pod + Send + Sync, K: Kind>(
        &self,
        stream: &Stream,
        to: impl Into<ViewMut<'a, T, K>>,
        from: Vec<T>,
    ) -> Result<(), Rejected<Vec<T>>> {
        let from = Arc::new(from);
        (self.queue_chunks(stream, to.into(), &from))
            .map_err(|error| Rejected::new(Arc::unwrap_or_clone(from), error))
    }

    fn queue_chunks<T: Pod + Send + Sync, K: Kind>(
        &self,
        stream: &Stream,
        to: ViewMut<'_, T, K>,
        from: &Arc<Vec<T>>,
    ) -> Result<()> {
        check_lengths(to.len(), from.len())?;
        self.router.check_context(stream)?;
        let bytes = to.size_bytes();
        if bytes == 0 {
            return Ok(());
        }
        stream.check_usable()?;
        let chunk_bytes = bytes.min(USUAL_CHUNK_BYTES.max(bytes.div_ceil(MOST_CHUNKS)));
        let chunks = to.into_bytes().chunks(chunk_bytes)?;
        let mut slot = self.slots.take(stream, chunk_bytes)?;
        let queued = (0..)
            .step_by(chunk_bytes)
            .zip(chunks)
            .try_for_each(|(start, to)| {
                let len = to.len();
                stage(stream, slot.slice_mut(..len), from, start..start + len)?;
                stream.copy(to, slot.slice(..len))
            });
        self.slots.list().push(slot);
        queued
    }
}

/// Copies some bytes of `from` to a slot: now if that is idle, and otherwise in the stream's order.
fn stage<T: Pod + Send + Sync>(
    stream: &Stream,
    mut slot: ViewMut<'_, u8, Pinned>,
    from: &Arc<Vec<T>>,
    range: Range<usize>,
) -> Result<()> {
    if range.start == 0
        && let Some(idle) = slot.reborrow().try_write()?
    {
        idle.copy_from_slice(&bytes_of(from)[range]);
        return Ok(());
    }
    let (from, host) = (from.clone(), slot.as_host_ptr().expose_provenance());
    stream.enqueue(|q| {
        q.write(slot)?;
        stream.host_function(move || {
            let (bytes, to) = (
                &bytes_of(&from)[range],
                std::ptr::with_exposed_provenance_mut(host),
            );
            // SAFETY: the slot is that long, and this runs in the order of the write declared above.
            unsafe { bytes.as_ptr().copy_to_nonoverlapping(to, bytes.len()) };
        })
    })
}
