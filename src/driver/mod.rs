//! The loaded driver, real or simulated.

mod calls;
mod declaration;
#[cfg(unix)]
mod descriptor;
mod dispose;
mod load;
mod logging;
pub(crate) mod process;
mod relaxed;
mod version;

pub(crate) use calls::output;
pub(crate) use declaration::Declaration;
#[cfg(unix)]
pub(crate) use descriptor::descriptor;
pub(crate) use dispose::{Release, Released, dispose, dispose_later, retry};
pub(crate) use logging::log_now;
pub(crate) use relaxed::Relaxed;
pub use version::Version;

use crate::sync::{Mutex, rank};
use crate::{Result, device::DeviceCache, sys::Table};
use process::Process;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, atomic::AtomicBool};

/// The CUDA driver or a simulator of it: where every program starts. Clones share it.
///
/// A program that you ship uses [`Driver::load`], which never simulates. Tests and examples use
/// [`Driver::from_env`], which falls back to the simulator on a machine without a GPU. Objects of two drivers
/// cannot be mixed.
///
/// ```
/// let driver = cudamem::Driver::from_env()?;
/// assert!(driver.version() >= cudamem::Version::new(11, 0));
/// assert_eq!(driver.devices()?.len(), driver.device_count()?);
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Waiting
///
/// No call here waits for the GPU, except [`release_deferred`](Self::release_deferred). Dropping a driver
/// does not wait, and the installed one stays loaded until the process ends.
#[derive(Clone)]
pub struct Driver(Arc<Inner>);

struct Inner {
    table: Arc<dyn Table>,
    version: Version,
    process: Process,
    foreign_captures: AtomicBool,
    deferred: dispose::Deferred,
    devices: Mutex<DeviceCache, { rank::DEVICES }>,
    #[cfg(feature = "sim")]
    simulator: Option<crate::sim::Simulator>,
}

impl Driver {
    /// The newest CUDA version that the driver supports.
    #[doc(alias = "cuDriverGetVersion")]
    pub fn version(&self) -> Version {
        self.0.version
    }

    /// Whether this is the simulator rather than a GPU.
    pub fn is_simulated(&self) -> bool {
        !(&*self.0.table as &dyn std::any::Any).is::<crate::sys::Library>()
    }

    /// The simulator behind this driver, if it is one. It needs the feature `sim`.
    #[cfg(feature = "sim")]
    pub fn simulator(&self) -> Option<&crate::sim::Simulator> {
        self.0.simulator.as_ref()
    }

    /// Gives [`Forked`](crate::ErrorKind::Forked) in a forked child, [`Exiting`](crate::ErrorKind::Exiting)
    /// once exit has begun, and [`InHostFunction`](crate::ErrorKind::InHostFunction) inside a host function.
    ///
    /// It makes no driver call. Code with locks of its own calls it before it takes one.
    #[inline]
    pub fn check_usable(&self) -> Result<()> {
        self.0.process.check()
    }

    #[inline]
    pub(crate) fn process(&self) -> Process {
        self.0.process
    }

    pub(crate) fn device_cache(&self) -> &Mutex<DeviceCache, { rank::DEVICES }> {
        &self.0.devices
    }

    /// Distinguishes live drivers.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0.table).addr()
    }
}

impl PartialEq for Driver {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.table, &other.0.table)
    }
}

impl Eq for Driver {}

impl Hash for Driver {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver")
            .field("version", &self.version())
            .field("simulated", &self.is_simulated())
            .finish()
    }
}
