//! Where the pages of managed memory are.

use crate::memory::{Location, Managed, View};
use crate::sys::CUmemLocation;
use crate::{Capabilities, Error, ErrorKind, Result};
use bytemuck::Pod;

/// For each run of `part_len` elements of `view`, where most of its pages are now; `None` where
/// they are nowhere yet, or on a processor that this process cannot see.
///
/// It looks at one element in every `sample_len`, or leaves that to the driver. It does not wait for queued
/// prefetches. Without [`Capabilities::LOCATION_INFO`] it gives [`Unsupported`](ErrorKind::Unsupported). A
/// length of 0, or a sample longer than a part, gives [`InvalidArgument`](ErrorKind::InvalidArgument), and
/// too many parts [`OutOfMemory`](ErrorKind::OutOfMemory).
#[doc(alias = "cuMemGetLocationInfo")]
pub fn locations<'a, T: Pod>(
    view: impl Into<View<'a, T, Managed>>,
    part_len: usize,
    sample_len: Option<usize>,
) -> Result<Vec<Option<Location>>> {
    let view = view.into();
    view.context().require(Capabilities::LOCATION_INFO)?;
    if part_len == 0 || sample_len.is_some_and(|len| !(1..=part_len).contains(&len)) {
        return Err(Error::invalid(
            "a part needs at least one element and one sample; keep 1 <= sample_len <= part_len",
        ));
    }
    if view.size_bytes() == 0 {
        return Ok(Vec::new());
    }
    let bytes = |len: usize| len.min(view.len()) * size_of::<T>();
    let (size, part, sample) = (
        view.size_bytes(),
        bytes(part_len),
        sample_len.map_or(0, bytes),
    );
    let mut found = Vec::new();
    found.try_reserve_exact(size.div_ceil(part)).map_err(|_| {
        Error::new(
            ErrorKind::OutOfMemory,
            "there is no room for so many locations; use longer parts",
        )
    })?;
    found.resize(size.div_ceil(part), CUmemLocation::default());
    // SAFETY: the view keeps the memory alive, and the call writes one location for each part.
    view.context().call(|driver| unsafe {
        driver.mem_get_location_info(view.as_raw(), size, part, sample, found.as_mut_ptr())
    })?;
    Ok(found.into_iter().map(Location::from_raw).collect())
}
