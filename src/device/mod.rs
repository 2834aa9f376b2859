//! GPUs and their properties.

mod attribute;
mod cache;
mod identity;
mod notification;
mod pci;
mod properties;

pub use attribute::Attribute;
pub use identity::{Luid, Uuid};
pub use notification::{Notification, Subscription};
pub use properties::DeviceProperties;

use crate::capability::Support;
use crate::context::WeakContext;
use crate::driver::output;
use crate::sync::{Mutex, lock, rank};
use crate::{Capabilities, Context, Driver, Error, ErrorKind, Result, sys};
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock, Weak};
use std::{collections::HashMap, fmt};

/// Lets every handle to one GPU share its primary [`Context`].
pub(crate) type DeviceCache = HashMap<usize, Weak<Info>>;

/// One GPU.
///
/// It stands for its primary context wherever a call takes [`AsContext`](crate::AsContext), and
/// starts that context on the first such use. Asking about the device does not start it.
///
/// ```
/// use cudamem::{Driver, memory::device};
///
/// let gpu = Driver::from_env()?.device(0)?;
/// println!("{} has {} MiB", gpu.name()?, gpu.total_memory()? >> 20);
/// let buffer = device::alloc::<f32>(&gpu, 1024)?;
/// assert_eq!(buffer.context(), gpu.primary_context()?);
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Errors
///
/// A call that starts a context gives [`OutOfMemory`](ErrorKind::OutOfMemory) if the device has no room for
/// one, and [`NoDevice`](ErrorKind::NoDevice) if the device is unavailable, as when another process has it
/// exclusively.
///
/// # Waiting
///
/// No call here waits for the GPU, except [`synchronize`](Self::synchronize) and [`reset`](Self::reset). A
/// device that has used its primary context shares it, so dropping it is like dropping a [`Context`].
#[derive(Clone)]
pub struct Device {
    pub(crate) info: Arc<Info>,
    pub(crate) primary: OnceLock<Context>,
}

pub(crate) struct Info {
    pub(crate) driver: Driver,
    pub(crate) raw: sys::CUdevice,
    ordinal: usize,
    pub(crate) support: Support,
    pub(crate) primary: Mutex<WeakContext, { rank::PRIMARY_CONTEXT }>,
    /// Shared with each handle that may be to the primary context.
    pub(crate) primary_users: Arc<()>,
}

impl Driver {
    /// The number of visible GPUs.
    #[doc(alias = "cuDeviceGetCount")]
    pub fn device_count(&self) -> Result<usize> {
        // SAFETY: the call writes one integer.
        output(|count| unsafe { self.device_get_count(count) }).map(|count| count.max(0) as usize)
    }

    /// The GPU at `ordinal`, counting from 0, or [`NoDevice`](ErrorKind::NoDevice).
    #[doc(alias = "cuDeviceGet")]
    pub fn device(&self, ordinal: usize) -> Result<Device> {
        let count = self.device_count()?;
        if ordinal >= count {
            let message = format!(
                "there is no device {ordinal}: {count} are visible, numbered from 0; check CUDA_VISIBLE_DEVICES"
            );
            return Err(Error::new(ErrorKind::NoDevice, message));
        }
        let mut cache = lock(self.device_cache());
        if let Some(info) = cache.get(&ordinal).and_then(Weak::upgrade) {
            return Ok(Device::new(info));
        }
        // SAFETY: the call writes one handle.
        let raw = output(|raw| unsafe { self.device_get(raw, ordinal as i32) })?;
        let info = Arc::new(Info {
            driver: self.clone(),
            raw,
            ordinal,
            support: Support::query(self, raw)?,
            primary: Mutex::default(),
            primary_users: Arc::default(),
        });
        cache.insert(ordinal, Arc::downgrade(&info));
        Ok(Device::new(info))
    }

    /// Every visible GPU.
    pub fn devices(&self) -> Result<Vec<Device>> {
        (0..self.device_count()?)
            .map(|ordinal| self.device(ordinal))
            .collect()
    }

