#![doc = include_str!(concat!(env!("OUT_DIR"), "/readme.md"))]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "allocator")]
pub mod allocator;
mod capability;
mod context;
mod device;
mod driver;
mod error;
#[cfg(any(doc, doctest))]
pub mod guide;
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
