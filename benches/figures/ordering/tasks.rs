//! Awaiting one fence while many tasks sleep on another.

#[path = "../../../examples/support/executor.rs"]
mod executor;

use crate::delay::Delay;
use crate::measure::{compare, median, time};
use crate::{Bench, Result};
use executor::block_on;
use std::task::{Context, Waker};

pub fn run(bench: &mut Bench) -> Result {
    let gpu = &bench.device;
    let (fast, slow, delay) = (gpu.stream()?, gpu.stream()?, Delay::load(gpu)?);
    let beside = |crowd: usize| -> Result<f64> {
        // The baseline has this kernel too, so that only the tasks differ.
        delay.run(&slow, 150_000 + 3 * crowd as u64)?;
        let fence = slow.record()?;
        let mut sleepers = Vec::from_iter((0..crowd).map(|_| Box::pin(fence.into_future())));
        for task in &mut sleepers {
            let _ = task
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()))?;
        }
        let kernel = || {
            delay.run(&fast, 100)?;
            Ok(block_on(fast.record()?)?)
        };
        let times: Result<Vec<f64>> = (0..200).map(|_| time(1, kernel)).collect();
        if fence.is_done()? {
            return Err("the crowd woke before the measurement was over".into());
        }
        drop(sleepers);
        slow.synchronize()?;
        Ok(median(times?) / 1e3)
    };
    let usual = compare(5, || beside(10_000), || beside(0))?;
    (bench.report).figure("await_crowd_vs_alone", 1.5, usual, "µs");
    let tenfold = compare(1, || beside(100_000), || beside(0))?;
    (bench.report).aside("awaiting beside 100,000 tasks", tenfold, "µs");
    Ok(())
}
