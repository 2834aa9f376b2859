//! Shares contexts, streams and memory with the `cudarc` crate. It needs the feature `cudarc`, and a real
//! driver.
//!
//! Choose it to use cudarc's cuBLAS, NCCL or NVRTC, or a crate such as candle, with this crate's memory. A
//! library that takes bare pointers needs only [`Stream::enqueue`](crate::Stream::enqueue). Everything
//! crosses through a [`SharedStream`], which orders the work of both libraries.
//!
//! | To | Use |
//! |---|---|
//! | pass a buffer to cudarc's copies, kernels, cuBLAS or NCCL | [`SharedStream::lend`] |
//! | pass a `CudaSlice` to this crate | [`SharedStream::with_view`], [`SharedStream::with_view_mut`] |
//! | fill a `CudaSlice` from a file | `SharedStream::upload_file`, with the feature `transfer` |
//! | turn one owner into the other | [`SharedStream::to_slice`], [`SharedStream::to_buffer`] |
//!
//! ```no_run
//! use cudamem::interop::cudarc::{self, SharedStream};
//! use cudamem::{Driver, memory::async_ops};
//!
//! let device = Driver::load()?.device(0)?;
//! let stream = SharedStream::new(&device, cudarc::context(&device)?.new_stream()?)?;
//!
//! let mut ours = async_ops::from_slice(&stream, &[1.0_f32; 256])?;
//! let theirs = stream.cudarc().clone_htod(&[2.0_f32; 128])?;
//! stream.lend(|loan| {
//!     let mut half = loan.write(ours.slice_mut(..128))?;
//!     Ok(stream.cudarc().memcpy_dtod(&theirs, &mut half)?)
//! })?;
//! assert_eq!(stream.to_vec(&ours)?.iter().sum::<f32>(), 384.0);
//! # Ok::<(), cudamem::Error>(())
//! ```

mod lend;
mod lent;
mod other_context;
mod owners;
mod stream;
mod views;

pub use lend::Loan;
pub use lent::{Lent, LentMut};
pub use stream::SharedStream;

use crate::{AsContext, Context, Device, Driver, Error, ErrorKind, Result};
use ::cudarc::driver::{CudaContext, DriverError};
use std::sync::Arc;

/// cudarc's handle to a primary context.
///
/// Call it once and clone the result: cudarc orders its streams only within one `CudaContext`. The simulator
/// and a created context give [`Unsupported`](ErrorKind::Unsupported).
pub fn context(context: &impl AsContext) -> Result<Arc<CudaContext>> {
    let context = context.as_context()?;
    check_real(context)?;
    let device = context.device();
    if context != device.primary_context()? {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "cudarc cannot use a created context without destroying it; use the primary context",
        ));
    }
    Ok(context.with_current(|| CudaContext::new(device.ordinal()))??)
}

/// The GPU of cudarc's context. Its primary context is the one of `CudaContext::new`. It fails as
/// [`Driver::load`] does.
pub fn device(context: &CudaContext) -> Result<Device> {
    Driver::load()?.device_from_raw(context.cu_device())
}

fn check_real(context: &Context) -> Result<()> {
    if context.driver().is_simulated() {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "cudarc calls the installed driver, so it cannot work with the simulator; use `Driver::load`",
        ));
    }
    context.driver().check_usable()
}

/// Keeps the status, and classifies it as this crate's own errors are.
impl From<DriverError> for Error {
    fn from(DriverError(status): DriverError) -> Self {
        Self::from_status("cudarc", status as _, Some(&format!("{status:?}")))
    }
}
