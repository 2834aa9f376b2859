//! Binds physical memory to an endpoint, and unbinds it.

mod support;

use cudamem::memory::fabric::{Endpoint, EndpointIds, EndpointOptions};
use cudamem::memory::virtual_memory::{PhysicalMemory, PhysicalOptions};
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::ENDPOINTS) {
        return Ok(());
    }
    let ids = EndpointIds::reserve(&gpu, 1)?;
    let endpoint = support::fabric::ready(Endpoint::new(
        &ids,
        0,
        4 << 20,
        &EndpointOptions::unicast(&gpu),
    )?)?;
    let memory = PhysicalMemory::new(&gpu, endpoint.size_bytes(), &PhysicalOptions::new())?;
    let binding = endpoint.bind(&gpu, 0, &memory, ..)?;
    assert_eq!(binding.size_bytes(), memory.size_bytes());
    println!(
        "endpoint {} reaches {} bytes",
        endpoint.id(),
        binding.size_bytes()
    );
    Ok(binding.unbind()?)
}
