//! Keeps a table in the L2 cache while far more data streams past, and times that beside the same work without.
//!
//! What is set aside for the table is taken from all other data, so a window can cost time too. It tries several sizes.

mod support;

use cudamem::launch::AccessWindow;
use cudamem::memory::device;
use cudamem::{Capabilities, Device, Driver, Event, Limit, Result};
use std::time::Duration;
use support::tuning;

const ROUNDS: u32 = 5;

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::PERSISTING_L2_CACHE) {
        return Ok(());
    }
    // The largest table that can persist, in a power of two. The simulator has no cache, so little will do.
    let room = gpu.properties()?.max_persisting_l2_cache_size();
    let largest = if gpu.driver().is_simulated() {
        1 << 8
    } else {
        1 << (room / 4).ilog2()
    };
    for len in [largest / 4, largest / 2, largest] {
        let [with, without] = times(&gpu, len)?;
        println!(
            "a table of {} KiB, read 32 times: {with:?} with the window, {without:?} without",
            len * 4 / 1024
        );
    }
    Ok(())
}

/// The least time to add a table of `len` entries to 32 times as many values, with a window on it and without.
fn times(gpu: &Device, len: usize) -> Result<[Duration; 2]> {
    let (context, stream, kernel) = (
        gpu.primary_context()?,
        gpu.stream()?,
        tuning::load(gpu, "add_table")?,
    );
    let (table, mut values) = (
        device::from_slice(gpu, &vec![1_u32; len])?,
        device::zeros::<u32>(gpu, 32 * len)?,
    );

    let (shape, start, end) = (
        tuning::resident_grid(&kernel, 256)?,
        Event::new(gpu)?,
        Event::new(gpu)?,
    );
    let mut fastest = || -> Result<_> {
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            start.record(&stream)?;
            tuning::add_table(&stream, (&kernel, shape), &mut values, &table)?;
            end.record(&stream)?;
            times.push(end.elapsed_since(&start)?);
        }
        Ok(times.into_iter().min().unwrap_or_default())
    };
    let without = fastest()?;

    context.set_limit(Limit::PERSISTING_L2_CACHE_SIZE, table.size_bytes())?;
    stream.set_access_window(Some(AccessWindow::persisting(&table)))?;
    let with = fastest()?;

    stream.set_access_window(None)?;
    context.reset_persisting_l2_cache()?;
    context.set_limit(Limit::PERSISTING_L2_CACHE_SIZE, 0)?;
    assert_eq!(stream.get(&values, values.len() - 1)?, 2 * ROUNDS);
    Ok([with, without])
}
