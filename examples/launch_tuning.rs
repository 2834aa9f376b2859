//! Reads and tunes a kernel, works out how much of it fits, and launches all of that at once.

mod support;

use cudamem::launch::{Arg, KernelAttribute, OccupancyFlags};
use cudamem::memory::device;
use cudamem::{CachePreference, Capabilities, Driver, Result};
use support::tuning;

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::COOPERATIVE_LAUNCH) {
        return Ok(());
    }
    let (stream, kernel) = (gpu.stream()?, tuning::load(&gpu, "meet")?);
    println!(
        "{} registers a thread, up to {} threads a block",
        kernel.attribute(KernelAttribute::REGISTERS)?,
        kernel.attribute(KernelAttribute::MAX_THREADS_PER_BLOCK)?
    );
    kernel.set_cache_preference(CachePreference::SharedMemory)?;
    kernel.set_attribute(KernelAttribute::SHARED_MEMORY_CARVEOUT, 100)?;

    let (blocks, threads) = kernel.full_occupancy_with(0, 256, OccupancyFlags::empty())?;
    assert!(threads <= 256);
    println!("{blocks} blocks of {threads} threads fill the device");
    println!(
        "two blocks on a multiprocessor can have {} shared bytes each",
        kernel.available_shared_memory(2, threads)?
    );

    // Each block waits for all the others, which would never end if one had to wait for room.
    let shape = tuning::resident_grid(&kernel, threads)?.cooperative();
    let mut arrived = device::zeros::<u32>(&gpu, 1)?;
    // SAFETY: this is the kernel's parameter, and it touches that one value.
    unsafe { stream.launch(&kernel, shape, &[Arg::write(&mut arrived)]) }?;
    assert_eq!(stream.get(&arrived, 0)? as usize, shape.grid()[0]);
    println!("{} blocks met", shape.grid()[0]);
    Ok(())
}
