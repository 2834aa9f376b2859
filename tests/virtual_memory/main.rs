//! Virtual memory, multicast and peer access.

#[path = "../../examples/support/broadcast.rs"]
mod broadcast;
#[path = "../support/mod.rs"]
mod support;

mod access;
mod endpoints;
mod growable;
mod mappings;
mod multicast;
mod owners;
mod peer;
mod placement;
#[cfg(target_os = "linux")]
mod sharing;

use cudamem::memory::virtual_memory::{Mapping, PhysicalMemory, PhysicalOptions, Reservation};
use cudamem::{AsContext, Capabilities, Result};
use support::{Gpu, MIB};

/// The granularity of every GPU so far.
const CHUNK: usize = 2 * MIB;

fn on_gpu(test: impl FnOnce(&Gpu) -> Result<()>) {
    support::on_gpu_with(Capabilities::VIRTUAL_MEMORY, test);
}

fn chunk(context: &impl AsContext) -> Result<PhysicalMemory> {
    PhysicalMemory::new(context, CHUNK, &PhysicalOptions::new())
}

fn mapped_chunk(context: &impl AsContext) -> Result<Mapping<f32>> {
    Reservation::new(context, CHUNK)?.map(0, &chunk(context)?)
}
