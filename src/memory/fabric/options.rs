//! What kind of endpoint to make, and how large it can be.

use crate::memory::virtual_memory::check_same_driver;
use crate::{AsContext, Capabilities, Context, Device, Error, Result, sys};

/// The kind of an [`Endpoint`](super::Endpoint).
///
/// ```
/// use cudamem::memory::fabric::EndpointOptions;
/// # use cudamem::{Driver, sim::{Profile, Simulator}};
/// # let driver = Driver::simulated(&Simulator::new(Profile::full()))?;
/// let limits = EndpointOptions::multicast(2).limits(&driver.device(0)?)?;
/// assert!(limits.alignment() <= limits.max_size());
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "CUlogicalEndpointProp")]
#[must_use]
pub struct EndpointOptions {
    pub(super) reach: Reach,
    is_shared: bool,
    is_counted: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Reach {
    Unicast(Device),
    /// The size of the team.
    Multicast(u32),
}

/// The sizes that an endpoint can have; see [`EndpointOptions::limits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EndpointLimits {
    alignment: usize,
    max_size: usize,
}

impl EndpointLimits {
    /// What its size, and the offsets and sizes of its bindings, must be multiples of.
    pub fn alignment(&self) -> usize {
        self.alignment
    }

    /// The most bytes that it can have.
    pub fn max_size(&self) -> usize {
        self.max_size
    }
}

impl EndpointOptions {
    /// An endpoint for memory of `owner`, which others read and write.
    pub fn unicast(owner: &Device) -> Self {
        Self {
            reach: Reach::Unicast(owner.clone()),
            is_shared: false,
            is_counted: false,
        }
    }

    /// An endpoint whose writes reach the memory of each of `devices` GPUs.
    /// It needs [`Capabilities::MULTICAST_ENDPOINTS`].
    pub fn multicast(devices: u32) -> Self {
        Self {
            reach: Reach::Multicast(devices),
            is_shared: false,
            is_counted: false,
        }
    }

    /// Whether it can be [exported](super::Endpoint::export). A multicast endpoint then takes only memory
    /// that can be shared too. It needs [`Capabilities::ENDPOINT_SHARING`].
    pub fn share_by_fabric(mut self, is_shared: bool) -> Self {
        self.is_shared = is_shared;
        self
    }

    /// Whether kernels will use counted operations on it. It needs [`Capabilities::COUNTED_ENDPOINTS`].
    pub fn counted_operations(mut self, is_counted: bool) -> Self {
        self.is_counted = is_counted;
        self
    }

    /// The sizes that an endpoint with these options can have. See the module's [errors](super#errors).
    #[doc(alias = "cuLogicalEndpointGetLimits")]
    pub fn limits(&self, context: &impl AsContext) -> Result<EndpointLimits> {
        let context = context.as_context()?;
        let (properties, mut alignment, mut max_size) = (self.describe(context)?, 0, 0);
        // SAFETY: the properties are valid, and the call writes two sizes.
        context.call(|driver| unsafe {
            driver.logical_endpoint_get_limits(&mut alignment, &mut max_size, &properties)
        })?;
        Ok(EndpointLimits {
            alignment: (alignment as usize).max(1),
            max_size: max_size as usize,
        })
    }

    /// The properties, without a size.
    pub(super) fn describe(&self, context: &Context) -> Result<sys::CUlogicalEndpointProp> {
        let (mut needs, mut raw) = (
            Capabilities::ENDPOINTS,
            sys::CUlogicalEndpointProp::default(),
        );
        needs.set(Capabilities::ENDPOINT_SHARING, self.is_shared);
        needs.set(Capabilities::COUNTED_ENDPOINTS, self.is_counted);
        match &self.reach {
            Reach::Unicast(owner) => {
                check_same_driver(context.driver(), owner.driver(), "owner")?;
                owner.require(needs)?;
                raw.type_ = sys::CU_LOGICAL_ENDPOINT_TYPE_UNICAST;
                raw.__bindgen_anon_1.unicast.device = owner.as_raw();
            }
            Reach::Multicast(0) => return Err(Error::invalid("a team needs at least one device")),
            Reach::Multicast(devices) => {
                context.require(needs | Capabilities::MULTICAST_ENDPOINTS)?;
                raw.type_ = sys::CU_LOGICAL_ENDPOINT_TYPE_MULTICAST;
                raw.__bindgen_anon_1.multicast.numDevices = *devices;
            }
        }
        if self.is_shared {
            raw.ipcHandleTypes = sys::CU_LOGICAL_ENDPOINT_IPC_HANDLE_TYPE_FABRIC;
        }
        if self.is_counted {
            raw.flags = sys::CU_LOGICAL_ENDPOINT_FLAG_COUNTED_OPS;
        }
        Ok(raw)
    }
}
