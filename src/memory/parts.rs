//! Cutting one allocation into buffers that are owned apart.

use super::block::layout_of;
use super::view::{check_alignment, resolve};
use super::{Buffer, Kind, OnDevice};
use crate::error::attempt;
use crate::track::Cutter;
use crate::{Error, Rejected, Result};
use bytemuck::Pod;
use rangemap::RangeSet;
use std::{fmt, marker::PhantomData, ops::Range};

/// A buffer's bytes, from which typed buffers are taken; see [`Buffer::into_parts`].
///
/// Each part is an ordinary [`Buffer`], with its own order of work. The allocation is freed once this
/// and all the parts are dropped, after the work of all of them. Only that last drop can
/// [wait](Buffer#waiting).
///
/// ```
/// # use cudamem::{Driver, memory::device};
/// # let stream = Driver::from_env()?.device(0)?.stream()?;
/// let mut parts = device::alloc::<u8>(&stream, 1024)?.into_parts()?;
/// let mut weights = parts.take::<f32>(0, 128)?;
/// let mut indices = parts.take::<u16>(512, 256)?;
/// drop(parts);
/// stream.fill(&mut weights, 0.5)?;
/// assert_eq!(stream.get(&weights, 127)?, 0.5);
/// std::thread::spawn(move || stream.fill(&mut indices, 7)).join().unwrap()?;
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Parts<K: Kind = OnDevice> {
    cutter: Cutter,
    bytes: usize,
    taken: RangeSet<usize>,
    kind: PhantomData<K>,
}

impl<K: Kind> Parts<K> {
    /// Takes `len` elements that start `offset` **bytes** into the buffer. It does not wait.
    ///
    /// It gives [`OutOfBounds`](crate::ErrorKind::OutOfBounds) or
    /// [`Misaligned`](crate::ErrorKind::Misaligned) if they do not fit there, and
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if any of the bytes were taken before.
    pub fn take<T: Pod>(&mut self, offset: usize, len: usize) -> Result<Buffer<T, K>> {
        let end = offset.saturating_add(layout_of::<T>(len)?.size());
        let range = resolve(offset..end, self.bytes)?;
        let memory = self.cutter.memory();
        memory.context().driver().process().check()?;
        if !range.is_empty() {
            let [device, host] = [memory.extent().address as usize, memory.extent().host];
            let host = if host == 0 { 0 } else { host + offset };
            check_alignment((device + offset) as u64, host, align_of::<T>())?;
            if let Some(taken) = self.taken.overlapping(&range).next() {
                return Err(Error::invalid(format_args!(
                    "bytes {range:?} overlap bytes {taken:?}, which are taken already; parts must be apart"
                )));
            }
            self.taken.insert(range.clone());
        }
        // SAFETY: the range is in bounds, aligned, and apart from those that were taken before.
        Ok(unsafe { Buffer::over(self.cutter.cut(range), len) })
    }

    /// The size of the whole buffer in bytes.
    pub fn size_bytes(&self) -> usize {
        self.bytes
    }
}

impl<K: Kind> fmt::Debug for Parts<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parts")
            .field("bytes", &self.bytes)
            .field("taken", &self.taken)
            .finish()
    }
}

impl<T: Pod, K: Kind> Buffer<T, K> {
    /// Gives the buffer up, to be cut into buffers of any types at any offsets. Nothing is copied.
    ///
    /// Like all cutting, it gives [`InUse`](crate::ErrorKind::InUse) while a graph or texture
    /// [holds](Self::is_held) the memory, and [`Unsupported`](crate::ErrorKind::Unsupported) for managed
    /// memory without concurrent access. It waits only to zero elements that were discarded.
    pub fn into_parts(self) -> Result<Parts<K>, Rejected<Self>> {
        attempt(self, |buffer| {
            Ok(Parts {
                cutter: Cutter::new(&mut buffer.span.memory)?,
                bytes: buffer.size_bytes(),
                taken: RangeSet::new(),
                kind: PhantomData,
            })
        })
    }

    /// Keeps the elements before `index`, and returns the rest as a buffer of their own.
    ///
    /// An index beyond the length gives [`OutOfBounds`](crate::ErrorKind::OutOfBounds). Otherwise it fails and
    /// waits as [`into_parts`](Self::into_parts) does.
    pub fn split_off(&mut self, index: usize) -> Result<Self> {
        let tail = resolve(index.., self.len())?;
        let cutter = Cutter::new(&mut self.span.memory)?;
        // SAFETY: the two ranges divide the buffer, which is replaced.
        let [head, tail] = [0..index, tail].map(|range| unsafe { Self::cut(&cutter, range) });
        *self = head;
        Ok(tail)
    }

    /// Cuts the buffer into buffers of `len` elements each, of which the last may be shorter.
    ///
    /// A `len` of 0 gives [`InvalidArgument`](crate::ErrorKind::InvalidArgument). Otherwise it fails and waits
    /// as [`into_parts`](Self::into_parts) does.
    pub fn into_chunks(self, len: usize) -> Result<Vec<Self>, Rejected<Self>> {
        attempt(self, |buffer| {
            let count = buffer.view().chunks(len)?.len();
            let mut chunks = Vec::new();
            chunks.try_reserve_exact(count).map_err(|_| {
                Error::invalid(format_args!(
                    "{count} chunks are too many; pass a greater length"
                ))
            })?;
            let (cutter, end) = (Cutter::new(&mut buffer.span.memory)?, buffer.len());
            let ranges = (0..end)
                .step_by(len)
                .map(|at| at..end.min(at.saturating_add(len)));
            // SAFETY: the ranges divide the buffer, which is dropped.
            chunks.extend(ranges.map(|range| unsafe { Self::cut(&cutter, range) }));
            Ok(chunks)
        })
    }

    /// # Safety
    ///
    /// `range` must be elements of the buffer that `cutter` has, and overlap no other part.
    unsafe fn cut(cutter: &Cutter, range: Range<usize>) -> Self {
        let bytes = range.start * size_of::<T>()..range.end * size_of::<T>();
        // SAFETY: the caller's promise; whole elements are aligned.
        unsafe { Self::over(cutter.cut(bytes), range.len()) }
    }
}
