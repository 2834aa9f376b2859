//! What a multicast object is like.

use crate::driver::output;
use crate::memory::virtual_memory::{Granularity, handle_types};
use crate::sys::{self, CUmulticastObjectProp};
use crate::{AsContext, Capabilities, Context, Error, Result};

/// How to create a [`Multicast`](super::Multicast).
///
/// ```
/// use cudamem::memory::multicast::MulticastOptions;
/// # use cudamem::{Driver, sim::{Profile, Simulator}};
/// # let driver = Driver::simulated(&Simulator::new(Profile::full()))?;
/// let unit = MulticastOptions::new(2).granularity(&driver.device(0)?, 64 << 20)?;
/// assert!(unit.minimum() <= unit.recommended());
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct MulticastOptions {
    pub(super) devices: usize,
    pub(super) share_by_fd: bool,
    pub(super) share_by_fabric: bool,
}

impl MulticastOptions {
    /// For a team of `devices` GPUs, all in this process.
    pub fn new(devices: usize) -> Self {
        Self {
            devices,
            share_by_fd: false,
            share_by_fabric: false,
        }
    }

    /// Whether it can be exported as a file descriptor, which needs [`Capabilities::FD_HANDLES`].
    /// Only shareable memory can then be bound to it.
    pub fn share_by_fd(mut self, enabled: bool) -> Self {
        self.share_by_fd = enabled;
        self
    }

    /// Whether it can be exported as a fabric handle, which needs [`Capabilities::FABRIC_HANDLES`].
    /// Only shareable memory can then be bound to it.
    pub fn share_by_fabric(mut self, enabled: bool) -> Self {
        self.share_by_fabric = enabled;
        self
    }

    /// The unit of the sizes and offsets of such an object of about `bytes` bytes. See the module's
    /// [errors](super#errors).
    #[doc(alias = "cuMulticastGetGranularity")]
    pub fn granularity(&self, context: &impl AsContext, bytes: usize) -> Result<Granularity> {
        let context = context.as_context()?;
        let raw = self.describe(context, bytes)?;
        context.call(|driver| {
            // SAFETY: the properties are valid, and the call writes one size.
            let get =
                |which| output(|out| unsafe { driver.multicast_get_granularity(out, &raw, which) });
            Ok(Granularity {
                minimum: get(sys::CU_MULTICAST_GRANULARITY_MINIMUM)?,
                recommended: get(sys::CU_MULTICAST_GRANULARITY_RECOMMENDED)?,
            })
        })
    }

    pub(super) fn describe(&self, context: &Context, size: usize) -> Result<CUmulticastObjectProp> {
        let mut needed = Capabilities::MULTICAST;
        needed.set(Capabilities::FD_HANDLES, self.share_by_fd);
        needed.set(Capabilities::FABRIC_HANDLES, self.share_by_fabric);
        context.require(needed)?;
        let devices = u32::try_from(self.devices).ok().filter(|&count| count > 0);
        Ok(CUmulticastObjectProp {
            numDevices: devices.ok_or_else(|| {
                Error::invalid(format_args!(
                    "a team cannot have {} devices; pass how many GPUs will join",
                    self.devices
                ))
            })?,
            size,
            handleTypes: handle_types(self.share_by_fd, self.share_by_fabric).into(),
            flags: 0,
        })
    }
}
