//! The driver, streams, ordering, and the linear memory families.

#[path = "../support/mod.rs"]
mod support;

mod blocks;
mod buffers;
mod contexts;
mod copies;
#[cfg(feature = "cuda-driver-sys")]
mod driver_sys;
mod failures;
#[cfg(target_os = "linux")]
mod green_contexts;
mod kernels;
mod kinds;
mod launches;
mod lent_streams;
mod libraries;
#[cfg(target_os = "linux")]
mod loading;
mod lost_writes;
mod managed;
mod modules;
mod ordering;
mod parts;
mod pinned;
mod pools;
mod process;
mod scale;
mod settings;
mod shared_streams;
mod simulated_launches;
mod streams;
mod tasks;
mod versions;
mod views;
