//! Asks for launches and code that cannot work, prints why, and carries on.

mod support;

use cudamem::launch::{CompileOptions, Module, Shape};
use cudamem::memory::device;
use cudamem::{Driver, Result};
use support::tuning;

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    let (stream, kernel) = (gpu.stream()?, tuning::load(&gpu, "add_table")?);
    let (mut values, table) = (
        device::zeros::<u32>(&gpu, 4)?,
        device::from_slice(&gpu, &[5_u32])?,
    );
    let mut launch = |shape| tuning::add_table(&stream, (&kernel, shape), &mut values, &table);

    show(launch(Shape::new([1; 3], [512, 1, 1])), "this kernel's 256")?;
    show(launch(Shape::new([1, 70_000, 1], [32, 1, 1])), "a grid of")?;
    show(
        launch(Shape::linear(4).with_shared_memory(1 << 20)),
        "shared memory",
    )?;
    show(
        launch(Shape::new([3, 1, 1], [32, 1, 1]).in_clusters([2, 1, 1])),
        "does not divide",
    )?;
    show(
        Module::from_ptx(&gpu, ".version 7.0 {").map(drop),
        "INVALID_PTX",
    )?;
    show(
        Module::from_ptx_file(&gpu, "no such.ptx", &CompileOptions::new()).map(drop),
        "no such.ptx",
    )?;

    launch(Shape::linear(4))?;
    assert_eq!(stream.to_vec(&values)?, [5; 4]);
    println!("the stream and the kernel still work");
    Ok(())
}

/// Prints a refusal that names `cause`. Any other error is a real one.
fn show(result: Result<()>, cause: &str) -> Result<()> {
    let error = result.expect_err("this cannot work");
    if !error.to_string().contains(cause) {
        return Err(error);
    }
    println!("{error:?}");
    Ok(())
}
