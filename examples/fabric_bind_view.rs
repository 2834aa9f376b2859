//! Binds the memory behind a mapping to an endpoint.

mod support;

use cudamem::memory::fabric::{Endpoint, EndpointIds, EndpointOptions};
use cudamem::memory::virtual_memory::{Mapping, PhysicalMemory, PhysicalOptions, Reservation};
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
    let mapping: Mapping<u32> = Reservation::new(&gpu, memory.size_bytes())?.map(0, &memory)?;
    let binding = endpoint.bind_view(&gpu, 0, &mapping)?;
    assert_eq!(binding.size_bytes(), mapping.size_bytes());
    println!(
        "endpoint {} reaches the {} values at {:#x}",
        endpoint.id(),
        mapping.len(),
        mapping.as_raw()
    );
    Ok(())
}
