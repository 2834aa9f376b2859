//! Describes a GPU, and starts this process's primary context on it afresh.

use cudamem::memory::device;
use cudamem::{ContextFlags, Driver, ErrorKind, Result};

fn main() -> Result<()> {
    let mut gpu = Driver::from_env()?.device(0)?;
    let it = gpu.properties()?;
    let (major, minor) = it.compute_capability();
    println!("{} ({}) at {}", it.name(), it.uuid(), it.pci_bus_id());
    println!(
        "compute capability {major}.{minor}, {} multiprocessors, {} MiB",
        it.multiprocessors(),
        it.total_memory() >> 20
    );

    assert!(!gpu.is_primary_context_active()?);
    gpu.set_primary_context_flags(ContextFlags::YIELD)?;
    let buffer = device::zeros::<u8>(&gpu, 1024)?;
    assert!(gpu.is_primary_context_active()?);
    assert_eq!(gpu.primary_context_flags()?, ContextFlags::YIELD);

    // SAFETY: no other library in this program uses the GPU.
    let refusal = unsafe { gpu.reset() }.expect_err("the buffer lives in the context");
    assert_eq!(refusal.kind(), ErrorKind::InUse);
    println!("{refusal}");

    buffer.free()?;
    // SAFETY: as above.
    unsafe { gpu.reset() }?;
    assert!(!gpu.is_primary_context_active()?);
    assert_eq!(
        gpu.stream()?.to_vec(&device::from_slice(&gpu, &[7_u8])?)?,
        [7]
    );
    println!("after the reset, a new context works");
    Ok(())
}
