//! Timing.

use crate::Result;
use cudamem::Context;
use std::sync::{Barrier, OnceLock};
use std::time::{Duration, Instant};

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Nanoseconds per call of `operation`, over `count` calls.
pub fn time(count: usize, mut operation: impl FnMut() -> Result) -> Result<f64> {
    let start = Instant::now();
    for _ in 0..count {
        operation()?;
    }
    Ok(start.elapsed().as_nanos() as f64 / count as f64)
}

/// The medians of `rounds` measurements of each side, after a warm-up of each. The sides take turns
/// and swap places each round, so that drift of clocks or neighbours meets both alike.
pub fn compare(
    rounds: usize,
    mut ours: impl FnMut() -> Result<f64>,
    mut baseline: impl FnMut() -> Result<f64>,
) -> Result<(f64, f64)> {
    ours()?;
    baseline()?;
    let (mut our_times, mut baseline_times) = (Vec::new(), Vec::new());
    for round in 0..rounds {
        if round % 2 == 0 {
            our_times.push(ours()?);
        }
        baseline_times.push(baseline()?);
        if round % 2 == 1 {
            our_times.push(ours()?);
        }
    }
    Ok((median(our_times), median(baseline_times)))
}

/// Runs `operation` over and over on `threads` threads at once, with the number of its thread and
/// with `context` current. Gives the time that passed for each call of all of them, in nanoseconds.
pub fn time_on_threads(
    context: &Context,
    threads: usize,
    length: Duration,
    operation: impl Fn(usize) -> Result + Sync,
) -> Result<f64> {
    let (all_ready, start) = (Barrier::new(threads), OnceLock::new());
    let repeat = |thread| -> Result<u64> {
        let warmed = operation(thread);
        all_ready.wait();
        warmed?;
        let (start, mut calls) = (start.get_or_init(Instant::now), 0);
        while start.elapsed() < length {
            operation(thread)?;
            calls += 1;
        }
        Ok(calls)
    };
    let work = |thread| {
        let calls = context.with_current(|| repeat(thread)).map_err(Into::into);
        calls
            .and_then(|calls| calls)
            .map_err(|error| error.to_string())
    };
    let calls: std::result::Result<u64, String> = std::thread::scope(|scope| {
        let all = Vec::from_iter((0..threads).map(|thread| scope.spawn(move || work(thread))));
        (all.into_iter()
            .map(|thread| thread.join().map_err(|_| "a thread panicked")?))
        .sum()
    });
    Ok(length.as_nanos() as f64 / calls? as f64)
}

/// Pseudo-random numbers that are the same in each run.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }
}
