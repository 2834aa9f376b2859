//! Views of rows with gaps between them.

use super::bounds::{check_alignment, or_panic, resolve};
use super::{View, ViewMut};
use crate::memory::{Kind, OnDevice};
use crate::track::Region;
use crate::{Error, ErrorKind, Result};
use bytemuck::Pod;
use std::{fmt, marker::PhantomData, ops::RangeBounds};

/// The shape of pitched memory: `height` rows of `width` elements, `pitch` bytes apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rows {
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) pitch: usize,
}

impl Rows {
    /// The bytes from the first element to the end of the last, if this is a valid shape for `T`.
    pub(crate) fn extent<T>(&self) -> Result<usize> {
        let Self {
            width,
            height,
            pitch,
        } = *self;
        let overflow = || {
            Error::overflow(format_args!(
                "{height} rows of {width} elements, {pitch} bytes apart"
            ))
        };
        let row = width.checked_mul(size_of::<T>()).ok_or_else(overflow)?;
        if row == 0 || height == 0 {
            return Ok(0);
        }
        if pitch < row {
            let message = format!(
                "a pitch of {pitch} bytes is less than a row of {row}; the pitch counts bytes"
            );
            return Err(Error::invalid(message));
        }
        if check_alignment(pitch as u64, 0, align_of::<T>()).is_err() {
            let message = format!(
                "a pitch of {pitch} bytes must be a multiple of {}",
                align_of::<T>()
            );
            return Err(Error::new(ErrorKind::Misaligned, message));
        }
        (height - 1)
            .checked_mul(pitch)
            .and_then(|last| last.checked_add(row))
            .ok_or_else(overflow)
    }
}

/// Borrowed rows that may be read. Widths and origins count elements; the pitch counts bytes.
///
/// Get one from a [`PitchedBuffer`](crate::memory::device::PitchedBuffer) or with [`View::pitched`]. No
/// method waits.
///
/// ```
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let buffer = cudamem::memory::device::from_slice(&stream, &[1_u8, 2, 0, 0, 3, 4])?;
/// let rows = buffer.view().pitched(2, 2, 4)?;
/// assert_eq!(stream.to_vec(rows.row(1))?, [3, 4]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct PitchedView<'a, T: Pod, K: Kind = OnDevice> {
    /// From the first element to the last, with the gaps.
    pub(crate) region: Region<'a>,
    pub(crate) rows: Rows,
    element: PhantomData<fn() -> (T, K)>,
}

/// Borrowed rows that may be written. Widths and origins count elements; the pitch counts bytes.
///
/// ```
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let mut buffer = cudamem::memory::device::zeros::<u8>(&stream, 6)?;
/// let rows = buffer.view_mut().pitched(3, 2, 3)?;
/// stream.fill_2d(rows.window(1.., ..)?, 9)?;
/// assert_eq!(stream.to_vec(&buffer)?, [0, 9, 9, 0, 9, 9]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct PitchedViewMut<'a, T: Pod, K: Kind = OnDevice> {
    /// From the first element to the last, with the gaps.
    pub(crate) region: Region<'a>,
    pub(crate) rows: Rows,
    element: PhantomData<fn() -> (T, K)>,
}

