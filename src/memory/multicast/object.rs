//! Creating, sharing and mapping multicast objects.

use super::MulticastOptions;
use crate::context::Owned;
use crate::driver::output;
use crate::error::attempt;
use crate::memory::virtual_memory::{self, FabricHandle, Mapping, Reservation, Source};
use crate::sys::CUmemGenericAllocationHandle;
use crate::{AsContext, Capabilities, Context, Device, Driver, Error, ErrorKind, Rejected, Result};
use bytemuck::Pod;
#[cfg(unix)]
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fmt, sync::Arc};

/// Owns a multicast object: a range of offsets, at each of which every device of a team can have
/// memory. It is released once this and its bindings and mappings are dropped.
///
/// See the module for [waiting](super#waiting) and [errors](super#errors).
///
/// ```
/// use cudamem::memory::multicast::{Multicast, MulticastOptions};
/// # use cudamem::{Driver, sim::{Profile, Simulator}};
/// # let driver = Driver::simulated(&Simulator::new(Profile::full()))?;
/// let (gpu, options) = (driver.device(0)?, MulticastOptions::new(2));
/// let multicast = Multicast::new(&gpu, 1, &options)?;
/// assert_eq!(multicast.size_bytes(), options.granularity(&gpu, 1)?.minimum());
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Multicast(pub(super) Arc<Object>);

pub(super) struct Object {
    handle: Owned<CUmemGenericAllocationHandle>,
    size: usize,
    pub(super) granularity: usize,
    /// How many devices have yet to be added, where only this process can add them; otherwise 0.
    missing: AtomicUsize,
}

