//! Ordering stays exact, and its driver calls few, with many ranges, streams and threads.

use crate::support::*;
use cudamem::memory::{Buffer, async_ops, device};
use cudamem::sim::Profile;
use cudamem::{Capabilities, Result, Stream};
use std::sync::Arc;

const PAGE: usize = 64;

/// Fills every `step`th page from `first` on with `value`.
fn fill_pages(
    stream: &Stream,
    cache: &mut Buffer<u8>,
    first: usize,
    step: usize,
    value: u8,
) -> Result<()> {
    let mut pages = cache.view_mut().chunks(PAGE)?.skip(first).step_by(step);
    pages.try_for_each(|page| stream.fill(page, value))
}

#[test]
fn interleaved_pages_never_wait_for_each_other() {
    simulated(Profile::default(), |gpu, simulator| {
        let streams = gpu.streams::<4>();
        let mut cache = device::alloc::<u8>(&gpu.device, 4000 * PAGE)?;
        let calls = calls_of(simulator, || {
            (0..8).try_for_each(|turn| {
                fill_pages(&streams[turn % 4], &mut cache, turn % 4, 4, turn as u8)
            })
        });
        assert!(!calls.contains(&"cuStreamWaitEvent"));
        let firsts = streams[0].to_vec(&cache)?.into_iter().step_by(PAGE);
        assert!(firsts.eq([4, 5, 6, 7].into_iter().cycle().take(4000)));
        Ok(())
    });
}

/// With a widened range the second stream would wait for the gate, which opens only after it is done.
#[test]
fn a_stream_finishes_its_pages_while_those_between_are_held_up() {
    on_gpu(|gpu| {
        let [held, free] = gpu.streams();
        let mut cache = device::zeros::<u8>(&free, 400 * PAGE)?;
        free.synchronize()?;
        let gate = Gate::on(gpu, &held)?;
        fill_pages(&held, &mut cache, 0, 2, 1)?;
        fill_pages(&free, &mut cache, 1, 2, 2)?;
        assert_eq!(free.to_vec(cache.slice(PAGE..2 * PAGE))?, [2; PAGE]);
        assert!(!held.is_done()?);
        let all = gate.opening_during(|| free.to_vec(&cache))?;
        assert!(all == [[1; PAGE], [2; PAGE]].as_flattened().repeat(200));
        Ok(())
    });
}

#[test]
fn a_writer_waits_once_for_each_of_many_readers_and_they_never_for_each_other() {
    simulated(Profile::default(), |gpu, simulator| {
        let (writer, readers) = (gpu.stream(), gpu.streams::<256>());
        let mut weights = device::from_slice(&writer, &[1_u8; PAGE])?;
        let mut copies = device::alloc::<u8>(&writer, 256 * PAGE)?;
        writer.context().synchronize()?;
        simulator.clear_calls();
        for _ in 0..3 {
            for (reader, copy) in readers.iter().zip(copies.view_mut().chunks(PAGE)?) {
                reader.copy(copy, &weights)?;
            }
        }
        assert_eq!(simulator.call_count("cuStreamWaitEvent"), 0);
        writer.fill(&mut weights, 2)?;
        assert_eq!(simulator.call_count("cuStreamWaitEvent"), 256);
        assert!(writer.to_vec(&copies)? == [1; 256 * PAGE]);
        Ok(())
    });
}

#[test]
fn many_threads_share_one_stream_and_one_constant() {
    on_gpu_with(Capabilities::MEMORY_POOLS, |gpu| {
        let stream = gpu.stream();
        let ones = Arc::new(device::from_slice(&stream, &[1.0_f32; PAGE])?);
        let rounds = if is_slow(gpu) { 5 } else { 200 };
        let work = |factor: f32| -> Result<()> {
            let own = gpu.stream();
            for _ in 0..rounds {
                let mut scaled = async_ops::alloc::<f32>(&stream, PAGE)?;
                gpu.kernels.scale(&stream, &mut scaled, &ones, factor)?;
                assert_eq!(own.to_vec(&scaled)?, [factor; PAGE]);
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads = Vec::from_iter((0..32_u8).map(|n| scope.spawn(move || work(n.into()))));
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap())
        })
    });
}
