//! Asks what sizes an endpoint can have.

mod support;

use cudamem::memory::fabric::EndpointOptions;
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::ENDPOINTS) {
        return Ok(());
    }
    let limits = EndpointOptions::unicast(&gpu).limits(&gpu)?;
    assert!(limits.max_size() >= limits.alignment());
    println!(
        "multiples of {} bytes, up to {}",
        limits.alignment(),
        limits.max_size()
    );
    Ok(())
}
