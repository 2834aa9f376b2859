//! Reserves consecutive endpoint ids, and releases them.

mod support;

use cudamem::memory::fabric::EndpointIds;
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::ENDPOINTS) {
        return Ok(());
    }
    let ids = EndpointIds::reserve(&gpu, 8)?;
    assert_eq!(ids.range().len(), 8);
    println!("endpoints can have the ids {:?}", ids.range());
    Ok(ids.release()?)
}
