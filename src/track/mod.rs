//! The record, kept with each piece of memory, of which queued work uses which of its bytes.

mod access;
mod access_log;
mod graph_accesses;
mod host_borrow;
mod managed;
mod ordering;
mod peer_access;
mod ranges;
mod reach;
mod record;
mod record_ref;
mod recorder;
mod spare;

pub(crate) use access::{Access, Region};
pub(crate) use graph_accesses::GraphAccesses;
pub(crate) use host_borrow::HostBorrow;
pub use managed::Attachment;
pub(crate) use peer_access::PeerAccessHold;
pub(crate) use record::{Backing, Extent, MemoryFlags, Record};
pub(crate) use record_ref::RecordRef;
pub(crate) use recorder::{Held, Recorder};
