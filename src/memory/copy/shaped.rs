//! Copies of rectangles and boxes.

use super::operand::Storage;
use super::{Description, Destination, Source};
use crate::sys::CUstream;
use crate::{Driver, Enqueue, Error, Result, Stream};
use bytemuck::Pod;

/// Which of the driver's copies to make.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Rectangle,
    Unaligned,
    Box,
    Peer,
}

impl Stream {
    /// Queues a copy between rectangles of equal size; see [`Source`] for what each can be.
    ///
    /// If a side is a plain slice this **waits** for the stream, as [`download`](Self::download)
    /// does. The driver also waits if both sides are in host memory. The gaps between the rows of
    /// `to` keep their contents, so they must not have been discarded. See [`copy`](super#errors) for errors.
    ///
    /// ```
    /// # use cudamem::{Driver, memory::device};
    /// # let stream = Driver::from_env()?.device(0)?.stream()?;
    /// let mut image = device::alloc_pitched::<u8>(&stream, 3, 2)?;
    /// stream.copy_2d(&mut image, &[1, 2, 3, 4, 5, 6])?;
    /// let mut column = [0; 2];
    /// stream.copy_2d(&mut column, image.view().window(1..2, ..)?)?;
    /// assert_eq!(column, [2, 5]);
    /// # Ok::<(), cudamem::Error>(())
    /// ```
    #[doc(alias = "cuMemcpy2DAsync", alias = "cudaMemcpy2DAsync")]
    pub fn copy_2d<'d, 's, T: Pod>(
        &self,
        to: impl Into<Destination<'d, T>>,
        from: impl Into<Source<'s, T>>,
    ) -> Result<()> {
        copy_shaped(to.into(), from.into(), Form::Rectangle, Some(self))
    }

    /// Queues a copy between boxes of equal size; otherwise as [`copy_2d`](Self::copy_2d).
    #[doc(alias = "cuMemcpy3DAsync", alias = "cudaMemcpy3DAsync")]
    pub fn copy_3d<'d, 's, T: Pod>(
        &self,
        to: impl Into<Destination<'d, T>>,
        from: impl Into<Source<'s, T>>,
    ) -> Result<()> {
        copy_shaped(to.into(), from.into(), Form::Box, Some(self))
    }
}

/// As [`Stream::copy_2d`], on the legacy stream, where it [may wait](super#waiting).
///
/// Within a device, the driver may refuse a pitch that did not come from
/// [`alloc_pitched`](crate::memory::device::alloc_pitched); [`copy_2d_unaligned`] takes any.
#[doc(alias = "cuMemcpy2D", alias = "cudaMemcpy2D")]
pub fn copy_2d<'d, 's, T: Pod>(
    to: impl Into<Destination<'d, T>>,
    from: impl Into<Source<'s, T>>,
) -> Result<()> {
    copy_shaped(to.into(), from.into(), Form::Rectangle, None)
}

/// As [`copy_2d`], for any pitch, though some are slow.
#[doc(alias = "cuMemcpy2DUnaligned")]
pub fn copy_2d_unaligned<'d, 's, T: Pod>(
    to: impl Into<Destination<'d, T>>,
    from: impl Into<Source<'s, T>>,
) -> Result<()> {
    copy_shaped(to.into(), from.into(), Form::Unaligned, None)
}

/// As [`Stream::copy_3d`], on the legacy stream, where it [may wait](super#waiting).
#[doc(alias = "cuMemcpy3D", alias = "cudaMemcpy3D")]
pub fn copy_3d<'d, 's, T: Pod>(
    to: impl Into<Destination<'d, T>>,
    from: impl Into<Source<'s, T>>,
) -> Result<()> {
    copy_shaped(to.into(), from.into(), Form::Box, None)
}

/// Without a stream, this makes the synchronous call.
pub(super) fn copy_shaped<'a, T: Pod>(
    to: Destination<'a, T>,
    from: Source<'a, T>,
    form: Form,
    stream: Option<&Stream>,
) -> Result<()> {
    let copy = Description::new(to, from)?;
    if copy.is_empty() {
        return Ok(());
    }
    if matches!(form, Form::Rectangle | Form::Unaligned) && !copy.is_in_first_layer() {
        return Err(Error::invalid(
            "a 2D copy takes one layer, and of an array the first; use `copy_3d`",
        ));
    }
    match stream {
        Some(stream) => copy.submit(stream, form, true),
        None => copy.submit(&*copy.context()?.legacy_stream()?, form, false),
    }
}

/// As [`Stream::submit`]. Work on `slices` is refused in a capture, which would keep them.
pub(super) fn submit_lending<'a>(
    stream: &'a Stream,
    slices: bool,
    work: impl FnOnce(&mut Enqueue<'a>) -> Result<()>,
) -> Result<()> {
    if !slices {
        return stream.submit(work);
    }
    stream.check_usable()?;
    let _relaxed = stream.context().driver().relaxed_if_shared()?;
    stream.submit(work)
}

impl Description<'_> {
    fn is_in_first_layer(&self) -> bool {
        let deep = |storage| matches!(storage, Storage::Array(_, [_, _, z]) if z > 0);
        self.size()[2] == 1 && !deep(self.to.storage) && !deep(self.from.storage)
    }

    fn submit(&self, stream: &Stream, form: Form, queued: bool) -> Result<()> {
        submit_lending(stream, self.has_slice(), |q| {
            self.access(q, form == Form::Peer)?;
            // The peer calls cannot be captured; unified addresses name the devices as well.
            let form = match form {
                Form::Peer if q.is_captured() => Form::Box,
                form => form,
            };
            // SAFETY: the memory is ordered and kept alive by its stamps, and slices by `finish`.
            let result = self.route(queued).call(q, |driver, raw| unsafe {
                self.call(driver, stream, form, queued.then_some(raw))
            });
            if self.has_slice() {
                result.and(q.finish())
            } else {
                result
            }
        })
    }

    /// # Safety
    ///
    /// The stream must be free to read and write the two sides until the copy is done.
    unsafe fn call(
        &self,
        driver: &Driver,
        stream: &Stream,
        form: Form,
        queued: Option<CUstream>,
    ) -> Result<()> {
        let peer = || self.raw_peer(stream.context());
        // SAFETY: the structures describe the two sides, for which the caller vouches.
        unsafe {
            match (form, queued) {
                (Form::Rectangle | Form::Unaligned, Some(raw)) => {
                    driver.memcpy_2d_async(&self.raw_2d(), raw)
                }
                (Form::Rectangle, None) => driver.memcpy_2d(&self.raw_2d()),
                (Form::Unaligned, None) => driver.memcpy_2d_unaligned(&self.raw_2d()),
                (Form::Box, Some(raw)) => driver.memcpy_3d_async(&self.raw_3d(), raw),
                (Form::Box, None) => driver.memcpy_3d(&self.raw_3d()),
                (Form::Peer, Some(raw)) => driver.memcpy_3d_peer_async(&peer(), raw),
                (Form::Peer, None) => driver.memcpy_3d_peer(&peer()),
            }
        }
    }
}
