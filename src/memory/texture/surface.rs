//! Surfaces.

use super::Resource;
use super::object::{Object, Parts};
use crate::driver::output;
use crate::error::attempt;
use crate::memory::array::{ArrayFlags, ArrayViewMut, Element};
use crate::sys::CUsurfObject;
use crate::track::{Access, Held};
use crate::{Context, Driver, Enqueue, Error, Rejected, Result};

/// Owns a surface object, and keeps its array alive. Dropping it waits for the kernels that use it.
///
/// See the module for [waiting](super#waiting) and [errors](super#errors).
///
/// ```
/// use cudamem::memory::array::{Array, ArrayFlags, Descriptor};
/// use cudamem::memory::texture::{Resource, Surface};
/// # let gpu = cudamem::Driver::from_env()?.device(0)?;
/// let shape = Descriptor::new_2d(64, 64).with_flags(ArrayFlags::SURFACE);
/// let mut image = Array::<u32>::new(&gpu, shape)?;
/// let surface = Surface::new(&mut image)?;
/// assert_eq!(surface.resource()?, Resource::Array(image.as_raw()));
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Debug)]
#[doc(alias = "CUsurfObject", alias = "cudaSurfaceObject_t")]
pub struct Surface(Object);

impl Surface {
    /// Makes a surface of an array, level or plane that has [`ArrayFlags::SURFACE`]. Any other gives
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
    #[doc(alias = "cuSurfObjectCreate", alias = "cudaCreateSurfaceObject")]
    pub fn new<'a, T: Element>(array: impl Into<ArrayViewMut<'a, T>>) -> Result<Self> {
        let array = array.into();
        if !array.descriptor().flags().contains(ArrayFlags::SURFACE) {
            return Err(Error::invalid(
                "this array allows no surfaces; create it with `ArrayFlags::SURFACE`",
            ));
        }
        let resource = Resource::Array(array.as_raw()).to_raw();
        let memory = Held::new(array.raw.region)?;
        // SAFETY: `memory` keeps the array alive, and the call writes one handle.
        let raw = (array.context())
            .call(|driver| output(|raw| unsafe { driver.surf_object_create(raw, &resource) }))?;
        // SAFETY: the surface is new.
        Ok(Self(unsafe {
            Object::new(raw, memory, Driver::surf_object_destroy)
        }))
    }

    /// Takes over a surface, to destroy it on drop. On an error it stays the caller's.
    ///
    /// # Safety
    ///
    /// `raw` must be a live surface of `array`. Nothing else may destroy it or still be using it.
    pub unsafe fn from_raw<'a, T: Element>(
        array: impl Into<ArrayViewMut<'a, T>>,
        raw: CUsurfObject,
    ) -> Result<Self> {
        let memory = Held::new(array.into().raw.region)?;
        // SAFETY: the caller's promise.
        Ok(Self(unsafe {
            Object::new(raw, memory, Driver::surf_object_destroy)
        }))
    }

    /// Asks the driver which array the surface shows.
    #[doc(alias = "cuSurfObjectGetResourceDesc")]
    pub fn resource(&self) -> Result<Resource> {
        Resource::from_raw(self.context().call(|driver| {
            // SAFETY: `self` keeps the surface alive, and the call writes one descriptor.
            output(|found| unsafe { driver.surf_object_get_resource_desc(found, self.as_raw()) })
        })?)
    }

    /// The context that the surface is in.
    pub fn context(&self) -> &Context {
        self.0.context()
    }

    /// The driver's handle, without any ordering.
    pub fn as_raw(&self) -> CUsurfObject {
        self.0.raw()
    }

    /// Waits for its kernels and gives up ownership: the caller destroys the surface, and keeps its
    /// array alive until then. It fails while a graph holds the surface.
    pub fn into_raw(self) -> Result<CUsurfObject, Rejected<Self>> {
        attempt(self, |surface| surface.0.disown())
    }

    /// Destroys the surface as dropping it would, but reports errors. It fails while a graph holds it.
    #[doc(alias = "cuSurfObjectDestroy", alias = "cudaDestroySurfaceObject")]
    pub fn destroy(self) -> Result<(), Rejected<Self>> {
        // SAFETY: the surface is dropped on success.
        attempt(self, |surface| unsafe { surface.0.destroy() })
    }

    pub(crate) fn parts(&self) -> Parts<'_> {
        self.0.parts()
    }
}

impl<'a> Enqueue<'a> {
    /// As [`read`](Self::read), for a surface and its array.
    pub fn read_surface(&mut self, surface: &'a Surface) -> Result<CUsurfObject> {
        surface.0.enqueue(self, Access::Read)
    }

    /// As [`write`](Self::write), for a surface and its array.
    pub fn write_surface(&mut self, surface: &'a mut Surface) -> Result<CUsurfObject> {
        surface.0.enqueue(self, Access::Update)
    }
}
