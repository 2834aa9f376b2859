//! The [`SubAllocator`](cudamem::allocator::SubAllocator) as a C library; see `docs/c-api.md`.
//!
//! A Rust program that shares its pool with C code wraps it in an [`Allocator`], and passes that
//! as the `cudamem_allocator *`.

mod allocator;
mod api;
/// cbindgen:ignore
#[doc(hidden)]
pub mod backend;
mod blocks;
mod graphs;
#[cfg(unix)]
mod hooks;
mod lanes;
mod process;
mod sized;
mod source;
mod status;
#[cfg(unix)]
mod tracing;
#[cfg(unix)]
mod transfers;

pub use allocator::Allocator;
pub use api::*;
pub use graphs::GraphPool;
#[cfg(unix)]
pub use hooks::*;
pub use sized::{CUDAMEM_LASTING_STREAMS, CUDAMEM_RDMA, FullOptions, Options, Statistics};
pub use status::{Status, cudamem_last_error};
#[cfg(unix)]
pub use {tracing::*, transfers::*};

/// No code panics while its data is half changed, so poisoning is ignored.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    (mutex.lock()).unwrap_or_else(std::sync::PoisonError::into_inner)
}
