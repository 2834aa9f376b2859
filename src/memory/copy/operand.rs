//! The two sides of a shaped copy.

use crate::Result;
use crate::memory::array::{Array, ArrayView, ArrayViewMut, Element, RawArray};
use crate::memory::device::PitchedBuffer;
use crate::memory::kind::Class;
use crate::memory::view::{Rows, Volume, check_lengths, resolve};
use crate::memory::{
    Buffer, Kind, PitchedView, PitchedViewMut, View, ViewMut, VolumeView, VolumeViewMut,
};
use crate::track::Region;
use bytemuck::Pod;
use std::ops::{Range, RangeBounds};
use std::{fmt, marker::PhantomData, sync::Arc};

/// Where the first element of one side is.
#[derive(Clone, Copy)]
pub(super) enum Storage<'a> {
    /// From the first element to the last.
    Linear(Region<'a>, Class),
    /// An address with exposed provenance, which the driver must not have once the call returns, and
    /// the bytes from there to the last element.
    Slice(usize, usize),
    /// With the origin, in elements.
    Array(RawArray<'a>, [usize; 3]),
}

#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub(super) storage: Storage<'a>,
    pub(super) volume: Volume,
    /// One row of consecutive elements, which take the shape of the other side.
    pub(super) flat: bool,
}

impl<'a> Side<'a> {
    fn shaped<K: Kind>(region: Region<'a>, volume: Volume) -> Self {
        Self {
            storage: Storage::Linear(region, K::CLASS),
            volume,
            flat: false,
        }
    }

    fn flat<T>(storage: Storage<'a>, len: usize) -> Self {
        Self {
            storage,
            volume: Volume::one_row::<T>(len),
            flat: true,
        }
    }

    fn array(array: RawArray<'a>) -> Self {
        let [width, height, depth] = array.descriptor.extent();
        let rows = Rows {
            width,
            height,
            pitch: 0,
        };
        let volume = Volume {
            depth,
            ..Volume::one_layer(rows)
        };
        Self {
            storage: Storage::Array(array, [0; 3]),
            volume,
            flat: false,
        }
    }

    /// Gives a flat side a size with as many elements.
    pub(super) fn reshape<T>(&mut self, size: [usize; 3]) -> Result<()> {
        let (volume, len) = Volume::packed::<T>(size)?;
        check_lengths(len, self.volume.rows.width)?;
        (self.volume, self.flat) = (volume, false);
        Ok(())
    }

    fn narrow<T>(&mut self, ranges: [Range<usize>; 3]) -> Result<()> {
        // An origin in linear memory goes into the address, as some drivers misread it otherwise.
        match &mut self.storage {
            Storage::Array(_, origin) => {
                *origin = std::array::from_fn(|axis| origin[axis] + ranges[axis].start);
            }
            _ => self.keep(self.volume.bytes_of::<T>(&ranges))?,
        }
        self.volume = self.volume.narrowed(&ranges);
        if self.flat {
            self.volume = Volume::one_row::<T>(self.volume.size().iter().product());
        }
        Ok(())
    }

    /// Makes the storage exactly the bytes of the shape, so that what is ordered and what the driver
    /// gets cannot differ. It fails if the shape does not lie within what is borrowed.
    pub(super) fn fit_storage<T>(&mut self) -> Result<()> {
        match self.storage {
            Storage::Array(array, origin) => array.check_box(origin, self.volume.size()),
            _ => self.keep(
                self.volume
                    .bytes_of::<T>(&self.volume.size().map(|len| 0..len)),
            ),
        }
    }

    /// Keeps only `bytes` of linear memory or a slice, from `offset` on.
    fn keep(&mut self, (offset, bytes): (usize, usize)) -> Result<()> {
        match &mut self.storage {
            Storage::Linear(region, _) => {
                resolve(offset..offset + bytes, region.bytes)?;
                *region = region.part(offset, bytes);
            }
            Storage::Slice(address, size) => {
                resolve(offset..offset + bytes, *size)?;
                (*address, *size) = (*address + offset, bytes);
            }
            Storage::Array(..) => {}
        }
        Ok(())
    }
}

/// What a 2D, 3D or batched copy reads. Views, buffers, arrays and plain slices convert into it.
///
/// Pitched views, volume views and arrays have a shape. Linear views and slices have none: they
/// stand for the other side's shape without gaps, and must have as many elements.
///
/// ```
/// use cudamem::memory::{copy::Source, device};
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let image = [1, 2, 3, 4, 5, 6];
/// let mut column = device::alloc::<i32>(&stream, 2)?;
/// stream.copy_2d(&mut column, Source::from_slice(&image, 3, 2, 1)?.window(2.., .., ..)?)?;
/// assert_eq!(stream.to_vec(&column)?, [3, 6]);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Source<'a, T: Pod> {
    pub(super) side: Side<'a>,
    borrow: PhantomData<&'a [T]>,
}

/// What a 2D, 3D or batched copy writes; otherwise as [`Source`].
///
/// ```
/// use cudamem::memory::{copy::Destination, device};
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let (mut image, column) = ([0; 4], device::from_slice(&stream, &[7, 8])?);
/// stream.copy_2d(Destination::from_slice(&mut image, 2, 2, 1)?.window(..1, .., ..)?, &column)?;
/// assert_eq!(image, [7, 0, 8, 0]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Destination<'a, T: Pod> {
    pub(super) side: Side<'a>,
    borrow: PhantomData<&'a mut [T]>,
}

