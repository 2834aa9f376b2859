//! Asks which atomic operations of the GPU are atomic for the host too.

mod support;

use cudamem::memory::peer::{self, AtomicOperation};
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::HOST_ATOMIC_QUERIES) {
        return Ok(());
    }
    for operation in [AtomicOperation::IntegerAdd, AtomicOperation::CompareAndSwap] {
        let forms = peer::host_atomic_capabilities(&gpu, operation)?;
        assert_eq!(forms.bits() & !peer::AtomicCapabilities::all().bits(), 0);
        println!("{operation:?} on host memory: {forms:?}");
    }
    Ok(())
}
