//! What the safe wrapper costs beside the bare driver and cudarc.

#[allow(dead_code)]
#[path = "../../examples/support/kernels.rs"]
mod kernels;

use crate::bare::Bare;
use crate::measure::{compare, time};
use crate::{Bench, Result};
use cudamem::memory::pool::{self, Pool, PoolOptions};
use cudamem::memory::{async_ops, device, pinned};
use cudamem::{Event, EventFlags, Stream};
use kernels::Kernels;

const GIB: usize = 1 << 30;

pub fn run(bench: &mut Bench) -> Result {
    with_warm_pool(bench, |bench, bare| {
        single_calls(bench, bare)?;
        copies(bench, bare)?;
        frames(bench)
    })
}

/// The baselines run best with their context current, and with a pool that keeps its memory.
pub fn with_warm_pool(bench: &mut Bench, measure: fn(&mut Bench, &Bare) -> Result) -> Result {
    let (bare, context) = (Bare::load()?, bench.device.primary_context()?.clone());
    let shared = pool::default(&context)?;
    let threshold = shared.release_threshold()?;
    shared.set_release_threshold(usize::MAX)?;
    let measured = context.with_current(|| measure(bench, &bare));
    shared.set_release_threshold(threshold)?;
    shared.trim_to(0)?;
    measured?
}

/// The figures that the group `ordering` has too. They are measured once.
pub fn single_calls(bench: &mut Bench, bare: &Bare) -> Result {
    if !bench.report.has("fill_vs_raw") {
        allocation(bench, bare)?;
        fill(bench, bare)?;
    }
    Ok(())
}

/// Times the queueing of `count` operations, and then drains the stream off the clock.
fn time_queueing(stream: &Stream, count: usize, operation: impl FnMut() -> Result) -> Result<f64> {
    let nanoseconds = time(count, operation)?;
    stream.synchronize()?;
    Ok(nanoseconds)
}

fn allocation(bench: &mut Bench, bare: &Bare) -> Result {
    const COUNT: usize = 5000;
    let stream = bench.device.stream()?;
    let ours = || {
        time_queueing(&stream, COUNT, || {
            Ok(async_ops::alloc::<u8>(&stream, 4096).map(drop)?)
        })
    };
    let raw = || {
        time_queueing(&stream, COUNT, || {
            let mut address = 0;
            // SAFETY: the stream is alive, and the allocation is freed once, in its order.
            unsafe {
                bare.alloc_async(&mut address, 4096, stream.as_raw())?;
                bare.free_async(address, stream.as_raw())
            }
        })
    };
    bench
        .report
        .figure("async_alloc_vs_raw", 1.05, compare(41, ours, raw)?, "ns");

    let theirs = cudarc::driver::CudaContext::new(bench.device.ordinal())?.new_stream()?;
    let cudarc = || {
        // SAFETY: the memory is never read.
        let nanoseconds = time(COUNT, || Ok(unsafe { theirs.alloc::<u8>(4096) }.map(drop)?))?;
        theirs.synchronize()?;
        Ok(nanoseconds)
    };
    bench.report.figure(
        "async_alloc_vs_cudarc",
        0.60,
        compare(41, ours, cudarc)?,
        "ns",
    );
    Ok(())
}

fn fill(bench: &mut Bench, bare: &Bare) -> Result {
    // Few enough that the stream's queue never fills, which would time the GPU instead.
    const COUNT: usize = 500;
    let stream = bench.device.stream()?;
    let mut target = device::alloc::<u8>(&bench.device, 256)?;
    let address = target.as_raw();
    let ours = || time_queueing(&stream, COUNT, || Ok(stream.fill(&mut target, 7)?));
    let raw = || {
        // SAFETY: the target is alive, and only this stream uses it.
        time_queueing(&stream, COUNT, || unsafe {
            bare.fill_bytes(address, 7, 256, stream.as_raw())
        })
    };
    bench
        .report
        .figure("fill_vs_raw", 1.04, compare(201, ours, raw)?, "ns");
    Ok(())
}

fn milliseconds(work: impl FnMut() -> Result) -> Result<f64> {
    Ok(time(1, work)? / 1e6)
}

