//! Finds the GPUs that share a clique with the first, and how they reach it.

mod support;

use cudamem::memory::fabric;
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::FABRIC_CLIQUES) {
        return Ok(());
    }
    let own = fabric::cliques(&gpu)?;
    for other in gpu.driver().devices()? {
        let shared = fabric::cliques(&other)?
            .into_iter()
            .filter(|clique| own.contains(clique));
        let ways = Vec::from_iter(shared.map(|clique| clique.kind()));
        assert!(other != gpu || ways.len() == own.len());
        println!("device {}: {ways:?}", other.ordinal());
    }
    Ok(())
}
