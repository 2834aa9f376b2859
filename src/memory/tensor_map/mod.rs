//! Tensor maps, with which kernels move tiles between device and shared memory in the background.
//!
//! Make one for a kernel that takes a `CUtensorMap`. To move a rectangle between buffers, use
//! [`Stream::copy_2d`](crate::Stream::copy_2d) instead.
//!
//! A map keeps its memory alive, and never reaches beyond the view that it was made of. Dimensions are listed
//! from the innermost outwards. Everything here needs [`TENSOR_MAPS`](crate::Capabilities::TENSOR_MAPS).
//!
//! ```
//! use cudamem::memory::{device, tensor_map::{DataType, Layout, Tensor, TensorMap}};
//! # let gpu = cudamem::Driver::from_env()?.device(0)?;
//! # if gpu.require(cudamem::Capabilities::TENSOR_MAPS).is_err() { return Ok(()) }
//! let matrix = device::alloc::<f32>(&gpu, 256 * 128)?;
//! let layout = Layout::new(DataType::F32, &[256, 128]);
//! let map = TensorMap::tiled(Tensor::read(&matrix), &layout, &[32, 8])?;
//! assert!(matrix.is_held());
//! let argument = cudamem::launch::Arg::tensor_map(&map);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Waiting
//!
//! No call waits, except that a map which is the last holder of its memory frees it as the owner would have.
//!
//! # Errors
//!
//! - [`InvalidArgument`](crate::ErrorKind::InvalidArgument): the layout or tile breaks a limit, which the
//!   message names; or the memory is only borrowed for a scope, or is of another context than the map.
//! - [`OutOfBounds`](crate::ErrorKind::OutOfBounds): the view is shorter than the layout or the allocation
//!   class needs.
//! - [`Misaligned`](crate::ErrorKind::Misaligned): the view does not start where a [`Tensor`] must.
//! - [`Overflow`](crate::ErrorKind::Overflow): the layout is too large.
//! - [`Unsupported`](crate::ErrorKind::Unsupported): the device lacks what the call, data type or swizzle
//!   needs.

mod encode;
mod layout;
mod map;
mod options;

pub use encode::WideColumn;
pub use layout::Layout;
pub use map::{Tensor, TensorMap};
pub use options::{AllocationClass, DataType, Interleave, L2Promotion, Swizzle};
