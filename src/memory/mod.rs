//! Memory: one module per family of driver calls, and the owners and views that they share.
//!
//! Most allocations give a [`Buffer`], which frees itself after the work that uses it. Work takes a [`View`] or
//! [`ViewMut`] of some elements, and `&buffer` or `&mut buffer` converts into one. Start with [`async_ops`] for
//! device memory, and with [`pinned`] for the host's side of a copy.
//!
//! ```
//! use cudamem::memory::{async_ops, pinned};
//!
//! let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
//! let mut host = pinned::from_slice(&stream, &[1, 2, 3, 4])?;
//! let mut values = async_ops::alloc::<u32>(&stream, 4)?;
//! stream.copy(&mut values, &host)?;
//! stream.fill(values.slice_mut(2..), 0)?;
//! stream.copy(&mut host, &values)?;
//! assert_eq!(host.read()?, [1, 2, 0, 0]); // waits for the last copy
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! | To get | Use | Dropping it waits for |
//! |---|---|---|
//! | device memory, quickly and without waiting | [`async_ops`], [`pool`] | nothing; a pool itself waits for its frees |
//! | device memory on any driver, or with a pitch | [`device`] | the whole device |
//! | host memory that the GPU can copy in the background | [`pinned`] | the whole device |
//! | memory that moves between host and device by itself | [`managed`] | the whole device |
//! | memory at addresses that you lay out, or that grows in place | [`virtual_memory`] | the work on it |
//! | views of memory that another library owns | [`Foreign`] | the work on it |
//!
//! | To | Use |
//! |---|---|
//! | copy or set elements | [`copy`], [`fill`] |
//! | record work once and launch it often | [`graph`] |
//! | have a stream write a value, or wait for one | [`stream_ops`] |
//! | give kernels images and tiles | [`array`](mod@array), [`texture`], [`tensor_map`] |
//! | reach other GPUs | [`peer`], [`multicast`], [`fabric`] |
//! | share with another process, or another API | [`ipc`], [`external`] |
//! | ask what an address is | [`pointer`](mod@pointer) |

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
