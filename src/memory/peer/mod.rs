//! One GPU's direct access to the memory of another.
//!
//! This concerns [`device`](super::device) memory. Pools and mappings grant access themselves, with
//! [`Pool::grant_access`](super::pool::Pool::grant_access) and
//! [`Mapping::set_access`](super::virtual_memory::Mapping::set_access).

mod access;
mod link;
mod rdma;

pub use access::PeerAccess;
pub use link::{
    AtomicCapabilities, AtomicOperation, LinkProperties, atomic_capabilities, can_access,
    host_atomic_capabilities, link_properties,
};
pub use rdma::{RdmaScope, flush_rdma_writes};
