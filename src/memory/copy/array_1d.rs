//! Copies to and from arrays of one dimension. Offsets count elements.

use super::slices::is_staged;
use crate::memory::array::{ArrayView, ArrayViewMut, Element, RawArray};
use crate::memory::{Pinned, View, ViewMut};
use crate::sys::{CUarray, c_void};
use crate::track::{Access, Region};
use crate::{Error, ErrorKind, Result, Stream};

/// Some consecutive elements of a 1D array, within its bounds.
struct Run<'a> {
    array: CUarray,
    region: Region<'a>,
    /// In bytes.
    offset: usize,
    bytes: usize,
}

impl<'a> Run<'a> {
    /// `None` if there is nothing to copy.
    fn new(raw: RawArray<'a>, offset: usize, len: usize) -> Result<Option<Self>> {
        if raw.descriptor.dimensions() != 1 || raw.descriptor.is_layered() {
            return Err(Error::invalid(
                "this array has rows or layers; use a 2D or 3D copy",
            ));
        }
        raw.check_box([offset, 0, 0], [len, 1, 1])?;
        Ok((len != 0).then(|| Self {
            array: raw.handle.get(),
            region: raw.region,
            offset: offset * raw.element_size,
            bytes: len * raw.element_size,
        }))
    }
}

impl Stream {
    /// Queues a copy of `from` into a 1D array, from element `offset` on. `from` is free again on
    /// return, so this may wait as [`upload`](Self::upload) does. See [`copy`](super#errors) for errors.
    #[doc(alias = "cuMemcpyHtoAAsync")]
    pub fn upload_array_1d<'a, T: Element>(
        &self,
        to: impl Into<ArrayViewMut<'a, T>>,
        offset: usize,
        from: &[T],
    ) -> Result<()> {
        upload(self, to.into(), offset, from, false)
    }

    /// Fills `to` from a 1D array, from element `offset` on, and **waits** as
    /// [`download`](Self::download) does. See [`copy`](super#errors) for errors.
    #[doc(alias = "cuMemcpyAtoHAsync")]
    pub fn download_array_1d<'a, T: Element>(
        &self,
        to: &mut [T],
        from: impl Into<ArrayView<'a, T>>,
        offset: usize,
    ) -> Result<()> {
        download(self, to, from.into(), offset, false)
    }

    /// Queues a copy of pinned memory into a 1D array, from element `offset` on, and returns at once. See
    /// [`copy`](super#waiting) for waiting and errors.
    #[doc(alias = "cuMemcpyHtoAAsync")]
    pub fn copy_to_array_1d<'d, 's, T: Element>(
        &self,
        to: impl Into<ArrayViewMut<'d, T>>,
        offset: usize,
        from: impl Into<View<'s, T, Pinned>>,
    ) -> Result<()> {
        let from = from.into();
        let Some(to) = Run::new(to.into().raw, offset, from.len())? else {
            return Ok(());
        };
        let source = host_address(from.region)?;
        self.submit(|q| {
            q.access(from.region, Access::CopyFrom)?;
            q.access(to.region, Access::CopyTo)?;
            // SAFETY: both sides have that size, and are ordered and kept alive by their stamps.
            q.call(|driver, stream| unsafe {
                driver.memcpy_htoa_async(to.array, to.offset, source, to.bytes, stream)
            })
        })
    }

    /// Queues a copy that fills pinned memory from a 1D array, from element `offset` on, and returns at once.
    /// See [`copy`](super#waiting) for waiting and errors.
    #[doc(alias = "cuMemcpyAtoHAsync")]
    pub fn copy_from_array_1d<'d, 's, T: Element>(
        &self,
        to: impl Into<ViewMut<'d, T, Pinned>>,
        from: impl Into<ArrayView<'s, T>>,
        offset: usize,
    ) -> Result<()> {
        let to = to.into();
        let Some(from) = Run::new(from.into().raw, offset, to.len())? else {
            return Ok(());
        };
        let target = host_address(to.region)?;
        self.submit(|q| {
            q.access(from.region, Access::CopyFrom)?;
            q.access(to.region, Access::CopyTo)?;
            // SAFETY: both sides have that size, and are ordered and kept alive by their stamps.
            q.call(|driver, stream| unsafe {
                driver.memcpy_atoh_async(target, from.array, from.offset, from.bytes, stream)
            })
        })
    }
}

/// Copies `from` into a 1D array, from element `offset` on, on the legacy stream.
/// See the module for [waiting](super#waiting) and [errors](super#errors).
#[doc(alias = "cuMemcpyHtoA")]
pub fn upload_array_1d<'a, T: Element>(
    to: impl Into<ArrayViewMut<'a, T>>,
    offset: usize,
    from: &[T],
) -> Result<()> {
    let to = to.into();
    upload(&*to.context().legacy_stream()?, to, offset, from, true)
}

/// Fills `to` from a 1D array, from element `offset` on, on the legacy stream, and waits for it.
/// See the module's [errors](super#errors).
#[doc(alias = "cuMemcpyAtoH")]
pub fn download_array_1d<'a, T: Element>(
    to: &mut [T],
    from: impl Into<ArrayView<'a, T>>,
    offset: usize,
) -> Result<()> {
    let from = from.into();
    download(&*from.context().legacy_stream()?, to, from, offset, true)
}

