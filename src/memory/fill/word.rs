//! The driver fills with words of 1, 2 or 4 bytes; this expresses any value in them.

use crate::sys::{CUdeviceptr, CUstream};
use crate::{Driver, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Word {
    U8(u8),
    U16(u16),
    U32(u32),
}

impl Word {
    /// The widest word that can tile `value` at addresses that are multiples of `alignment`.
    #[inline]
    fn size_for(value: &[u8], alignment: u64) -> usize {
        1 << (value.len() as u64 | alignment).trailing_zeros().min(2)
    }

    #[inline]
    fn new(bytes: &[u8]) -> Self {
        match *bytes {
            [a, b, c, d] => Self::U32(u32::from_ne_bytes([a, b, c, d])),
            [a, b] => Self::U16(u16::from_ne_bytes([a, b])),
            _ => Self::U8(bytes[0]),
        }
    }

    /// The words of a non-empty `value`, each with its offset. `addresses` is the bitwise or of
    /// every address and pitch at which the value will be placed.
    #[inline]
    pub(crate) fn split(value: &[u8], addresses: u64) -> impl Iterator<Item = (u64, Self)> {
        let size = Self::size_for(value, addresses);
        (0..)
            .step_by(size)
            .zip(value.chunks_exact(size).map(Self::new))
    }

    /// The one word that a non-empty `value` repeats, if there is one.
    #[inline]
    pub(crate) fn repeated_in(value: &[u8], addresses: u64) -> Option<Self> {
        let first = &value[..Self::size_for(value, addresses)];
        value
            .chunks_exact(first.len())
            .all(|word| word == first)
            .then(|| Self::new(first))
    }

    #[inline]
    pub(crate) fn size(self) -> usize {
        match self {
            Self::U8(_) => 1,
            Self::U16(_) => 2,
            Self::U32(_) => 4,
        }
    }

    /// Fills `bytes` bytes, on `stream` or else by the synchronous call.
    ///
    /// # Safety
    ///
    /// The range must be aligned for the word, and be the caller's to write in that stream's order.
    #[inline(always)]
    pub(crate) unsafe fn fill(
        self,
        driver: &Driver,
        at: CUdeviceptr,
        bytes: usize,
        stream: Option<CUstream>,
    ) -> Result<()> {
        let count = bytes / self.size();
        // SAFETY: the caller's promise.
        unsafe {
            match (self, stream) {
                (Self::U8(word), Some(stream)) => driver.memset_d8_async(at, word, count, stream),
                (Self::U16(word), Some(stream)) => driver.memset_d16_async(at, word, count, stream),
                (Self::U32(word), Some(stream)) => driver.memset_d32_async(at, word, count, stream),
                (Self::U8(word), None) => driver.memset_d8(at, word, count),
                (Self::U16(word), None) => driver.memset_d16(at, word, count),
                (Self::U32(word), None) => driver.memset_d32(at, word, count),
            }
        }
    }

    /// Fills `height` rows of `bytes` bytes that are `pitch` apart; otherwise as [`fill`](Self::fill).
    ///
    /// # Safety
    ///
    /// As for [`fill`](Self::fill), for each row.
    pub(crate) unsafe fn fill_rows(
        self,
        driver: &Driver,
        at: CUdeviceptr,
        (bytes, height, pitch): (usize, usize, usize),
        stream: Option<CUstream>,
    ) -> Result<()> {
        let width = bytes / self.size();
        // SAFETY: the caller's promise.
        unsafe {
            match (self, stream) {
                (Self::U8(word), Some(stream)) => {
                    driver.memset_d2d8_async(at, pitch, word, width, height, stream)
                }
                (Self::U16(word), Some(stream)) => {
                    driver.memset_d2d16_async(at, pitch, word, width, height, stream)
                }
                (Self::U32(word), Some(stream)) => {
                    driver.memset_d2d32_async(at, pitch, word, width, height, stream)
                }
                (Self::U8(word), None) => driver.memset_d2d8(at, pitch, word, width, height),
                (Self::U16(word), None) => driver.memset_d2d16(at, pitch, word, width, height),
                (Self::U32(word), None) => driver.memset_d2d32(at, pitch, word, width, height),
            }
        }
    }
}
