//! Creating and sharing endpoints.

use super::ids::TakenId;
use super::options::Reach;
use super::{EndpointIds, EndpointOptions};
use crate::context::Owned;
use crate::driver::output;
use crate::error::attempt;
use crate::memory::ipc::format::{Record, Subject, converts_to_bytes};
use crate::memory::virtual_memory::{check_same_driver, round_up};
use crate::sys::{self, CU_LOGICAL_ENDPOINT_IPC_HANDLE_TYPE_FABRIC as FABRIC, CUdevice};
use crate::track::{Backing, Extent, RecordRef, Region};
use crate::{Capabilities, Context, Device, Driver, Error, ErrorKind, Pending, Rejected, Result};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Owns a logical endpoint: a range of offsets, at which memory can be bound. It is destroyed once this
/// and its bindings are dropped, which **waits** for this process's copies through it.
///
/// See the module for [waiting](super#waiting) and [errors](super#errors).
///
/// ```
/// use cudamem::memory::fabric::{Endpoint, EndpointIds, EndpointOptions};
/// # use cudamem::{Driver, sim::{Profile, Simulator}};
/// # let driver = Driver::simulated(&Simulator::new(Profile::full()))?;
/// let team = [driver.device(0)?, driver.device(1)?];
/// let ids = EndpointIds::reserve(&team[0], 1)?;
/// let endpoint = Endpoint::new(&ids, 0, 2 << 20, &EndpointOptions::multicast(2))?;
/// team.iter().try_for_each(|gpu| endpoint.add_device(gpu))?;
/// assert!(endpoint.wait_until_ready(std::time::Duration::from_secs(5))?);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Endpoint {
    /// Tracks the copies through the endpoint, as uses of one imaginary byte of memory.
    pub(super) record: RecordRef,
    id: u32,
    size: usize,
    /// 1 for an imported endpoint, whose alignment is unknown here and is left for the driver to check.
    pub(super) alignment: usize,
    pub(super) role: Role,
    was_ready: AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// With its owner, unless it is imported.
    Unicast(Option<CUdevice>),
    Multicast,
}

/// Names an [`Endpoint`] to another process, which may be on another machine of the fabric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUlogicalEndpointFabricHandle")]
pub struct EndpointHandle(Record);

converts_to_bytes!(EndpointHandle: UnicastEndpoint | MulticastEndpoint);

impl Endpoint {
    /// Creates an endpoint under the id at `index` of `ids`, with `bytes` rounded up to the
    /// [alignment](EndpointOptions::limits). It cannot be empty, and is not [ready](Self::is_ready) at once.
    #[doc(alias = "cuLogicalEndpointCreate")]
    pub fn new(
        ids: &EndpointIds,
        index: u32,
        bytes: usize,
        options: &EndpointOptions,
    ) -> Result<Self> {
        let context = ids.context();
        let (limits, mut properties) = (options.limits(context)?, options.describe(context)?);
        let size = round_up(bytes, limits.alignment())?;
        if !(1..=limits.max_size()).contains(&size) {
            return Err(Error::invalid(format_args!(
                "an endpoint has from 1 to {} bytes, not {bytes}",
                limits.max_size()
            )));
        }
        properties.size = size as u64;
        let role = match &options.reach {
            Reach::Unicast(owner) => Role::Unicast(Some(owner.as_raw())),
            Reach::Multicast(_) => Role::Multicast,
        };
        // SAFETY: the id is reserved and has no endpoint, and the properties are valid.
        unsafe {
            Self::make(
                ids,
                index,
                (size, limits.alignment(), role),
                |driver, id| driver.logical_endpoint_create(id, &properties),
            )
        }
    }

    /// Opens another process's endpoint under the id at `index` of `ids`. It is not [ready](Self::is_ready)
    /// at once, and needs [`Capabilities::ENDPOINT_SHARING`].
    ///
    /// # Safety
    ///
    /// `handle` must come from [`export`](Self::export), of an endpoint that is still alive.
    #[doc(alias = "cuLogicalEndpointImport")]
    pub unsafe fn import(ids: &EndpointIds, index: u32, handle: &EndpointHandle) -> Result<Self> {
        ids.context().require(Capabilities::ENDPOINT_SHARING)?;
        let role = match handle.0.subject {
            Subject::MulticastEndpoint => Role::Multicast,
            _ => Role::Unicast(None),
        };
        let raw = sys::CUlogicalEndpointFabricHandle {
            data: handle.0.opaque,
        };
        // SAFETY: the id is reserved and has no endpoint, and the caller vouches for the handle.
        unsafe {
            Self::make(ids, index, (handle.0.size, 1, role), |driver, id| {
                driver.logical_endpoint_import(id, (&raw const raw).cast(), FABRIC)
            })
        }
    }

