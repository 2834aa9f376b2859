//! The driver's functions, a file for each family.
//!
//! A function is a `pub` method of `Call` with the name that it has in the function table. It takes
//! each argument in any form that `Argument` allows.

mod address_range;
mod advice;
mod array;
mod array_copy;
mod array_mapping;
mod array_shape;
mod async_ops;
mod batch_copy;
mod capture;
mod context;
mod context_settings;
mod copy;
mod decompress;
mod device;
mod device_memory;
mod endpoint;
mod event;
mod external;
mod fill;
mod graph;
mod graph_control;
mod graph_memory;
mod graph_nodes;
mod graph_structure;
mod ipc;
mod kernel;
mod kernel_attributes;
mod library;
mod link;
mod location;
mod managed;
mod module;
mod multicast;
mod notification;
mod peer;
mod physical;
mod pinned;
mod pointer;
mod pool;
mod pool_sharing;
mod pool_state;
mod status;
mod stream;
mod stream_ops;
mod strided_copy;
mod tensor_map;
mod texture;
mod thread;
mod user_object;
mod virtual_memory;

pub(crate) use advice::Advice;
pub(crate) use array::{ArrayStorage, Arrays};
pub(crate) use context::Context;
pub(crate) use endpoint::Fabric;
pub(crate) use event::Event;
pub(crate) use external::External;
#[cfg(target_os = "linux")]
pub(crate) use external::SEMAPHORE;
pub(crate) use graph::Graphs;
pub(crate) use ipc::Import;
pub(crate) use kernel::{Kernel, KernelLaunch};
pub(crate) use library::Library;
pub(crate) use link::Link;
pub(crate) use location::Place;
pub(crate) use module::Module;
pub(crate) use notification::Subscriber;
pub(crate) use physical::Physical;
pub(crate) use pool_state::{Pool, Pools};
pub(crate) use status::{error_name, is_sticky};
pub(crate) use tensor_map::TensorMap;
pub(crate) use texture::{Image, Texture, view_format};
pub(crate) use thread::Threads;
pub(crate) use virtual_memory::VirtualMemory;
