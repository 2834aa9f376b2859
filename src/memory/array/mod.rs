//! Arrays: device memory in the driver's own layout, for textures and surfaces.
//!
//! An array has no address. Fill and read it with [`copy`](super::copy); its use is ordered like
//! that of any other memory.
//!
//! Unlike a buffer, an array cannot be empty, as the driver has no handle for one: a dimension of zero
//! gives [`InvalidArgument`](crate::ErrorKind::InvalidArgument). Copying no elements of an array works.
//!
//! ```
//! # use cudamem::{Driver, memory::array::{Array, Descriptor}};
//! # let device = Driver::from_env()?.device(0)?;
//! let image = Array::<[u8; 4]>::new(&device, Descriptor::new_2d(640, 480))?;
//! assert_eq!(image.extent(), [640, 480, 1]);
//! # Ok::<(), cudamem::Error>(())
//! ```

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
