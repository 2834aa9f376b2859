//! Stream capture and graphs.

#[path = "../support/mod.rs"]
mod support;

mod building;
mod capture;
mod conditions;
mod editing;
mod forks;
mod hazards;
mod host_nodes;
#[cfg(target_os = "linux")]
mod imports;
mod nesting;
mod outputs;
mod owned_memory;
mod owners;
mod pools;
mod replay;
mod shapes;
mod standing;
mod updating;

use cudamem::allocator::{SubAllocator, SubAllocatorOptions};
use cudamem::launch::{Arg, Shape};
use cudamem::memory::graph::{Executable, Work};
use cudamem::memory::{View, ViewMut};
use cudamem::{Result, Stream};
use support::Gpu;
#[cfg(target_os = "linux")]
use support::child;

fn launch(executable: &Executable, stream: &Stream) -> Result<()> {
    // SAFETY: no test holds a slice across a launch, or shares the memory with another thread.
    unsafe { executable.launch(stream) }
}

fn sub_allocator(gpu: &Gpu) -> Result<SubAllocator> {
    SubAllocator::new(&gpu.device, &SubAllocatorOptions::new())
}

/// Gives `place` the work `to[i] = from[i] * factor`.
fn scale<'a, R>(
    gpu: &Gpu,
    (to, from): (impl Into<ViewMut<'a, f32>>, impl Into<View<'a, f32>>),
    factor: f32,
    place: impl FnOnce(Work<'_>) -> Result<R>,
) -> Result<R> {
    let (to, from) = (to.into(), from.into());
    let len = to.len().min(from.len());
    let args = [
        Arg::write(to),
        Arg::read(from),
        Arg::value(factor),
        Arg::value(len as u64),
    ];
    // SAFETY: these are the kernel's parameters, and it stays below `len` in both views.
    place(unsafe { Work::kernel(&gpu.kernels.scale, Shape::linear(len), &args) }?)
}
