//! Waits for a context of cudarc's that this crate cannot keep alive.
//!
//! For a copy between contexts, cudarc asks for the source's pointer on the source's own stream, and
//! then copies on a stream of the other context, which it does not name. That context is current at
//! the time, so it can be waited for as a whole. But its owner may destroy it before the loan ends.
//! The driver keeps a destroyed context's handle valid while it is current on some thread, so a thread
//! holds it until then.

use crate::driver::retry;
use crate::sys::{CUcontext, Handle};
use crate::{Driver, Error, ErrorKind, Result};
use std::sync::mpsc::{Sender, channel};
use std::thread::{Builder, JoinHandle};

/// Dropping this waits for all the work of the context.
#[derive(Debug)]
pub(super) struct OtherContext {
    pub(super) handle: Handle<CUcontext>,
    holder: Option<(Sender<()>, JoinHandle<Result<()>>)>,
}

impl OtherContext {
    /// # Safety
    ///
    /// `raw` must be this thread's current context.
    pub(super) unsafe fn hold(driver: &Driver, raw: CUcontext) -> Result<Self> {
        let (driver, handle) = (driver.clone(), Handle(raw));
        let ((held, is_held), (release, released)) = (channel(), channel::<()>());
        let hold = move || {
            // SAFETY: the handle is current on the thread that waits for this answer.
            let pushed = unsafe { driver.ctx_push_current(handle.get()) };
            let _ = held.send(pushed.clone());
            pushed?;
            let _ = released.recv();
            // SAFETY: neither call takes a handle.
            unsafe {
                let waited = retry(|| driver.ctx_synchronize());
                let _ = driver.ctx_pop_current(&mut std::ptr::null_mut());
                waited
            }
        };
        let thread = Builder::new().name("cudamem-context".into()).spawn(hold);
        let thread = thread.map_err(|error| Error::new(ErrorKind::Io, error))?;
        is_held
            .recv()
            .map_err(|error| Error::new(ErrorKind::Other, error))??;
        Ok(Self {
            handle,
            holder: Some((release, thread)),
        })
    }
}

impl Drop for OtherContext {
    fn drop(&mut self) {
        if let Some((release, thread)) = self.holder.take() {
            drop(release);
            // Nothing runs any more in a context that is lost or destroyed.
            if let Ok(Err(error)) = thread.join()
                && error.kind() != ErrorKind::ContextLost
            {
                crate::stream::abort(&error);
            }
        }
    }
}
