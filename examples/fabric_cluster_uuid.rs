//! Names the fabric that the GPU is in.

mod support;

use cudamem::memory::fabric;
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::FABRIC_CLIQUES) {
        return Ok(());
    }
    let cluster = fabric::cluster_uuid(&gpu)?;
    assert_ne!(cluster, gpu.uuid()?);
    println!("GPU {} is in cluster {cluster}", gpu.uuid()?);
    Ok(())
}
