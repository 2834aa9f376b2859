//! Which devices can reach a pool's memory.

use super::Pool;
use crate::driver::output;
use crate::memory::kind::Class;
use crate::memory::virtual_memory::check_same_driver;
use crate::memory::{Kind, Location};
use crate::{Device, Error, Result, sys};

impl<K: Kind> Pool<K> {
    /// Lets `device` read and write all the pool's memory, present and future.
    ///
    /// A device pool starts with its own device, and a host pool with none. Every device can reach
    /// managed memory. The driver has no read-only access to pools.
    #[doc(alias = "cuMemPoolSetAccess", alias = "cudaMemPoolSetAccess")]
    pub fn grant_access(&self, device: &Device) -> Result<()> {
        match K::CLASS {
            Class::Managed => Ok(()),
            _ => self.set_access(device, sys::CU_MEM_ACCESS_FLAGS_PROT_READWRITE),
        }
    }

    /// Takes a granted access away. A pool's own device always keeps it.
    ///
    /// Naming that device, or any for a managed pool, gives
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
    ///
    /// # Safety
    ///
    /// No work of `device` on the pool's memory may be running, and buffers that were allocated
    /// while it had access must not be used on it again.
    pub unsafe fn revoke_access(&self, device: &Device) -> Result<()> {
        if K::CLASS == Class::Managed || self.location == Some(device.into()) {
            return Err(Error::invalid(
                "a device always has access to its own pools and to managed ones; name another device",
            ));
        }
        self.set_access(device, sys::CU_MEM_ACCESS_FLAGS_PROT_NONE)
    }

    /// Whether `device` can read and write the pool's memory.
    #[doc(alias = "cuMemPoolGetAccess", alias = "cudaMemPoolGetAccess")]
    pub fn is_accessible_from(&self, device: &Device) -> Result<bool> {
        if K::CLASS == Class::Managed {
            return Ok(true);
        }
        let mut location = self.locate(device)?;
        let flags = self.call(|driver, pool| {
            // SAFETY: `self` keeps the pool alive, and the call writes one set of flags.
            output(|flags| unsafe { driver.mem_pool_get_access(flags, pool, &mut location) })
        })?;
        Ok(flags == sys::CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
    }

    fn locate(&self, device: &Device) -> Result<sys::CUmemLocation> {
        check_same_driver(self.context.driver(), device.driver(), "device")?;
        Location::from(device).to_raw()
    }

    fn set_access(&self, device: &Device, flags: sys::CUmemAccess_flags) -> Result<()> {
        let access = sys::CUmemAccessDesc {
            location: self.locate(device)?,
            flags,
        };
        // SAFETY: `self` keeps the pool alive, and the call reads one description.
        self.call(|driver, pool| unsafe { driver.mem_pool_set_access(pool, &access, 1) })
    }
}
