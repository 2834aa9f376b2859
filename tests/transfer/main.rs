//! Fast copies of ordinary host memory, and large pinned buffers.
#![cfg(feature = "transfer")]

#[path = "../support/mod.rs"]
mod support;

mod faults;
mod hosts;
mod io;
mod lifetime;
mod ordering;
mod owned;
mod pieces;
mod pinned;
mod rig;
mod slices;
