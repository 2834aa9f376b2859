//! Memory: one module per family of driver calls, and the owners and views that they share.
//!
//! | To get | Use |
//! |---|---|
//! | device memory, quickly and without waiting | [`async_ops`], [`pool`] |
//! | device memory on any driver, or with a pitch | [`device`] |
//! | host memory that the GPU can copy in the background | [`pinned`] |
//! | memory that moves between host and device by itself | [`managed`] |
//! | memory at addresses that you lay out, or that grows in place | [`virtual_memory`] |

mod allocated;
mod allocator;
pub mod array;
pub mod async_ops;
pub(crate) mod block;
mod buffer;
pub mod copy;
pub mod device;
pub mod external;
pub mod fabric;
pub mod fill;
pub(crate) mod foreign;
pub mod graph;
pub mod ipc;
mod kind;
mod location;
pub mod managed;
pub mod multicast;
mod parts;
pub mod peer;
pub mod pinned;
pub mod pointer;
pub mod pool;
mod residency;
pub mod stream_ops;
pub mod tensor_map;
pub mod texture;
mod view;
pub mod virtual_memory;

pub use allocator::Allocator;
pub use block::Block;
pub use buffer::Buffer;
pub use foreign::Foreign;
#[cfg(feature = "dlpack")]
pub(crate) use kind::Class;
pub use kind::{HostKind, Kind, Managed, OnDevice, Pinned};
pub use location::Location;
pub use parts::Parts;
pub use residency::Residency;
pub use view::{PitchedView, PitchedViewMut, View, ViewMut, VolumeView, VolumeViewMut};
pub(crate) use view::{Span, check_apart, lends_host_slices, lends_views, resolve_blocks};
