//! The common part of owners of a driver handle.

use super::Context;
use crate::driver::{Release, Released, dispose};
use crate::{Driver, Result};

/// The driver call that destroys a handle.
pub(crate) type Destroy<H> = unsafe fn(&Driver, H) -> Result<()>;

/// A handle that keeps its context alive, and is destroyed on drop by the rules of [`dispose`].
pub(crate) struct Owned<H: Copy + 'static> {
    context: Context,
    handle: H,
    destroy: Option<Destroy<H>>,
}

// SAFETY: a handle is only a name that is passed to the driver, which is thread-safe.
unsafe impl<H: Copy> Send for Owned<H> {}
// SAFETY: as for `Send`.
unsafe impl<H: Copy> Sync for Owned<H> {}

impl<H: Copy> Owned<H> {
    /// Takes a handle over, or borrows it if there is no `destroy`.
    ///
    /// # Safety
    ///
    /// `handle` must be a live driver handle of `context`, which `destroy` may end on any thread.
    pub(crate) unsafe fn new(context: &Context, handle: H, destroy: Option<Destroy<H>>) -> Self {
        Self {
            context: context.clone(),
            handle,
            destroy,
        }
    }

    pub(crate) fn get(&self) -> H {
        self.handle
    }

    pub(crate) fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn driver(&self) -> &Driver {
        self.context.driver()
    }

    /// False if the handle is borrowed, given up or destroyed.
    #[inline]
    pub(crate) fn is_owner(&self) -> bool {
        self.destroy.is_some()
    }

    /// Gives up ownership.
    pub(crate) fn disown(&mut self) -> H {
        self.destroy = None;
        self.handle
    }

    /// Destroys the handle now. After success the owner must only be dropped.
    pub(crate) fn destroy(&mut self) -> Result<()> {
        if let Some(destroy) = self.destroy {
            self.context
                // SAFETY: we own the handle, and forget it once this has succeeded.
                .call(|driver| unsafe { destroy(driver, self.handle) })?;
            self.destroy = None;
        }
        Ok(())
    }
}

impl<H: Copy> Drop for Owned<H> {
    fn drop(&mut self) {
        if let Some(destroy) = self.destroy.take() {
            // SAFETY: ownership moves on unchanged.
            dispose(Dropped(
                unsafe { Self::new(&self.context, self.handle, None) },
                destroy,
            ));
        }
    }
}

/// A dropped handle that awaits release. Its `Owned` has no destructor, so dropping this after a failed
/// release does not try to release it again.
struct Dropped<H: Copy + 'static>(Owned<H>, Destroy<H>);

impl<H: Copy> Release for Dropped<H> {
    fn driver(&self) -> &Driver {
        self.0.driver()
    }

    fn release(&mut self) -> Result<Released> {
        // SAFETY: the owner is gone, and `dispose` stops at the first success.
        self.0
            .context
            .call(|driver| unsafe { self.1(driver, self.0.handle) })
            .map(|()| Released::Yes)
    }
}
