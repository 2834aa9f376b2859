//! Arrays with smaller copies of themselves.

use super::storage::{Owner, Part, Storage, owns_array};
use super::{ArrayView, ArrayViewMut, Descriptor, Element, RawArray};
use crate::context::Owned;
use crate::driver::output;
use crate::sys::{CUmipmappedArray, Handle};
use crate::track::RecordRef;
use crate::{AsContext, Context, Driver, Error, ErrorKind, Result};
use std::{fmt, marker::PhantomData};

/// Owns an array of several levels, each half as long as the one before in every dimension.
///
/// Use of one level does not wait for use of another. Dropping it **waits for the whole device**,
/// once no texture, surface or graph holds it.
///
/// See the module for [waiting](super#waiting) and [errors](super#errors). A level that the array does not
/// have gives [`OutOfBounds`](ErrorKind::OutOfBounds).
///
/// ```
/// use cudamem::memory::array::{Descriptor, MipmappedArray};
/// # let gpu = cudamem::Driver::from_env()?.device(0)?;
/// let image = MipmappedArray::<f32>::new(&gpu, Descriptor::new_2d(64, 32), 3)?;
/// assert_eq!(image.level(2)?.extent(), [16, 8, 1]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct MipmappedArray<T: Element> {
    pub(crate) memory: RecordRef,
    raw: Handle<CUmipmappedArray>,
    /// Never empty.
    levels: Vec<Part>,
    element: PhantomData<fn() -> T>,
}

impl Descriptor {
    /// Refuses a number of levels that is out of range, which the driver would silently clamp.
    pub(crate) fn check_levels(&self, levels: u32) -> Result<()> {
        let (extent, most) = (self.extent(), self.max_levels());
        if (1..=most).contains(&levels) {
            return Ok(());
        }
        Err(Error::invalid(format_args!(
            "an array of {extent:?} cannot have {levels} levels; ask for 1 to {most}"
        )))
    }
}

impl<T: Element> MipmappedArray<T> {
    /// Allocates from 1 to [`Descriptor::max_levels`] levels with unspecified contents. `descriptor`
    /// describes the first. Any other number of levels gives [`InvalidArgument`](ErrorKind::InvalidArgument).
    #[doc(alias = "cuMipmappedArrayCreate", alias = "cudaMallocMipmappedArray")]
    pub fn new(context: &impl AsContext, descriptor: Descriptor, levels: u32) -> Result<Self> {
        Self::create(context.as_context()?, descriptor, levels, 0)
    }

    /// `backing` is the driver's flag for a sparse or deferred array, or 0.
    pub(super) fn create(
        context: &Context,
        descriptor: Descriptor,
        levels: u32,
        backing: u32,
    ) -> Result<Self> {
        let mut full = descriptor.to_raw::<T>(context.driver())?;
        full.Flags |= backing;
        descriptor.check_levels(levels)?;
        let created = context.call(|driver| {
            // SAFETY: the call reads one descriptor and writes one handle.
            output(|raw| unsafe { driver.mipmapped_array_create(raw, &full, levels) })
        });
        let raw = created.map_err(|error| descriptor.explain(error))?;
        // SAFETY: the array is new.
        unsafe { Self::adopt(context, raw, levels, None) }
    }

    /// Takes over an array whose memory belongs to `lender`, which is dropped after the array is
    /// destroyed. On an error that happens at once.
    ///
    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw).
    pub(crate) unsafe fn adopt(
        context: &Context,
        raw: CUmipmappedArray,
        levels: u32,
        lender: Option<Box<dyn Send + Sync>>,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let owned = unsafe { Owned::new(context, raw, Some(Driver::mipmapped_array_destroy)) };
        let memory = Storage::share(Owner::Mipmapped(owned), levels as usize, lender);
        Ok(Self {
            // SAFETY: `memory` keeps the array alive.
            levels: unsafe { query_levels::<T>(context, raw, levels) }?,
            memory,
            raw: Handle(raw),
            element: PhantomData,
        })
    }

    /// Takes over an array of `levels` levels, to destroy it on drop. If it has fewer, or its
    /// elements are not `T`, this fails and the array stays the caller's.
    ///
    /// # Safety
    ///
    /// `raw` must be a live mipmapped array of `context` with all its memory. Nothing else may
    /// destroy it or still be using it.
    pub unsafe fn from_raw(context: &Context, raw: CUmipmappedArray, levels: u32) -> Result<Self> {
        // SAFETY: the caller's promise.
        let levels = unsafe { query_levels::<T>(context, raw, levels) }?;
        // SAFETY: the caller's promise.
        let owned = unsafe { Owned::new(context, raw, Some(Driver::mipmapped_array_destroy)) };
        Ok(Self {
            memory: Storage::share(Owner::Mipmapped(owned), levels.len(), None),
            raw: Handle(raw),
            levels,
            element: PhantomData,
        })
    }

    /// The shape and flags of the first level.
    pub fn descriptor(&self) -> Descriptor {
        self.levels[0].descriptor
    }

    /// The number of levels.
    pub fn level_count(&self) -> u32 {
        self.levels.len() as u32
    }

    /// One level, for reading. Level 0 is the largest.
    #[doc(
        alias = "cuMipmappedArrayGetLevel",
        alias = "cudaGetMipmappedArrayLevel"
    )]
    pub fn level(&self, level: u32) -> Result<ArrayView<'_, T>> {
        self.raw_level(level).map(ArrayView::new)
    }

    /// One level, for writing.
    pub fn level_mut(&mut self, level: u32) -> Result<ArrayViewMut<'_, T>> {
        self.raw_level(level).map(ArrayViewMut::new)
    }

    /// All the levels at once, so that one can be written from another.
    pub fn levels_mut(&mut self) -> impl ExactSizeIterator<Item = ArrayViewMut<'_, T>> {
        let (memory, levels) = (&self.memory, self.levels.iter().enumerate());
        levels.map(move |(index, part)| ArrayViewMut::new(part.within::<T>(memory, index)))
    }

    pub(super) fn raw_level(&self, level: u32) -> Result<RawArray<'_>> {
        let part = self.levels.get(level as usize).ok_or_else(|| {
            let message = format!("there is no level {level}; use 0..{}", self.levels.len());
            Error::new(ErrorKind::OutOfBounds, message)
        })?;
        Ok(part.within::<T>(&self.memory, level as usize))
    }

    /// The driver's handle, without any ordering.
    pub fn as_raw(&self) -> CUmipmappedArray {
        self.raw.get()
    }

    owns_array!(
        CUmipmappedArray,
        "cuMipmappedArrayDestroy",
        "cudaFreeMipmappedArray"
    );
}

/// # Safety
///
/// `raw` must be a live mipmapped array of `context`.
unsafe fn query_levels<T: Element>(
    context: &Context,
    raw: CUmipmappedArray,
    levels: u32,
) -> Result<Vec<Part>> {
    if levels == 0 {
        return Err(Error::invalid("a mipmapped array has at least one level"));
    }
    let query = |level| {
        let array = context.call(|driver| {
            // SAFETY: the caller's promise, and the call writes one handle.
            output(|array| unsafe { driver.mipmapped_array_get_level(array, raw, level) })
        })?;
        // SAFETY: a level lives as long as its array.
        unsafe { Part::query::<T>(context, array) }
    };
    (0..levels).map(query).collect()
}

impl<T: Element> fmt::Debug for MipmappedArray<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MipmappedArray")
            .field("descriptor", &self.descriptor())
            .field("levels", &self.level_count())
            .finish_non_exhaustive()
    }
}
