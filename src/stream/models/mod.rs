//! The ordering code under `loom`, which tries each way in which a few threads can interleave.
//! `.ci/loom` runs it.

mod access_log;
mod epochs;
mod gpu;
mod parts;
mod standing;

use crate::memory::{Buffer, async_ops};
use crate::{Context, Driver, Result, Stream};
use gpu::Gpu;
use loom::thread::{Builder, JoinHandle};
use std::sync::Arc;

/// Runs `program` in each interleaving. None may race, use what is gone, or leak.
fn check(program: fn(&Context, &Gpu) -> Result<()>) {
    let mut model = loom::model::Builder::new();
    model.max_branches = 10_000;
    model.preemption_bound.get_or_insert(3);
    model.check(move || {
        let gpu = Arc::new(Gpu::default());
        let run = spawn(Box::new(move || {
            let device = Driver::modelled(gpu.clone())?.device(0)?;
            program(device.primary_context()?, &gpu)?;
            drop(device);
            gpu.assert_clean();
            Ok(())
        }));
        run.join().unwrap().unwrap();
    });
}

type Task<'a> = Box<dyn FnOnce() -> Result<()> + Send + 'a>;

/// The default stack is too small for a build without optimisation.
fn spawn(task: Task<'static>) -> JoinHandle<Result<()>> {
    Builder::new().stack_size(1 << 15).spawn(task).unwrap()
}

/// Runs two tasks at once, as `std::thread::scope` would.
fn together(
    first: impl FnOnce() -> Result<()> + Send,
    second: impl FnOnce() -> Result<()>,
) -> Result<()> {
    // SAFETY: the thread is joined below, and after a panic `loom` never resumes it.
    let first = spawn(unsafe { std::mem::transmute::<Task<'_>, Task<'static>>(Box::new(first)) });
    let second = second();
    first.join().unwrap().and(second)
}

fn streams<const N: usize>(context: &Context) -> [Stream; N] {
    std::array::from_fn(|_| context.stream().unwrap())
}

fn bytes(stream: &Stream) -> Result<Buffer<u8>> {
    async_ops::alloc(stream, 2)
}
