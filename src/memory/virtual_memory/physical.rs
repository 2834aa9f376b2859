//! Memory without an address.

use super::options::{check_size, round_up};
use super::{PhysicalOptions, PhysicalProperties};
use crate::context::Owned;
use crate::driver::output;
use crate::error::attempt;
use crate::memory::kind::Class;
use crate::memory::{Kind, Location, OnDevice, Pinned};
use crate::sys::{CUdeviceptr, CUmemGenericAllocationHandle};
use crate::{AsContext, Capabilities, Context, Driver, Error, ErrorKind, Rejected, Result};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{fmt, marker::PhantomData, sync::Arc};

/// Owns memory on a device ([`OnDevice`]) or on the host ([`Pinned`]) that has no address until it
/// is [mapped](super::Reservation::map). Its contents last from one mapping to the next.
///
/// Clones share it. It is released once they, and all that it is mapped or bound to, are dropped.
///
/// Neither its methods nor its drop wait. The module lists their common [errors](super#errors).
///
/// ```
/// use cudamem::memory::virtual_memory::{Mapping, PhysicalMemory, PhysicalOptions, Reservation};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let memory = PhysicalMemory::new(&stream, 1, &PhysicalOptions::new())?;
/// let addresses = Reservation::new(&stream, 2 * memory.size_bytes())?;
/// let mut first: Mapping<u32> = addresses.map(0, &memory)?;
/// stream.fill(&mut first, 7)?;
/// first.unmap()?;
/// let moved: Mapping<u32> = addresses.map(memory.size_bytes(), &memory)?;
/// assert_eq!(stream.get(&moved, 0)?, 7);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct PhysicalMemory<K: Kind = OnDevice>(pub(super) Arc<Physical>, PhantomData<K>);

pub(super) struct Physical {
    pub(super) handle: Owned<CUmemGenericAllocationHandle>,
    pub(super) size: usize,
    pub(super) granularity: usize,
    /// As asked for; the driver may have declined compression.
    pub(super) properties: PhysicalProperties,
    /// Whether only this value and its clones can reach the bytes: not shareable, imported or adopted.
    pub(super) private: bool,
    /// Whether host memory has been zeroed, which its first mapping does so that slices of it are initialised.
    pub(super) initialised: AtomicBool,
    claims: AtomicUsize,
}

impl PhysicalMemory<OnDevice> {
    /// Allocates `bytes`, rounded up to the [granularity](PhysicalOptions::granularity), on the
    /// context's device. The contents are unspecified.
    #[doc(alias = "cuMemCreate")]
    pub fn new(context: &impl AsContext, bytes: usize, options: &PhysicalOptions) -> Result<Self> {
        let context = context.as_context()?;
        Self::create(
            context,
            &options.describe(context, (&context.device()).into())?,
            bytes,
        )
    }
}

impl PhysicalMemory<Pinned> {
    /// Allocates `bytes`, rounded up to the granularity, at [`Location::Host`] or
    /// [`Location::HostNuma`], which need [`Capabilities::HOST_VIRTUAL_MEMORY`] and
    /// [`Capabilities::HOST_NUMA_VIRTUAL_MEMORY`] respectively. Only memory on a NUMA node can be shared.
    ///
    /// Its first mapping zeroes it, unless it is shareable. Mappings of shareable memory lend the
    /// host no slices, as another process could write them.
    pub fn host(
        context: &impl AsContext,
        location: Location,
        bytes: usize,
        options: &PhysicalOptions,
    ) -> Result<Self> {
        let context = context.as_context()?;
        Self::create(context, &options.describe(context, location)?, bytes)
    }
}

impl<K: Kind> PhysicalMemory<K> {
    pub(super) fn create(
        context: &Context,
        properties: &PhysicalProperties,
        bytes: usize,
    ) -> Result<Self> {
        check_kind::<K>(properties.location())?;
        check_size(bytes)?;
        let (mut handle, mut size, mut granularity) = (0, 0, 1);
        if bytes > 0 {
            granularity = properties.minimum_granularity(context)?;
            size = round_up(bytes, granularity)?;
            let raw = properties.to_raw()?;
            context
                // SAFETY: the properties are valid, and the call writes one handle.
                .call(|driver| unsafe { driver.mem_create(&mut handle, size, &raw, 0) })
                .map_err(|error| error.context(format_args!("allocating {size} bytes")))?;
        }
        let private = !properties.is_shareable();
        // SAFETY: the handle is new, or is not owned.
        let handle = unsafe { Owned::new(context, handle, (size > 0).then_some(release)) };
        Ok(Self::wrap(
            handle,
            size,
            granularity,
            properties.clone(),
            private,
        ))
    }

