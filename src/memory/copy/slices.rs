//! Copies to and from plain slices. The driver is always done with the slice when the call returns.

use super::route::Route;
use crate::driver::output;
use crate::memory::kind::Class;
use crate::memory::view::check_lengths;
use crate::memory::{Kind, View, ViewMut, pinned};
use crate::sys::{self, c_void};
use crate::track::{Access, Region};
use crate::{Capabilities, Context, Error, ErrorKind, Result, Stream};
use bytemuck::Pod;

/// The most bytes in a captured upload. It is limited because the graph keeps a pinned copy of each.
const LARGEST_CAPTURED: usize = 1 << 20;

/// Which of the driver's two forms of a copy to make.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Queued,
    Synchronous,
}

impl Form {
    fn route(self, view: Class) -> Route {
        Route {
            sides: [Some(view), None],
            queued: self == Self::Queued,
        }
    }
}

impl Stream {
    /// Queues a copy of `from` to a view of equal length. `from` is free again on return.
    ///
    /// The driver stages ordinary memory: a small slice returns at once, and one of several MiB
    /// waits for the stream. It always waits if either side is pinned or managed memory, or the device has
    /// [`Capabilities::PAGEABLE_MEMORY_ACCESS`]. To avoid that, [`copy`](Self::copy) from a pinned view.
    ///
    /// In a capture, the graph keeps a copy of the bytes as they are now; more than 1 MiB gives
    /// [`Capture`](ErrorKind::Capture). See [`copy`](super#errors) for other errors.
    #[doc(alias = "cuMemcpyHtoDAsync")]
    pub fn upload<'a, T: Pod, K: Kind>(
        &self,
        to: impl Into<ViewMut<'a, T, K>>,
        from: &[T],
    ) -> Result<()> {
        let to = to.into();
        check_lengths(to.len(), from.len())?;
        match upload_bytes(
            self,
            to.region,
            K::CLASS,
            from.as_ptr().cast(),
            Form::Queued,
        ) {
            Err(error) if error.kind() == ErrorKind::Capture && self.recording()?.is_some() => {
                self.upload_in_capture(to, from)
            }
            uploaded => uploaded,
        }
    }

    #[cold]
    fn upload_in_capture<T: Pod, K: Kind>(&self, to: ViewMut<'_, T, K>, from: &[T]) -> Result<()> {
        if size_of_val(from) > LARGEST_CAPTURED {
            let message = format!(
                "a graph keeps a slice of at most {LARGEST_CAPTURED} bytes, not {}; copy from a buffer instead",
                size_of_val(from)
            );
            return Err(Error::new(ErrorKind::Capture, message));
        }
        self.copy(to, &pinned::from_slice(self, from)?)
    }

    /// Copies a view to a slice of equal length, and **waits** for the stream.
    ///
    /// If that wait fails and the context is not known to be lost, the process aborts.
    /// See [`copy`](super#errors) for errors.
    #[doc(alias = "cuMemcpyDtoHAsync")]
    pub fn download<'a, T: Pod, K: Kind>(
        &self,
        to: &mut [T],
        from: impl Into<View<'a, T, K>>,
    ) -> Result<()> {
        let from = from.into();
        check_lengths(to.len(), from.len())?;
        // SAFETY: the slice is as long as the view.
        unsafe {
            download_bytes(
                self,
                to.as_mut_ptr().cast(),
                from.region,
                K::CLASS,
                Form::Queued,
            )
        }
    }

    /// [`download`](Self::download)s a view into a new vector, or gives
    /// [`OutOfMemory`](ErrorKind::OutOfMemory).
    pub fn to_vec<'a, T: Pod, K: Kind>(&self, from: impl Into<View<'a, T, K>>) -> Result<Vec<T>> {
        download_vec(self, from.into(), Form::Queued)
    }

    /// [`upload`](Self::upload)s one element, or gives [`OutOfBounds`](ErrorKind::OutOfBounds).
    pub fn set<'a, T: Pod, K: Kind>(
        &self,
        to: impl Into<ViewMut<'a, T, K>>,
        index: usize,
        value: T,
    ) -> Result<()> {
        self.upload(to.into().try_slice(index..=index)?, &[value])
    }

    /// [`download`](Self::download)s one element, or gives [`OutOfBounds`](ErrorKind::OutOfBounds).
    pub fn get<'a, T: Pod, K: Kind>(
        &self,
        from: impl Into<View<'a, T, K>>,
        index: usize,
    ) -> Result<T> {
        let mut value = [T::zeroed()];
        self.download(&mut value, from.into().try_slice(index..=index)?)?;
        Ok(value[0])
    }
}

/// Copies `from` to a view of equal length, on the legacy stream.
///
/// See the module for [waiting](super#waiting) and [errors](super#errors).
#[doc(alias = "cuMemcpyHtoD")]
pub fn upload<'a, T: Pod, K: Kind>(to: impl Into<ViewMut<'a, T, K>>, from: &[T]) -> Result<()> {
    let to = to.into();
    check_lengths(to.len(), from.len())?;
    upload_bytes(
        &*to.context().legacy_stream()?,
        to.region,
        K::CLASS,
        from.as_ptr().cast(),
        Form::Synchronous,
    )
}

