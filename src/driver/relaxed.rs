//! Keeps our calls from breaking a capture that another library began.
//!
//! This crate's own captures are relaxed ones, which other calls do not disturb. One in the global
//! mode is broken by any allocation, free or query on a thread that is not in relaxed mode itself.

use super::Driver;
use crate::{Result, sys};
use std::sync::atomic::Ordering;

/// Holds the thread in relaxed capture mode.
pub(crate) struct Relaxed<'a> {
    driver: &'a Driver,
    previous: sys::CUstreamCaptureMode,
}

impl Driver {
    /// Says that other code in this process may capture streams, ours included.
    ///
    /// From then on, queueing work first asks the driver whether the stream is being captured, so that
    /// the graph can keep its memory alive. Other calls leave such captures intact, at a few tens of
    /// nanoseconds each. Borrowing a foreign stream or context has the same effect.
    pub fn expect_foreign_captures(&self) {
        self.0.foreign_captures.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn has_foreign_captures(&self) -> bool {
        self.0.foreign_captures.load(Ordering::Relaxed)
    }

    pub(crate) fn relaxed(&self) -> Result<Relaxed<'_>> {
        let mut mode = sys::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: `mode` holds a valid mode.
        unsafe { self.thread_exchange_stream_capture_mode(&mut mode) }?;
        Ok(Relaxed {
            driver: self,
            previous: mode,
        })
    }

    /// As [`relaxed`](Self::relaxed), but it makes no driver call unless other code may be capturing.
    #[inline]
    pub(crate) fn relaxed_if_shared(&self) -> Result<Option<Relaxed<'_>>> {
        self.has_foreign_captures()
            .then(|| self.relaxed())
            .transpose()
    }
}

impl Drop for Relaxed<'_> {
    fn drop(&mut self) {
        let driver = self.driver;
        driver.restore("the thread's capture mode", || {
            // SAFETY: the driver gave us this mode.
            unsafe { driver.thread_exchange_stream_capture_mode(&mut self.previous) }
        });
    }
}
