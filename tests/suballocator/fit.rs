//! Dividing and joining blocks.

use crate::support::{MIB, calls_of, on_gpu, on_gpu_with, simulated};
use crate::{Random, defaults, give, take, with_each_source};
use cudamem::allocator::SubAllocator;
use cudamem::memory::device::DeviceAllocator;
use cudamem::memory::{Allocator, Block};
use cudamem::sim::Profile;
use cudamem::{Capabilities, Result, Stream};
use std::alloc::Layout;
use std::collections::BTreeMap;

/// Allocates, frees and trims at random, and checks each block against a model.
fn churn(allocator: &SubAllocator, streams: &[Stream], seed: u64, trims: bool) -> Result<()> {
    let mut random = Random(seed);
    let mut ends = BTreeMap::new();
    let mut live: Vec<Block> = Vec::new();
    for step in 0..4000 {
        let stream = &streams[random.below(streams.len())];
        if trims && random.below(200) == 0 {
            allocator.trim()?;
        } else if live.is_empty() || random.below(100) < [60, 40][step / 500 % 2] {
            let (size, alignment) = (random.size(21), 1 << random.below(14));
            let layout = Layout::from_size_align(size, alignment).unwrap();
            let block = allocator.allocate(layout, stream)?;
            let (start, end) = (block.address(), block.address() + block.size() as u64);
            assert!(block.size() >= size && start.is_multiple_of(alignment.max(256) as u64));
            assert!(block.pending().ready_on(stream));
            assert!(
                ends.range(..end)
                    .next_back()
                    .is_none_or(|(_, &last)| last <= start)
            );
            ends.insert(start, end);
            live.push(block);
        } else {
            let block = live.swap_remove(random.below(live.len()));
            ends.remove(&block.address());
            give(allocator, stream, block)?;
        }
        let now = allocator.statistics();
        assert!(live.iter().map(Block::size).sum::<usize>() <= now.used());
        assert!(now.used() <= now.held() && now.peak_used() <= now.peak_held());
    }
    (live.into_iter()).try_for_each(|block| give(allocator, &streams[0], block))?;
    assert_eq!(allocator.statistics().used(), 0);
    Ok(())
}

#[test]
fn random_blocks_never_overlap_and_all_memory_can_be_given_back() {
    on_gpu(|gpu| {
        let streams = gpu.streams::<4>();
        with_each_source(gpu, &defaults(), |allocator| {
            for count in 1..=streams.len() {
                churn(&allocator, &streams[..count], count as u64, true)?;
            }
            allocator.trim()?;
            assert_eq!(allocator.statistics().held(), 0);
            Ok(())
        })
    });
}

#[test]
fn freed_blocks_join_into_one_whichever_streams_had_them() {
    on_gpu_with(Capabilities::VIRTUAL_MEMORY, |gpu| {
        let streams = gpu.streams::<4>();
        let allocator = SubAllocator::new(&gpu.device, &defaults().size_limit(64 * MIB))?;
        for count in 1..=streams.len() {
            churn(&allocator, &streams[..count], 10 + count as u64, false)?;
            drop(allocator.alloc::<u8>(&streams[0], 64 * MIB)?);
        }
        Ok(())
    });
}

#[test]
fn the_fast_path_makes_no_driver_call() {
    simulated(Profile::default(), |gpu, simulator| {
        let stream = gpu.stream();
        with_each_source(gpu, &defaults(), |allocator| {
            let round = || {
                let blocks =
                    [100, 4096, MIB, 5 * MIB].map(|bytes| take(&allocator, &stream, bytes));
                drop(allocator.alloc::<f32>(&stream, 1000)?);
                (blocks.into_iter()).try_for_each(|block| give(&allocator, &stream, block?))
            };
            round()?;
            assert_eq!(calls_of(simulator, round), [""; 0]);
            Ok(())
        })
    });
}

#[test]
fn an_empty_request_takes_no_memory() {
    simulated(Profile::default(), |gpu, simulator| {
        let (stream, allocator) = (gpu.stream(), SubAllocator::new(&gpu.device, &defaults())?);
        let calls = calls_of(simulator, || {
            drop(allocator.alloc::<f64>(&stream, 0)?);
            give(&allocator, &stream, take(&allocator, &stream, 0)?)
        });
        assert_eq!((calls.len(), allocator.statistics().peak_held()), (0, 0));
        Ok(())
    });
}

