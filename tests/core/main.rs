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
mod kernels;
mod kinds;
mod lent_streams;
#[cfg(target_os = "linux")]
mod loading;
mod lost_writes;
mod managed;
mod ordering;
mod parts;
mod pinned;
mod pools;
mod process;
mod scale;
mod shared_streams;
mod streams;
mod tasks;
mod versions;
mod views;
