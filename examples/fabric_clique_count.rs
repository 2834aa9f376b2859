//! Counts the cliques of the fabric that the GPU is in.

mod support;

use cudamem::memory::fabric;
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::FABRIC_CLIQUES) {
        return Ok(());
    }
    let count = fabric::clique_count(&gpu)?;
    assert_eq!(count, fabric::cliques(&gpu)?.len());
    println!("device {} is in {count} cliques", gpu.ordinal());
    Ok(())
}
