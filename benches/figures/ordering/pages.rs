//! Streams on their own scattered pages of one buffer.

use crate::delay::Delay;
use crate::measure::{Random, compare, time};
use crate::{Bench, Result, streams};
use cudamem::launch::Arg;
use cudamem::memory::device;
use std::cell::RefCell;

const PAGE: usize = 4096;
const STREAMS: usize = 4;
/// How many kernels a stream gets before it is the next one's turn.
const TURN: usize = 64;

pub fn run(bench: &mut Bench) -> Result {
    let usual = kernels(bench, 10_000, 256, 200)?;
    (bench.report).figure("scattered_pages_vs_untracked", 1.05, usual, "ms");
    let tenfold = kernels(bench, 100_000, 2560, 20)?;
    (bench.report).aside("ten times the pages and kernels, of 20 µs", tenfold, "ms");
    let lists = (block_list(bench, 100_000)?, block_list(bench, 1000)?);
    (bench.report).aside("a block in a list of 100,000, and of 1,000", lists, "ns");
    Ok(())
}

/// Milliseconds until each stream has run `count` kernels, tracked and untracked.
fn kernels(bench: &Bench, pages: usize, count: usize, microseconds: u64) -> Result<(f64, f64)> {
    let gpu = &bench.device;
    let (streams, delay) = (streams(gpu, STREAMS)?, Delay::load(gpu)?);
    let cache = RefCell::new(device::alloc::<u8>(gpu, pages * PAGE)?);
    let side = |is_tracked: bool| {
        let (mut cache, mut random) = (cache.borrow_mut(), Random(1));
        let nanoseconds = time(1, || {
            for launch in 0..count * STREAMS {
                let owner = launch / TURN % STREAMS;
                let start = PAGE * (random.below(pages / STREAMS) * STREAMS + owner);
                let page = cache.slice_mut(start..start + PAGE);
                let page = if is_tracked {
                    page
                } else {
                    // SAFETY: the kernel does not touch the page.
                    unsafe { page.untracked() }
                };
                delay.on(&streams[owner], microseconds, Arg::write(page))?;
            }
            Ok(gpu.synchronize()?)
        });
        Ok(nanoseconds? / 1e6)
    };
    compare(7, || side(true), || side(false))
}

/// Host nanoseconds for each of `len` scattered blocks that one kernel writes.
fn block_list(bench: &Bench, len: usize) -> Result<f64> {
    const BLOCK: usize = 256;
    let (stream, delay) = (bench.device.stream()?, Delay::load(&bench.device)?);
    let mut cache = device::alloc::<u8>(&bench.device, 2 * len * BLOCK)?;
    // The step is a prime, so this visits each place once.
    let starts = (0..len).map(|index| 2 * BLOCK * (index * 7919 % len));
    let blocks = starts.map(|start| start..start + BLOCK);
    let launch = || Ok(delay.on(&stream, 0, Arg::write_blocks(&mut cache, blocks.clone())?)?);
    Ok(time(1_000_000 / len, launch)? / len as f64)
}
