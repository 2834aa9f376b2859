//! Converts handles to and from those of the `cuda-driver-sys` crate. It needs the feature `cuda-driver-sys`.
//!
//! Use it beside code that is written against that crate; other bindings need only a pointer cast of a handle
//! from [`sys`]. Devices and device addresses are the same integers in both crates. That crate's status type
//! cannot hold newer codes, so errors are not converted. No conversion fails or calls the driver.
//!
//! ```
//! use cudamem::{interop::driver_sys::DriverSysHandle, sys};
//!
//! let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
//! let theirs: cuda_driver_sys::CUstream = stream.as_raw().into_driver_sys();
//! assert_eq!(sys::CUstream::from_driver_sys(theirs), stream.as_raw());
//! # Ok::<(), cudamem::Error>(())
//! ```

use crate::sys;

/// A driver handle that `cuda-driver-sys` has a type of its own for. Converting changes no ownership.
pub trait DriverSysHandle: sealed::Handle {
    /// The same handle in `cuda-driver-sys`.
    type Theirs;

    /// Converts what an owner's `as_raw` or `into_raw` gave.
    fn into_driver_sys(self) -> Self::Theirs;

    /// Converts a handle for an owner's `from_raw`.
    fn from_driver_sys(handle: Self::Theirs) -> Self;
}

mod sealed {
    pub trait Handle {}
}

macro_rules! converts {
    ($($handle:ident),*) => {$(
        impl sealed::Handle for sys::$handle {}

        impl DriverSysHandle for sys::$handle {
            type Theirs = cuda_driver_sys::$handle;

            fn into_driver_sys(self) -> Self::Theirs {
                self.cast()
            }

            fn from_driver_sys(handle: Self::Theirs) -> Self {
                handle.cast()
            }
        }
    )*};
}

converts!(CUcontext, CUstream, CUevent, CUmodule, CUfunction);
