//! Arrays of one level.

use super::storage::{Owner, Part, Storage, owns_array};
use super::{ArrayView, ArrayViewMut, Descriptor, Element};
use crate::driver::output;
use crate::sys::{self, CUarray, Handle};
use crate::track::RecordRef;
use crate::{AsContext, Context, Result};
use std::{fmt, marker::PhantomData};

/// Owns an array of one to three dimensions, of layers, or of cube faces.
///
/// Dropping it **waits for the whole device**, once no texture, surface or graph holds it.
///
/// See the module for [waiting](super#waiting) and [errors](super#errors).
///
/// ```
/// use cudamem::memory::array::{Array, Descriptor};
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let mut image = Array::<u8>::new(&stream, Descriptor::new_2d(2, 2))?;
/// stream.copy_2d(&mut image, &[1, 2, 3, 4])?;
/// let mut pixels = [0; 4];
/// stream.copy_2d(&mut pixels, &image)?;
/// assert_eq!(pixels, [1, 2, 3, 4]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Array<T: Element> {
    pub(super) memory: RecordRef,
    part: Part,
    element: PhantomData<fn() -> T>,
}

impl<T: Element> Array<T> {
    /// Allocates an array with unspecified contents. No dimension may be zero.
    #[doc(alias = "cuArrayCreate", alias = "cuArray3DCreate")]
    #[doc(alias = "cudaMallocArray", alias = "cudaMalloc3DArray")]
    pub fn new(context: &impl AsContext, descriptor: Descriptor) -> Result<Self> {
        Self::create(context.as_context()?, descriptor, 0)
    }

    /// `backing` is the driver's flag for a sparse or deferred array, or 0.
    pub(super) fn create(context: &Context, descriptor: Descriptor, backing: u32) -> Result<Self> {
        let mut full = descriptor.to_raw::<T>(context.driver())?;
        full.Flags |= backing;
        let flat = sys::CUDA_ARRAY_DESCRIPTOR {
            Width: full.Width,
            Height: full.Height,
            Format: full.Format,
            NumChannels: full.NumChannels,
        };
        let created = context.call(|driver| {
            // SAFETY: either call reads one descriptor and writes one handle.
            output(|raw| unsafe {
                match (full.Depth, full.Flags) {
                    (0, 0) => driver.array_create(raw, &flat),
                    _ => driver.array_3d_create(raw, &full),
                }
            })
        });
        let handle = Handle(created.map_err(|error| descriptor.explain(error))?);
        // SAFETY: the array is new, and has this shape and format.
        Ok(unsafe { Self::own(context, Part { handle, descriptor }) })
    }

    /// Takes over an array, to destroy it on drop. If its elements are not `T`, this fails and the
    /// array stays the caller's.
    ///
    /// # Safety
    ///
    /// `raw` must be a live array of `context` with all its memory, and no level or plane of
    /// another. Nothing else may destroy it or still be using it.
    pub unsafe fn from_raw(context: &Context, raw: CUarray) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Ok(Self::own(context, Part::query::<T>(context, raw)?)) }
    }

    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw), and `part` must describe an array of `T`.
    unsafe fn own(context: &Context, part: Part) -> Self {
        // SAFETY: the caller's promise.
        let owner = unsafe { Owner::plain(context, part.handle.get()) };
        Self {
            memory: Storage::share(owner, 1, None),
            part,
            element: PhantomData,
        }
    }

    /// The shape and flags.
    pub fn descriptor(&self) -> Descriptor {
        self.part.descriptor
    }

    /// See [`Descriptor::extent`].
    pub fn extent(&self) -> [usize; 3] {
        self.part.descriptor.extent()
    }

    /// The whole array, for reading.
    pub fn view(&self) -> ArrayView<'_, T> {
        ArrayView::new(self.part.within::<T>(&self.memory, 0))
    }

    /// The whole array, for writing.
    pub fn view_mut(&mut self) -> ArrayViewMut<'_, T> {
        ArrayViewMut::new(self.part.within::<T>(&self.memory, 0))
    }

    /// The driver's handle, without any ordering.
    pub fn as_raw(&self) -> CUarray {
        self.part.handle.get()
    }

    owns_array!(CUarray, "cuArrayDestroy", "cudaFreeArray");
}

impl<'a, T: Element> From<&'a Array<T>> for ArrayView<'a, T> {
    fn from(array: &'a Array<T>) -> Self {
        array.view()
    }
}

impl<'a, T: Element> From<&'a mut Array<T>> for ArrayViewMut<'a, T> {
    fn from(array: &'a mut Array<T>) -> Self {
        array.view_mut()
    }
}

impl<T: Element> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Array").field(&self.part).finish()
    }
}