macro_rules! operands {
    ($($operand:ident: [$($mut:tt)?] $pointer:ident, $linear:ident, $pitched:ident, $volume:ident, $array:ident;)*) => {$(
        impl<'a, T: Pod> $operand<'a, T> {
            /// Callers give up, or borrow, what `side` describes.
            fn new(side: Side<'a>) -> Self {
                Self { side, borrow: PhantomData }
            }

            /// A plain slice as `depth` layers of `height` rows of `width`, to take a
            /// [`window`](Self::window) of. A slice of another length gives
            /// [`LengthMismatch`](crate::ErrorKind::LengthMismatch), and too large a shape
            /// [`Overflow`](crate::ErrorKind::Overflow).
            pub fn from_slice(values: &'a $($mut)? [T], width: usize, height: usize, depth: usize) -> Result<Self> {
                let mut operand = Self::from(values);
                operand.side.reshape::<T>([width, height, depth])?;
                Ok(operand)
            }

            /// The box of the given columns, rows and layers, which count elements, or
            /// [`OutOfBounds`](crate::ErrorKind::OutOfBounds).
            pub fn window(
                mut self,
                columns: impl RangeBounds<usize>,
                rows: impl RangeBounds<usize>,
                layers: impl RangeBounds<usize>,
            ) -> Result<Self> {
                let ranges = self.side.volume.resolve(columns, rows, layers)?;
                self.side.narrow::<T>(ranges)?;
                Ok(self)
            }
        }

        impl<T: Pod> fmt::Debug for $operand<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($operand))
                    .field("size", &self.side.volume.size())
                    .finish_non_exhaustive()
            }
        }

        impl<'a, T: Pod> From<&'a $($mut)? [T]> for $operand<'a, T> {
            fn from(values: &'a $($mut)? [T]) -> Self {
                let storage = Storage::Slice(values.$pointer().expose_provenance(), size_of_val(values));
                Self::new(Side::flat::<T>(storage, values.len()))
            }
        }

        impl<'a, T: Pod> From<&'a $($mut)? Vec<T>> for $operand<'a, T> {
            fn from(values: &'a $($mut)? Vec<T>) -> Self {
                Self::from(&$($mut)? values[..])
            }
        }

        impl<'a, T: Pod, const N: usize> From<&'a $($mut)? [T; N]> for $operand<'a, T> {
            fn from(values: &'a $($mut)? [T; N]) -> Self {
                Self::from(&$($mut)? values[..])
            }
        }

        impl<'a, T: Pod, K: Kind> From<$linear<'a, T, K>> for $operand<'a, T> {
            fn from(view: $linear<'a, T, K>) -> Self {
                Self::new(Side::flat::<T>(Storage::Linear(view.region, K::CLASS), view.len()))
            }
        }

        impl<'a, T: Pod, K: Kind> From<&'a $($mut)? Buffer<T, K>> for $operand<'a, T> {
            fn from(buffer: &'a $($mut)? Buffer<T, K>) -> Self {
                $linear::from(buffer).into()
            }
        }

        impl<'a, T: Pod, K: Kind> From<$pitched<'a, T, K>> for $operand<'a, T> {
            fn from(view: $pitched<'a, T, K>) -> Self {
                Self::new(Side::shaped::<K>(view.region, Volume::one_layer(view.rows)))
            }
        }

        impl<'a, T: Pod> From<&'a $($mut)? PitchedBuffer<T>> for $operand<'a, T> {
            fn from(buffer: &'a $($mut)? PitchedBuffer<T>) -> Self {
                $pitched::from(buffer).into()
            }
        }

        impl<'a, T: Pod, K: Kind> From<$volume<'a, T, K>> for $operand<'a, T> {
            fn from(view: $volume<'a, T, K>) -> Self {
                Self::new(Side::shaped::<K>(view.region, view.volume))
            }
        }

        impl<'a, T: Element> From<$array<'a, T>> for $operand<'a, T> {
            fn from(view: $array<'a, T>) -> Self {
                Self::new(Side::array(view.raw))
            }
        }

        impl<'a, T: Element> From<&'a $($mut)? Array<T>> for $operand<'a, T> {
            fn from(array: &'a $($mut)? Array<T>) -> Self {
                $array::from(array).into()
            }
        }
    )*};
}

operands! {
    Source: [] as_ptr, View, PitchedView, VolumeView, ArrayView;
    Destination: [mut] as_mut_ptr, ViewMut, PitchedViewMut, VolumeViewMut, ArrayViewMut;
}

impl<'a, T: Pod, K: Kind> From<&'a Arc<Buffer<T, K>>> for Source<'a, T> {
    fn from(buffer: &'a Arc<Buffer<T, K>>) -> Self {
        buffer.view().into()
    }
}

impl<'a, T: Pod> Source<'a, T> {
    pub(crate) fn into_region(self) -> Option<Region<'a>> {
        self.side.region()
    }
}

impl<'a, T: Pod> Destination<'a, T> {
    pub(crate) fn into_region(self) -> Option<Region<'a>> {
        self.side.region()
    }
}
