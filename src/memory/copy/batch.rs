//! Many copies in one driver call, and single copies with hints.

use super::batch_calls::{self, Entry};
use super::shaped::submit_lending;
use super::{Attributes, Description, Destination, Source};
use crate::{Capabilities, Result, Stream};
use bytemuck::Pod;
use std::fmt;

/// Copies of any types and shapes that may run in any order; see [`Stream::copy_batch`].
///
/// ```
/// use cudamem::memory::{copy::Batch, device};
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let (mut ids, mut weights) = (device::alloc(&stream, 2)?, device::alloc(&stream, 1)?);
/// let mut batch = Batch::new();
/// batch.push(&mut ids, &[7_u32, 8])?.push(&mut weights, &[0.5_f32])?;
/// stream.copy_batch(&mut batch)?;
/// assert_eq!(stream.to_vec(&ids)?, [7, 8]);
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// The batch borrows each side, so no copy in it can depend on another:
///
/// ```compile_fail,E0502
/// # use cudamem::memory::{Buffer, copy::Batch};
/// # fn chain(a: &Buffer<u8>, b: &mut Buffer<u8>, c: &mut Buffer<u8>) -> cudamem::Result<()> {
/// let mut batch = Batch::new();
/// batch.push(&mut *b, a)?;
/// batch.push(c, &*b)?;
/// # Ok(()) }
/// ```
#[derive(Default)]
pub struct Batch<'a> {
    entries: Vec<Entry<'a>>,
}

impl<'a> Batch<'a> {
    /// A batch without copies.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a copy between sides of equal size; see [`Source`] for what each can be. The sides are checked
    /// now, with the module's [errors](super#errors).
    pub fn push<T: Pod>(
        &mut self,
        to: impl Into<Destination<'a, T>>,
        from: impl Into<Source<'a, T>>,
    ) -> Result<&mut Self> {
        self.push_with(to, from, Attributes::new())
    }

    /// As [`push`](Self::push), with hints.
    pub fn push_with<T: Pod>(
        &mut self,
        to: impl Into<Destination<'a, T>>,
        from: impl Into<Source<'a, T>>,
        attributes: Attributes,
    ) -> Result<&mut Self> {
        self.entries.extend(Entry::new(
            Description::new(to.into(), from.into())?,
            attributes,
        )?);
        Ok(self)
    }

    /// The number of copies, other than those of nothing.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there is nothing to copy.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("len", &self.len()).finish()
    }
}

impl Stream {
    /// Queues all the copies of `batch`, which can be queued again afterwards.
    ///
    /// That takes one driver call where there are [`Capabilities::BATCHED_COPIES`]. Elsewhere, on
    /// the legacy stream, in a capture, and if an array is paired with a pitch that is not whole
    /// elements, a loop of single copies gives the same result without the hints.
    ///
    /// Plain slices are free again on return. For that, a batch with one **waits** for the stream, as
    /// [`download`](Self::download) does. After an error, some of the copies may still run. See
    /// [`copy`](super#waiting) for waiting and errors.
    #[doc(
        alias = "cuMemcpyBatchAsync",
        alias = "cuMemcpy3DBatchAsync",
        alias = "cudaMemcpyBatchAsync",
        alias = "cudaMemcpy3DBatchAsync"
    )]
    pub fn copy_batch(&self, batch: &mut Batch<'_>) -> Result<()> {
        self.copy_entries(&batch.entries, false)
    }

    /// Queues one copy of any shape, with hints. Without [`Capabilities::ATTRIBUTED_COPIES`] it is
    /// a [batch](Self::copy_batch) of one, and in all other ways it acts as one.
    #[doc(
        alias = "cuMemcpyWithAttributesAsync",
        alias = "cuMemcpy3DWithAttributesAsync"
    )]
    pub fn copy_with<'d, 's, T: Pod>(
        &self,
        to: impl Into<Destination<'d, T>>,
        from: impl Into<Source<'s, T>>,
        attributes: Attributes,
    ) -> Result<()> {
        let entry = Entry::new(Description::new(to.into(), from.into())?, attributes)?;
        let single = self
            .context()
            .capabilities()
            .contains(Capabilities::ATTRIBUTED_COPIES);
        self.copy_entries(entry.as_slice(), single)
    }

    fn copy_entries(&self, entries: &[Entry<'_>], single: bool) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let copies = || entries.iter().map(|entry| &entry.copy);
        let batched = self
            .context()
            .capabilities()
            .contains(Capabilities::BATCHED_COPIES)
            && !self.is_legacy()
            && entries.iter().all(Entry::fits_batch);
        let slices = copies().any(Description::has_slice);
        submit_lending(self, slices, |q| {
            copies().try_for_each(|copy| copy.access(q, false))?;
            let batched = batched && !q.is_captured();
            // SAFETY: the memory is ordered and kept alive by its stamps, and the borrows keep the
            // copies independent. Slices are waited for below.
            let queued = unsafe {
                match entries {
                    [only] if batched && single => batch_calls::one(q, only),
                    _ if batched => batch_calls::all(q, entries),
                    _ => batch_calls::each(q, entries),
                }
            };
            if slices {
                queued.and(q.finish())
            } else {
                queued
            }
        })
    }
}
