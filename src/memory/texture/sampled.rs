//! Textures.

use super::object::{Object, Parts};
use super::{Resource, ResourceView, Sampling, Source, ViewFormat};
use crate::driver::output;
use crate::error::attempt;
use crate::sys::CUtexObject;
use crate::track::{Access, Held};
use crate::{Context, Driver, Enqueue, ErrorKind, Rejected, Result};

/// Owns a texture object, and keeps its memory alive. Dropping it waits for the kernels that use it.
///
/// See the module for [waiting](super#waiting) and [errors](super#errors).
///
/// ```
/// use cudamem::memory::{device, texture::{Resource, Sampling, Texture}};
/// # let gpu = cudamem::Driver::from_env()?.device(0)?;
/// let table = device::from_slice(&gpu, &[0.5_f32; 256])?;
/// let texture = Texture::new(&table, Sampling::new())?;
/// assert!(matches!(texture.resource()?, Resource::Linear { size_bytes: 1024, .. }));
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Debug)]
#[doc(alias = "CUtexObject", alias = "cudaTextureObject_t")]
pub struct Texture(Object);

impl Texture {
    /// Makes a texture in the context of its memory.
    ///
    /// An empty view gives [`InvalidArgument`](crate::ErrorKind::InvalidArgument): a kernel can
    /// sample any coordinate, and an empty texture has no edge to clamp it to.
    #[doc(alias = "cuTexObjectCreate", alias = "cudaCreateTextureObject")]
    pub fn new<'a>(source: impl Into<Source<'a>>, sampling: Sampling) -> Result<Self> {
        Self::create(source.into(), sampling, None)
    }

    /// Makes a texture of some levels or layers of an array, or reads it in another format.
    pub fn with_view<'a>(
        source: impl Into<Source<'a>>,
        sampling: Sampling,
        view: &ResourceView,
    ) -> Result<Self> {
        Self::create(source.into(), sampling, Some(view))
    }

    fn create(source: Source<'_>, sampling: Sampling, view: Option<&ResourceView>) -> Result<Self> {
        source.check()?;
        let format = match view.map(ResourceView::format) {
            None => Some(source.format),
            Some(ViewFormat::Channels(format, _)) => Some(format),
            Some(_) => None,
        };
        sampling.check(&source, format)?;
        let view = view.map(|view| view.to_raw(&source)).transpose()?;
        let memory = Held::on_device(source.region)?;
        let (resource, sampling) = (source.resource.to_raw(), sampling.to_raw());
        let view = view.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        let raw = source.region.memory.context().call(|driver| {
            // SAFETY: the descriptors name memory that `memory` keeps alive, within its bounds.
            output(|raw| unsafe { driver.tex_object_create(raw, &resource, &sampling, view) })
        });
        let raw = raw.map_err(|error| {
            error.context(format_args!("making a texture of {:?}", source.resource))
        })?;
        // SAFETY: the texture is new.
        Ok(Self(unsafe {
            Object::new(raw, memory, Driver::tex_object_destroy)
        }))
    }

    /// Takes over a texture, to destroy it on drop. On an error it stays the caller's.
    ///
    /// # Safety
    ///
    /// `raw` must be a live texture that reads only `source` and is of its context. Nothing else
    /// may destroy it or still be using it.
    pub unsafe fn from_raw<'a>(source: impl Into<Source<'a>>, raw: CUtexObject) -> Result<Self> {
        let memory = Held::on_device(source.into().region)?;
        // SAFETY: the caller's promise.
        Ok(Self(unsafe {
            Object::new(raw, memory, Driver::tex_object_destroy)
        }))
    }

    /// Asks the driver which memory the texture reads.
    #[doc(alias = "cuTexObjectGetResourceDesc")]
    pub fn resource(&self) -> Result<Resource> {
        Resource::from_raw(self.query(Driver::tex_object_get_resource_desc)?)
    }

    /// Asks the driver how the texture is sampled.
    #[doc(alias = "cuTexObjectGetTextureDesc")]
    pub fn sampling(&self) -> Result<Sampling> {
        Sampling::from_raw(self.query(Driver::tex_object_get_texture_desc)?)
    }

    /// Asks the driver for the texture's view, if it has one.
    #[doc(alias = "cuTexObjectGetResourceViewDesc")]
    pub fn resource_view(&self) -> Result<Option<ResourceView>> {
        match self.query(Driver::tex_object_get_resource_view_desc) {
            Err(error) if error.kind() == ErrorKind::InvalidArgument => Ok(None),
            Ok(raw) if raw.width == 0 => Ok(None),
            raw => ResourceView::from_raw(raw?).map(Some),
        }
    }

    fn query<D: Default>(
        &self,
        get: unsafe fn(&Driver, *mut D, CUtexObject) -> Result<()>,
    ) -> Result<D> {
        // SAFETY: `self` keeps the texture alive, and each of these calls writes one descriptor.
        self.context()
            .call(|driver| output(|found| unsafe { get(driver, found, self.as_raw()) }))
    }

    /// The context that the texture is in.
    pub fn context(&self) -> &Context {
        self.0.context()
    }

    /// The driver's handle, without any ordering.
    pub fn as_raw(&self) -> CUtexObject {
        self.0.raw()
    }

    /// Waits for its kernels and gives up ownership: the caller destroys the texture, and keeps its
    /// memory alive until then. It fails while a graph holds the texture.
    pub fn into_raw(self) -> Result<CUtexObject, Rejected<Self>> {
        attempt(self, |texture| texture.0.disown())
    }

    /// Destroys the texture as dropping it would, but reports errors. It fails while a graph holds it.
    #[doc(alias = "cuTexObjectDestroy", alias = "cudaDestroyTextureObject")]
    pub fn destroy(self) -> Result<(), Rejected<Self>> {
        // SAFETY: the texture is dropped on success.
        attempt(self, |texture| unsafe { texture.0.destroy() })
    }

    pub(crate) fn parts(&self) -> Parts<'_> {
        self.0.parts()
    }
}

impl<'a> Enqueue<'a> {
    /// As [`read`](Self::read), for a texture and its memory.
    pub fn texture(&mut self, texture: &'a Texture) -> Result<CUtexObject> {
        texture.0.enqueue(self, Access::Read)
    }
}
