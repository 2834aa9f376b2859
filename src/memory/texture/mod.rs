//! Textures, which kernels sample, and surfaces, through which they read and write arrays.
//!
//! Either keeps its memory alive, while the memory's owner can go on copying to and from it. Pass
//! it to a kernel with [`Arg::texture`](crate::launch::Arg::texture) or
//! [`Arg::write_surface`](crate::launch::Arg::write_surface), and the launch is ordered with those
//! copies. Work that two threads queue at the same moment has no order, as with a shared write.
//!
//! ```
//! # use cudamem::{Driver, launch::Arg};
//! # use cudamem::memory::{array::{Array, Descriptor}, texture::{Filter, Sampling, Texture}};
//! # let device = Driver::from_env()?.device(0)?;
//! let image = Array::<f32>::new(&device, Descriptor::new_2d(64, 64))?;
//! let texture = Texture::new(&image, Sampling::new().with_filter(Filter::Linear))?;
//! let argument = Arg::texture(&texture);
//! # Ok::<(), cudamem::Error>(())
//! ```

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
