//! Loading, tuning and launching kernels.
//!
//! A [`Module`] is code in one context, and a [`Library`] is code for all. Either takes PTX, which the driver
//! compiles, or a binary; [`link`] joins several pieces. Get those from `nvcc`, or from NVRTC through another
//! crate. [`Stream::launch`](crate::Stream::launch) runs a [`Kernel`] in a [`Shape`], with a list of
//! [`Arg`]s. If another library launches the kernel, give it pointers through
//! [`Stream::enqueue`](crate::Stream::enqueue) instead.
//!
//! ```
//! use cudamem::launch::{Arg, Module, Shape};
//! use cudamem::{Driver, memory::device};
//!
//! const PTX: &str = "
//! .version 7.0
//! .target sm_52
//! .address_size 64
//! .visible .entry number(.param .u64 out) {
//!     .reg .u64 %at;
//!     .reg .u32 %index;
//!     ld.param.u64 %at, [out];
//!     mov.u32 %index, %tid.x;
//!     mad.wide.u32 %at, %index, 4, %at;
//!     st.global.u32 [%at], %index;
//!     ret;
//! }";
//!
//! let driver = Driver::from_env()?;
//! // The simulator runs a closure in place of the kernel's code.
//! if let Some(simulator) = driver.simulator() {
//!     simulator.register_kernel("number", |launch| {
//!         launch.write(launch.arg(0), &Vec::from_iter(0..launch.block()[0]));
//!     });
//! }
//! let stream = driver.device(0)?.stream()?;
//! let kernel = Module::from_ptx(&stream, PTX)?.kernel("number")?;
//! let mut out = device::alloc::<u32>(&stream, 4)?;
//! // SAFETY: the kernel takes one pointer, and each of the 4 threads writes its own element.
//! unsafe { stream.launch(&kernel, Shape::new([1; 3], [4, 1, 1]), &[Arg::write(&mut out)]) }?;
//! assert_eq!(stream.to_vec(&out)?, [0, 1, 2, 3]);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Errors
//!
//! | Kind | When |
//! |---|---|
//! | [`InvalidModule`](crate::ErrorKind::InvalidModule) | The code is not of the form that the call takes, does not compile or link, or is not for this GPU |
//! | [`Io`](crate::ErrorKind::Io) | A file cannot be read |
//! | [`NotFound`](crate::ErrorKind::NotFound) | No kernel or variable has the name |
//! | [`InvalidArgument`](crate::ErrorKind::InvalidArgument) | An option, attribute or shape is out of range, a name or path holds a zero byte, or an object is of another context or driver |
//! | [`Unsupported`](crate::ErrorKind::Unsupported) | The call or shape needs a [capability](crate::Capabilities) that is missing |
//!
//! # Waiting
//!
//! Loading and unloading code **wait for the whole device**, and dropping its last handle unloads it. Where
//! [loading is lazy](is_loading_lazy), the first use of a kernel or variable may do the loading. Nothing else
//! here waits.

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
