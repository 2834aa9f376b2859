//! Memory for captured work, and loading a model's weights.

#[path = "../../examples/support/weights.rs"]
mod weights;

use crate::measure::{compare, time};
use crate::{Bench, Result, data_folder, output};
use cudamem::Stream;
use cudamem::allocator::{SubAllocator, SubAllocatorOptions};
use cudamem::memory::device::{self, DeviceAllocator};
use cudamem::memory::graph::GraphPool;
use cudamem::transfer::{Transfer, alloc_pinned};
use std::path::Path;
use std::process::Command;
pub use weights::file::Sample;
use weights::file::TensorFile;

const MIB: f64 = (1 << 20) as f64;
const BATCH_SIZES: [usize; 7] = [1, 2, 4, 8, 16, 32, 64];

pub fn run(bench: &mut Bench) -> Result {
    temporaries(bench)?;
    // 90 tensors and 4 GB, in the page cache.
    let sample = Sample::of_layers(&std::env::temp_dir(), 90, 5426)?;
    loading(bench, &sample.0)?;
    candle(bench, &sample.0)
}

/// The allocations of a Llama layer, 32 times. The hidden state has 32 MiB at the largest batch.
fn decode(allocator: &SubAllocator, stream: &Stream, batch: usize) -> cudamem::Result<()> {
    let new = |halves: usize| allocator.zeros::<u8>(stream, batch * halves * (256 << 10));
    let mut hidden = new(2)?;
    for _ in 0..32 {
        let (normed, _scales) = (new(2)?, allocator.zeros::<f32>(stream, batch)?);
        let projected = new(6)?;
        drop(normed);
        let attended = new(2)?;
        drop(projected);
        drop(std::mem::replace(&mut hidden, new(2)?));
        drop(attended);
        let (normed, gate, up) = (new(2)?, new(7)?, new(7)?);
        drop(normed);
        let _activated = new(7)?;
        drop((gate, up));
        drop(std::mem::replace(&mut hidden, new(2)?));
    }
    Ok(())
}

fn temporaries(bench: &mut Bench) -> Result {
    let stream = bench.device.stream()?;
    let new = || SubAllocator::new(&stream, &SubAllocatorOptions::new());
    let eager = new()?;
    decode(&eager, &stream, 64)?;
    let (peak, held) = (
        eager.statistics().peak_used() as f64,
        eager.statistics().peak_held() as f64,
    );
    bench.report.aside(
        "what eager work holds, against the most that it has in use",
        (held / MIB, peak / MIB),
        "MiB",
    );

    let mut cases = Vec::new();
    let descending = Vec::from_iter(BATCH_SIZES.into_iter().rev());
    for (order, sizes) in [
        ("smallest first", &BATCH_SIZES[..]),
        ("largest first", &descending),
    ] {
        let (allocator, pool, mut graphs) = (new()?, GraphPool::new(&stream)?, Vec::new());
        for &batch in sizes {
            let (graph, ()) = pool.capture(&stream, |stream| decode(&allocator, stream, batch))?;
            graphs.push(graph.instantiate()?);
        }
        graphs
            .iter()
            .try_for_each(|graph| graph.replay(&stream, []))?;
        stream.synchronize()?;
        cases.push((
            order.to_owned(),
            (allocator.statistics().peak_held() as f64 / MIB, held / MIB),
        ));
    }
    bench
        .report
        .worst("captured_over_eager", 1.10, &cases, "MiB");
    Ok(())
}

fn loading(bench: &mut Bench, path: &Path) -> Result {
    let (stream, transfer) = (bench.device.stream()?, Transfer::new(&bench.device)?);
    let (allocator, bytes) = (
        DeviceAllocator::new(&stream)?,
        TensorFile::open(path)?.data_bytes,
    );
    let (mut host, mut target) = (
        alloc_pinned::<u8>(&stream, bytes)?,
        device::alloc(&stream, bytes)?,
    );
    host.write()?.fill(1);
    let ours = || {
        // They are freed off the clock.
        let mut tensors = None;
        time(1, || {
            let from = TensorFile::open(path)?;
            tensors = Some(weights::load(
                &from,
                (&transfer, &stream),
                allocator.clone(),
                drop,
            )?);
            Ok(stream.synchronize()?)
        })
    };
    let pinned = || {
        time(1, || {
            Ok(stream.copy(&mut target, &host).and(stream.synchronize())?)
        })
    };
    let (ours, pinned) = compare(9, ours, pinned)?;
    bench.report.figure(
        "load_tensors_vs_pinned",
        1.20,
        (ours / 1e6, pinned / 1e6),
        "ms",
    );

    let file = TensorFile::open(path)?;
    let kept = || {
        time(1, || {
            transfer.upload_file(&stream, &mut target, &file.file, file.data_start, drop)?;
            Ok(stream.synchronize()?)
        })
    };
    let allocation = || {
        let mut buffer = None;
        time(1, || {
            buffer = Some(device::alloc::<u8>(&stream, bytes)?);
            Ok(())
        })
    };
    let (kept, allocation) = compare(5, kept, allocation)?;
    bench.report.aside(
        "of that, the upload into a kept buffer",
        (kept / 1e6, pinned / 1e6),
        "ms",
    );
    bench.report.aside(
        "of that, the allocation",
        (allocation / 1e6, pinned / 1e6),
        "ms",
    );
    Ok(())
}

fn candle(bench: &mut Bench, path: &Path) -> Result {
    let program = data_folder().join("examples/candle/target/release/cudamem-candle");
    if !program.exists() {
        let advice = "skipped candle_load_vs_default: build examples/candle with `--release` first";
        bench.report.detail(advice);
        return Ok(());
    }
    let printed = output(Command::new(program).arg(path))?;
    let mut times = printed.split_whitespace().rev().map(str::parse::<f64>);
    let (Some(theirs), Some(ours)) = (times.next(), times.next()) else {
        return Err("the candle example printed no times".into());
    };
    bench
        .report
        .figure("candle_load_vs_default", 0.25, (ours?, theirs?), "ms");
    Ok(())
}
