//! One device's memory behind a multicast object.

use super::Multicast;
use crate::driver::{Release, Released, dispose};
use crate::error::attempt;
use crate::memory::view::{check_alignment, resolve};
use crate::memory::virtual_memory::{PhysicalMemory, check_multiple, check_same_driver};
use crate::memory::{Kind, Location, View, kind::Class, pointer::Pointer};
use crate::sys::{CUdevice, Function};
use crate::track::Held;
use crate::{Context, Device, Driver, Error, Rejected, Result};
use bytemuck::Pod;
use std::ops::{Range, RangeBounds};
use std::{any::Any, fmt};

/// Owns the binding of one device's memory to part of a [`Multicast`], and keeps both alive.
///
/// See the [module](super) for an example, waiting and errors.
#[must_use = "the memory is bound only while this lives"]
pub struct Binding(Option<Bound>);

struct Bound {
    multicast: Multicast,
    /// The context of the bound memory.
    context: Context,
    device: CUdevice,
    offset: usize,
    bytes: usize,
    _memory: Box<dyn Any + Send + Sync>,
}

impl Multicast {
    /// Binds the bytes `range` of `memory` at byte `offset`, for the device that the memory is on.
    /// All three numbers must be multiples of the object's granularity.
    ///
    /// Host memory needs CUDA 13.1. It is bound for the device of its context, and must lie on that
    /// device's [NUMA node](crate::Attribute::HOST_NUMA_ID).
    #[doc(alias = "cuMulticastBindMem")]
    pub fn bind<K: Kind>(
        &self,
        offset: usize,
        memory: &PhysicalMemory<K>,
        range: impl RangeBounds<usize>,
    ) -> Result<Binding> {
        let range = resolve(range, memory.size_bytes())?;
        let (object, handle, start, bytes) =
            (self.as_raw(), memory.as_raw(), range.start, range.len());
        check_multiple("start of the range", start, self.0.granularity)?;
        // SAFETY: both handles are alive, and both ranges in bounds.
        let bind = |driver: &Driver, device| unsafe {
            match driver.has(Function::multicast_bind_mem_v2) {
                true => {
                    driver.multicast_bind_mem_v2(object, device, offset, handle, start, bytes, 0)
                }
                false => driver.multicast_bind_mem(object, offset, handle, start, bytes, 0),
            }
        };
        let home = || Ok(memory.properties()?.location());
        self.bind_with(
            memory.context(),
            (offset, bytes),
            memory.clone(),
            home,
            bind,
        )
    }

    /// As [`bind`](Self::bind), for the memory behind `view`, which must be part of a mapping or
    /// come from a pool. Its address and size must be multiples of the object's granularity.
    #[doc(alias = "cuMulticastBindAddr")]
    pub fn bind_view<'a, T: Pod, K: Kind>(
        &self,
        offset: usize,
        view: impl Into<View<'a, T, K>>,
    ) -> Result<Binding> {
        let view = view.into();
        let (object, address, bytes) = (self.as_raw(), view.as_raw(), view.size_bytes());
        if bytes > 0 {
            check_alignment(address, 0, self.0.granularity)?;
        }
        // SAFETY: the handle and the memory are alive, and both ranges in bounds.
        let bind = |driver: &Driver, device| unsafe {
            match driver.has(Function::multicast_bind_addr_v2) {
                true => driver.multicast_bind_addr_v2(object, device, offset, address, bytes, 0),
                false => driver.multicast_bind_addr(object, offset, address, bytes, 0),
            }
        };
        let held = Held::new(view.region)?;
        let home = || match K::CLASS {
            Class::Device => Ok((&Pointer::of(view).device()?).into()),
            Class::Pinned => Ok(Location::Host),
            Class::Managed => Err(Error::invalid(
                "managed memory cannot be bound; use a mapping or a device pool",
            )),
        };
        self.bind_with(view.context(), (offset, bytes), held, home, bind)
    }

    fn bind_with(
        &self,
        context: &Context,
        (offset, bytes): (usize, usize),
        memory: impl Any + Send + Sync,
        home: impl FnOnce() -> Result<Location>,
        bind: impl FnOnce(&Driver, CUdevice) -> Result<()>,
    ) -> Result<Binding> {
        check_same_driver(self.context().driver(), context.driver(), "memory")?;
        resolve(offset..offset.saturating_add(bytes), self.size_bytes())?;
        check_multiple("offset", offset, self.0.granularity)?;
        check_multiple("size", bytes, self.0.granularity)?;
        if bytes == 0 {
            return Ok(Binding(None));
        }
        self.check_complete()?;
        let device = device_for(context, home()?)?;
        context
            .call(|driver| bind(driver, device))
            .map_err(|error| {
                error.context(format_args!(
                    "binding {bytes} bytes at offset {offset}, where the device must be in the team and have nothing bound"
                ))
            })?;
        Ok(Binding(Some(Bound {
            multicast: Multicast(self.0.clone()),
            context: context.clone(),
            device,
            offset,
            bytes,
            _memory: Box::new(memory),
        })))
    }
}