/// Copies a view to a slice of equal length, on the legacy stream, and waits for it.
/// See the module's [errors](super#errors).
#[doc(alias = "cuMemcpyDtoH")]
pub fn download<'a, T: Pod, K: Kind>(to: &mut [T], from: impl Into<View<'a, T, K>>) -> Result<()> {
    let from = from.into();
    check_lengths(to.len(), from.len())?;
    let stream = from.context().legacy_stream()?;
    // SAFETY: the slice is as long as the view.
    unsafe {
        download_bytes(
            &stream,
            to.as_mut_ptr().cast(),
            from.region,
            K::CLASS,
            Form::Synchronous,
        )
    }
}

/// [`download`]s a view into a new vector, or gives [`OutOfMemory`](ErrorKind::OutOfMemory).
pub fn to_vec<'a, T: Pod, K: Kind>(from: impl Into<View<'a, T, K>>) -> Result<Vec<T>> {
    let from = from.into();
    download_vec(&*from.context().legacy_stream()?, from, Form::Synchronous)
}

fn download_vec<T: Pod, K: Kind>(
    stream: &Stream,
    from: View<'_, T, K>,
    form: Form,
) -> Result<Vec<T>> {
    let mut values = Vec::<T>::new();
    values.try_reserve_exact(from.len()).map_err(|error| {
        let message = format!(
            "the host has no room for {} bytes; download in parts",
            from.size_bytes()
        );
        Error::new(ErrorKind::OutOfMemory, message).with_source(error)
    })?;
    // SAFETY: the vector has room for the view, and the download writes all of it.
    unsafe {
        download_bytes(
            stream,
            values.as_mut_ptr().cast(),
            from.region,
            K::CLASS,
            form,
        )?;
        values.set_len(from.len());
    }
    Ok(values)
}

/// `from` is a slice of the region's size.
fn upload_bytes(
    stream: &Stream,
    to: Region<'_>,
    class: Class,
    from: *const c_void,
    form: Form,
) -> Result<()> {
    if to.bytes == 0 {
        return Ok(());
    }
    stream.check_usable()?;
    let done_with_source =
        class == Class::Device && (form == Form::Synchronous || is_staged(stream.context(), from)?);
    let _relaxed = stream.context().driver().relaxed_if_shared()?;
    stream.submit(|q| {
        let target = q.access(to, Access::CopyTo)?;
        q.access_slice(from.addr(), to.bytes, false);
        // SAFETY: both ranges have that size, and the slice is not in the driver's hands on return.
        let queued = form.route(class).call(q, |driver, stream| unsafe {
            match (class, form) {
                (Class::Device, Form::Queued) => {
                    driver.memcpy_htod_async(target, from, to.bytes, stream)
                }
                (Class::Device, Form::Synchronous) => driver.memcpy_htod(target, from, to.bytes),
                (_, Form::Queued) => {
                    driver.memcpy_async(target, from.expose_provenance() as u64, to.bytes, stream)
                }
                (_, Form::Synchronous) => {
                    driver.memcpy(target, from.expose_provenance() as u64, to.bytes)
                }
            }
        });
        if queued.is_ok() && done_with_source {
            queued
        } else {
            queued.and(q.finish())
        }
    })
}

/// # Safety
///
/// `to` must be writable for the region's size.
unsafe fn download_bytes(
    stream: &Stream,
    to: *mut c_void,
    from: Region<'_>,
    class: Class,
    form: Form,
) -> Result<()> {
    if from.bytes == 0 {
        return Ok(());
    }
    stream.check_usable()?;
    let _relaxed = stream.context().driver().relaxed_if_shared()?;
    stream.submit(|q| {
        let source = q.access(from, Access::CopyFrom)?;
        q.access_slice(to.addr(), from.bytes, true);
        // SAFETY: both ranges have that size, and `finish` waits for the copy, also after an error.
        let queued = form.route(class).call(q, |driver, stream| unsafe {
            match (class, form) {
                (Class::Device, Form::Queued) => {
                    driver.memcpy_dtoh_async(to, source, from.bytes, stream)
                }
                (Class::Device, Form::Synchronous) => driver.memcpy_dtoh(to, source, from.bytes),
                (_, Form::Queued) => {
                    driver.memcpy_async(to.expose_provenance() as u64, source, from.bytes, stream)
                }
                (_, Form::Synchronous) => {
                    driver.memcpy(to.expose_provenance() as u64, source, from.bytes)
                }
            }
        });
        queued.and(q.finish())
    })
}

/// Whether the driver copies host memory at `start` away before an asynchronous upload returns.
/// It does unless the device can read it in place.
pub(crate) fn is_staged(context: &Context, start: *const c_void) -> Result<bool> {
    if context
        .capabilities()
        .contains(Capabilities::PAGEABLE_MEMORY_ACCESS)
    {
        return Ok(false);
    }
    let mut attribute = sys::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    // SAFETY: the driver only looks the address up, and this attribute is one 32-bit number.
    let known_as = context.native().call_anywhere(|driver| unsafe {
        output(|kind: *mut u32| {
            driver.pointer_get_attributes(1, &mut attribute, &mut kind.cast(), start.addr() as u64)
        })
    });
    match known_as {
        Err(error) if error.has_status(sys::CUDA_ERROR_INVALID_CONTEXT) => Ok(false),
        known_as => Ok(known_as? == 0),
    }
}
