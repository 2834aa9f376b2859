//! One device's memory behind an endpoint.

use super::Endpoint;
use super::endpoint::Role;
use crate::driver::{Release, Released, dispose};
use crate::error::attempt;
use crate::memory::view::{check_alignment, resolve};
use crate::memory::virtual_memory::{PhysicalMemory, check_multiple, check_same_driver};
use crate::memory::{Kind, View, kind::Class};
use crate::sys::CUdevice;
use crate::track::{Held, RecordRef};
use crate::{Context, Device, Driver, Error, Rejected, Result};
use bytemuck::Pod;
use std::{any::Any, fmt, ops::RangeBounds};

/// Owns the binding of one device's memory to part of an [`Endpoint`], and keeps both alive. Dropping it
/// **waits** for this process's copies through the endpoint.
///
/// See the [module](super) for an example and the errors.
#[must_use = "the memory is bound only while this lives"]
pub struct EndpointBinding(Option<Bound>);

struct Bound {
    endpoint: RecordRef,
    id: u32,
    device: CUdevice,
    offset: usize,
    bytes: usize,
    _memory: Box<dyn Any + Send + Sync>,
}

impl Endpoint {
    /// Binds the bytes `range` of `memory` at byte `offset`, for `device`: the owner, or one of the team.
    /// All three numbers must be multiples of the [alignment](super::EndpointLimits::alignment).
    ///
    /// The memory must be on that device, or on its [NUMA node](crate::Attribute::HOST_NUMA_ID).
    #[doc(alias = "cuLogicalEndpointBindMem")]
    pub fn bind<K: Kind>(
        &self,
        device: &Device,
        offset: usize,
        memory: &PhysicalMemory<K>,
        range: impl RangeBounds<usize>,
    ) -> Result<EndpointBinding> {
        let range = resolve(range, memory.size_bytes())?;
        check_multiple("start of the range", range.start, self.alignment)?;
        let (start, bytes) = (range.start as u64, range.len());
        // SAFETY: the endpoint is ready, the memory is alive, and both ranges are in bounds.
        self.bind_with(
            device,
            (offset, bytes),
            (memory.context(), memory.clone()),
            |driver| unsafe {
                driver.logical_endpoint_bind_mem(
                    self.id(),
                    device.as_raw(),
                    offset as u64,
                    memory.as_raw(),
                    start,
                    bytes as u64,
                    0,
                )
            },
        )
    }

    /// As [`bind`](Self::bind), for the memory behind `view`, which must be part of a mapping or come
    /// from a pool. Its address and size must be multiples of the alignment.
    #[doc(alias = "cuLogicalEndpointBindAddr")]
    pub fn bind_view<'a, T: Pod, K: Kind>(
        &self,
        device: &Device,
        offset: usize,
        view: impl Into<View<'a, T, K>>,
    ) -> Result<EndpointBinding> {
        let view = view.into();
        let (address, bytes) = (view.as_raw(), view.size_bytes());
        if K::CLASS == Class::Managed {
            return Err(Error::invalid(
                "managed memory cannot be bound; use a mapping or a device pool",
            ));
        }
        if bytes > 0 {
            check_alignment(address, 0, self.alignment)?;
        }
        let start = std::ptr::without_provenance_mut(address as usize);
        // SAFETY: the endpoint is ready, the memory is alive, and both ranges are in bounds.
        self.bind_with(
            device,
            (offset, bytes),
            (view.context(), Held::new(view.region)?),
            |driver| unsafe {
                driver.logical_endpoint_bind_addr(
                    self.id(),
                    device.as_raw(),
                    offset as u64,
                    start,
                    bytes as u64,
                    0,
                )
            },
        )
    }

    fn bind_with(
        &self,
        device: &Device,
        (offset, bytes): (usize, usize),
        (home, memory): (&Context, impl Any + Send + Sync),
        bind: impl FnOnce(&Driver) -> Result<()>,
    ) -> Result<EndpointBinding> {
        check_same_driver(self.context().driver(), home.driver(), "memory")?;
        check_same_driver(self.context().driver(), device.driver(), "device")?;
        if matches!(self.role, Role::Unicast(owner) if owner != Some(device.as_raw())) {
            return Err(Error::invalid(
                "a unicast endpoint is bound only for its owner, in the process that created it",
            ));
        }
        resolve(offset..offset.saturating_add(bytes), self.size_bytes())?;
        check_multiple("offset", offset, self.alignment)?;
        check_multiple("size", bytes, self.alignment)?;
        if bytes == 0 {
            return Ok(EndpointBinding(None));
        }
        self.check_ready()?;
        home.call(bind).map_err(|error| {
            error.context(format_args!(
                "binding {bytes} bytes at offset {offset}, where the device must have the memory and nothing bound"
            ))
        })?;
        let (endpoint, id, device) = (self.record.clone(), self.id(), device.as_raw());
        Ok(EndpointBinding(Some(Bound {
            endpoint,
            id,
            device,
            offset,
            bytes,
            _memory: Box::new(memory),
        })))
    }
}

impl EndpointBinding {
    /// How many bytes are bound.
    pub fn size_bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |bound| bound.bytes)
    }

    /// Unbinds the memory as dropping would, but reports errors.
    #[doc(alias = "cuLogicalEndpointUnbind")]
    pub fn unbind(self) -> Result<(), Rejected<Self>> {
        attempt(self, |binding| {
            (binding.0.as_mut()).map_or(Ok(()), |bound| bound.release().map(drop))?;
            binding.0 = None;
            Ok(())
        })
    }
}

impl Release for Bound {
    fn driver(&self) -> &Driver {
        self.endpoint.context().driver()
    }

    fn release(&mut self) -> Result<Released> {
        self.endpoint.pending()?.wait()?;
        // SAFETY: this is exactly what was bound, and this process's copies are complete.
        self.endpoint.context().call(|driver| unsafe {
            driver.logical_endpoint_unbind(
                self.id,
                self.device,
                self.offset as u64,
                self.bytes as u64,
            )
        })?;
        Ok(Released::Yes)
    }
}

impl Drop for EndpointBinding {
    fn drop(&mut self) {
        if let Some(bound) = self.0.take() {
            dispose(bound);
        }
    }
}

impl fmt::Debug for EndpointBinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EndpointBinding")
            .field("size_bytes", &self.size_bytes())
            .finish_non_exhaustive()
    }
}
