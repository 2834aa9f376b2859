//! Two-dimensional allocations whose rows the driver aligns.

use super::DeviceAllocator;
use crate::memory::block::layout_of;
use crate::memory::view::Rows;
use crate::memory::{Block, Buffer, PitchedView, PitchedViewMut, View, ViewMut};
use crate::{AsContext, Error, ErrorKind, Rejected, Result};
use bytemuck::Pod;
use std::{fmt, marker::PhantomData};

/// The driver aligns each row at least this much.
const ROW_ALIGNMENT: usize = 256;

/// Owns rows of device memory, each padded to start at an address that kernels read quickly.
///
/// Dropping it [waits](Buffer#waiting) as dropping its buffer would: for the whole device, if it came from
/// [`alloc_pitched`]. None of its methods waits.
///
/// ```
/// use cudamem::memory::device;
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let mut image = device::alloc_pitched::<u16>(&stream, 100, 8)?;
/// assert!(image.pitch() >= 200);
/// stream.fill_2d(&mut image, 7)?;
/// assert_eq!(stream.to_vec(image.row(5))?, [7; 100]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct PitchedBuffer<T: Pod> {
    bytes: Buffer<u8>,
    rows: Rows,
    /// Bytes from the first element to the end of the last.
    extent: usize,
    element: PhantomData<fn() -> T>,
}

/// Allocates `height` rows of `width` elements with unspecified contents, at the driver's pitch.
///
/// Besides the module's [errors](super#errors), it gives [`Misaligned`](ErrorKind::Misaligned) if `T` needs an
/// alignment above 256 bytes.
#[doc(alias = "cuMemAllocPitch", alias = "cudaMallocPitch")]
pub fn alloc_pitched<T: Pod>(
    context: &impl AsContext,
    width: usize,
    height: usize,
) -> Result<PitchedBuffer<T>> {
    let row = layout_of::<T>(width)?.size();
    // The driver pads each row by less than a page, and does not check its own product.
    let padded = (row + 4096)
        .checked_mul(height)
        .filter(|&bytes| bytes <= isize::MAX as usize);
    if row != 0 && padded.is_none() {
        return Err(Error::overflow(format_args!(
            "{height} rows of {row} bytes"
        )));
    }
    if align_of::<T>() > ROW_ALIGNMENT {
        let message = format!(
            "rows are aligned to {ROW_ALIGNMENT} bytes at most; use `alloc` and `pitched` instead"
        );
        return Err(Error::new(ErrorKind::Misaligned, message));
    }
    let allocator = DeviceAllocator::new(context)?;
    let (mut address, mut pitch) = (0, row);
    if row != 0 && height != 0 {
        // The driver takes only these sizes, as a hint about the widest access.
        let access = size_of::<T>().next_power_of_two().clamp(4, 16) as u32;
        // SAFETY: the call writes one address and one size.
        let allocate = |driver: &crate::Driver| unsafe {
            driver.mem_alloc_pitch(&mut address, &mut pitch, row, height, access)
        };
        (allocator.0.call(allocate)).map_err(|error| {
            error.context(format_args!("allocating {height} rows of {row} bytes"))
        })?;
    }
    // SAFETY: the block is a fresh allocation that `cuMemFree` frees, or empty.
    let bytes = unsafe {
        Buffer::from_raw(
            allocator,
            Block::new(address, pitch * height),
            pitch * height,
        )
    }?;
    Ok(PitchedBuffer::from_bytes(bytes, width, height, pitch)?)
}

impl<T: Pod> PitchedBuffer<T> {
    /// Makes `height` rows of `width` elements, `pitch` bytes apart, out of any device buffer.
    ///
    /// It gives [`OutOfBounds`](ErrorKind::OutOfBounds) if the buffer is too small,
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the pitch is less than a row,
    /// [`Misaligned`](ErrorKind::Misaligned) if the pitch or the address does not suit `T`, and
    /// [`Overflow`](ErrorKind::Overflow) if the size does not fit in an `isize`.
    pub fn from_bytes(
        bytes: Buffer<u8>,
        width: usize,
        height: usize,
        pitch: usize,
    ) -> Result<Self, Rejected<Buffer<u8>>> {
        let rows = Rows {
            width,
            height,
            pitch,
        };
        let checked = rows.extent::<T>().and_then(|extent| {
            bytes.try_slice(..extent)?;
            crate::memory::view::check_alignment(bytes.as_raw(), 0, align_of::<T>())
                .map(|()| extent)
        });
        match checked {
            Ok(extent) => Ok(Self {
                bytes,
                rows,
                extent,
                element: PhantomData,
            }),
            Err(error) => Err(Rejected::new(bytes, error)),
        }
    }

    /// The underlying buffer, with the padding: to free it explicitly, or take its raw block.
    pub fn into_bytes(self) -> Buffer<u8> {
        self.bytes
    }

    /// Elements in a row.
    pub fn width(&self) -> usize {
        self.rows.width
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.rows.height
    }

    /// Bytes from the start of one row to the start of the next.
    pub fn pitch(&self) -> usize {
        self.rows.pitch
    }

    /// The device address of the first row, without any ordering.
    pub fn as_raw(&self) -> crate::sys::CUdeviceptr {
        self.bytes.as_raw()
    }

    /// All the rows, for reading.
    pub fn view(&self) -> PitchedView<'_, T> {
        // SAFETY: `from_bytes` checked the shape, and the view borrows `self`.
        unsafe { PitchedView::new(self.bytes.span.region().part(0, self.extent), self.rows) }
    }

    /// All the rows, for writing.
    pub fn view_mut(&mut self) -> PitchedViewMut<'_, T> {
        // SAFETY: `from_bytes` checked the shape, and the view borrows `self` exclusively.
        unsafe { PitchedViewMut::new(self.bytes.span.region().part(0, self.extent), self.rows) }
    }

    /// The row at `y`, for reading.
    ///
    /// # Panics
    ///
    /// If there is no such row; [`PitchedView::try_row`] gives an error instead.
    #[track_caller]
    pub fn row(&self, y: usize) -> View<'_, T> {
        self.view().row(y)
    }

    /// The row at `y`, for writing.
    ///
    /// # Panics
    ///
    /// If there is no such row; [`PitchedViewMut::try_row`] gives an error instead.
    #[track_caller]
    pub fn row_mut(&mut self, y: usize) -> ViewMut<'_, T> {
        self.view_mut().row(y)
    }
}

impl<'a, T: Pod> From<&'a PitchedBuffer<T>> for PitchedView<'a, T> {
    fn from(buffer: &'a PitchedBuffer<T>) -> Self {
        buffer.view()
    }
}

impl<'a, T: Pod> From<&'a mut PitchedBuffer<T>> for PitchedViewMut<'a, T> {
    fn from(buffer: &'a mut PitchedBuffer<T>) -> Self {
        buffer.view_mut()
    }
}

impl<T: Pod> fmt::Debug for PitchedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PitchedBuffer").field(&self.view()).finish()
    }
}
