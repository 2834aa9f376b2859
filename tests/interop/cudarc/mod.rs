//! cudarc calls the installed driver, so most of these are skipped on the simulator.

mod lending;
mod owners;
mod streams;
mod views;

use crate::support::{Gpu, on_gpu, skip};
use cudamem::Result;
use cudamem::interop::cudarc::{self as bridge, SharedStream};

const LEN: usize = 1024;

/// The ways in which cudarc does or does not order its own slices.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Tracking,
    TrackingOff,
    /// With no created stream, cudarc records no events even though tracking is on.
    DefaultStream,
    OurStream,
    /// As candle has it.
    PerThread,
}

fn on_real_gpu(test: impl FnOnce(&Gpu) -> Result<()>) {
    on_gpu(|gpu| {
        if gpu.driver.is_simulated() {
            skip("cudarc needs a real driver");
            return Ok(());
        }
        test(gpu)
    });
}

fn share(gpu: &Gpu, mode: Mode) -> Result<SharedStream> {
    let context = bridge::context(&gpu.device)?;
    if mode == Mode::TrackingOff {
        // SAFETY: the tests use cudarc's slices only where the bridge orders them.
        unsafe { context.disable_event_tracking() };
    }
    match mode {
        Mode::Tracking | Mode::TrackingOff => SharedStream::new(&gpu.device, context.new_stream()?),
        Mode::DefaultStream => SharedStream::new(&gpu.device, context.default_stream()),
        Mode::PerThread => SharedStream::new(&gpu.device, context.per_thread_stream()),
        Mode::OurStream => Ok(SharedStream::from_stream(gpu.stream(), &context)?),
    }
}

fn in_every_mode(test: impl Fn(&Gpu, &SharedStream) -> Result<()>) {
    use Mode::*;
    on_real_gpu(|gpu| {
        for mode in [Tracking, TrackingOff, DefaultStream, OurStream] {
            println!("{mode:?}");
            test(gpu, &share(gpu, mode)?)?;
            gpu.device.synchronize()?;
        }
        Ok(())
    });
}
