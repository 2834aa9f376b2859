//! Views of layers of rows.

use super::bounds::{check_lengths, or_panic, resolve};
use super::{PitchedView, PitchedViewMut, Rows, View, ViewMut};
use crate::memory::{Kind, OnDevice};
use crate::track::Region;
use crate::{Error, Result};
use bytemuck::Pod;
use std::ops::{Range, RangeBounds};
use std::{fmt, marker::PhantomData};

/// The shape of a box in linear memory: `depth` layers of `rows`, `layer_rows` pitches apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Volume {
    pub(crate) rows: Rows,
    pub(crate) depth: usize,
    pub(crate) layer_rows: usize,
}

impl Volume {
    pub(crate) fn one_layer(rows: Rows) -> Self {
        Self {
            rows,
            depth: 1,
            layer_rows: rows.height,
        }
    }

    /// One row of `len` elements that exist, so that their size cannot overflow.
    pub(crate) fn one_row<T>(len: usize) -> Self {
        Self::one_layer(Rows {
            width: len,
            height: 1,
            pitch: len * size_of::<T>(),
        })
    }

    /// A box without gaps, and the number of its elements.
    pub(crate) fn packed<T>([width, height, depth]: [usize; 3]) -> Result<(Self, usize)> {
        let overflow = || Error::overflow(format_args!("{width} by {height} by {depth} elements"));
        let pitch = width.checked_mul(size_of::<T>()).ok_or_else(overflow)?;
        let len = (width.checked_mul(height))
            .and_then(|layer| layer.checked_mul(depth))
            .filter(|len| len.checked_mul(size_of::<T>()).is_some());
        let rows = Rows {
            width,
            height,
            pitch,
        };
        Ok((
            Self {
                rows,
                depth,
                layer_rows: height,
            },
            len.ok_or_else(overflow)?,
        ))
    }

    /// Width, height and depth.
    pub(crate) fn size(&self) -> [usize; 3] {
        [self.rows.width, self.rows.height, self.depth]
    }

    /// Whether each row of `row_bytes` begins where the last one ends.
    pub(crate) fn is_packed(&self, row_bytes: usize) -> bool {
        let no_row_gaps = self.rows.pitch == row_bytes || self.size()[1..] == [1, 1];
        no_row_gaps && (self.depth == 1 || self.layer_rows == self.rows.height)
    }

    /// Resolves the ranges of a box within this one.
    pub(crate) fn resolve(
        &self,
        columns: impl RangeBounds<usize>,
        rows: impl RangeBounds<usize>,
        layers: impl RangeBounds<usize>,
    ) -> Result<[Range<usize>; 3]> {
        let [width, height, depth] = self.size();
        Ok([
            resolve(columns, width)?,
            resolve(rows, height)?,
            resolve(layers, depth)?,
        ])
    }

    /// The shape of a resolved box, with the same pitches.
    pub(crate) fn narrowed(&self, [x, y, z]: &[Range<usize>; 3]) -> Self {
        let rows = Rows {
            width: x.len(),
            height: y.len(),
            ..self.rows
        };
        Self {
            rows,
            depth: z.len(),
            ..*self
        }
    }

    /// The offset and length of the bytes from the first element of a resolved box to its last.
    /// Nothing overflows, as long as this shape describes memory that exists.
    pub(crate) fn bytes_of<T>(&self, ranges: &[Range<usize>; 3]) -> (usize, usize) {
        if size_of::<T>() == 0 || ranges.iter().any(Range::is_empty) {
            return (0, 0);
        }
        let [x, y, z] = ranges;
        let at = |x, y, z| (z * self.layer_rows + y) * self.rows.pitch + x * size_of::<T>();
        let start = at(x.start, y.start, z.start);
        (start, at(x.end, y.end - 1, z.end - 1) - start)
    }
}

/// Borrowed layers of rows that may be read. Sizes and origins count elements.
///
/// Get one with [`View::volume`] or [`PitchedView::layers`]. No method waits.
///
/// ```
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let buffer = cudamem::memory::device::from_slice(&stream, &[0, 1, 2, 3, 4, 5, 6, 7])?;
/// let cube = buffer.view().volume(2, 2, 2)?;
/// assert_eq!(stream.to_vec(cube.layer(1).row(0))?, [4, 5]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct VolumeView<'a, T: Pod, K: Kind = OnDevice> {
    /// From the first element to the last, with the gaps.
    pub(crate) region: Region<'a>,
    pub(crate) volume: Volume,
    element: PhantomData<fn() -> (T, K)>,
}

/// Borrowed layers of rows that may be written. Sizes and origins count elements.
///
/// ```
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let mut buffer = cudamem::memory::device::zeros::<u8>(&stream, 8)?;
/// let cube = buffer.view_mut().volume(2, 2, 2)?;
/// stream.copy_3d(cube.window(.., ..1, ..)?, &[1, 2, 3, 4])?;
/// assert_eq!(stream.to_vec(&buffer)?, [1, 2, 0, 0, 3, 4, 0, 0]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct VolumeViewMut<'a, T: Pod, K: Kind = OnDevice> {
    /// From the first element to the last, with the gaps.
    pub(crate) region: Region<'a>,
    pub(crate) volume: Volume,
    element: PhantomData<fn() -> (T, K)>,
}

