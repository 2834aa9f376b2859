//! Memory that passes between streams and threads.

use crate::support::{Gate, MIB, calls_of, on_gpu, ramp, simulated};
use crate::{Random, defaults, give, take, with_each_source};
use cudamem::allocator::SubAllocator;
use cudamem::memory::{Buffer, device};
use cudamem::sim::Profile;
use cudamem::{Result, Stream};

fn contents<T: cudamem::bytemuck::Pod>(stream: &Stream, buffer: &Buffer<T>) -> Result<Vec<T>> {
    let mut values = vec![T::zeroed(); buffer.len()];
    stream.download(&mut values, buffer)?;
    Ok(values)
}

#[test]
fn a_block_is_reused_only_after_the_work_of_another_stream() {
    on_gpu(|gpu| {
        let [first, slow, third] = gpu.streams();
        for next in [&first, &third] {
            with_each_source(gpu, &defaults().size_limit(2 * MIB), |allocator| {
                let values = ramp(MIB / 2);
                let mut result = device::alloc::<f32>(&gpu.device, values.len())?;
                let mut input = allocator.alloc::<f32>(&first, values.len())?;
                first.upload(&mut input, &values)?;
                let gate = Gate::on(gpu, &slow)?;
                slow.copy(&mut result, &input)?;
                let address = input.as_raw();
                drop(input);
                let mut reused = allocator.alloc::<f32>(next, values.len())?;
                assert_eq!(reused.as_raw(), address);
                next.fill(&mut reused, 0.0)?;
                gate.opening_during(|| next.synchronize())?;
                assert_eq!(contents(&slow, &result)?, values);
                Ok(())
            })?;
        }
        Ok(())
    });
}

#[test]
fn a_producer_and_a_consumer_run_in_bounded_memory_with_the_host_far_ahead() {
    const ROUNDS: usize = 100;
    on_gpu(|gpu| {
        let [producer, consumer] = gpu.streams();
        with_each_source(gpu, &defaults(), |allocator| {
            let mut results = device::alloc::<u32>(&gpu.device, ROUNDS)?;
            let gate = Gate::on(gpu, &consumer)?;
            for round in 0..ROUNDS {
                let mut message =
                    allocator.alloc::<u32>(&producer, 600_000 + 1000 * (round % 7))?;
                producer.fill(&mut message, round as u32)?;
                consumer.copy(results.slice_mut(round..=round), message.slice(..1))?;
            }
            assert!(allocator.statistics().peak_held() <= 48 * MIB);
            gate.open();
            assert_eq!(
                contents(&consumer, &results)?,
                Vec::from_iter(0..ROUNDS as u32)
            );
            Ok(())
        })
    });
}

#[test]
fn memory_that_is_ready_is_preferred_to_a_wait() {
    on_gpu(|gpu| {
        let [slow, fast] = gpu.streams();
        with_each_source(gpu, &defaults().preallocate(16 * MIB), |allocator| {
            let gate = Gate::on(gpu, &slow)?;
            slow.fill(&mut allocator.alloc::<u8>(&slow, 4 * MIB)?, 1)?;
            fast.fill(&mut allocator.alloc::<u8>(&fast, 4 * MIB)?, 2)?;
            fast.synchronize()?;
            assert!(!slow.is_done()?);
            assert_eq!(allocator.statistics().held(), 16 * MIB);
            gate.open();
            Ok(())
        })
    });
}

#[test]
fn blocks_freed_together_share_one_event() {
    simulated(Profile::default(), |gpu, simulator| {
        let [first, second] = gpu.streams();
        let allocator = SubAllocator::new(&gpu.device, &defaults().size_limit(2 * MIB))?;
        let blocks: Vec<_> = (0..512).map(|_| take(&allocator, &first, 4096)).collect();
        let _gate = Gate::on(gpu, &second)?;
        let calls = calls_of(simulator, || {
            (blocks.into_iter()).try_for_each(|block| give(&allocator, &second, block?))?;
            give(&allocator, &first, take(&allocator, &first, 2 * MIB)?)
        });
        let count = |name| calls.iter().filter(|&&call| call == name).count();
        assert_eq!((count("cuEventRecord"), count("cuStreamWaitEvent")), (1, 1));
        assert_eq!(allocator.statistics().held(), 2 * MIB);
        Ok(())
    });
}

