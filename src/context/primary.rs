//! The state of a device's primary context, which exists even while that is not running.

use super::ContextFlags;
use crate::sync::lock;
use crate::{Device, Error, ErrorKind, Result};
use std::sync::Arc;

impl Device {
    /// Whether anything in this process has started the primary context. Asking does not start it.
    #[doc(alias = "cuDevicePrimaryCtxGetState")]
    pub fn is_primary_context_active(&self) -> Result<bool> {
        self.primary_state().map(|(_, is_active)| is_active)
    }

    /// The flags that the primary context has, or will start with.
    pub fn primary_context_flags(&self) -> Result<ContextFlags> {
        self.primary_state().map(|(flags, _)| flags)
    }

    fn primary_state(&self) -> Result<(ContextFlags, bool)> {
        let (driver, mut flags, mut active) = (self.driver(), 0, 0);
        // SAFETY: the call writes two integers.
        unsafe { driver.device_primary_ctx_get_state(self.as_raw(), &mut flags, &mut active) }?;
        Ok((ContextFlags::from_bits_truncate(flags), active != 0))
    }

    /// Replaces the flags of the primary context, for every library of this process that uses it.
    /// [`ContextFlags`] says which are refused.
    #[doc(alias = "cuDevicePrimaryCtxSetFlags", alias = "cudaSetDeviceFlags")]
    pub fn set_primary_context_flags(&self, flags: ContextFlags) -> Result<()> {
        let flags = flags.checked(self.driver())?;
        // SAFETY: the call takes only numbers.
        unsafe {
            self.driver()
                .device_primary_ctx_set_flags(self.as_raw(), flags)
        }
    }

    /// Destroys this process's primary context on the device, with all that is in it. The next use
    /// starts a new one. Created contexts and other processes are not affected.
    ///
    /// It gives [`InUse`](ErrorKind::InUse) while anything of this crate lives in that context or in a
    /// borrowed one: a buffer, a stream, a module, or a clone of this value that has used it.
    ///
    /// # Safety
    ///
    /// No other library may use what it has made in the primary context again, during the call or after.
    #[doc(alias = "cuDevicePrimaryCtxReset", alias = "cudaDeviceReset")]
    pub unsafe fn reset(&mut self) -> Result<()> {
        self.driver().check_usable()?;
        self.driver().release_deferred();
        drop(self.primary.take());
        let _no_new_user = lock(&self.info.primary);
        if Arc::strong_count(&self.info.primary_users) > 1 {
            return Err(Error::new(
                ErrorKind::InUse,
                "the primary context is still in use; drop its buffers, streams, modules, graphs and \
                 other handles to the device first",
            ));
        }
        // SAFETY: nothing of ours is in the context, and the caller vouches for the rest.
        unsafe { self.driver().device_primary_ctx_reset(self.as_raw()) }
    }
}
