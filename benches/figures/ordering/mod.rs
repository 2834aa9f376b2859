//! What tracking costs with many streams, threads, ranges, tasks and buffers.

mod graphs;
mod pages;
mod sharing;
mod tasks;

use crate::{Bench, Result, wrapper};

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
