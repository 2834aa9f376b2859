//! Telling a profiler which part of the program matters.

use crate::{Context, Result};

impl Context {
    /// Makes a profiler that waits for this, as `nsys --capture-range=cudaProfilerApi` does, begin to
    /// collect. Without a profiler it does nothing.
    #[doc(alias = "cuProfilerStart", alias = "cudaProfilerStart")]
    pub fn start_profiling(&self) -> Result<()> {
        // SAFETY: the call takes no argument.
        self.call(|driver| unsafe { driver.profiler_start() })
    }

    /// Ends what [`start_profiling`](Self::start_profiling) began.
    #[doc(alias = "cuProfilerStop", alias = "cudaProfilerStop")]
    pub fn stop_profiling(&self) -> Result<()> {
        // SAFETY: the call takes no argument.
        self.call(|driver| unsafe { driver.profiler_stop() })
    }
}
