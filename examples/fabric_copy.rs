//! Writes and reads another GPU's memory through an endpoint, with no mapping of it.

mod support;

use cudamem::memory::device;
use cudamem::memory::fabric::{Endpoint, EndpointIds, EndpointOptions, FabricCopy};
use cudamem::memory::virtual_memory::{PhysicalMemory, PhysicalOptions};
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::FABRIC_COPIES) {
        return Ok(());
    }
    let Some([user, owner]) = support::peers(gpu.driver())? else {
        return Ok(());
    };
    let ids = EndpointIds::reserve(&user, 1)?;
    let endpoint = support::fabric::ready(Endpoint::new(
        &ids,
        0,
        2 << 20,
        &EndpointOptions::unicast(&owner),
    )?)?;
    let memory = PhysicalMemory::new(&owner, endpoint.size_bytes(), &PhysicalOptions::new())?;
    let _binding = endpoint.bind(&owner, 0, &memory, ..)?;

    let (stream, sent) = (
        user.stream()?,
        device::from_slice(&user, &[1_u32, 2, 3, 4])?,
    );
    let mut received = device::alloc::<u32>(&user, 2)?;
    // SAFETY: the bytes are bound, nothing else uses them, and the stream orders the two copies.
    unsafe {
        stream.copy_fabric([FabricCopy::put(&endpoint, 0, &sent)?])?;
        stream.copy_fabric([FabricCopy::get(&mut received, &endpoint, 8)?])?;
    }
    assert_eq!(stream.to_vec(&received)?, [3, 4]);
    println!(
        "device {} wrote four values to device {}, and read two back",
        user.ordinal(),
        owner.ordinal()
    );
    Ok(())
}
