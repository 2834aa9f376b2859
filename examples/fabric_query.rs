//! Goes on with other work while the fabric sets an endpoint up.

mod support;

use cudamem::memory::fabric::{Endpoint, EndpointIds, EndpointOptions};
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::ENDPOINTS) {
        return Ok(());
    }
    let ids = EndpointIds::reserve(&gpu, 1)?;
    let endpoint = Endpoint::new(&ids, 0, 2 << 20, &EndpointOptions::unicast(&gpu))?;
    println!("ready at once: {}", endpoint.is_ready()?);
    let endpoint = support::fabric::ready(endpoint)?;
    assert!(endpoint.is_ready()?);
    println!("endpoint {} is ready", endpoint.id());
    Ok(())
}
