//! Video frames.

use super::descriptor::VIDEO_SINCE;
use super::storage::{Owner, Part, Storage, owns_array};
use super::{ArrayFlags, ArrayView, ArrayViewMut, Descriptor};
use crate::driver::output;
use crate::sys::{self, CUarray, Handle};
use crate::track::RecordRef;
use crate::{AsContext, Capabilities, Context, Error, Result};
use std::fmt;

/// Owns an NV12 frame: a plane of brightness, and one of colour pairs that is half as wide and high.
///
/// Dropping it **waits for the whole device**, once no texture, surface or graph holds it.
///
/// See the module for [waiting](super#waiting) and [errors](super#errors).
///
/// ```
/// use cudamem::memory::array::{ArrayFlags, PlanarArray};
/// # let gpu = cudamem::Driver::from_env()?.device(0)?;
/// # if gpu.require(cudamem::Capabilities::PLANAR_ARRAYS).is_err() { return Ok(()) }
/// let frame = PlanarArray::nv12(&gpu, 1280, 720, ArrayFlags::empty())?;
/// let (luma, chroma) = frame.planes();
/// assert_eq!((luma.extent(), chroma.extent()), ([1280, 720, 1], [640, 360, 1]));
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct PlanarArray {
    memory: RecordRef,
    raw: Handle<CUarray>,
    planes: Box<[Part; 2]>,
}

impl PlanarArray {
    /// Allocates a frame with unspecified contents. `width` and `height` must be even.
    ///
    /// Needs [`Capabilities::PLANAR_ARRAYS`]. From CUDA 12.5 the driver requires [`ArrayFlags::VIDEO`], so it
    /// is added to `flags`.
    pub fn nv12(
        context: &impl AsContext,
        width: usize,
        height: usize,
        mut flags: ArrayFlags,
    ) -> Result<Self> {
        let context = context.as_context()?;
        context.require(Capabilities::PLANAR_ARRAYS)?;
        if !(width | height).is_multiple_of(2) {
            return Err(Error::invalid(format_args!(
                "an NV12 frame cannot be {width} by {height}; make both even"
            )));
        }
        if context.driver().version() >= VIDEO_SINCE {
            flags |= ArrayFlags::VIDEO;
        }
        let descriptor = Descriptor::new_2d(width, height).with_flags(flags);
        let full = sys::CUDA_ARRAY3D_DESCRIPTOR {
            Format: sys::CU_AD_FORMAT_NV12,
            NumChannels: 3,
            ..descriptor.to_raw::<u8>(context.driver())?
        };
        // SAFETY: the call reads one descriptor and writes one handle.
        let created =
            context.call(|driver| output(|raw| unsafe { driver.array_3d_create(raw, &full) }));
        let raw = created.map_err(|error| descriptor.explain(error))?;
        // SAFETY: the array is new, and `owner` keeps it alive.
        let (owner, planes) = unsafe { (Owner::plain(context, raw), query_planes(context, raw)?) };
        Ok(Self::own(owner, raw, planes))
    }

    /// Takes over an NV12 array, to destroy it on drop. If it has other planes, this fails and the
    /// array stays the caller's.
    ///
    /// # Safety
    ///
    /// `raw` must be a live array of `context` with all its memory. Nothing else may destroy it or
    /// still be using it.
    pub unsafe fn from_raw(context: &Context, raw: CUarray) -> Result<Self> {
        context.require(Capabilities::PLANAR_ARRAYS)?;
        // SAFETY: the caller's promise.
        let (planes, owner) = unsafe { (query_planes(context, raw)?, Owner::plain(context, raw)) };
        Ok(Self::own(owner, raw, planes))
    }

    fn own(owner: Owner, raw: CUarray, planes: [Part; 2]) -> Self {
        Self {
            memory: Storage::share(owner, planes.len(), None),
            raw: Handle(raw),
            planes: Box::new(planes),
        }
    }

    /// The luma and chroma planes, for reading.
    #[doc(alias = "cuArrayGetPlane", alias = "cudaArrayGetPlane")]
    pub fn planes(&self) -> (ArrayView<'_, u8>, ArrayView<'_, [u8; 2]>) {
        (
            ArrayView::new(self.planes[0].within::<u8>(&self.memory, 0)),
            ArrayView::new(self.planes[1].within::<[u8; 2]>(&self.memory, 1)),
        )
    }

    /// The luma and chroma planes, for writing.
    pub fn planes_mut(&mut self) -> (ArrayViewMut<'_, u8>, ArrayViewMut<'_, [u8; 2]>) {
        let (luma, chroma) = self.planes();
        (ArrayViewMut::new(luma.raw), ArrayViewMut::new(chroma.raw))
    }

    /// The driver's handle, without any ordering.
    pub fn as_raw(&self) -> CUarray {
        self.raw.get()
    }

    owns_array!(CUarray, "cuArrayDestroy");
}

/// # Safety
///
/// `raw` must be a live array of `context`.
unsafe fn query_planes(context: &Context, raw: CUarray) -> Result<[Part; 2]> {
    let plane = |index| {
        // SAFETY: the caller's promise, and the call writes one handle.
        context.call(|driver| output(|plane| unsafe { driver.array_get_plane(plane, raw, index) }))
    };
    // SAFETY: a plane lives as long as its array.
    unsafe {
        Ok([
            Part::query::<u8>(context, plane(0)?)?,
            Part::query::<[u8; 2]>(context, plane(1)?)?,
        ])
    }
}

impl fmt::Debug for PlanarArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PlanarArray").field(&self.planes).finish()
    }
}