/// Copies device memory into a 1D array, from element `offset` on, on the legacy stream.
///
/// The driver may return before the copy is done; later use waits for it. See the module's
/// [errors](super#errors).
#[doc(alias = "cuMemcpyDtoA")]
pub fn to_array_1d<'d, 's, T: Element>(
    to: impl Into<ArrayViewMut<'d, T>>,
    offset: usize,
    from: impl Into<View<'s, T>>,
) -> Result<()> {
    let from = from.into();
    let Some(to) = Run::new(to.into().raw, offset, from.len())? else {
        return Ok(());
    };
    to.region.memory.context().legacy_stream()?.submit(|q| {
        let source = q.access(from.region, Access::CopyFrom)?;
        q.access(to.region, Access::CopyTo)?;
        // SAFETY: both sides have that size, and are ordered and kept alive by their stamps.
        q.call(|driver, _| unsafe { driver.memcpy_dtoa(to.array, to.offset, source, to.bytes) })
    })
}

/// Fills device memory from a 1D array, from element `offset` on, on the legacy stream.
///
/// `to` must start at a multiple of the element's size, or it gives [`Misaligned`](ErrorKind::Misaligned);
/// see also the module's [errors](super#errors). The driver may return before the copy is done; later use
/// waits for it.
#[doc(alias = "cuMemcpyAtoD")]
pub fn from_array_1d<'d, 's, T: Element>(
    to: impl Into<ViewMut<'d, T>>,
    from: impl Into<ArrayView<'s, T>>,
    offset: usize,
) -> Result<()> {
    let to = to.into();
    let Some(from) = Run::new(from.into().raw, offset, to.len())? else {
        return Ok(());
    };
    crate::memory::view::check_alignment(to.region.address(), 0, size_of::<T>())?;
    from.region.memory.context().legacy_stream()?.submit(|q| {
        q.access(from.region, Access::CopyFrom)?;
        let target = q.access(to.region, Access::CopyTo)?;
        // SAFETY: both sides have that size, and are ordered and kept alive by their stamps.
        q.call(|driver, _| unsafe {
            driver.memcpy_atod(target, from.array, from.offset, from.bytes)
        })
    })
}

/// Copies `len` elements between 1D arrays, on the legacy stream.
///
/// The driver may return before the copy is done; later use waits for it. See the module's
/// [errors](super#errors).
#[doc(alias = "cuMemcpyAtoA")]
pub fn between_arrays_1d<'d, 's, T: Element>(
    to: impl Into<ArrayViewMut<'d, T>>,
    to_offset: usize,
    from: impl Into<ArrayView<'s, T>>,
    from_offset: usize,
    len: usize,
) -> Result<()> {
    let to = Run::new(to.into().raw, to_offset, len)?;
    let Some((to, from)) = to.zip(Run::new(from.into().raw, from_offset, len)?) else {
        return Ok(());
    };
    to.region.memory.context().legacy_stream()?.submit(|q| {
        q.access(from.region, Access::CopyFrom)?;
        q.access(to.region, Access::CopyTo)?;
        // SAFETY: both sides have that size, and are ordered and kept alive by their stamps.
        q.call(|driver, _| unsafe {
            driver.memcpy_atoa(to.array, to.offset, from.array, from.offset, to.bytes)
        })
    })
}

fn host_address(region: Region<'_>) -> Result<*mut c_void> {
    if region.memory.is_on_host() {
        return Ok(region.host().cast());
    }
    Err(Error::new(
        ErrorKind::Unreachable,
        "this memory has no host address; use a 2D copy",
    ))
}

fn upload<T: Element>(
    stream: &Stream,
    to: ArrayViewMut<'_, T>,
    offset: usize,
    from: &[T],
    synchronous: bool,
) -> Result<()> {
    let Some(to) = Run::new(to.raw, offset, from.len())? else {
        return Ok(());
    };
    let source = from.as_ptr().cast();
    stream.check_usable()?;
    let done_with_source = synchronous || is_staged(stream.context(), source)?;
    let _relaxed = stream.context().driver().relaxed_if_shared()?;
    stream.submit(|q| {
        q.access(to.region, Access::CopyTo)?;
        q.access_slice(from.as_ptr().addr(), to.bytes, false);
        // SAFETY: both sides have that size, and the slice is not in the driver's hands on return.
        let queued = q.call(|driver, stream| unsafe {
            match synchronous {
                true => driver.memcpy_htoa(to.array, to.offset, source, to.bytes),
                false => driver.memcpy_htoa_async(to.array, to.offset, source, to.bytes, stream),
            }
        });
        match queued {
            Ok(()) if done_with_source => Ok(()),
            queued => queued.and(q.finish()),
        }
    })
}

fn download<T: Element>(
    stream: &Stream,
    to: &mut [T],
    from: ArrayView<'_, T>,
    offset: usize,
    synchronous: bool,
) -> Result<()> {
    let Some(from) = Run::new(from.raw, offset, to.len())? else {
        return Ok(());
    };
    let target = to.as_mut_ptr().cast();
    stream.check_usable()?;
    let _relaxed = stream.context().driver().relaxed_if_shared()?;
    stream.submit(|q| {
        q.access(from.region, Access::CopyFrom)?;
        q.access_slice(to.as_ptr().addr(), from.bytes, true);
        // SAFETY: both sides have that size, and `finish` waits for the copy, also after an error.
        let queued = q.call(|driver, stream| unsafe {
            match synchronous {
                true => driver.memcpy_atoh(target, from.array, from.offset, from.bytes),
                false => {
                    driver.memcpy_atoh_async(target, from.array, from.offset, from.bytes, stream)
                }
            }
        });
        queued.and(q.finish())
    })
}
