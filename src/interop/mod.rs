//! Working with other CUDA libraries, each behind a Cargo feature of its name.

#[cfg(feature = "cudarc")]
pub mod cudarc;
#[cfg(feature = "dlpack")]
pub mod dlpack;
#[cfg(feature = "cuda-driver-sys")]
pub mod driver_sys;
