//! Exports a matrix through DLPack and imports it on another stream, with no copy.
//!
//! `dlpack_python` does the same with PyTorch, CuPy and NumPy on the other side.

use cudamem::interop::dlpack::{Capsule, Consumer, Tensor};
use cudamem::{Driver, Result, memory::device};
use std::sync::Arc;

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    let (producer, consumer) = (gpu.stream()?, Arc::new(gpu.stream()?));

    let mut matrix = Tensor::new(device::alloc::<f32>(&producer, 12)?, &[3, 4])?;
    producer.fill(&mut matrix, 1.5)?;
    let address = matrix.as_raw();
    let capsule = matrix.export(Consumer::only_on(consumer.clone()))?;
    let (abi, raw) = (capsule.abi(), capsule.into_raw());

    // SAFETY: the pointer is from `into_raw`, and the export made this stream wait for the fill.
    let matrix = unsafe { Tensor::<f32>::import(Capsule::from_raw(raw, abi)?, &consumer) }?;
    assert_eq!((matrix.as_raw(), matrix.shape()), (address, &[3, 4][..]));
    assert_eq!(consumer.to_vec(&matrix)?, [1.5; 12]);
    println!(
        "{:?} {:?} arrived at the same address",
        matrix.shape(),
        matrix.data_type()
    );
    Ok(())
}
