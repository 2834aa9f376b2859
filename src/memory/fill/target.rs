//! The driver calls of one fill. The driver refuses a fill that passes from one mapping of host
//! memory into the next, so those are cut at each such seam.

use super::word::Word;
use crate::memory::Kind;
use crate::memory::kind::Class;
use crate::track::Region;
use crate::{Enqueue, Result};

pub(super) struct Target<'q, 'a> {
    pub(super) q: &'q Enqueue<'a>,
    /// In ascending order.
    seams: Vec<u64>,
}

impl<'q, 'a> Target<'q, 'a> {
    #[inline]
    pub(super) fn new<K: Kind>(q: &'q Enqueue<'a>, region: Region<'_>) -> Self {
        let seams = match K::CLASS {
            Class::Pinned => region.memory.seams(),
            Class::Device | Class::Managed => Vec::new(),
        };
        Self { q, seams }
    }

    /// The bytes from `address` to the next seam.
    #[inline]
    fn room(&self, address: u64) -> usize {
        let next = self.seams.partition_point(|&seam| seam <= address);
        (self.seams.get(next)).map_or(usize::MAX, |seam| (seam - address) as usize)
    }

    /// # Safety
    ///
    /// As for [`Word::fill`], on the stream.
    #[inline]
    pub(super) unsafe fn line(
        &self,
        word: Word,
        mut address: u64,
        mut bytes: usize,
        queued: bool,
    ) -> Result<()> {
        while bytes > 0 {
            let part = bytes.min(self.room(address));
            // SAFETY: the caller's promise; seams are aligned for any word.
            self.q.call(|driver, stream| unsafe {
                word.fill(driver, address, part, queued.then_some(stream))
            })?;
            (address, bytes) = (address + part as u64, bytes - part);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Word::fill_rows`], on the stream. The pitch must not be 0.
    pub(super) unsafe fn rows(
        &self,
        word: Word,
        address: u64,
        (width, height, pitch): (usize, usize, usize),
        queued: bool,
    ) -> Result<()> {
        let mut done = 0;
        while done < height {
            let start = address + (done * pitch) as u64;
            let Some(spare) = self.room(start).checked_sub(width) else {
                // SAFETY: this is one of the rows.
                unsafe { self.line(word, start, width, queued) }?;
                done += 1;
                continue;
            };
            let count = (spare / pitch + 1).min(height - done);
            // SAFETY: these are some of the rows.
            self.q.call(|driver, stream| unsafe {
                word.fill_rows(
                    driver,
                    start,
                    (width, count, pitch),
                    queued.then_some(stream),
                )
            })?;
            done += count;
        }
        Ok(())
    }
}
