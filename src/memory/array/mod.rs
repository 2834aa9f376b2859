//! Arrays: device memory in the driver's own layout, for textures and surfaces.
//!
//! Choose one for an image or volume that kernels read through a [texture](super::texture); for anything
//! else, use a [`Buffer`](super::Buffer). An array has no address, so fill and read it with
//! [`copy`](super::copy). Its use is ordered like that of any other memory.
//!
//! ```
//! use cudamem::memory::array::{Array, Descriptor};
//! # let gpu = cudamem::Driver::from_env()?.device(0)?;
//! let image = Array::<[u8; 4]>::new(&gpu, Descriptor::new_2d(640, 480))?;
//! assert_eq!(image.extent(), [640, 480, 1]);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Waiting
//!
//! Dropping or destroying an array **waits for the whole device**, and `into_raw` waits for the work on the
//! array. No other call waits.
//!
//! # Errors
//!
//! - [`InvalidArgument`](crate::ErrorKind::InvalidArgument): the shape or flags are beyond the device's
//!   limits, or the element type is wrong. Unlike a buffer, an array cannot have a dimension of zero; copying
//!   no elements of one works.
//! - [`OutOfMemory`](crate::ErrorKind::OutOfMemory) or [`Overflow`](crate::ErrorKind::Overflow): the array is
//!   too large.
//! - [`Unsupported`](crate::ErrorKind::Unsupported): the device lacks what the call or flag says it needs.
//! - [`InUse`](crate::ErrorKind::InUse): a texture, surface or graph holds an array that is to be destroyed,
//!   given up or unmapped.
//!
//! Mapping a [deferred](Deferred) or [sparse](Tiles) array is [queued work](crate::Stream) that cannot be
//! captured. The stream must be of the array's context, and the memory a tile pool on its device, or it gives
//! `InvalidArgument`. An offset that is not a multiple of the alignment or tile size gives
//! [`Misaligned`](crate::ErrorKind::Misaligned); too small a pool, or tiles outside the array,
//! [`OutOfBounds`](crate::ErrorKind::OutOfBounds).

mod deferred;
mod descriptor;
mod element;
mod mapping;
mod mipmapped;
mod plain;
mod planar;
mod pointers;
mod sparse;
mod storage;
mod view;

pub use deferred::Deferred;
pub use descriptor::{ArrayFlags, Descriptor};
pub(crate) use element::check_channels;
pub(crate) use element::raw_format;
pub use element::{Element, Format, Half};
pub use mipmapped::MipmappedArray;
pub use plain::Array;
pub use planar::PlanarArray;
pub use sparse::{SparseProperties, Tiles};
pub(crate) use view::RawArray;
pub use view::{ArrayView, ArrayViewMut};
