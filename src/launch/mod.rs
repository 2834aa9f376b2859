//! Loading, tuning and launching kernels.
//!
//! A [`Module`] is code in one context, and a [`Library`] is code for all. Either takes PTX, which the
//! driver compiles, or a binary; [`link`] joins several pieces. Get those from `nvcc`, or from NVRTC
//! through another crate. [`Stream::launch`](crate::Stream::launch) runs a [`Kernel`] in a [`Shape`].
//!
//! ```
//! use cudamem::launch::{KernelAttribute, Module, Shape};
//!
//! let gpu = cudamem::Driver::from_env()?.device(0)?;
//! let ptx = ".version 7.0\n.target sm_52\n.address_size 64\n.visible .entry idle() { ret; }";
//! let kernel = Module::from_ptx(&gpu, ptx)?.kernel("idle")?;
//! assert_eq!(kernel.attribute(KernelAttribute::MAX_THREADS_PER_BLOCK)?, 1024);
//! let refusal = kernel.check(Shape::new([1; 3], [32, 32, 2])).unwrap_err();
//! assert!(refusal.to_string().contains("2048 threads"));
//! # Ok::<(), cudamem::Error>(())
//! ```

mod arg;
mod attribute;
mod check;
mod compile;
mod global;
mod image;
mod kernel;
mod library;
mod link;
mod module;
mod occupancy;
mod queue;
mod shape;
mod window;

pub use arg::Arg;
pub use attribute::KernelAttribute;
pub use compile::{CompileOptions, LoadCaching};
pub use global::Global;
pub(crate) use image::c_path;
pub use kernel::Kernel;
pub use library::{Library, LibraryKernel};
pub use link::{Cubin, LinkInput, link};
pub use module::{Module, is_loading_lazy};
pub use occupancy::OccupancyFlags;
pub(crate) use shape::Options;
pub use shape::Shape;
pub use window::AccessWindow;