fn copies(bench: &mut Bench, bare: &Bare) -> Result {
    const LEN: usize = GIB / 4;
    const CHUNK: usize = LEN / 64;
    let gpu = &bench.device;
    let kernels = Kernels::load(gpu)?;
    let (up, compute, down) = (gpu.stream()?, gpu.stream()?, gpu.stream()?);
    let (mut source, mut result) = (
        pinned::alloc::<f32>(gpu, LEN)?,
        pinned::alloc::<f32>(gpu, LEN)?,
    );
    (source.write()?.iter_mut().enumerate()).for_each(|(i, value)| *value = (i % 9973 + 1) as f32);
    let (from, to) = (source.view().as_host_ptr(), result.view().as_host_ptr());

    let mut whole = device::alloc::<f32>(gpu, LEN)?;
    let address = whole.as_raw();
    let ours = || {
        milliseconds(|| {
            up.copy(&mut whole, &source)?;
            up.copy(&mut result, &whole)?;
            Ok(result.read().map(drop)?)
        })
    };
    let raw = || {
        // SAFETY: all three ranges are alive and 1 GiB long, and idle between the rounds.
        milliseconds(|| unsafe {
            bare.upload_async(address, from.cast(), GIB, up.as_raw())?;
            bare.download_async(to.cast(), address, GIB, up.as_raw())?;
            bare.synchronize(up.as_raw())
        })
    };
    // Other machines on the same host move the link's speed by more than the target allows.
    bench
        .report
        .figure("pinned_copy_vs_raw", 1.02, compare(61, ours, raw)?, "ms");

    let pair = || {
        Ok::<_, cudamem::Error>([
            device::alloc::<f32>(gpu, CHUNK)?,
            device::alloc::<f32>(gpu, CHUNK)?,
        ])
    };
    let (mut inputs, mut outputs) = (pair()?, pair()?);
    let addresses = [0, 1].map(|slot| (inputs[slot].as_raw(), outputs[slot].as_raw()));
    let mut ours = || {
        milliseconds(|| {
            let chunks = source
                .view()
                .chunks(CHUNK)?
                .zip(result.view_mut().chunks(CHUNK)?);
            for (k, (from, to)) in chunks.enumerate() {
                up.copy(&mut inputs[k % 2], from)?;
                kernels.scale(&compute, &mut outputs[k % 2], &inputs[k % 2], 2.0)?;
                down.copy(to, &outputs[k % 2])?;
            }
            Ok(result.read().map(drop)?)
        })
    };
    let events = (0..6)
        .map(|_| Event::with_flags(gpu, EventFlags::DISABLE_TIMING))
        .collect::<cudamem::Result<Vec<_>>>()?;
    let (up, compute, down) = (up.as_raw(), compute.as_raw(), down.as_raw());
    let raw = || {
        milliseconds(|| {
            for k in 0..LEN / CHUNK {
                let [uploaded, computed, downloaded] =
                    [0, 2, 4].map(|first| events[first + k % 2].as_raw());
                let ((mut input, mut output), mut factor, mut len) =
                    (addresses[k % 2], 2.0_f32, CHUNK);
                let mut parameters = [
                    (&raw mut output).cast(),
                    (&raw mut input).cast(),
                    (&raw mut factor).cast(),
                    (&raw mut len).cast(),
                ];
                let (kernel, blocks) = (kernels.scale.as_raw(), (CHUNK / 256) as u32);
                // SAFETY: every range is alive and in bounds, and the events order each slot's uses.
                unsafe {
                    bare.wait(up, computed, 0)?;
                    bare.upload_async(input, from.add(k * CHUNK).cast(), CHUNK * 4, up)?;
                    bare.record(uploaded, up)?;
                    bare.wait(compute, uploaded, 0)?;
                    bare.wait(compute, downloaded, 0)?;
                    bare.launch(
                        kernel,
                        blocks,
                        1,
                        1,
                        256,
                        1,
                        1,
                        0,
                        compute,
                        parameters.as_mut_ptr(),
                        std::ptr::null_mut(),
                    )?;
                    bare.record(computed, compute)?;
                    bare.wait(down, computed, 0)?;
                    bare.download_async(to.add(k * CHUNK).cast(), output, CHUNK * 4, down)?;
                    bare.record(downloaded, down)?;
                }
            }
            // SAFETY: the stream is alive.
            unsafe { bare.synchronize(down) }
        })
    };
    ours()?;
    // SAFETY: both buffers are `LEN` long and idle, and the slices end with this statement.
    let correct = unsafe { (0..LEN).all(|i| *to.add(i) == *from.add(i) * 2.0) };
    if !correct {
        return Err("the pipeline gave wrong values".into());
    }
    bench
        .report
        .figure("pipeline_vs_raw", 1.05, compare(21, ours, raw)?, "ms");
    Ok(())
}

fn frames(bench: &mut Bench) -> Result {
    const LEN: usize = 8 * 2068 * 2162;
    let stream = bench.device.stream()?;
    let pool = Pool::new(
        &bench.device,
        &PoolOptions::new().release_threshold(usize::MAX),
    )?;
    let ours = || {
        time(25, || {
            let mut frames = pool.alloc::<u32>(&stream, LEN)?;
            stream.fill(&mut frames, 0x0102_0304)?;
            drop(frames);
            Ok(stream.synchronize()?)
        })
    };
    let mut kept = device::alloc::<u32>(&bench.device, LEN)?;
    let preallocated = || {
        time(25, || {
            stream.fill(&mut kept, 0x0102_0304)?;
            Ok(stream.synchronize()?)
        })
    };
    bench.report.figure(
        "frames_vs_preallocated",
        1.20,
        compare(41, ours, preallocated)?,
        "ns",
    );
    Ok(())
}
