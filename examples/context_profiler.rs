//! Shows a profiler only the work after the warm-up. Run it under `nsys profile -c cudaProfilerApi`.

use cudamem::memory::device;
use cudamem::{Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    let (context, stream) = (gpu.primary_context()?, gpu.stream()?);
    let mut values = device::alloc::<u32>(&gpu, 1 << 16)?;
    stream.fill(&mut values, 1)?;
    stream.synchronize()?;

    context.start_profiling()?;
    stream.fill(&mut values, 2)?;
    assert_eq!(stream.get(&values, 0)?, 2);
    context.stop_profiling()?;
    println!("a profile has the second fill, and not the first");
    Ok(())
}
