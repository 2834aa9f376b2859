//! Points in a stream's work, and waiting for them with as few events as possible.

mod context_streams;
mod event_pool;
mod fence;
mod future;
mod pending;
mod raw_stream;
mod timeline;

pub(crate) use context_streams::InternalStream;
pub(super) use context_streams::{ContextStreams, StreamState};
pub use fence::Fence;
pub use future::FenceFuture;
pub use pending::Pending;
pub(super) use raw_stream::{Mode, RawStream};
pub(super) use timeline::Timeline;
