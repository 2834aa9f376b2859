//! Launching a graph over many buffers.

use crate::delay::Delay;
use crate::measure::{Random, compare, median, time};
use crate::{Bench, Result};
use cudamem::launch::Arg;
use cudamem::memory::graph::Executable;
use cudamem::memory::{Buffer, async_ops};
use cudamem::{Device, Stream};

/// A graph with one kernel for each buffer, and a stream that writes its inputs.
struct Replay {
    graph: Executable,
    buffers: Vec<Buffer<u8>>,
    stream: Stream,
}

impl Replay {
    fn new(gpu: &Device, count: usize, is_tracked: bool) -> Result<Self> {
        let (stream, delay) = (gpu.stream()?, Delay::load(gpu)?);
        let buffers = (0..count).map(|_| async_ops::alloc(&stream, 256));
        let mut buffers = buffers.collect::<cudamem::Result<Vec<_>>>()?;
        let graph = stream.capture(|capture| {
            buffers.iter_mut().try_for_each(|buffer| {
                let view = buffer.view_mut();
                let view = if is_tracked {
                    view
                } else {
                    // SAFETY: the kernel does not touch the buffer.
                    unsafe { view.untracked() }
                };
                delay.on(capture, 0, Arg::write(view))
            })
        })?;
        Ok(Self {
            graph: graph.instantiate()?,
            buffers,
            stream,
        })
    }

    /// The median host time of a launch, with two buffers written before each.
    fn launches(&mut self, random: &mut Random) -> Result<f64> {
        let mut times = Vec::new();
        for _ in 0..5 {
            for _ in 0..2 {
                let written = random.below(self.buffers.len());
                self.stream.fill(&mut self.buffers[written], 1)?;
            }
            // SAFETY: the memory is on the device, and no other thread has it.
            times.push(time(1, || Ok(unsafe { self.graph.launch(&self.stream) }?))?);
            self.stream.synchronize()?;
        }
        Ok(median(times))
    }
}

pub fn run(bench: &mut Bench) -> Result {
    let measure = |count, rounds| {
        let mut ours = Replay::new(&bench.device, count, true)?;
        let mut untracked = Replay::new(&bench.device, count, false)?;
        let [mut first, mut second] = [Random(1), Random(1)];
        compare(
            rounds,
            || ours.launches(&mut first),
            || untracked.launches(&mut second),
        )
    };
    let (usual, tenfold) = (measure(2000, 31)?, measure(20_000, 5)?);
    (bench.report).figure("graph_launch_vs_untracked", 1.5, usual, "ns");
    (bench.report).aside("a graph over 20,000 buffers", tenfold, "ns");
    Ok(())
}
