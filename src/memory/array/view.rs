//! Borrowed arrays, levels and planes.

use super::storage::Part;
use super::{Descriptor, Element};
use crate::driver::output;
use crate::sys::{self, CUarray, Handle};
use crate::track::Region;
use crate::{Context, Error, ErrorKind, Result};
use std::{fmt, marker::PhantomData};

/// A view of an array without its types.
#[derive(Clone, Copy)]
pub(crate) struct RawArray<'a> {
    pub(crate) handle: Handle<CUarray>,
    pub(crate) descriptor: Descriptor,
    pub(crate) element_size: usize,
    /// Stands for the whole level or plane in `Enqueue::access`. Its address and size mean nothing.
    pub(crate) region: Region<'a>,
}

impl RawArray<'_> {
    /// Checks that a copy may touch the box of `size` elements at `origin`. Every copy calls this.
    pub(crate) fn check_box(&self, origin: [usize; 3], size: [usize; 3]) -> Result<()> {
        let extent = self.descriptor.extent();
        if (0..3)
            .any(|axis| origin[axis] > extent[axis] || size[axis] > extent[axis] - origin[axis])
        {
            let message = format!(
                "{size:?} elements at {origin:?} do not fit in an array of {extent:?}; both count elements"
            );
            return Err(Error::new(ErrorKind::OutOfBounds, message));
        }
        self.check_mapped(origin, size)
    }
}

/// A borrowed array, mipmap level or plane that may be read.
///
/// Calls take `impl Into<ArrayView>`, so `&array` works. See [`ArrayViewMut`] for an example.
#[derive(Clone, Copy)]
pub struct ArrayView<'a, T: Element> {
    pub(crate) raw: RawArray<'a>,
    element: PhantomData<fn() -> T>,
}

/// A borrowed array, mipmap level or plane that may be written.
///
/// ```
/// use cudamem::memory::array::{Descriptor, MipmappedArray};
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let mut row = MipmappedArray::<u32>::new(&stream, Descriptor::new_1d(4), 2)?;
/// let (mut level, mut values) = (row.level_mut(1)?, [0; 2]);
/// stream.copy_2d(level.reborrow(), &[5, 6])?;
/// stream.copy_2d(&mut values, level.as_view())?;
/// assert_eq!(values, [5, 6]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct ArrayViewMut<'a, T: Element> {
    pub(crate) raw: RawArray<'a>,
    element: PhantomData<fn() -> T>,
}

macro_rules! both_views {
    ($($view:ident),*) => {$(
        impl<'a, T: Element> $view<'a, T> {
            pub(super) fn new(raw: RawArray<'a>) -> Self {
                Self { raw, element: PhantomData }
            }

            /// The shape and flags.
            pub fn descriptor(&self) -> Descriptor {
                self.raw.descriptor
            }

            /// See [`Descriptor::extent`].
            pub fn extent(&self) -> [usize; 3] {
                self.raw.descriptor.extent()
            }

            /// The context that the array is in.
            pub fn context(&self) -> &'a Context {
                self.raw.region.memory.context()
            }

            /// The driver's handle, without any ordering. It is valid while the owner lives.
            pub fn as_raw(&self) -> CUarray {
                self.raw.handle.get()
            }
        }

        impl<T: Element> fmt::Debug for $view<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($view)).field(&self.as_raw()).field(&self.descriptor()).finish()
            }
        }
    )*};
}

both_views!(ArrayView, ArrayViewMut);

impl<T: Element> ArrayView<'_, T> {
    /// Asks the driver for the shape and flags, which [`descriptor`](Self::descriptor) remembers.
    #[doc(alias = "cuArray3DGetDescriptor", alias = "cudaArrayGetInfo")]
    pub fn query_descriptor(&self) -> Result<Descriptor> {
        // SAFETY: the borrow keeps the array alive.
        Ok(unsafe { Part::query::<T>(self.context(), self.as_raw()) }?.descriptor)
    }

    /// Asks the driver for the shape, without flags, of a 1D or 2D array that has no layers. Any other gives
    /// [`InvalidArgument`](ErrorKind::InvalidArgument).
    #[doc(alias = "cuArrayGetDescriptor")]
    pub fn query_descriptor_2d(&self) -> Result<Descriptor> {
        if !self.descriptor().is_flat() {
            return Err(Error::invalid(
                "this array has depth, layers or faces; use `query_descriptor`",
            ));
        }
        let found: sys::CUDA_ARRAY_DESCRIPTOR = self.context().call(|driver| {
            // SAFETY: the borrow keeps the array alive, and the call writes one descriptor.
            output(|found| unsafe { driver.array_get_descriptor(found, self.as_raw()) })
        })?;
        Ok(match found.Height {
            0 => Descriptor::new_1d(found.Width),
            height => Descriptor::new_2d(found.Width, height),
        })
    }
}

impl<T: Element> ArrayViewMut<'_, T> {
    /// Borrows this for reading.
    pub fn as_view(&self) -> ArrayView<'_, T> {
        ArrayView::new(self.raw)
    }

    /// Borrows this for writing, so that it can be used again afterwards.
    pub fn reborrow(&mut self) -> ArrayViewMut<'_, T> {
        ArrayViewMut::new(self.raw)
    }
}

impl<'a, T: Element> From<ArrayViewMut<'a, T>> for ArrayView<'a, T> {
    fn from(view: ArrayViewMut<'a, T>) -> Self {
        Self::new(view.raw)
    }
}

impl<'a, T: Element> From<&'a ArrayViewMut<'_, T>> for ArrayView<'a, T> {
    fn from(view: &'a ArrayViewMut<'_, T>) -> Self {
        view.as_view()
    }
}

impl<'a, T: Element> From<&'a mut ArrayViewMut<'_, T>> for ArrayViewMut<'a, T> {
    fn from(view: &'a mut ArrayViewMut<'_, T>) -> Self {
        view.reborrow()
    }
}
