//! The sub-allocator with many streams.

use crate::delay::Delay;
use crate::measure::{Random, compare, median, time};
use crate::{Bench, Result, streams};
use cudamem::allocator::{PoolAllocator, SubAllocator, SubAllocatorOptions};
use cudamem::launch::Arg;
use cudamem::memory::{Buffer, async_ops};
use cudamem::{Device, Stream};

const MIB: usize = 1 << 20;

pub fn run(bench: &mut Bench) -> Result {
    overlap(bench)?;
    growth(bench)?;
    in_turn(bench)?;
    per_request(bench)?;
    churn(bench)?;
    holes(bench)
}

fn ours(gpu: &Device) -> cudamem::Result<SubAllocator> {
    SubAllocator::new(gpu, &SubAllocatorOptions::new())
}

/// Each stream allocates scratch memory, runs a kernel of 500 µs on it, and drops it.
fn overlap(bench: &mut Bench) -> Result {
    let gpu = &bench.device;
    let measure = |count, bytes| {
        let (streams, delay, allocator) = (streams(gpu, count)?, Delay::load(gpu)?, ours(gpu)?);
        let kept = streams
            .iter()
            .map(|stream| async_ops::alloc::<u8>(stream, bytes));
        let mut kept = kept.collect::<cudamem::Result<Vec<_>>>()?;
        let milliseconds =
            |work: &mut dyn FnMut(usize, &Stream) -> cudamem::Result<()>| -> Result<f64> {
                let all = || {
                    let mut turns = streams.iter().enumerate().cycle().take(50 * count);
                    turns.try_for_each(|(number, stream)| work(number, stream))?;
                    Ok(gpu.synchronize()?)
                };
                Ok(time(1, all)? / 1e6)
            };
        compare(
            7,
            || {
                milliseconds(&mut |_, on| {
                    delay.on(on, 500, Arg::write(&mut allocator.alloc::<u8>(on, bytes)?))
                })
            },
            || milliseconds(&mut |number, on| delay.on(on, 500, Arg::write(&mut kept[number]))),
        )
    };
    let (usual, tenfold) = (measure(8, 16 * MIB)?, measure(8, 160 * MIB)?);
    (bench.report).figure("streams_overlap_vs_kept", 1.05, usual, "ms");
    (bench.report).aside("the same with 160 MiB each", tenfold, "ms");
    Ok(())
}

fn growth(bench: &mut Bench) -> Result {
    let gpu = &bench.device;
    let measure = |count, blocks, rounds| {
        let streams = streams(gpu, count)?;
        let milliseconds =
            |allocate: &dyn Fn(&Stream) -> cudamem::Result<Buffer<u8>>| -> Result<f64> {
                let mut kept = Vec::with_capacity(blocks);
                let all = || {
                    for stream in streams.iter().cycle().take(blocks) {
                        kept.push(allocate(stream)?);
                    }
                    Ok(())
                };
                Ok(time(1, all)? / 1e6)
            };
        let sub = || ours(gpu).map(|it| milliseconds(&|on| it.alloc(on, 1000 << 10)))?;
        let pool =
            || PoolAllocator::new(gpu).map(|it| milliseconds(&|on| it.alloc(on, 1000 << 10)))?;
        compare(rounds, sub, pool)
    };
    let cases = [
        ("1 stream".into(), measure(1, 4000, 7)?),
        ("8 streams".into(), measure(8, 4000, 7)?),
    ];
    let tenfold = measure(8, 40_000, 1)?;
    (bench.report).worst("growth_vs_pool", 1.5, &cases, "ms");
    (bench.report).aside("40,000 blocks on 8 streams", tenfold, "ms");
    Ok(())
}