    fn wrap(
        handle: Owned<CUmemGenericAllocationHandle>,
        size: usize,
        granularity: usize,
        properties: PhysicalProperties,
        private: bool,
    ) -> Self {
        let physical = Physical {
            handle,
            size,
            granularity,
            properties,
            private,
            initialised: AtomicBool::new(false),
            claims: AtomicUsize::new(0),
        };
        Self(Arc::new(physical), PhantomData)
    }

    /// Takes over one reference to a handle of the driver. On an error it is still the caller's.
    /// Mappings of the result lend the host no slices.
    ///
    /// It gives [`InvalidArgument`](ErrorKind::InvalidArgument) if `bytes` is 0 or the memory is not of kind
    /// `K`, and [`Misaligned`](ErrorKind::Misaligned) if `bytes` is no multiple of the granularity.
    ///
    /// # Safety
    ///
    /// `raw` must be a live handle of `bytes` bytes. The caller must order work on mappings of the
    /// result against all other use of the memory, slices on loan to the host included.
    pub unsafe fn from_raw(
        context: &Context,
        raw: CUmemGenericAllocationHandle,
        bytes: usize,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let properties = unsafe { properties_of(context, raw) }?;
        check_kind::<K>(properties.location())?;
        let granularity = properties.minimum_granularity(context)?;
        if bytes == 0 {
            return Err(Error::invalid(
                "the size is 0; pass the `size_bytes` of the original memory",
            ));
        }
        check_size(bytes)?;
        super::options::check_multiple("size", bytes, granularity)?;
        // SAFETY: the caller's promise.
        let handle = unsafe { Owned::new(context, raw, Some(release)) };
        Ok(Self::wrap(handle, bytes, granularity, properties, false))
    }

    /// As [`from_raw`](Self::from_raw) for the handle that `get` writes, which an error releases.
    ///
    /// # Safety
    ///
    /// As for `from_raw`.
    pub(super) unsafe fn adopt(
        context: &Context,
        bytes: usize,
        get: impl FnOnce(&Driver, *mut CUmemGenericAllocationHandle) -> Result<()>,
    ) -> Result<Self> {
        let raw = context.call(|driver| output(|raw| get(driver, raw)))?;
        // SAFETY: the caller's promise.
        let mut guard = unsafe { Owned::new(context, raw, Some(release)) };
        // SAFETY: the caller's promise; the guard lets go on success.
        let memory = unsafe { Self::from_raw(context, raw, bytes) }?;
        guard.disown();
        Ok(memory)
    }

    /// Gets a new reference to the `bytes` bytes of memory that are mapped at `address`, which may
    /// point anywhere in the mapping. Mappings of the result lend the host no slices.
    ///
    /// It fails as [`from_raw`](Self::from_raw) does, and with [`InvalidArgument`](ErrorKind::InvalidArgument)
    /// if nothing is mapped there.
    ///
    /// # Safety
    ///
    /// `bytes` must be the size of that memory. The caller must order work on mappings of the
    /// result against all other use of it, slices on loan to the host included.
    #[doc(alias = "cuMemRetainAllocationHandle")]
    pub unsafe fn retain(
        context: &impl AsContext,
        address: CUdeviceptr,
        bytes: usize,
    ) -> Result<Self> {
        let context = context.as_context()?;
        context.require(Capabilities::VIRTUAL_MEMORY)?;
        let pointer = std::ptr::without_provenance_mut(address as usize);
        // SAFETY: the driver only looks the address up, and the rest is the caller's promise.
        unsafe {
            Self::adopt(context, bytes, |driver, raw| {
                driver.mem_retain_allocation_handle(raw, pointer)
            })
        }
        .map_err(|error| error.context(format_args!("finding the mapping at {address:#x}")))
    }

