//! Working with other CUDA libraries.
//!
//! | To share with | Use | Cargo feature |
//! |---|---|---|
//! | cudarc, and crates on it such as candle | `cudarc` | `cudarc` |
//! | PyTorch, CuPy, JAX and other users of DLPack | `dlpack` | `dlpack` |
//! | code that has the handles of `cuda-driver-sys` | `driver_sys` | `cuda-driver-sys` |
//! | any library that takes pointers and a stream | [`Stream::enqueue`](crate::Stream::enqueue), [`BorrowedStream`](crate::BorrowedStream), [`Foreign`](crate::memory::Foreign) | none |
//!
//! None of those features is on by default, and none of these ways copies memory. The last looks like this:
//!
//! ```
//! use cudamem::{Driver, memory::device, sys::CUstream};
//! # fn library_clear(_: *mut f32, _: usize, _: CUstream) -> i32 { 0 }
//!
//! let stream = Driver::from_env()?.device(0)?.stream()?;
//! let mut values = device::alloc::<f32>(&stream, 256)?;
//! let handle: CUstream = stream.as_raw();
//! let status = stream.enqueue(|q| Ok(library_clear(q.write(&mut values)?, 256, handle)))?;
//! assert_eq!(status, 0);
//! # Ok::<(), cudamem::Error>(())
//! ```

#[cfg(feature = "cudarc")]
pub mod cudarc;
#[cfg(feature = "dlpack")]
pub mod dlpack;
#[cfg(feature = "cuda-driver-sys")]
pub mod driver_sys;