    /// # Safety
    ///
    /// On success, `make` must have given the id an endpoint.
    unsafe fn make(
        ids: &EndpointIds,
        index: u32,
        (size, alignment, role): (usize, usize, Role),
        make: impl FnOnce(&Driver, u32) -> Result<()>,
    ) -> Result<Self> {
        let (context, taken) = (ids.context(), ids.take(index)?);
        let (id, extent) = (
            taken.id,
            Extent {
                size: 1,
                ..Extent::default()
            },
        );
        context.call(|driver| make(driver, id))?;
        // SAFETY: the endpoint is new, and no view is ever made of its record.
        let record = unsafe {
            let handle = Owned::new(context, id, Some(Driver::logical_endpoint_destroy));
            RecordRef::new(extent, &Pending::new(), Made { handle, _id: taken })
        };
        Ok(Self {
            record,
            id,
            size,
            alignment,
            role,
            was_ready: false.into(),
        })
    }

    /// Adds `device` to the team of a multicast endpoint, for good. All must be in one
    /// [clique](super::cliques), and the endpoint is ready only once all are added.
    #[doc(alias = "cuLogicalEndpointAddDevice")]
    pub fn add_device(&self, device: &Device) -> Result<()> {
        check_same_driver(self.context().driver(), device.driver(), "device")?;
        device.require(Capabilities::MULTICAST_ENDPOINTS)?;
        if self.role != Role::Multicast {
            return Err(Error::invalid("only a multicast endpoint has a team"));
        }
        // SAFETY: `self` keeps the endpoint alive.
        (self.context())
            .call(|driver| unsafe { driver.logical_endpoint_add_device(self.id, device.as_raw()) })
    }

    /// Whether the fabric has finished setting the endpoint up. It does not block. Until then, binding
    /// and copying are refused, and no kernel may use it.
    #[doc(alias = "cuLogicalEndpointQuery")]
    pub fn is_ready(&self) -> Result<bool> {
        if !self.was_ready.load(Relaxed) {
            let status = (self.context()).call(|driver| {
                // SAFETY: `self` keeps the endpoint alive, and the call writes one integer.
                output(|status| unsafe { driver.logical_endpoint_query(self.id, 1, status) })
            })?;
            self.was_ready.fetch_or(status != 0, Relaxed);
        }
        Ok(self.was_ready.load(Relaxed))
    }

    /// Blocks until the endpoint [is ready](Self::is_ready), or for `timeout`, and says which.
    pub fn wait_until_ready(&self, timeout: Duration) -> Result<bool> {
        let start = Instant::now();
        while !self.is_ready()? {
            if start.elapsed() >= timeout {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(true)
    }

    pub(super) fn check_ready(&self) -> Result<()> {
        match self.is_ready()? {
            true => Ok(()),
            false => Err(Error::invalid(
                "the endpoint is not ready; add all the devices of a team, and `wait_until_ready`",
            )),
        }
    }

    /// Makes a handle for another process to import. The endpoint must have been created with
    /// [`share_by_fabric`](EndpointOptions::share_by_fabric).
    #[doc(alias = "cuLogicalEndpointExport")]
    pub fn export(&self) -> Result<EndpointHandle> {
        self.context().require(Capabilities::ENDPOINT_SHARING)?;
        let raw = self.context().call(|driver| {
            // SAFETY: `self` keeps the endpoint alive, and the call writes one handle of this type.
            output(|raw: *mut sys::CUlogicalEndpointFabricHandle| unsafe {
                driver.logical_endpoint_export(raw.cast(), self.id, FABRIC)
            })
        });
        let raw = raw.map_err(|error| match error.kind() {
            ErrorKind::InvalidArgument => {
                error.context("only an endpoint with `share_by_fabric` can be exported")
            }
            _ => error,
        })?;
        let subject = match self.role {
            Role::Unicast(_) => Subject::UnicastEndpoint,
            Role::Multicast => Subject::MulticastEndpoint,
        };
        Ok(EndpointHandle(Record {
            size: self.size,
            ..Record::new(subject, raw.data)
        }))
    }

    /// The number by which this process's kernels name it. Their use of it is yours to order.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// How many bytes each of its devices can bind.
    pub fn size_bytes(&self) -> usize {
        self.size
    }

    /// The context that its id was reserved through.
    pub fn context(&self) -> &Context {
        self.record.context()
    }

    /// Destroys the endpoint as dropping it would, but reports errors. It fails while a binding or a graph has it.
    #[doc(alias = "cuLogicalEndpointDestroy")]
    pub fn destroy(self) -> Result<(), Rejected<Self>> {
        // SAFETY: the endpoint is dropped on success.
        attempt(self, |endpoint| unsafe { endpoint.record.release(None) })
    }

    pub(super) fn region(&self) -> Region<'_> {
        Region::new(&self.record, 0, 1)
    }
}

struct Made {
    handle: Owned<u32>,
    _id: TakenId,
}

impl Backing for Made {
    fn context(&self) -> &Context {
        self.handle.context()
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        pending.wait()?;
        self.handle.destroy()
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("id", &self.id)
            .field("size_bytes", &self.size)
            .finish_non_exhaustive()
    }
}
