//! Running Rust code at a point in a stream.

use crate::driver::process::run_callback;
use crate::{Result, Stream};
use std::ffi::c_void;

impl Stream {
    /// Runs `function` on a thread of the driver once earlier work is complete. Later work waits
    /// for it, and so may other streams' host functions, so keep it short.
    ///
    /// Inside it, calls of this crate fail with [`InHostFunction`](crate::ErrorKind::InHostFunction),
    /// and what it drops is released by the next synchronization. A panic is caught and logged.
    /// If the context is lost first, `function` is neither run nor dropped.
    ///
    /// The call itself does not wait. In a capture it gives [`Capture`](crate::ErrorKind::Capture).
    #[doc(alias = "cuLaunchHostFunc")]
    pub fn host_function(&self, function: impl FnOnce() + Send + 'static) -> Result<()> {
        // The function may block, so earlier work gets an event that does not come after it.
        self.record()?;
        self.queue_host_function(function)
    }

    /// For short functions of our own.
    pub(crate) fn queue_host_function<F: FnOnce() + Send + 'static>(
        &self,
        function: F,
    ) -> Result<()> {
        unsafe extern "C" fn run<F: FnOnce()>(function: *mut c_void) {
            // SAFETY: the driver calls this once, with the box that was given up below.
            run_callback(unsafe { Box::from_raw(function.cast::<F>()) });
        }
        let function = Box::into_raw(Box::new(function));
        // SAFETY: `run::<F>` expects exactly this box, and `F` may move to the driver's thread.
        self.call_in_turn(|driver, stream| unsafe {
            driver.launch_host_func(stream, Some(run::<F>), function.cast())
        })
        .inspect_err(|error| {
            // An earlier fault may be reported by a call that has queued the function all the same.
            if error.kind() != crate::ErrorKind::ContextLost {
                // SAFETY: the driver refused the function, so the box is still ours.
                drop(unsafe { Box::from_raw(function) });
            }
        })
    }
}
