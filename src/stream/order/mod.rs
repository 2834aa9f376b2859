//! Points in a stream's work, and waiting for them with as few events as possible.

mod books;
mod branches;
mod context_streams;
mod event_pool;
mod fence;
mod future;
mod losses;
mod pending;
mod poller;
mod raw_stream;
mod timeline;
mod turn;

pub(super) use branches::{Branches, Point};
pub(crate) use context_streams::InternalStream;
pub(super) use context_streams::{ContextStreams, StreamState};
pub use fence::Fence;
pub use future::{FenceFuture, PendingFuture};
#[cfg(feature = "dlpack")]
pub(crate) use losses::Verdict;
pub use pending::Pending;
pub(super) use raw_stream::{Mode, RawStream};
pub(super) use timeline::Timeline;
use turn::Turn;
