//! Logical endpoints: memory that other GPUs of an NVLink fabric name by a number and an offset, with
//! no mapping of their own.
//!
//! Reserve [`EndpointIds`], create or import an [`Endpoint`] under one, wait until it is ready, and bind
//! memory to it. Kernels then name it by its [id](Endpoint::id), and
//! [`Stream::copy_fabric`](crate::Stream::copy_fabric) copies to and from it. It needs
//! [`Capabilities::ENDPOINTS`](crate::Capabilities::ENDPOINTS).
//!
//! Between the GPUs of one machine, [`peer`](super::peer) access or a [mapping](super::virtual_memory) is
//! simpler, and works on older drivers.
//!
//! ```
//! use cudamem::memory::fabric::{Endpoint, EndpointIds, EndpointOptions};
//! use cudamem::memory::virtual_memory::{PhysicalMemory, PhysicalOptions};
//! # use cudamem::{Driver, sim::{Profile, Simulator}};
//! # let gpu = Driver::simulated(&Simulator::new(Profile::full()))?.device(0)?;
//!
//! let ids = EndpointIds::reserve(&gpu, 1)?;
//! let endpoint = Endpoint::new(&ids, 0, 2 << 20, &EndpointOptions::unicast(&gpu))?;
//! assert!(endpoint.wait_until_ready(std::time::Duration::from_secs(5))?);
//! let memory = PhysicalMemory::new(&gpu, endpoint.size_bytes(), &PhysicalOptions::new())?;
//! let binding = endpoint.bind(&gpu, 0, &memory, ..)?;
//! assert_eq!(binding.size_bytes(), 2 << 20);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Waiting
//!
//! Only [`Endpoint::wait_until_ready`] waits, and ending an endpoint or a binding, which waits for this
//! process's copies through it.
//!
//! # Errors
//!
//! - [`Unsupported`](crate::ErrorKind::Unsupported): the device lacks what the call or option needs.
//! - [`InvalidArgument`](crate::ErrorKind::InvalidArgument): the endpoint is not ready, or of the wrong kind
//!   for the call; a size or count is out of range; or the device, memory or stream is not one that the call
//!   takes.
//! - [`Misaligned`](crate::ErrorKind::Misaligned): a binding's offset, address or size is not a multiple of
//!   the [alignment](EndpointLimits::alignment).
//! - [`OutOfBounds`](crate::ErrorKind::OutOfBounds): an index or range lies outside the ids, the endpoint or
//!   the memory.
//! - [`InUse`](crate::ErrorKind::InUse): the id has an endpoint already, or an endpoint, binding or graph
//!   holds what is to be ended.
//! - [`OutOfMemory`](crate::ErrorKind::OutOfMemory) or [`Overflow`](crate::ErrorKind::Overflow): there is no
//!   room for the ids or the endpoint.

mod binding;
mod clique;
mod copy;
mod endpoint;
mod ids;
mod options;

pub use binding::EndpointBinding;
pub use clique::{Clique, CliqueKind, clique_count, cliques, cluster_uuid};
pub use copy::FabricCopy;
pub use endpoint::{Endpoint, EndpointHandle};
pub use ids::EndpointIds;
pub use options::{EndpointLimits, EndpointOptions};
