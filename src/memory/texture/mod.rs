//! Textures, which kernels sample, and surfaces, through which they read and write arrays.
//!
//! Choose a [`Texture`] to have the hardware interpolate, convert formats and handle edges, and a [`Surface`]
//! to write an [array](super::array). A kernel that only indexes its data needs neither: pass it a view.
//!
//! Either keeps its memory alive, while the memory's owner can go on copying to and from it. Pass it to a
//! kernel with [`Arg::texture`](crate::launch::Arg::texture) or
//! [`Arg::write_surface`](crate::launch::Arg::write_surface), and the launch is ordered with those copies.
//! Work that two threads queue at the same moment has no order, as with a shared write.
//!
//! ```
//! use cudamem::memory::{array::{Array, Descriptor}, texture::{Filter, Sampling, Texture}};
//! # let gpu = cudamem::Driver::from_env()?.device(0)?;
//! let image = Array::<f32>::new(&gpu, Descriptor::new_2d(64, 64))?;
//! let texture = Texture::new(&image, Sampling::new().with_filter(Filter::Linear))?;
//! assert_eq!(texture.sampling()?.filter(), Filter::Linear);
//! let argument = cudamem::launch::Arg::texture(&texture);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Waiting
//!
//! Dropping, `destroy` and `into_raw` wait for the kernels that use the object. If it is the last holder of
//! its memory, that is freed too, which may wait longer. No other call waits.
//!
//! # Errors
//!
//! - [`InvalidArgument`](crate::ErrorKind::InvalidArgument): the [`Sampling`] or [`ResourceView`] does not
//!   suit the memory, or the memory is empty, too large or only borrowed for a scope.
//! - [`Misaligned`](crate::ErrorKind::Misaligned): linear or pitched memory breaks the rules of [`Source`].
//! - [`OutOfBounds`](crate::ErrorKind::OutOfBounds): a resource view names no levels or layers, or ones that
//!   the array lacks.
//! - [`Unsupported`](crate::ErrorKind::Unsupported): the device lacks what a flag needs, or a query finds a
//!   setting that this crate has no name for.
//! - [`InUse`](crate::ErrorKind::InUse): a graph holds an object that is to be destroyed or given up.

mod limits;
mod object;
mod resource;
mod resource_view;
mod sampled;
mod sampling;
mod surface;

pub use limits::max_linear_width;
pub(crate) use object::Parts;
pub use resource::{Resource, Source};
pub use resource_view::{ResourceView, ViewFormat};
pub use sampled::Texture;
pub use sampling::{AddressMode, Filter, Sampling, SamplingFlags};
pub use surface::Surface;