fn in_turn(bench: &mut Bench) -> Result {
    let gpu = &bench.device;
    let side = |count| -> Result<_> {
        let (streams, allocator) = (streams(gpu, count)?, ours(gpu)?);
        Ok(move || {
            let mut turns = streams.iter().cycle();
            time(25_500, || {
                Ok(turns
                    .next()
                    .map(|on| allocator.alloc::<u8>(on, 65536))
                    .transpose()
                    .map(drop)?)
            })
        })
    };
    let usual = compare(21, side(255)?, side(1)?)?;
    let more = [
        compare(5, side(1000)?, side(1)?)?,
        compare(5, side(2550)?, side(1)?)?,
    ];
    (bench.report).figure("streams_in_turn_vs_one", 3.0, usual, "ns");
    (bench.report).aside("1,000 streams in turn", more[0], "ns");
    (bench.report).aside("2,550 streams in turn", more[1], "ns");
    Ok(())
}

fn per_request(bench: &mut Bench) -> Result {
    let gpu = &bench.device;
    let first_allocations = |allocate: &dyn Fn(&Stream) -> cudamem::Result<Buffer<u8>>| {
        let request = |_| {
            let (stream, mut buffer) = (gpu.stream()?, None);
            let nanoseconds = time(1, || Ok(allocate(&stream).map(|new| buffer = Some(new))?))?;
            buffer
                .iter_mut()
                .try_for_each(|buffer| stream.fill(buffer, 0))?;
            stream.synchronize()?;
            Ok(nanoseconds)
        };
        (0..4000).map(request).collect::<Result<_>>().map(median)
    };
    let (sub, pool) = (ours(gpu)?, PoolAllocator::new(gpu)?);
    let times = compare(
        3,
        || first_allocations(&|on| sub.alloc(on, 65536)),
        || first_allocations(&|on| pool.alloc(on, 65536)),
    )?;
    (bench.report).figure("stream_per_request_vs_pool", 1.0, times, "ns");
    Ok(())
}

/// Replaces a random one of 10,000 blocks of 256 bytes to 4 MiB, with each magnitude as likely.
fn churn(bench: &mut Bench) -> Result {
    let gpu = &bench.device;
    let side = |count| -> Result<_> {
        let (streams, allocator, mut random) = (streams(gpu, count)?, ours(gpu)?, Random(1));
        let mut live: Vec<Option<Buffer<u8>>> = (0..10_000).map(|_| None).collect();
        let mut replace = move || {
            let (place, least) = (random.below(live.len()), 256 << random.below(14));
            live[place] = None;
            let (stream, bytes) = (&streams[random.below(count)], least + random.below(least));
            live[place] = Some(allocator.alloc(stream, bytes)?);
            Ok(())
        };
        Ok(move || time(100_000, &mut replace))
    };
    let (usual, tenfold) = (
        compare(9, side(8)?, side(1)?)?,
        compare(9, side(80)?, side(1)?)?,
    );
    (bench.report).figure("churn_8_streams_vs_one", 3.0, usual, "ns");
    (bench.report).aside("the same on 80 streams", tenfold, "ns");
    Ok(())
}

/// Allocates beside holes that are all slightly too small.
fn holes(bench: &mut Bench) -> Result {
    const HOLE: usize = 65536;
    let (gpu, stream) = (&bench.device, bench.device.stream()?);
    let beside = |holes| {
        let allocator =
            SubAllocator::new(gpu, &SubAllocatorOptions::new().preallocate(4096 * MIB))?;
        let pair = |_| {
            Ok((
                allocator.alloc::<u8>(&stream, HOLE)?,
                allocator.alloc::<u8>(&stream, 256)?,
            ))
        };
        let (freed, mut kept): (Vec<_>, Vec<_>) =
            (0..holes).map(pair).collect::<cudamem::Result<_>>()?;
        drop(freed);
        kept.reserve(10_000);
        time(10_000, || {
            Ok(allocator
                .alloc(&stream, HOLE + 256)
                .map(|new| kept.push(new))?)
        })
    };
    let times = compare(5, || beside(40_000), || beside(4000))?;
    (bench.report).figure("holes_40k_vs_4k", 3.0, times, "ns");
    Ok(())
}
