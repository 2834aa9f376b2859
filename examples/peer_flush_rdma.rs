//! Makes a network card's writes visible before the GPU reads them.

mod support;

use cudamem::memory::device;
use cudamem::memory::peer::{self, RdmaScope};
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::RDMA_FLUSH) {
        return Ok(());
    }
    let (stream, inbox) = (gpu.stream()?, device::zeros::<u8>(&gpu, 64)?);
    // A real program would register the buffer with the card, and wait for its completion here.
    peer::flush_rdma_writes(&gpu, RdmaScope::Owner)?;
    assert_eq!(stream.to_vec(&inbox)?, [0; 64]);
    println!("all that has arrived is visible, which here is nothing");
    Ok(())
}
