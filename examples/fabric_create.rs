//! Creates an endpoint for the memory of one GPU, and destroys it.

mod support;

use cudamem::memory::fabric::{Endpoint, EndpointIds, EndpointOptions};
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::ENDPOINTS) {
        return Ok(());
    }
    let (ids, options) = (
        EndpointIds::reserve(&gpu, 2)?,
        EndpointOptions::unicast(&gpu),
    );
    let endpoint = Endpoint::new(&ids, 1, 1000, &options)?;
    assert_eq!(endpoint.id(), ids.range().start + 1);
    assert!(endpoint.size_bytes() >= 1000);
    println!(
        "endpoint {} has {} bytes",
        endpoint.id(),
        endpoint.size_bytes()
    );
    Ok(endpoint.destroy()?)
}
