#![doc = include_str!("../README.md")]

#[cfg(feature = "allocator")]
pub mod allocator;
mod capability;
mod context;
mod device;
mod driver;
mod error;
pub mod interop;
pub mod launch;
pub mod memory;
#[cfg(feature = "sim")]
pub mod sim;
mod stream;
mod sync;
pub mod sys;
mod thread_safety;
mod track;
#[cfg(feature = "transfer")]
pub mod transfer;

pub use bytemuck;
pub use capability::Capabilities;
pub use context::{AsContext, CachePreference, Context, ContextFlags, Limit};
pub use device::{Attribute, Device, DeviceProperties, Luid, Notification, Subscription, Uuid};
pub use driver::{Driver, Version};
pub use error::{Error, ErrorKind, Rejected, Result};
pub use stream::{
    BorrowedStream, Enqueue, Event, EventFlags, Fence, FenceFuture, Fork, LentStream, Pending,
    PendingFuture, PerThreadStream, Stream, StreamId, WaitPolicy,
};

#[cfg(doctest)]
#[doc = include_str!("../docs/migrating.md")]
struct Migrating;

#[cfg(doctest)]
#[doc = include_str!("../docs/buffers.md")]
struct Buffers;

#[cfg(all(doctest, feature = "allocator"))]
#[doc = include_str!("../docs/graphs.md")]
struct Graphs;
