//! Turns an endpoint into bytes that can go to another machine of the fabric.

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
    let handle = endpoint.export()?;
    let bytes = handle.to_bytes();
    assert_eq!(EndpointHandle::from_bytes(&bytes)?, handle);
    println!("{} bytes name endpoint {}", bytes.len(), endpoint.id());
    Ok(())
}
