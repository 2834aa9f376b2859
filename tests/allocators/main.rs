//! The allocators, their adaptors and their tools.

#[path = "../support/mod.rs"]
mod support;

mod adaptors;
mod broken;
mod conformance;
mod managed_vec;
mod opting_in;
mod pool;
mod reshaping;
mod service;
mod trace;
