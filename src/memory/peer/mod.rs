//! One GPU's direct access to the memory of another.
//!
//! This concerns [`device`](super::device) memory. Pools and mappings grant access themselves, with
//! [`Pool::grant_access`](super::pool::Pool::grant_access) and
//! [`Mapping::set_access`](super::virtual_memory::Mapping::set_access).
//!
//! Choose [`PeerAccess`] when kernels of one GPU are to use another's buffers in place. For a copy,
//! [`Stream::copy_peer`](crate::Stream::copy_peer) works without it.
//!
//! ```
//! use cudamem::memory::peer;
//! # use cudamem::{Driver, sim::{Profile, Simulator}};
//! # let driver = Driver::simulated(&Simulator::new(Profile::full()))?;
//! let (near, far) = (driver.device(0)?, driver.device(1)?);
//! assert!(peer::can_access(&near, &far)?);
//! assert!(peer::link_properties(&near, &far)?.supports_access());
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Waiting
//!
//! Only ending a [`PeerAccess`] and [`flush_rdma_writes`] wait.
//!
//! # Errors
//!
//! - [`InvalidArgument`](crate::ErrorKind::InvalidArgument): the two devices are of different drivers, or are
//!   the same one ([`can_access`] then gives false).
//! - [`Unsupported`](crate::ErrorKind::Unsupported): there is no direct link, or the device lacks what the
//!   call needs.

mod access;
mod link;
mod rdma;

pub use access::PeerAccess;
pub use link::{
    AtomicCapabilities, AtomicOperation, LinkProperties, atomic_capabilities, can_access,
    host_atomic_capabilities, link_properties,
};
pub use rdma::{RdmaScope, flush_rdma_writes};