    /// The size in bytes.
    pub fn size_bytes(&self) -> usize {
        self.0.size
    }

    /// The context whose device a new mapping gives access to.
    pub fn context(&self) -> &Context {
        self.0.handle.context()
    }

    /// Asks the driver what the memory is like.
    #[doc(alias = "cuMemGetAllocationPropertiesFromHandle")]
    pub fn properties(&self) -> Result<PhysicalProperties> {
        match self.0.size {
            0 => Ok(self.0.properties.clone()),
            // SAFETY: `self` keeps the handle alive.
            _ => unsafe { properties_of(self.context(), self.as_raw()) }
                .map(|reported| reported.with_usage_of(&self.0.properties)),
        }
    }

    /// The driver's handle, valid while the memory lives; 0 if the memory is empty.
    pub fn as_raw(&self) -> CUmemGenericAllocationHandle {
        self.0.handle.get()
    }

    /// Gives up ownership of the handle. It gives [`InUse`](ErrorKind::InUse) while anything else shares the
    /// memory.
    pub fn into_raw(self) -> Result<CUmemGenericAllocationHandle, Rejected<Self>> {
        attempt(self, |memory| Ok(memory.sole()?.handle.disown()))
    }

    /// Releases the memory now, and reports errors. It gives [`InUse`](ErrorKind::InUse) while anything else
    /// shares it.
    #[doc(alias = "cuMemRelease")]
    pub fn release(self) -> Result<(), Rejected<Self>> {
        attempt(self, |memory| memory.sole()?.handle.destroy())
    }

    fn sole(&mut self) -> Result<&mut Physical> {
        Arc::get_mut(&mut self.0).ok_or_else(|| {
            Error::new(
                ErrorKind::InUse,
                "a mapping, array, multicast object or clone still shares this memory; drop that first",
            )
        })
    }

    /// Takes the sole right to map the memory. Each mapping orders only its own work, so two could race.
    pub(crate) fn claim(&self) -> Result<Claim> {
        let claims = &self.0.claims;
        match claims.compare_exchange(0, 1, Ordering::Acquire, Ordering::Relaxed) {
            Ok(_) => Ok(Claim(self.0.clone())),
            Err(_) => Err(Error::new(
                ErrorKind::InUse,
                "this memory is already mapped; unmap it first, or use the unsafe `map_alias`",
            )),
        }
    }

    /// As [`claim`](Self::claim), though others may have one too. It is for unsafe calls whose user orders the
    /// work.
    pub(crate) fn claim_alias(&self) -> Claim {
        self.0.claims.fetch_add(1, Ordering::Acquire);
        Claim(self.0.clone())
    }
}

/// Keeps physical memory alive, and stops safe code from mapping it again meanwhile.
pub(crate) struct Claim(Arc<Physical>);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.claims.fetch_sub(1, Ordering::Release);
    }
}

/// # Safety
///
/// The caller must own one reference to `handle`, and gives it up.
pub(crate) unsafe fn release(driver: &Driver, handle: CUmemGenericAllocationHandle) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { driver.mem_release(handle) }
}

/// # Safety
///
/// `handle` must be alive.
unsafe fn properties_of(
    context: &Context,
    handle: CUmemGenericAllocationHandle,
) -> Result<PhysicalProperties> {
    let raw = context.call(|driver| {
        // SAFETY: the handle is alive, and the call writes one description.
        output(|raw| unsafe { driver.mem_get_allocation_properties_from_handle(raw, handle) })
    })?;
    PhysicalProperties::from_raw(context, &raw)
}

pub(super) fn check_kind<K: Kind>(location: Location) -> Result<()> {
    match (K::CLASS, location) {
        (Class::Device, Location::Device(_))
        | (Class::Pinned, Location::Host | Location::HostNuma(_)) => Ok(()),
        _ => Err(Error::invalid(format_args!(
            "the memory's place is {location:?}; use the kind `OnDevice` for a device and `Pinned` for the host"
        ))),
    }
}

impl<K: Kind> Clone for PhysicalMemory<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<K: Kind> fmt::Debug for PhysicalMemory<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PhysicalMemory")
            .field("location", &self.0.properties.location())
            .field("size_bytes", &self.size_bytes())
            .finish()
    }
}