macro_rules! both_views {
    ($($pitched:ident of $linear:ident),*) => {$(
        impl<'a, T: Pod, K: Kind> $linear<'a, T, K> {
            /// The first elements as `height` rows of `width`, each `pitch` **bytes** after the last.
            ///
            /// A pitch shorter than a row gives [`InvalidArgument`](ErrorKind::InvalidArgument), and one that
            /// does not suit `T` [`Misaligned`](ErrorKind::Misaligned). Rows that do not fit give
            /// [`OutOfBounds`](ErrorKind::OutOfBounds) or [`Overflow`](ErrorKind::Overflow).
            pub fn pitched(self, width: usize, height: usize, pitch: usize) -> Result<$pitched<'a, T, K>> {
                let rows = Rows { width, height, pitch };
                let (needed, size) = (rows.extent::<T>()?, self.size_bytes());
                if needed > size {
                    let message = format!("{height} rows with a pitch of {pitch} span {needed} bytes, but the view has {size}");
                    return Err(Error::new(ErrorKind::OutOfBounds, message));
                }
                // SAFETY: the rows lie within this view, and each is aligned as its start is.
                Ok(unsafe { $pitched::new(self.region.part(0, needed), rows) })
            }
        }

        impl<'a, T: Pod, K: Kind> $pitched<'a, T, K> {
            /// # Safety
            ///
            /// `region` must be the extent of `rows`, aligned, of kind `K`, and borrowed as this borrows.
            pub(crate) unsafe fn new(region: Region<'a>, rows: Rows) -> Self {
                Self { region, rows, element: PhantomData }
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

            /// The row at `y`.
            ///
            /// # Panics
            ///
            /// If there is no such row; [`try_row`](Self::try_row) gives an error instead.
            #[track_caller]
            pub fn row(self, y: usize) -> $linear<'a, T, K> {
                or_panic(self.try_row(y))
            }

            /// The row at `y`, or [`OutOfBounds`](ErrorKind::OutOfBounds).
            pub fn try_row(self, y: usize) -> Result<$linear<'a, T, K>> {
                let row = self.window(.., y..=y)?;
                // SAFETY: a window of one row is `width` consecutive elements.
                Ok(unsafe { $linear::new(row.region, row.rows.width) })
            }

            /// The rectangle of the given columns and rows, or [`OutOfBounds`](ErrorKind::OutOfBounds).
            pub fn window(self, columns: impl RangeBounds<usize>, rows: impl RangeBounds<usize>) -> Result<Self> {
                let (x, y) = (resolve(columns, self.rows.width)?, resolve(rows, self.rows.height)?);
                let rows = Rows { width: x.len(), height: y.len(), pitch: self.rows.pitch };
                let region = match rows.extent::<T>()? {
                    0 => self.region.part(0, 0),
                    bytes => self.region.part(y.start * rows.pitch + x.start * size_of::<T>(), bytes),
                };
                // SAFETY: the rectangle lies within this view.
                Ok(unsafe { Self::new(region, rows) })
            }

            /// The bytes from the first element to the last, with the gaps: what a kernel is given.
            pub fn into_bytes(self) -> $linear<'a, u8, K> {
                // SAFETY: this view borrows the gaps too.
                unsafe { $linear::new(self.region, self.region.bytes) }
            }
        }

        impl<T: Pod, K: Kind> fmt::Debug for $pitched<'_, T, K> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($pitched))
                    .field("address", &format_args!("{:#x}", self.region.address()))
                    .field("rows", &self.rows)
                    .finish()
            }
        }
    )*};
}

both_views!(PitchedView of View, PitchedViewMut of ViewMut);

impl<T: Pod, K: Kind> PitchedViewMut<'_, T, K> {
    /// A shorter-lived view of the same rows, which leaves this one usable afterwards.
    pub fn reborrow(&mut self) -> PitchedViewMut<'_, T, K> {
        // SAFETY: the result borrows `self` exclusively.
        unsafe { PitchedViewMut::new(self.region, self.rows) }
    }

    /// The same rows, for reading.
    pub fn as_view(&self) -> PitchedView<'_, T, K> {
        // SAFETY: the result borrows `self`, which cannot be written through meanwhile.
        unsafe { PitchedView::new(self.region, self.rows) }
    }
}

impl<T: Pod, K: Kind> Clone for PitchedView<'_, T, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Pod, K: Kind> Copy for PitchedView<'_, T, K> {}

impl<'a, T: Pod, K: Kind> From<PitchedViewMut<'a, T, K>> for PitchedView<'a, T, K> {
    fn from(view: PitchedViewMut<'a, T, K>) -> Self {
        // SAFETY: the exclusive view is given up.
        unsafe { Self::new(view.region, view.rows) }
    }
}
