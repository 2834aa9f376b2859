//! Overlaps kernels with downloads on four blocking streams, and times them all from the legacy stream.

mod support;

use cudamem::memory::{device, pinned};
use cudamem::{Driver, Event, Result, WaitPolicy};
use support::kernels::Kernels;

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    const CHUNK: usize = 1 << 16;
    let (kernels, legacy) = (
        Kernels::load(&gpu)?,
        gpu.primary_context()?.legacy_stream()?,
    );
    let streams = [(); 4]
        .iter()
        .map(|()| gpu.blocking_stream())
        .collect::<Result<Vec<_>>>()?;
    streams
        .iter()
        .try_for_each(|stream| stream.set_wait_policy(WaitPolicy::Yield))?;
    let ones = device::from_slice(&gpu, &vec![1.0_f32; CHUNK])?;
    let (mut scaled, mut host) = (
        device::alloc::<f32>(&gpu, 4 * CHUNK)?,
        pinned::alloc::<f32>(&gpu, 4 * CHUNK)?,
    );

    // An event on the legacy stream follows the work of every blocking one, and precedes their next.
    let (start, end) = (Event::new(&gpu)?, Event::new(&gpu)?);
    start.record(&legacy)?;
    for (number, stream) in streams.iter().enumerate() {
        let chunk = number * CHUNK..(number + 1) * CHUNK;
        kernels.scale(
            stream,
            scaled.slice_mut(chunk.clone()),
            &ones,
            number as f32,
        )?;
        stream.copy(host.slice_mut(chunk.clone()), scaled.slice(chunk))?;
    }
    end.record(&legacy)?;
    println!("four chunks took {:?}", end.elapsed_since(&start)?);

    for (number, chunk) in host.read()?.chunks(CHUNK).enumerate() {
        assert!(chunk.iter().all(|&value| value == number as f32));
    }
    Ok(())
}
