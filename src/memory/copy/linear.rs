//! Copies between views.

use super::route::Route;
use crate::memory::kind::Class;
use crate::memory::view::check_lengths;
use crate::memory::{Kind, View, ViewMut};
use crate::track::{Access, Region};
use crate::{Enqueue, Result, Stream};
use bytemuck::Pod;

impl Stream {
    /// Queues a copy between views of equal length and any kinds, and returns at once.
    ///
    /// The source may be dropped or written straight away: either waits for the copy. For a plain slice or
    /// a `Vec`, use [`upload`](Self::upload) and [`download`](Self::download).
    /// See [`copy`](super#waiting) for waiting and errors.
    #[doc(
        alias = "cuMemcpyAsync",
        alias = "cuMemcpyDtoDAsync",
        alias = "cudaMemcpyAsync"
    )]
    #[inline]
    pub fn copy<'d, 's, T: Pod, D: Kind, S: Kind>(
        &self,
        to: impl Into<ViewMut<'d, T, D>>,
        from: impl Into<View<'s, T, S>>,
    ) -> Result<()> {
        let (to, from) = (to.into(), from.into());
        check_lengths(to.len(), from.len())?;
        if to.size_bytes() == 0 {
            return Ok(());
        }
        self.submit(|q| queue_copy(q, (to.region, D::CLASS), (from.region, S::CLASS)))
    }
}

/// Copies between views of equal length and any kinds, on the legacy stream.
///
/// See the module for [waiting](super#waiting) and [errors](super#errors).
#[doc(alias = "cuMemcpy", alias = "cuMemcpyDtoD", alias = "cudaMemcpy")]
pub fn copy<'d, 's, T: Pod, D: Kind, S: Kind>(
    to: impl Into<ViewMut<'d, T, D>>,
    from: impl Into<View<'s, T, S>>,
) -> Result<()> {
    let (to, from) = (to.into(), from.into());
    check_lengths(to.len(), from.len())?;
    let bytes = to.size_bytes();
    if bytes == 0 {
        return Ok(());
    }
    let context = if S::CLASS == Class::Device && D::CLASS != Class::Device {
        from.context()
    } else {
        to.context()
    };
    let (to, from) = (to.region, from.region);
    context.legacy_stream()?.submit(|q| {
        let (source, target) = (
            q.access(from, Access::CopyFrom)?,
            q.access(to, Access::CopyTo)?,
        );
        let route = Route {
            sides: [Some(D::CLASS), Some(S::CLASS)],
            queued: false,
        };
        // SAFETY: both ranges have `bytes` bytes, and are ordered and kept alive by their stamps.
        route.call(q, |driver, _| unsafe {
            match (D::CLASS, S::CLASS) {
                (Class::Device, Class::Device) => driver.memcpy_dtod(target, source, bytes),
                (Class::Device, Class::Pinned) if from.memory.is_on_host() => {
                    driver.memcpy_htod(target, from.host().cast(), bytes)
                }
                (Class::Pinned, Class::Device) if to.memory.is_on_host() => {
                    driver.memcpy_dtoh(to.host().cast(), source, bytes)
                }
                _ => driver.memcpy(target, source, bytes),
            }
        })
    })
}

/// Queues a copy between regions of equal, non-zero size.
pub(crate) fn queue_copy<'a>(
    q: &mut Enqueue<'a>,
    (to, to_class): (Region<'a>, Class),
    (from, from_class): (Region<'a>, Class),
) -> Result<()> {
    let (source, target) = (
        q.access(from, Access::CopyFrom)?,
        q.access(to, Access::CopyTo)?,
    );
    let bytes = to.bytes;
    let plain_host = |region: Region<'_>, class| {
        class == Class::Pinned && region.memory.check_borrowable().is_ok()
    };
    if plain_host(to, to_class) && plain_host(from, from_class) && !q.is_captured() {
        // The driver would do this one on the calling thread, after waiting for the stream.
        let (to, from) = (
            to.host().expose_provenance(),
            from.host().expose_provenance(),
        );
        return q.stream().queue_host_function(move || {
            // SAFETY: both ranges have `bytes` bytes, and are ordered and kept alive by their stamps.
            unsafe {
                std::ptr::copy(
                    std::ptr::with_exposed_provenance::<u8>(from),
                    std::ptr::with_exposed_provenance_mut(to),
                    bytes,
                )
            }
        });
    }
    let route = Route {
        sides: [Some(to_class), Some(from_class)],
        queued: true,
    };
    // SAFETY: both ranges have `bytes` bytes, and are ordered and kept alive by their stamps.
    route.call(q, |driver, stream| unsafe {
        match (to_class, from_class) {
            (Class::Device, Class::Device) => {
                driver.memcpy_dtod_async(target, source, bytes, stream)
            }
            (Class::Device, Class::Pinned) if from.memory.is_on_host() => {
                driver.memcpy_htod_async(target, from.host().cast(), bytes, stream)
            }
            (Class::Pinned, Class::Device) if to.memory.is_on_host() => {
                driver.memcpy_dtoh_async(to.host().cast(), source, bytes, stream)
            }
            _ => driver.memcpy_async(target, source, bytes, stream),
        }
    })
}