#[test]
fn any_alignment_is_honoured() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        with_each_source(gpu, &defaults(), |allocator| {
            let _offsets_the_rest = allocator.alloc::<u8>(&stream, 1)?;
            for alignment in [512, 4096, 8 * MIB] {
                let mut buffer = cudamem::memory::Buffer::<u8>::aligned_in(
                    allocator.clone(),
                    &stream,
                    1000,
                    alignment,
                )?;
                assert!(buffer.as_raw().is_multiple_of(alignment as u64));
                stream.fill(&mut buffer, 1)?;
            }
            Ok(())
        })
    });
}

#[test]
fn statistics_follow_the_blocks() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        with_each_source(gpu, &defaults().growth(8 * MIB), |allocator| {
            let figures = || {
                let now = allocator.statistics();
                [now.used(), now.held(), now.peak_used(), now.peak_held()]
            };
            let small = allocator.alloc::<u8>(&stream, 1)?;
            drop(allocator.alloc::<f64>(&stream, 1024)?);
            assert_eq!(figures(), [256, 8 * MIB, 8448, 8 * MIB]);
            drop(small);
            allocator.trim()?;
            assert_eq!(figures(), [0, 0, 8448, 8 * MIB]);
            Ok(())
        })
    });
}

#[test]
fn the_tightest_hole_is_used_and_the_end_of_the_memory_last() {
    on_gpu(|gpu| {
        let stream = gpu.device.stream()?;
        let upstream = DeviceAllocator::new(&gpu.device)?;
        let allocator = SubAllocator::with_upstream(upstream, &defaults().growth(16 * MIB))?;
        // The holes are of one class. The largest is freed first, which puts it past a quick search.
        let sizes = [5, 1, 2, 3, 4].map(|units| MIB + 256 * units);
        let mut holes = Vec::new();
        let mut walls = Vec::new();
        for size in sizes {
            holes.push(take(&allocator, &stream, size)?);
            walls.push(take(&allocator, &stream, MIB)?);
        }
        // The end is a tighter fit for a MiB than any hole.
        let rest = allocator.statistics().held() - allocator.statistics().used();
        walls.push(take(&allocator, &stream, rest - MIB)?);
        let addresses: Vec<_> = holes.iter().map(Block::address).collect();
        for hole in holes {
            give(&allocator, &stream, hole)?;
        }
        for (size, hole) in [(sizes[0], 0), (MIB, 1), (sizes[3], 3), (sizes[1], 2)] {
            let block = take(&allocator, &stream, size)?;
            assert_eq!(block.address(), addresses[hole], "{size} bytes");
            walls.push(block);
        }
        assert_eq!(allocator.statistics().held(), 16 * MIB);
        (walls.into_iter()).try_for_each(|block| give(&allocator, &stream, block))
    });
}

#[test]
fn a_hole_that_fits_is_found_behind_thousands_that_are_slightly_too_small() {
    simulated(Profile::default(), |gpu, _| {
        let (stream, hole) = (gpu.stream(), 65536);
        let allocator = SubAllocator::new(&gpu.device, &defaults().size_limit(256 * MIB))?;
        let (mut walls, mut holes) = (
            Vec::new(),
            vec![allocator.alloc::<u8>(&stream, hole + 256)?],
        );
        while let (Ok(wall), Ok(next)) = (
            allocator.alloc::<u8>(&stream, 256),
            allocator.alloc::<u8>(&stream, hole),
        ) {
            walls.push(wall);
            holes.push(next);
        }
        // The one that fits is freed first, which puts it behind thousands of others.
        let (fitting, last) = (holes[0].as_raw(), holes.pop());
        assert!(holes.len() > 3000);
        drop(holes);
        let all =
            Vec::from_iter((0..).map_while(|_| allocator.alloc::<u8>(&stream, hole + 256).ok()));
        assert!(all.iter().any(|buffer| buffer.as_raw() == fitting));
        drop(last);
        Ok(())
    });
}