    /// The GPU that a `CUdevice` names, or [`NoDevice`](ErrorKind::NoDevice).
    pub fn device_from_raw(&self, raw: sys::CUdevice) -> Result<Device> {
        let found = self
            .devices()?
            .into_iter()
            .find(|device| device.as_raw() == raw);
        found.ok_or_else(|| {
            Error::new(
                ErrorKind::NoDevice,
                format_args!("{raw} names no visible device"),
            )
        })
    }
}

impl Device {
    pub(crate) fn new(info: Arc<Info>) -> Self {
        Self {
            info,
            primary: OnceLock::new(),
        }
    }

    /// The driver that the device belongs to.
    pub fn driver(&self) -> &Driver {
        &self.info.driver
    }

    /// The device's position among the visible ones.
    pub fn ordinal(&self) -> usize {
        self.info.ordinal
    }

    /// The driver's handle.
    pub fn as_raw(&self) -> sys::CUdevice {
        self.info.raw
    }

    /// The product name.
    #[doc(alias = "cuDeviceGetName")]
    pub fn name(&self) -> Result<String> {
        // SAFETY: the driver writes at most `room` bytes.
        text(|name, room| unsafe { self.driver().device_get_name(name, room, self.as_raw()) })
    }

    /// Bytes of memory on the device.
    #[doc(alias = "cuDeviceTotalMem")]
    pub fn total_memory(&self) -> Result<usize> {
        // SAFETY: the call writes one size.
        output(|bytes| unsafe { self.driver().device_total_mem(bytes, self.as_raw()) })
    }

    /// Reads one property. One that the driver does not know gives [`Unsupported`](ErrorKind::Unsupported).
    #[doc(alias = "cuDeviceGetAttribute")]
    pub fn attribute(&self, attribute: Attribute) -> Result<i32> {
        // SAFETY: the call writes one integer, whatever the attribute.
        output(|value| unsafe {
            self.driver()
                .device_get_attribute(value, attribute.0, self.as_raw())
        })
        .map_err(|error| match error.kind() {
            ErrorKind::InvalidArgument => error
                .context(format_args!(
                    "driver {} does not know attribute {}",
                    self.driver().version(),
                    attribute.0
                ))
                .with_kind(ErrorKind::Unsupported),
            _ => error,
        })
    }

    /// The major and minor compute capability, such as `(9, 0)`.
    pub fn compute_capability(&self) -> Result<(u32, u32)> {
        let major = self.attribute(Attribute::COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.attribute(Attribute::COMPUTE_CAPABILITY_MINOR)?;
        Ok((major as u32, minor as u32))
    }

    /// The optional features that both this device and the driver have. It makes no driver call.
    pub fn capabilities(&self) -> Capabilities {
        self.info.support.present
    }

    /// Fails with [`ErrorKind::Unsupported`] unless all of `needed` is there, saying what is missing.
    pub fn require(&self, needed: Capabilities) -> Result<()> {
        self.info.support.require(needed)
    }
}

/// Runs a call that writes a C string into a buffer of the given size.
pub(crate) fn text(
    call: impl FnOnce(*mut sys::c_char, sys::c_int) -> Result<()>,
) -> Result<String> {
    let mut bytes = [0_u8; 256];
    call(bytes.as_mut_ptr().cast(), bytes.len() as sys::c_int)?;
    Ok(until_nul(&bytes))
}

pub(crate) fn until_nul(bytes: &[u8]) -> String {
    let end = bytes
        .iter()
        .position(|&byte| byte == 0)
        .unwrap_or(bytes.len());
    String::from_utf8_lossy(&bytes[..end]).into_owned()
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.driver() == other.driver() && self.ordinal() == other.ordinal()
    }
}

impl Eq for Device {}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.driver(), self.ordinal()).hash(state);
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.ordinal()).finish()
    }
}