/// Each buffer is filled on one stream and read on another, so a lost fence shows as wrong data.
fn fill_and_check(
    gpu: &crate::Gpu,
    allocator: &SubAllocator,
    streams: &[Stream],
    seed: u64,
) -> Result<()> {
    const ROUNDS: usize = 600;
    let mut random = Random(seed);
    let mut results = device::alloc::<u32>(&gpu.device, ROUNDS)?;
    let mut live = Vec::new();
    let mut made = 0;
    while made < ROUNDS || !live.is_empty() {
        let stream = &streams[random.below(streams.len())];
        if made < ROUNDS && random.below(16) >= live.len() {
            let mut buffer = allocator.alloc::<u32>(stream, random.size(17))?;
            stream.fill(&mut buffer, made as u32)?;
            live.push((made, buffer));
            made += 1;
        } else {
            let (number, buffer) = live.swap_remove(random.below(live.len()));
            let index = random.below(buffer.len());
            stream.copy(
                results.slice_mut(number..=number),
                buffer.slice(index..=index),
            )?;
        }
    }
    assert!(
        contents(&streams[0], &results)?
            .into_iter()
            .eq(0..ROUNDS as u32)
    );
    Ok(())
}

#[test]
fn fences_survive_splits_joins_and_moves_between_streams() {
    on_gpu(|gpu| {
        with_each_source(gpu, &defaults(), |allocator| {
            fill_and_check(gpu, &allocator, &gpu.streams::<3>(), 1)
        })
    });
}

#[test]
fn threads_share_an_allocator_while_it_is_trimmed() {
    on_gpu(|gpu| {
        with_each_source(gpu, &defaults(), |allocator| {
            std::thread::scope(|scope| {
                let work = |seed| {
                    let allocator = &allocator;
                    scope.spawn(move || fill_and_check(gpu, allocator, &gpu.streams::<2>(), seed))
                };
                let threads = [1, 2, 3].map(work);
                while !threads.iter().all(|thread| thread.is_finished()) {
                    allocator.trim()?;
                    std::thread::sleep(std::time::Duration::from_millis(2));
                }
                threads
                    .into_iter()
                    .try_for_each(|thread| thread.join().unwrap())
            })?;
            assert_eq!(allocator.statistics().used(), 0);
            Ok(())
        })
    });
}

#[test]
fn hundreds_of_streams_reuse_the_same_memory() {
    on_gpu(|gpu| {
        let allocator = SubAllocator::new(&gpu.device, &defaults())?;
        let streams: Vec<_> = (0..300).map(|_| gpu.stream()).collect();
        for stream in streams.iter().chain(&streams) {
            stream.fill(&mut allocator.alloc::<u8>(stream, 1000)?, 1)?;
        }
        assert_eq!(allocator.statistics().peak_held(), 2 * MIB);
        Ok(())
    });
}

#[test]
fn dropping_the_allocator_waits_for_the_work_on_its_memory() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        with_each_source(gpu, &defaults(), |allocator| {
            let mut result = device::alloc::<u32>(&gpu.device, 100)?;
            let mut buffer = allocator.alloc::<u32>(&stream, 100)?;
            let gate = Gate::on(gpu, &stream)?;
            stream.fill(&mut buffer, 7)?;
            stream.copy(&mut result, &buffer)?;
            drop(allocator);
            gate.opening_during(|| drop(buffer));
            assert_eq!(contents(&stream, &result)?, [7; 100]);
            Ok(())
        })
    });
}

#[test]
fn a_block_across_two_steps_of_growth_can_be_filled_and_copied() {
    on_gpu(|gpu| {
        let (stream, allocator) = (gpu.stream(), SubAllocator::new(&gpu.device, &defaults())?);
        drop(allocator.alloc::<u8>(&stream, 1)?);
        let held = allocator.statistics().held();
        let values = ramp(held);
        let mut across = allocator.alloc::<f32>(&stream, values.len())?;
        let mut plain = device::alloc::<f32>(&gpu.device, values.len())?;
        stream.fill(&mut across, 1.0)?;
        stream.upload(&mut across, &values)?;
        stream.copy(&mut plain, &across)?;
        assert!(contents(&stream, &across)? == values && contents(&stream, &plain)? == values);
        Ok(())
    });
}

/// Before CUDA 12.5 that wait is one for the whole context. The lock checks fail a wait under a lock.
#[test]
fn other_threads_allocate_while_one_waits_for_a_lent_stream_on_an_old_driver() {
    simulated(Profile::default().driver_version(12, 0), |gpu, _| {
        let [owner, other, third] = gpu.streams();
        // SAFETY: the stream is alive.
        let lent = unsafe { cudamem::LentStream::new(owner.context(), owner.as_raw()) }?;
        with_each_source(gpu, &defaults().size_limit(2 * MIB), |allocator| {
            // SAFETY: `owner` is alive.
            let loan = unsafe { lent.lend() }?;
            let (small, mut large) = (
                allocator.alloc::<u8>(&third, 256)?,
                allocator.alloc::<u8>(loan, MIB + 1)?,
            );
            loan.fill(&mut large, 1)?;
            drop((large, small));
            std::thread::scope(|scope| {
                scope.spawn(|| drop(allocator.alloc::<u8>(&third, 256).unwrap()));
                let mut reused = allocator.alloc::<u8>(&other, MIB + 1)?;
                other.fill(&mut reused, 2)?;
                assert_eq!(other.get(&reused, MIB)?, 2);
                Ok(())
            })
        })
    });
}