macro_rules! volume_views {
    ($($volume:ident of $pitched:ident of $linear:ident),*) => {$(
        impl<'a, T: Pod, K: Kind> $linear<'a, T, K> {
            /// All the elements as `depth` layers of `height` rows of `width`, without gaps. A shape of
            /// another size gives [`LengthMismatch`](crate::ErrorKind::LengthMismatch) or
            /// [`Overflow`](crate::ErrorKind::Overflow).
            pub fn volume(self, width: usize, height: usize, depth: usize) -> Result<$volume<'a, T, K>> {
                let (volume, len) = Volume::packed::<T>([width, height, depth])?;
                check_lengths(len, self.len())?;
                Ok($volume::new(self.region, volume))
            }
        }

        impl<'a, T: Pod, K: Kind> $pitched<'a, T, K> {
            /// The rows as `depth` layers of equal height, or
            /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if they do not divide.
            #[doc(alias = "cudaMalloc3D", alias = "cudaPitchedPtr")]
            pub fn layers(self, depth: usize) -> Result<$volume<'a, T, K>> {
                let total = self.rows.height;
                let height = total.checked_div(depth).unwrap_or(0);
                if height * depth != total {
                    let message = format!("{total} rows do not make {depth} equal layers; take a window first");
                    return Err(Error::invalid(message));
                }
                let rows = Rows { height, ..self.rows };
                Ok($volume::new(self.region, Volume { rows, depth, layer_rows: height }))
            }
        }

        impl<'a, T: Pod, K: Kind> $volume<'a, T, K> {
            /// Callers pass the extent of `volume`, out of a view that they give up or borrow.
            fn new(region: Region<'a>, volume: Volume) -> Self {
                Self { region, volume, element: PhantomData }
            }

            /// Elements in a row.
            pub fn width(&self) -> usize {
                self.volume.rows.width
            }

            /// Rows in a layer.
            pub fn height(&self) -> usize {
                self.volume.rows.height
            }

            /// The number of layers.
            pub fn depth(&self) -> usize {
                self.volume.depth
            }

            /// Bytes from the start of one row to the start of the next.
            pub fn pitch(&self) -> usize {
                self.volume.rows.pitch
            }

            /// Bytes from the start of one layer to the start of the next.
            pub fn layer_pitch(&self) -> usize {
                self.volume.layer_rows.saturating_mul(self.pitch())
            }

            /// The layer at `z`.
            ///
            /// # Panics
            ///
            /// If there is no such layer; [`try_layer`](Self::try_layer) gives an error instead.
            #[track_caller]
            pub fn layer(self, z: usize) -> $pitched<'a, T, K> {
                or_panic(self.try_layer(z))
            }

            /// The layer at `z`, or [`OutOfBounds`](crate::ErrorKind::OutOfBounds).
            pub fn try_layer(self, z: usize) -> Result<$pitched<'a, T, K>> {
                let layer = self.window(.., .., z..=z)?;
                // SAFETY: the extent of a box of one layer is that of its rows.
                Ok(unsafe { $pitched::new(layer.region, layer.volume.rows) })
            }

            /// The box of the given columns, rows and layers, or
            /// [`OutOfBounds`](crate::ErrorKind::OutOfBounds).
            pub fn window(
                self,
                columns: impl RangeBounds<usize>,
                rows: impl RangeBounds<usize>,
                layers: impl RangeBounds<usize>,
            ) -> Result<Self> {
                let ranges = self.volume.resolve(columns, rows, layers)?;
                let (offset, bytes) = self.volume.bytes_of::<T>(&ranges);
                Ok(Self::new(self.region.part(offset, bytes), self.volume.narrowed(&ranges)))
            }

            /// The bytes from the first element to the last, with the gaps: what a kernel is given.
            pub fn into_bytes(self) -> $linear<'a, u8, K> {
                // SAFETY: this view borrows the gaps too.
                unsafe { $linear::new(self.region, self.region.bytes) }
            }
        }

        impl<T: Pod, K: Kind> fmt::Debug for $volume<'_, T, K> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({:#x}, {:?})", stringify!($volume), self.region.address(), self.volume)
            }
        }
    )*};
}

volume_views!(VolumeView of PitchedView of View, VolumeViewMut of PitchedViewMut of ViewMut);

impl<T: Pod, K: Kind> VolumeViewMut<'_, T, K> {
    /// A shorter-lived view of the same box, which leaves this one usable afterwards.
    pub fn reborrow(&mut self) -> VolumeViewMut<'_, T, K> {
        VolumeViewMut::new(self.region, self.volume)
    }

    /// The same box, for reading.
    pub fn as_view(&self) -> VolumeView<'_, T, K> {
        VolumeView::new(self.region, self.volume)
    }
}

impl<T: Pod, K: Kind> Clone for VolumeView<'_, T, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Pod, K: Kind> Copy for VolumeView<'_, T, K> {}

impl<'a, T: Pod, K: Kind> From<VolumeViewMut<'a, T, K>> for VolumeView<'a, T, K> {
    fn from(view: VolumeViewMut<'a, T, K>) -> Self {
        Self::new(view.region, view.volume)
    }
}
