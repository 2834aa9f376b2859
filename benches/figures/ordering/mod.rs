//! What tracking costs with many streams, threads, ranges, tasks and buffers.

mod graphs;
mod pages;
mod sharing;
mod tasks;

use crate::{Bench, Result, wrapper};
use cudamem::{Device, Stream};

pub fn run(bench: &mut Bench) -> Result {
    wrapper::with_warm_pool(bench, |bench, bare| {
        wrapper::single_calls(bench, bare)?;
        sharing::one_stream(bench, bare)?;
        pages::run(bench)?;
        sharing::one_constant(bench)?;
        tasks::run(bench)?;
        graphs::run(bench)
    })
}

fn streams(device: &Device, count: usize) -> cudamem::Result<Vec<Stream>> {
    (0..count).map(|_| device.stream()).collect()
}
