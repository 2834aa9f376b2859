//! The [`SubAllocator`](cudamem::allocator::SubAllocator) as a C library; see `docs/c-api.md`.
//!
//! A Rust program that shares its pool with C code wraps it in an [`Allocator`], and passes that
//! as the `cudamem_allocator *`.

mod allocator;
mod api;
mod blocks;
mod graphs;
#[cfg(unix)]
mod hooks;
mod lanes;
mod process;
mod sized;
mod status;

pub use allocator::Allocator;
pub use api::*;
pub use graphs::GraphPool;
#[cfg(unix)]
pub use hooks::*;
pub use sized::{CUDAMEM_LASTING_STREAMS, CUDAMEM_RDMA, FullOptions, Options, Statistics};
pub use status::{Status, cudamem_last_error};
