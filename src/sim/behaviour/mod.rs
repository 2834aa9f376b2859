//! What the real driver does at the edges. These tests run on it when `CUDAMEM_DRIVER=cuda`, and on
//! the simulator otherwise; they expect CUDA 13.0 or later and a Hopper GPU.

mod blocking;
mod capture;
mod contexts;
mod copies;
mod host;
mod memory;
mod pools;
mod virtual_memory;

use super::rig::*;
use crate::sys::*;
use std::ptr::null_mut;
