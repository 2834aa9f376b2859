//! Fills of consecutive elements.

use super::target::Target;
use super::word::Word;
use crate::memory::kind::Class;
use crate::memory::{Kind, ViewMut};
use crate::track::Access;
use crate::{Result, Stream};
use bytemuck::Pod;

/// A strided fill is some hundred times slower than a copy within the device, so it sets only this
/// many elements, and copies do the rest.
const SEED_ELEMENTS: usize = 4096;

impl Stream {
    /// Queues the setting of every element of `to` to `value`, and returns at once.
    ///
    /// A value that repeats one word of at most 4 bytes takes one driver call. Any other, such as
    /// most `f64`s, takes one per word, and on the device one more per doubling of the length.
    /// See [`fill`](super#errors) for errors.
    #[doc(
        alias = "cuMemsetD8Async",
        alias = "cuMemsetD16Async",
        alias = "cuMemsetD32Async",
        alias = "cudaMemsetAsync"
    )]
    #[inline]
    pub fn fill<'a, T: Pod, K: Kind>(
        &self,
        to: impl Into<ViewMut<'a, T, K>>,
        value: T,
    ) -> Result<()> {
        let to = to.into();
        let region = to.region;
        if K::CLASS == Class::Device
            && region.bytes != 0
            && let Some(word) = Word::repeated_in(bytemuck::bytes_of(&value), region.address())
            // SAFETY: the range is kept alive by its stamp, needs no order, and is aligned for the word.
            && let Some(queued) = self.submit_lone_write(region, move |driver, raw, address| unsafe {
                word.fill(driver, address, region.bytes, Some(raw))
            })
        {
            return queued;
        }
        fill_on(self, to, value, true)
    }
}

/// Sets every element of `to` to `value`, on the legacy stream; otherwise as [`Stream::fill`].
///
/// The driver may return before the fill is done; later use of the memory waits for it.
#[doc(
    alias = "cuMemsetD8",
    alias = "cuMemsetD16",
    alias = "cuMemsetD32",
    alias = "cudaMemset"
)]
pub fn fill<'a, T: Pod, K: Kind>(to: impl Into<ViewMut<'a, T, K>>, value: T) -> Result<()> {
    let to = to.into();
    fill_on(&*to.context().legacy_stream()?, to, value, false)
}

#[inline(never)]
fn fill_on<T: Pod, K: Kind>(
    stream: &Stream,
    to: ViewMut<'_, T, K>,
    value: T,
    queued: bool,
) -> Result<()> {
    let (region, value) = (to.region, bytemuck::bytes_of(&value));
    if region.bytes == 0 {
        return Ok(());
    }
    stream.submit(|q| {
        let address = q.access(region, Access::Write)?;
        let target = Target::new::<K>(q, region);
        match Word::repeated_in(value, address) {
            // SAFETY: the range is ordered and kept alive by its stamp, and aligned for the word.
            Some(word) => unsafe { target.line(word, address, region.bytes, queued) },
            // SAFETY: the range is ordered and kept alive by its stamp, and is `len` values.
            None => unsafe { fill_with_pattern(&target, address, to.len(), value, K::CLASS) },
        }
    })
}

/// # Safety
///
/// The stream must be free to write `len` copies of `value` at `address`.
pub(super) unsafe fn fill_with_pattern(
    target: &Target<'_, '_>,
    address: u64,
    len: usize,
    value: &[u8],
    class: Class,
) -> Result<()> {
    // A copy within pinned memory would block the caller.
    let seeded = if class == Class::Pinned {
        len
    } else {
        len.min(SEED_ELEMENTS)
    };
    for (offset, word) in Word::split(value, address) {
        let rows = (word.size(), seeded, value.len());
        // SAFETY: each row is one word within one of the first `seeded` elements.
        unsafe { target.rows(word, address + offset, rows, true) }?;
    }
    let (mut done, total) = (seeded * value.len(), len * value.len());
    while done < total {
        let bytes = done.min(total - done);
        // SAFETY: both ranges lie within the elements, and do not overlap.
        target.q.call(|driver, stream| unsafe {
            driver.memcpy_dtod_async(address + done as u64, address, bytes, stream)
        })?;
        done += bytes;
    }
    Ok(())
}
