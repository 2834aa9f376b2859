//! Ranges of addresses, resolved to the memory behind them.

use crate::sim::prelude::*;
use smallvec::{SmallVec, smallvec};

/// Only this many rows at each end of a pitched region are checked for races, so that a tall one stays
/// cheap.
const TRACKED_ROWS: usize = 512;

/// Bytes of one allocation.
#[derive(Clone)]
pub(crate) struct Span {
    pub allocation: Arc<Allocation>,
    pub offset: usize,
    pub bytes: usize,
}

impl Span {
    pub fn address(&self) -> u64 {
        self.allocation.address + self.offset as u64
    }

    /// Its part of the backing.
    pub fn extent(&self) -> Range<usize> {
        let start = self.allocation.offset + self.offset;
        start..start + self.bytes
    }

    pub fn readable(&self) -> *mut u8 {
        self.allocation.backing.readable(self.extent())
    }

    pub fn writable(&self) -> *mut u8 {
        self.allocation.backing.writable(self.extent())
    }
}

#[derive(Clone)]
pub(crate) struct Access {
    pub span: Span,
    pub writes: bool,
}

/// Rows of `width` bytes that start `pitch` bytes apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows {
    pub width: usize,
    pub pitch: usize,
    pub count: usize,
}

impl Rows {
    /// From the first byte to the last.
    pub fn bytes(self) -> Outcome<usize> {
        let last = self.count.saturating_sub(1).checked_mul(self.pitch);
        last.and_then(|last| last.checked_add(self.width))
            .ok_or(CUDA_ERROR_INVALID_VALUE)
    }

    pub fn row(self, index: usize) -> Range<usize> {
        index * self.pitch..index * self.pitch + self.width
    }
}

/// Consecutive addresses. It keeps their memory mapped, even once that is freed.
#[derive(Clone)]
pub(crate) struct Region {
    pub spans: SmallVec<[Span; 1]>,
}

impl Region {
    /// `None` unless `find` knows every byte, in one allocation or one reservation.
    pub fn resolve<'a>(
        address: u64,
        bytes: usize,
        find: impl Fn(u64) -> Option<&'a Arc<Allocation>>,
    ) -> Option<Self> {
        let end = address.checked_add(bytes as u64)?;
        let mut allocation = find(address)?;
        let (mut spans, mut cursor) = (SmallVec::new(), address);
        loop {
            let stop = end.min(allocation.end());
            let (offset, bytes) = (
                (cursor - allocation.address) as usize,
                (stop - cursor) as usize,
            );
            spans.push(Span {
                allocation: allocation.clone(),
                offset,
                bytes,
            });
            if stop == end {
                return Some(Self { spans });
            }
            let reservation = allocation.reservation?;
            allocation = find(stop).filter(|next| next.reservation == Some(reservation))?;
            cursor = stop;
        }
    }

    pub fn whole(allocation: Arc<Allocation>) -> Self {
        let bytes = allocation.bytes;
        Self {
            spans: smallvec![Span {
                allocation,
                offset: 0,
                bytes
            }],
        }
    }

    /// A buffer of the driver's own, to stand in for pageable memory.
    pub fn staging(bytes: usize) -> Outcome<Self> {
        let mut buffer = Vec::<u8>::new();
        buffer
            .try_reserve_exact(bytes)
            .map_err(|_| CUDA_ERROR_OUT_OF_MEMORY)?;
        let address = buffer.as_mut_ptr().expose_provenance() as u64;
        // SAFETY: the vector has that capacity, which is only ever copied to and from.
        let backing = unsafe { Backing::foreign(address, bytes, buffer) };
        Ok(Self::whole(Arc::new(Allocation::new(
            0,
            Kind::Staging,
            (backing, 0),
            bytes,
        ))))
    }

    /// The same addresses, if they were unmapped and have been mapped again; otherwise as it is.
    pub fn remapped(&self, state: &State) -> Self {
        let is_unmapped =
            |span: &Span| span.allocation.reservation.is_some() && span.allocation.status().freed;
        let resolve = || {
            Self::resolve(self.spans[0].address(), self.bytes(), |at| {
                state.memory.find(at)
            })
        };
        let remapped = self.spans.iter().any(is_unmapped).then(resolve);
        remapped.flatten().unwrap_or_else(|| self.clone())
    }

    /// The allocation in which it starts.
    pub fn allocation(&self) -> &Arc<Allocation> {
        &self.spans[0].allocation
    }

    pub fn bytes(&self) -> usize {
        self.spans.iter().map(|span| span.bytes).sum()
    }

    /// The part at these offsets from its start.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let (mut spans, mut start) = (SmallVec::new(), 0);
        for span in &self.spans {
            let (from, to) = (range.start.max(start), range.end.min(start + span.bytes));
            if from < to {
                spans.push(Span {
                    allocation: span.allocation.clone(),
                    offset: span.offset + (from - start),
                    bytes: to - from,
                });
            }
            start += span.bytes;
        }
        Self { spans }
    }

    pub fn accesses(&self, writes: bool) -> Vec<Access> {
        self.spans
            .iter()
            .map(|span| Access {
                span: span.clone(),
                writes,
            })
            .collect()
    }

    pub fn row_accesses(&self, rows: Rows, writes: bool) -> Vec<Access> {
        let head = rows.count.min(TRACKED_ROWS);
        let tail = rows.count.saturating_sub(TRACKED_ROWS).max(head);
        let tracked = (0..head).chain(tail..rows.count);
        tracked
            .flat_map(|index| self.slice(rows.row(index)).accesses(writes))
            .collect()
    }

    /// # Safety
    ///
    /// `destination` must be writable for the region's length.
    pub unsafe fn read_into(&self, mut destination: *mut u8) {
        for span in &self.spans {
            // SAFETY: the span is in bounds, and the caller vouches for the other side.
            unsafe { destination.copy_from(span.readable(), span.bytes) };
            destination = destination.wrapping_add(span.bytes);
        }
    }

    /// # Safety
    ///
    /// `source` must be readable for the region's length.
    pub unsafe fn write_from(&self, mut source: *const u8) {
        for span in &self.spans {
            // SAFETY: the span is in bounds, and the caller vouches for the other side.
            unsafe { span.writable().copy_from(source, span.bytes) };
            source = source.wrapping_add(span.bytes);
        }
    }

    /// Copies as much of `source` as fits. The two may overlap.
    pub fn copy_from(&self, source: &Region) {
        let mut start = 0;
        for span in &source.spans {
            // SAFETY: the slice is no longer than the span, which is in bounds.
            unsafe {
                self.slice(start..start + span.bytes)
                    .write_from(span.readable())
            };
            start += span.bytes;
        }
    }
}

impl State {
    /// Resolves a range given to a driver call; `user` names the operation in a report.
    pub fn region(&mut self, address: u64, bytes: usize, user: &str) -> Outcome<Region> {
        if self.memory.find(address).is_none() {
            return Err(self.missing_memory(address, user));
        }
        Region::resolve(address, bytes, |address| self.memory.find(address))
            .ok_or(CUDA_ERROR_INVALID_VALUE)
    }
}
