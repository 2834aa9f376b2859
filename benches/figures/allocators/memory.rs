//! How little memory the sub-allocator can do with, and how fast it wakes.

#[path = "../../../examples/support/least_limit.rs"]
mod least_limit;

use super::replay::{empty_slots, run_steps};
use super::workload::Workload;
use crate::measure::{compare, time};
use crate::{Bench, Result};
use cudamem::allocator::{SubAllocator, SubAllocatorOptions};
use cudamem::memory::virtual_memory::Contents;
use cudamem::memory::{Buffer, device};
use cudamem::transfer::alloc_pinned;
use least_limit::least_limit;
use std::time::Instant;

const MIB: f64 = (1 << 20) as f64;

/// Replays twice. Gives the most that was held, and the milliseconds of the second replay.
fn replay_twice(
    bench: &Bench,
    workload: &Workload,
    options: &SubAllocatorOptions,
) -> cudamem::Result<(usize, f64)> {
    let (stream, allocator) = (
        bench.device.stream()?,
        SubAllocator::new(&bench.device, options)?,
    );
    let mut slots = empty_slots::<Buffer<u8>>(workload.slots);
    run_steps(&allocator, &stream, &workload.steps, &mut slots)?;
    let start = Instant::now();
    run_steps(&allocator, &stream, &workload.steps, &mut slots)?;
    Ok((
        allocator.statistics().peak_held(),
        start.elapsed().as_secs_f64() * 1e3,
    ))
}

pub fn least(bench: &mut Bench, traces: &[Workload]) -> Result {
    let mut cases = Vec::new();
    for trace in traces {
        let limited =
            |limit| replay_twice(bench, trace, &SubAllocatorOptions::new().size_limit(limit));
        let limit = least_limit(trace.peak_bytes, |limit| limited(limit).map(drop))?;
        cases.push((
            trace.name.clone(),
            (limit as f64 / MIB, trace.peak_bytes as f64 / MIB),
        ));
    }
    (bench.report).worst("least_limit_over_peak", 1.05, &cases, "MiB");
    Ok(())
}

pub fn slack(bench: &mut Bench, workloads: &[Workload]) -> Result {
    let mut cases = Vec::new();
    for workload in workloads {
        let (_, usual) = replay_twice(bench, workload, &SubAllocatorOptions::new())?;
        let (held, slower) =
            replay_twice(bench, workload, &SubAllocatorOptions::new().slack(0.05))?;
        let name = format!(
            "{} (a replay takes {slower:.1} ms, not {usual:.1})",
            workload.name
        );
        cases.push((name, (held as f64 / MIB, workload.peak_bytes as f64 / MIB)));
    }
    (bench.report).worst("held_with_slack_over_peak", 1.07, &cases, "MiB");
    Ok(())
}

pub fn resume(bench: &mut Bench) -> Result {
    const BYTES: usize = 8 << 30;
    let (gpu, stream) = (&bench.device, bench.device.stream()?);
    let allocator = SubAllocator::new(gpu, &SubAllocatorOptions::new())?;
    let mut weights = allocator.alloc::<u8>(&stream, BYTES)?;
    stream.fill(&mut weights, 7)?;
    let (mut host, mut plain) = (alloc_pinned::<u8>(gpu, BYTES)?, device::alloc(gpu, BYTES)?);
    stream.copy(&mut host, &weights)?;
    let mut suspensions = Vec::new();
    let ours = || {
        suspensions.push(time(1, || Ok(allocator.suspend(Contents::Saved)?))? / 1e6);
        Ok(time(1, || Ok(allocator.resume()?))? / 1e6)
    };
    let upload = || {
        Ok(time(1, || {
            Ok(stream.copy(&mut plain, &host).and(stream.synchronize())?)
        })? / 1e6)
    };
    let times = compare(3, ours, upload)?;
    if stream.get(&weights, BYTES - 1)? != 7 {
        return Err("the contents did not come back".into());
    }
    (bench.report).figure("resume_vs_pinned", 1.25, times, "ms");
    (bench.report).detail(format!("  each suspension, in ms: {suspensions:.0?}"));
    Ok(())
}
