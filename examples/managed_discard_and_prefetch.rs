//! Gives an output buffer pages on the GPU, without moving its stale contents there.

mod support;

use cudamem::memory::managed::{self, Attachment};
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::MANAGED_BATCHES) {
        return Ok(());
    }
    let stream = gpu.stream()?;

    let mut output = managed::alloc::<u32>(&gpu, 1 << 18, Attachment::Global)?;
    managed::discard_and_prefetch(&mut output, &gpu, &stream)?;
    stream.fill(&mut output, 5)?;

    assert!(output.read()?.iter().all(|&value| value == 5));
    println!("written at {:?}", managed::last_prefetch_location(&output)?);
    Ok(())
}
