//! Forms the team of a multicast endpoint, which is ready only once all have joined.

mod support;

use cudamem::memory::fabric::{Endpoint, EndpointIds, EndpointOptions};
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::MULTICAST_ENDPOINTS) {
        return Ok(());
    }
    let Some(team) = support::peers(gpu.driver())? else {
        return Ok(());
    };
    let ids = EndpointIds::reserve(&gpu, 1)?;
    let endpoint = Endpoint::new(&ids, 0, 2 << 20, &EndpointOptions::multicast(2))?;
    for device in &team {
        assert!(!endpoint.is_ready()?);
        endpoint.add_device(device)?;
    }
    println!(
        "the team of endpoint {} is complete",
        support::fabric::ready(endpoint)?.id()
    );
    Ok(())
}
