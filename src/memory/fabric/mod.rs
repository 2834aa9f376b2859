//! Logical endpoints: memory that other GPUs of an NVLink fabric name by a number and an offset, with
//! no mapping of their own.
//!
//! Reserve [`EndpointIds`], create or import an [`Endpoint`] under one, wait until it is ready, and bind
//! memory to it. Kernels then name it by its [id](Endpoint::id), and
//! [`Stream::copy_fabric`](crate::Stream::copy_fabric) copies to and from it. It needs
//! [`Capabilities::ENDPOINTS`](crate::Capabilities::ENDPOINTS).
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