impl Multicast {
    /// Creates an object of `bytes` for each device, rounded up to the
    /// [granularity](MulticastOptions::granularity). It has no device yet, and cannot be empty.
    #[doc(alias = "cuMulticastCreate")]
    pub fn new(context: &impl AsContext, bytes: usize, options: &MulticastOptions) -> Result<Self> {
        let context = context.as_context()?;
        let mut properties = options.describe(context, bytes)?;
        let granularity = granularity_of(context, bytes, options)?;
        properties.size = virtual_memory::round_up(bytes, granularity)?;
        // SAFETY: the properties are valid, and the call writes one handle.
        let raw = context
            .call(|driver| output(|raw| unsafe { driver.multicast_create(raw, &properties) }))?;
        // SAFETY: the object is new.
        let multicast = unsafe { Self::own(context, raw, properties.size, granularity) };
        if properties.handleTypes == 0 {
            multicast.0.missing.store(options.devices, Relaxed);
        }
        Ok(multicast)
    }

    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw).
    unsafe fn own(
        context: &Context,
        raw: CUmemGenericAllocationHandle,
        size: usize,
        granularity: usize,
    ) -> Self {
        Self(Arc::new(Object {
            // SAFETY: the caller's promise.
            handle: unsafe { Owned::new(context, raw, Some(virtual_memory::release)) },
            size,
            granularity,
            missing: AtomicUsize::new(0),
        }))
    }

    /// Takes over the handle of an object that was made with `bytes` and `options`. On an error it
    /// is still the caller's.
    ///
    /// # Safety
    ///
    /// `raw` must be a live handle of such an object, which nothing else releases.
    pub unsafe fn from_raw(
        context: &Context,
        raw: CUmemGenericAllocationHandle,
        bytes: usize,
        options: &MulticastOptions,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::adopt(context, bytes, options, |_| Ok(raw)) }
    }

    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw), for the handle that `get` returns.
    unsafe fn adopt(
        context: &Context,
        bytes: usize,
        options: &MulticastOptions,
        get: impl FnOnce(&Driver) -> Result<CUmemGenericAllocationHandle>,
    ) -> Result<Self> {
        let granularity = granularity_of(context, bytes, options)?;
        let size = virtual_memory::round_up(bytes, granularity)?;
        // SAFETY: the caller's promise.
        Ok(unsafe { Self::own(context, context.call(get)?, size, granularity) })
    }

    /// Adds `device` to the team, for good. Binding and mapping need the whole team: they **block**
    /// until other processes have added their devices, and fail if none could.
    #[doc(alias = "cuMulticastAddDevice")]
    pub fn add_device(&self, device: &Device) -> Result<()> {
        virtual_memory::check_same_driver(self.context().driver(), device.driver(), "device")?;
        device.require(Capabilities::MULTICAST)?;
        // SAFETY: `self` keeps the object alive.
        (self.context()).call(|driver| unsafe {
            driver.multicast_add_device(self.as_raw(), device.as_raw())
        })?;
        let missing = &self.0.missing;
        while let count @ 1.. = missing.load(Relaxed) {
            if (missing.compare_exchange(count, count - 1, Relaxed, Relaxed)).is_ok() {
                break;
            }
        }
        Ok(())
    }

    /// Refuses an incomplete team that no other process can complete: the driver would wait for ever.
    pub(super) fn check_complete(&self) -> Result<()> {
        match self.0.missing.load(Relaxed) {
            0 => Ok(()),
            missing => Err(Error::invalid(format_args!(
                "the team still lacks {missing} of its devices; call `add_device` for each first"
            ))),
        }
    }

    /// Maps the whole object at byte `offset` of `reservation`, for the reservation's device to read
    /// and write.
    ///
    /// # Safety
    ///
    /// The mapping may be used only by kernels, with `multimem` instructions, at offsets that stay
    /// bound until they are complete. The caller must order them against all other use of the bound
    /// memory, slices on loan to the host included.
    #[doc(alias = "cuMemMap")]
    pub unsafe fn map<T: Pod>(
        &self,
        reservation: &Reservation,
        offset: usize,
    ) -> Result<Mapping<T>> {
        let context = reservation.context();
        virtual_memory::check_same_driver(
            self.context().driver(),
            context.driver(),
            "reservation",
        )?;
        self.check_complete()?;
        let source = Source {
            context,
            handle: self.as_raw(),
            size: self.0.size,
            granularity: self.0.granularity,
            owner: Box::new(self.0.clone()),
        };
        // SAFETY: the caller's promise.
        unsafe { reservation.map_source(offset, source) }
    }

    /// Makes a descriptor for another process to import. The object must have been created with
    /// [`share_by_fd`](MulticastOptions::share_by_fd). Only on Unix.
    #[cfg(unix)]
    pub fn export_fd(&self) -> Result<OwnedFd> {
        self.context().require(Capabilities::FD_HANDLES)?;
        // SAFETY: `self` keeps the object alive.
        unsafe { virtual_memory::export_fd(self.context(), self.as_raw()) }
    }

    /// Makes a handle for another process to import. The object must have been created with
    /// [`share_by_fabric`](MulticastOptions::share_by_fabric).
    pub fn export_fabric(&self) -> Result<FabricHandle> {
        self.context().require(Capabilities::FABRIC_HANDLES)?;
        // SAFETY: `self` keeps the object alive.
        unsafe { FabricHandle::export(self.context(), self.as_raw(), self.0.size) }
    }

    /// Opens an object that was exported as `fd`, which may then be closed. Only on Unix.
    ///
    /// # Safety
    ///
    /// `fd` must be that of a multicast object that was made with `bytes` and `options`.
    #[cfg(unix)]
    pub unsafe fn import_fd(
        context: &impl AsContext,
        fd: impl AsFd,
        bytes: usize,
        options: &MulticastOptions,
    ) -> Result<Self> {
        // SAFETY: `output` passes a place for the handle, and the rest is the caller's promise.
        unsafe {
            Self::adopt(context.as_context()?, bytes, options, |driver| {
                output(|raw| virtual_memory::import_fd(driver, raw, fd))
            })
        }
    }

    /// Opens the object that `handle` names.
    ///
    /// # Safety
    ///
    /// `handle` must be that of a multicast object that was made with `options`.
    pub unsafe fn import_fabric(
        context: &impl AsContext,
        handle: &FabricHandle,
        options: &MulticastOptions,
    ) -> Result<Self> {
        // SAFETY: `output` passes a place for the handle, and the rest is the caller's promise.
        unsafe {
            Self::adopt(
                context.as_context()?,
                handle.size_bytes(),
                options,
                |driver| output(|raw| handle.import(driver, raw)),
            )
        }
    }

    /// How many bytes each device can bind.
    pub fn size_bytes(&self) -> usize {
        self.0.size
    }

    /// The context that the object was made through.
    pub fn context(&self) -> &Context {
        self.0.handle.context()
    }

    /// The driver's handle, valid while the object lives.
    pub fn as_raw(&self) -> CUmemGenericAllocationHandle {
        self.0.handle.get()
    }

    /// Gives up ownership of the handle. It fails while the object has bindings or mappings.
    pub fn into_raw(self) -> Result<CUmemGenericAllocationHandle, Rejected<Self>> {
        attempt(self, |multicast| Ok(multicast.sole()?.handle.disown()))
    }

    /// Releases the object now, and reports errors. It fails while it has bindings or mappings.
    pub fn release(self) -> Result<(), Rejected<Self>> {
        attempt(self, |multicast| multicast.sole()?.handle.destroy())
    }

    fn sole(&mut self) -> Result<&mut Object> {
        Arc::get_mut(&mut self.0).ok_or_else(|| {
            Error::new(
                ErrorKind::InUse,
                "this multicast object still has bindings or mappings; drop them first",
            )
        })
    }
}

/// The minimum granularity of such an object. It refuses a size of 0, or one that overflows.
fn granularity_of(context: &Context, bytes: usize, options: &MulticastOptions) -> Result<usize> {
    if bytes == 0 {
        return Err(Error::invalid(
            "a multicast object cannot be empty; pass a size above 0",
        ));
    }
    virtual_memory::check_size(bytes)?;
    Ok(options.granularity(context, bytes)?.minimum())
}

impl fmt::Debug for Multicast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Multicast")
            .field("size_bytes", &self.size_bytes())
            .finish_non_exhaustive()
    }
}
