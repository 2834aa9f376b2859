//! The driver's context handle: making it current, and releasing it.

use crate::driver::{Release, Released, dispose, output};
use crate::sync::{Mutex, lock, rank};
use crate::sys::{self, CUcontext, CUdevice, Handle};
use crate::{Driver, Result};
use std::marker::PhantomData;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Primary(CUdevice),
    Created,
    Borrowed,
}

/// Keeps a driver context alive. Unlike a `Context`, it holds no streams, so they can hold it.
pub(crate) struct Native {
    pub(crate) driver: Driver,
    pub(super) handle: Handle<CUcontext>,
    pub(super) origin: Mutex<Origin>,
    /// How many captures are known to be under way in the context.
    pub(crate) captures: std::sync::atomic::AtomicUsize,
    /// Present if this is, or may be, the primary context.
    pub(super) _prevents_reset: Option<std::sync::Arc<()>>,
}

/// Keeps a context current on this thread, and restores the one before when dropped.
#[must_use = "the context is current only while the guard lives"]
pub(crate) struct Current<'a> {
    pushed: Option<&'a Driver>,
    this_thread: PhantomData<*const ()>,
}

impl Native {
    pub(crate) fn as_raw(&self) -> CUcontext {
        self.handle.0
    }

    pub(crate) fn enter(&self) -> Result<Current<'_>> {
        // SAFETY: the call writes one handle.
        let current = output(|current| unsafe { self.driver.ctx_get_current(current) })?;
        let pushed = (current != self.handle.0).then_some(&self.driver);
        if let Some(driver) = pushed {
            // SAFETY: `self` keeps the context alive, and outlives the guard.
            unsafe { driver.ctx_push_current(self.handle.0) }?;
        }
        Ok(Current {
            pushed,
            this_thread: PhantomData,
        })
    }

    /// Makes driver calls with this context current, in a way that leaves any capture intact.
    pub(crate) fn call<R>(&self, call: impl FnOnce(&Driver) -> Result<R>) -> Result<R> {
        let _current = self.enter()?;
        let _relaxed = self.driver.relaxed()?;
        call(&self.driver)
    }

    /// Makes a call that needs no current context. If another library has left a destroyed one
    /// current, the driver may blame that, so the call is then made again with this one current.
    #[inline]
    pub(crate) fn call_anywhere<R>(&self, mut call: impl FnMut(&Driver) -> Result<R>) -> Result<R> {
        match call(&self.driver) {
            Err(error) if error.has_status(sys::CUDA_ERROR_CONTEXT_IS_DESTROYED) => self.call(call),
            result => result,
        }
    }

    /// Waits for all the work of the context.
    pub(crate) fn synchronize(&self) -> Result<()> {
        rank::expect_no_lock();
        // SAFETY: the call takes no argument.
        self.call(|driver| unsafe { driver.ctx_synchronize() })
    }

    /// Ends ownership without releasing the context.
    pub(super) fn disown(&self) -> Origin {
        std::mem::replace(&mut lock(&self.origin), Origin::Borrowed)
    }

    /// # Safety
    ///
    /// Nothing may use the context afterwards.
    pub(super) unsafe fn release(&self) -> Result<()> {
        let mut owned = self.take();
        owned
            .release()
            .map(drop)
            .inspect_err(|_| *lock(&self.origin) = owned.origin)
    }

    fn take(&self) -> Taken {
        Taken {
            driver: self.driver.clone(),
            handle: self.handle,
            origin: self.disown(),
        }
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        dispose(self.take());
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        if let Some(driver) = self.pushed {
            // SAFETY: this pops what the guard pushed, on the same thread.
            driver.restore("the current context", || unsafe {
                driver.ctx_pop_current(&mut std::ptr::null_mut())
            });
        }
    }
}

struct Taken {
    driver: Driver,
    handle: Handle<CUcontext>,
    origin: Origin,
}

impl Release for Taken {
    fn driver(&self) -> &Driver {
        &self.driver
    }

    fn release(&mut self) -> Result<Released> {
        let _relaxed = self.driver.relaxed();
        match self.origin {
            // SAFETY: this undoes our one retain.
            Origin::Primary(device) => unsafe { self.driver.device_primary_ctx_release(device) },
            // SAFETY: we created the context, and its last user has gone.
            Origin::Created => unsafe { self.driver.ctx_destroy(self.handle.0) },
            Origin::Borrowed => Ok(()),
        }?;
        Ok(Released::Yes)
    }
}
