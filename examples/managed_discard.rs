//! Lets the driver reclaim the pages of managed scratch memory that is no longer needed.

mod support;

use cudamem::memory::managed::{self, Attachment};
use cudamem::{Capabilities, Driver, ErrorKind, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::MANAGED_BATCHES) {
        return Ok(());
    }
    let stream = gpu.stream()?;

    let mut scratch = managed::alloc::<u32>(&gpu, 1 << 18, Attachment::Global)?;
    stream.fill(&mut scratch, 5)?;
    // SAFETY: this program uses no managed memory afterwards.
    unsafe { managed::discard(&mut scratch, &stream) }?;
    let error = scratch.read().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Discarded);
    println!("{error}");
    Ok(())
}
