//! One address whose stores reach the memory of several GPUs, over NVSwitch.
//!
//! Create a [`Multicast`] object, add each device of its team, bind memory on each, and map the
//! object. A kernel's `multimem` instructions on that mapping then act on every device's memory.
//! It needs [`Capabilities::MULTICAST`](crate::Capabilities::MULTICAST).
//!
//! Choose it for broadcasts and reductions in kernels of your own. To reach one other GPU, use
//! [`peer`](super::peer) access.
//!
//! ```
//! use cudamem::memory::multicast::{Multicast, MulticastOptions};
//! use cudamem::memory::virtual_memory::{PhysicalMemory, PhysicalOptions, Reservation};
//! # use cudamem::{Driver, sim::{Profile, Simulator}};
//! # let driver = Driver::simulated(&Simulator::new(Profile::full()))?;
//! let team = [driver.device(0)?, driver.device(1)?];
//! let multicast = Multicast::new(&team[0], 2 << 20, &MulticastOptions::new(2))?;
//! team.iter().try_for_each(|gpu| multicast.add_device(gpu))?;
//! let (bytes, mut bindings) = (multicast.size_bytes(), Vec::new());
//! for gpu in &team {
//!     let memory = PhysicalMemory::new(gpu, bytes, &PhysicalOptions::new())?;
//!     bindings.push(multicast.bind(0, &memory, ..)?);
//! }
//! // SAFETY: only `multimem` instructions will use the mapping, while the bindings live.
//! let all = unsafe { multicast.map::<u32>(&Reservation::new(&team[0], bytes)?, 0) }?;
//! assert_eq!(all.size_bytes(), bytes);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Waiting
//!
//! Binding and mapping a shared object **block** until every process has added its devices. No call waits for
//! work on the GPU, so let the kernels finish before you end a [`Binding`].
//!
//! # Errors
//!
//! - [`Unsupported`](crate::ErrorKind::Unsupported): the device or driver lacks multicast, or what an option
//!   needs.
//! - [`InvalidArgument`](crate::ErrorKind::InvalidArgument): a size or team is empty; the team of an unshared
//!   object is incomplete; the device is not in it, or has memory bound there already; or the memory or
//!   object is not of the sort that the call takes.
//! - [`Misaligned`](crate::ErrorKind::Misaligned): an offset, address or size is not a multiple of the
//!   granularity.
//! - [`OutOfBounds`](crate::ErrorKind::OutOfBounds): a range lies outside the object, the memory or the
//!   reservation.
//! - [`OutOfMemory`](crate::ErrorKind::OutOfMemory) or [`Overflow`](crate::ErrorKind::Overflow): there is no
//!   room for the object or another binding.
//! - [`InUse`](crate::ErrorKind::InUse): an object that is to be released or given up has bindings or
//!   mappings.

mod binding;
mod object;
mod options;

pub use binding::Binding;
pub use object::Multicast;
pub use options::MulticastOptions;
