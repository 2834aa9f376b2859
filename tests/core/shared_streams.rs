//! Threads that share a stream. On the GPU, these fail unless the calls of `src/stream/turns.rs` take turns.

use crate::support::*;
use cudamem::launch::{Arg, Module, Shape};
use cudamem::memory::{Location, async_ops, managed, pinned};
use cudamem::{Capabilities, Result, Stream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Has `shared` wait for slow work of another stream, many times, while two threads repeat the call
/// that `prepare` gives each.
fn keeps_its_waits<F: FnMut() -> Result<()>>(
    gpu: &Gpu,
    shared: &Stream,
    prepare: impl Fn() -> Result<F> + Sync,
) -> Result<()> {
    let rounds = if is_slow(gpu) { 20 } else { 6000 };
    if let Some(simulator) = gpu.driver.simulator() {
        simulator.register_kernel("delay", |_| {});
    }
    let delay = Module::from_ptx(shared, include_str!("../random/kernels.ptx"))?.kernel("delay")?;
    let own = gpu.stream();
    let mut data = async_ops::alloc::<u32>(&own, 1)?;
    let mut seen = pinned::alloc::<u32>(&own, 1)?;
    let done = AtomicBool::new(false);
    let disturb = || {
        let mut call = prepare()?;
        while !done.load(Relaxed) {
            (0..4).try_for_each(|_| call())?;
            shared.record()?.wait()?;
        }
        Ok(())
    };
    let lost = std::thread::scope(|scope| {
        let others = [scope.spawn(disturb), scope.spawn(disturb)];
        let lost = (1..=rounds).try_fold(0, |lost, round| -> Result<u32> {
            // SAFETY: this is the kernel's parameter, and it touches no memory.
            unsafe {
                own.launch(
                    &delay,
                    Shape::new([1; 3], [1; 3]),
                    &[Arg::value(200_000_u64)],
                )
            }?;
            own.fill(&mut data, round)?;
            shared.copy(&mut seen, &data)?;
            Ok(lost + u32::from(seen.read()?[0] != round))
        });
        done.store(true, Relaxed);
        (others.into_iter())
            .try_for_each(|other| other.join().unwrap())
            .and(lost)
    })?;
    assert_eq!(lost, 0);
    Ok(())
}

#[test]
fn a_stream_keeps_its_waits_beside_graph_launches() {
    on_gpu_with(Capabilities::MEMORY_POOLS, |gpu| {
        let shared = &gpu.stream();
        keeps_its_waits(gpu, shared, || {
            let mut scratch = async_ops::alloc::<f32>(shared, 2)?;
            let graph = shared.capture(|s| {
                let (mut first, second) = scratch.view_mut().split_at(1);
                s.fill(first.reborrow(), 1.0)?;
                gpu.kernels.scale(s, second, first.as_view(), 2.0)
            })?;
            let executable = graph.instantiate()?;
            // SAFETY: nothing else has the graph's memory.
            Ok(move || unsafe { executable.launch(shared) })
        })
    });
}

fn the_legacy_stream_keeps_its_waits<F: FnMut(&Stream) -> Result<()>>(
    needed: Capabilities,
    prepare: impl Fn(&Stream) -> Result<F> + Sync,
) {
    on_gpu_with(Capabilities::MEMORY_POOLS | needed, |gpu| {
        let shared = &*gpu.device.primary_context()?.legacy_stream()?;
        keeps_its_waits(gpu, shared, || {
            prepare(shared).map(|mut call| move || call(shared))
        })
    });
}

#[test]
fn the_legacy_stream_keeps_its_waits_beside_host_functions() {
    the_legacy_stream_keeps_its_waits(Capabilities::empty(), |_| {
        Ok(|stream: &Stream| stream.host_function(|| ()))
    });
}

#[test]
fn the_legacy_stream_keeps_its_waits_beside_copies_within_the_host() {
    the_legacy_stream_keeps_its_waits(Capabilities::empty(), |stream| {
        let host = pinned::alloc::<u8>(stream, 1024)?;
        Ok(move |stream: &Stream| stream.download(&mut [0; 1024], &host))
    });
}

#[test]
fn the_legacy_stream_keeps_its_waits_beside_prefetches() {
    the_legacy_stream_keeps_its_waits(Capabilities::CONCURRENT_MANAGED_ACCESS, |stream| {
        let pages = managed::alloc::<u8>(stream, 4096, Default::default())?;
        Ok(move |stream: &Stream| managed::prefetch(&pages, Location::Host, stream))
    });
}
