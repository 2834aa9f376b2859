//! Compiles a file of PTX with options, and adds two vectors with its kernel.

mod support;

use cudamem::launch::{CompileOptions, KernelAttribute, Module, Shape};
use cudamem::memory::device;
use cudamem::{Driver, Result};
use support::{scratch::ScratchFile, tuning};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    tuning::register(gpu.driver());
    let file = ScratchFile::new("add.ptx", tuning::PTX);
    let options = CompileOptions::new().max_registers(32).line_info(true);
    let kernel = Module::from_ptx_file(&gpu, &file, &options)?.kernel("add_table")?;
    assert!(kernel.attribute(KernelAttribute::REGISTERS)? <= 32);

    let (stream, mut sums) = (gpu.stream()?, device::from_slice(&gpu, &[1_u32, 2, 3, 4])?);
    tuning::add_table(
        &stream,
        (&kernel, Shape::linear(4)),
        &mut sums,
        &device::from_slice(&gpu, &[10_u32, 20, 30, 40])?,
    )?;
    assert_eq!(stream.to_vec(&sums)?, [11, 22, 33, 44]);
    println!("the sums are {:?}", stream.to_vec(&sums)?);
    Ok(())
}