/// The device that the driver binds memory at `home` for, and that unbinding must name. Imported
/// memory need not be on the device of its context.
fn device_for(context: &Context, home: Location) -> Result<CUdevice> {
    let (driver, names_device) = (context.driver(), Function::multicast_bind_mem_v2);
    match home {
        Location::Device(ordinal) => Ok(driver.device(ordinal)?.as_raw()),
        _ if driver.has(names_device) => Ok(context.raw_device()),
        _ => Err(driver.missing("binding host memory", names_device)),
    }
}

impl Binding {
    /// How many bytes are bound.
    pub fn size_bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |bound| bound.bytes)
    }

    /// Gives up ownership without unbinding, and returns the device and the bytes of the object to
    /// unbind; `None` if nothing is bound. The caller keeps the object and the memory alive.
    pub fn into_raw(mut self) -> Option<(CUdevice, Range<usize>)> {
        let bound = self.0.take()?;
        Some((bound.device, bound.offset..bound.offset + bound.bytes))
    }

    /// Takes over the binding of `device` at the bytes `range` of `multicast`, to end it on drop.
    /// On an error it is still the caller's.
    ///
    /// # Safety
    ///
    /// `range` must be exactly what one call bound, and nothing else may unbind it. The caller
    /// keeps the memory alive until it is unbound.
    pub unsafe fn from_raw(
        multicast: &Multicast,
        device: &Device,
        range: Range<usize>,
    ) -> Result<Self> {
        let place = (range.start, resolve(range, multicast.size_bytes())?.len());
        let home = || Ok(device.into());
        multicast.bind_with(device.primary_context()?, place, (), home, |_, _| Ok(()))
    }

    /// Unbinds the memory as dropping would, but reports errors.
    #[doc(alias = "cuMulticastUnbind")]
    pub fn unbind(self) -> Result<(), Rejected<Self>> {
        attempt(self, |binding| {
            binding
                .0
                .as_mut()
                .map_or(Ok(()), |bound| bound.release().map(drop))?;
            binding.0 = None;
            Ok(())
        })
    }
}

impl Release for Bound {
    fn driver(&self) -> &Driver {
        self.context.driver()
    }

    fn release(&mut self) -> Result<Released> {
        let (object, device) = (self.multicast.as_raw(), self.device);
        // SAFETY: this is exactly what was bound, and whoever maps the object waits for its work.
        (self.context).call(|driver| unsafe {
            driver.multicast_unbind(object, device, self.offset, self.bytes)
        })?;
        Ok(Released::Yes)
    }
}

impl Drop for Binding {
    fn drop(&mut self) {
        if let Some(bound) = self.0.take() {
            dispose(bound);
        }
    }
}

impl fmt::Debug for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Binding")
            .field("size_bytes", &self.size_bytes())
            .finish_non_exhaustive()
    }
}
