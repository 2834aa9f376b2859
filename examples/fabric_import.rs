//! Opens an exported endpoint under another id. One process plays both sides.

mod support;

use cudamem::memory::fabric::{Endpoint, EndpointHandle, EndpointIds, EndpointOptions};
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(
        &gpu,
        Capabilities::ENDPOINTS | Capabilities::ENDPOINT_SHARING,
    ) {
        return Ok(());
    }
    let (ids, options) = (
        EndpointIds::reserve(&gpu, 2)?,
        EndpointOptions::unicast(&gpu).share_by_fabric(true),
    );
    let endpoint = support::fabric::ready(Endpoint::new(&ids, 0, 2 << 20, &options)?)?;
    let message = endpoint.export()?.to_bytes();

    // SAFETY: the handle is as it was exported, and its endpoint is alive.
    let imported = unsafe { Endpoint::import(&ids, 1, &EndpointHandle::from_bytes(&message)?) }?;
    let imported = support::fabric::ready(imported)?;
    assert_eq!(imported.size_bytes(), endpoint.size_bytes());
    println!(
        "endpoint {} is also known as {}",
        endpoint.id(),
        imported.id()
    );
    Ok(())
}
