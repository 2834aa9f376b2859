//! Fills of rows with gaps between them.

use super::linear::fill_with_pattern;
use super::target::Target;
use super::word::Word;
use crate::memory::kind::Class;
use crate::memory::view::Rows;
use crate::memory::{Kind, PitchedViewMut};
use crate::track::Access;
use crate::{Result, Stream, sys};
use bytemuck::Pod;

impl Stream {
    /// Queues the setting of every element of `to` to `value`, and returns at once.
    ///
    /// The gaps between the rows keep their contents, so they must not have been discarded. Rows of
    /// a few bytes are slow. A value that does not repeat one word takes several driver calls, as
    /// in [`fill`](Self::fill), whose errors it shares.
    #[doc(
        alias = "cuMemsetD2D8Async",
        alias = "cuMemsetD2D16Async",
        alias = "cuMemsetD2D32Async",
        alias = "cudaMemset2DAsync"
    )]
    pub fn fill_2d<'a, T: Pod, K: Kind>(
        &self,
        to: impl Into<PitchedViewMut<'a, T, K>>,
        value: T,
    ) -> Result<()> {
        fill_on(self, to.into(), value, true)
    }
}

/// As [`Stream::fill_2d`], on the legacy stream.
///
/// The driver may return before the fill is done; later use of the memory waits for it.
#[doc(
    alias = "cuMemsetD2D8",
    alias = "cuMemsetD2D16",
    alias = "cuMemsetD2D32",
    alias = "cudaMemset2D"
)]
pub fn fill_2d<'a, T: Pod, K: Kind>(
    to: impl Into<PitchedViewMut<'a, T, K>>,
    value: T,
) -> Result<()> {
    let to = to.into();
    fill_on(
        &*to.region.memory.context().legacy_stream()?,
        to,
        value,
        false,
    )
}

fn fill_on<T: Pod, K: Kind>(
    stream: &Stream,
    to: PitchedViewMut<'_, T, K>,
    value: T,
    queued: bool,
) -> Result<()> {
    let (region, mut rows, value) = (to.region, to.rows, bytemuck::bytes_of(&value));
    if region.bytes == 0 {
        return Ok(());
    }
    let row = rows.width * value.len();
    let packed = region.bytes == row * rows.height;
    if packed {
        // A single row may have any pitch, which the driver need not see.
        rows.pitch = row;
    }
    stream.submit(|q| {
        let address = q.access(
            region,
            if packed {
                Access::Write
            } else {
                Access::Update
            },
        )?;
        let target = &Target::new::<K>(q, region);
        // SAFETY: the rows are ordered and kept alive by their stamp, and aligned for the word.
        unsafe {
            match Word::repeated_in(value, address | rows.pitch as u64) {
                Some(word) => target.rows(word, address, (row, rows.height, rows.pitch), queued),
                None if packed => {
                    fill_with_pattern(target, address, rows.width * rows.height, value, K::CLASS)
                }
                None if K::CLASS == Class::Pinned => fill_by_lines(target, address, rows, value),
                None => fill_by_doubling(target, address, rows, value),
            }
        }
    })
}

/// Sets the first row, and copies ever more rows from those that are done.
///
/// # Safety
///
/// The stream must be free to write `rows` of `value` at `address`.
unsafe fn fill_by_doubling(
    target: &Target<'_, '_>,
    address: u64,
    rows: Rows,
    value: &[u8],
) -> Result<()> {
    // SAFETY: the caller's promise covers the first row.
    unsafe { fill_with_pattern(target, address, rows.width, value, Class::Device) }?;
    let (q, mut done) = (target.q, 1);
    while done < rows.height {
        let copy = sys::CUDA_MEMCPY2D {
            srcMemoryType: sys::CU_MEMORYTYPE_UNIFIED,
            srcDevice: address,
            srcPitch: rows.pitch,
            dstMemoryType: sys::CU_MEMORYTYPE_UNIFIED,
            dstDevice: address + (done * rows.pitch) as u64,
            dstPitch: rows.pitch,
            WidthInBytes: rows.width * value.len(),
            Height: done.min(rows.height - done),
            ..Default::default()
        };
        // SAFETY: both sets of rows are among the caller's, and do not overlap.
        q.call(|driver, stream| unsafe { driver.memcpy_2d_async(&copy, stream) })?;
        done += copy.Height;
    }
    Ok(())
}

/// For pinned memory, within which a copy would block the caller: sets each row or each column,
/// whichever are fewer.
///
/// # Safety
///
/// As for [`fill_by_doubling`].
unsafe fn fill_by_lines(
    target: &Target<'_, '_>,
    address: u64,
    rows: Rows,
    value: &[u8],
) -> Result<()> {
    let (across, down) = ((rows.width, value.len()), (rows.height, rows.pitch));
    let ((lines, gap), (len, step)) = (across.min(down), across.max(down));
    for line in 0..lines {
        for (offset, word) in Word::split(value, address | rows.pitch as u64) {
            let start = address + (line * gap) as u64 + offset;
            // SAFETY: this sets one word of each element of the line.
            unsafe { target.rows(word, start, (word.size(), len, step), true) }?;
        }
    }
    Ok(())
}
