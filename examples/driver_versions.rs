//! Prints the versions of the driver, of a context and of a kernel, and how kernels are loaded.

mod support;

use cudamem::launch::{self, CompileOptions, KernelAttribute, Module};
use cudamem::{Capabilities, Driver, Result};
use support::kernels;

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    println!("the driver has CUDA {}", gpu.driver().version());
    let interface = gpu.primary_context()?.api_version()?;
    assert!(interface <= gpu.driver().version());
    println!("its contexts have the interface of CUDA {interface}");

    let (major, minor) = gpu.compute_capability()?;
    let options = CompileOptions::new().target((major, minor));
    let kernel = Module::from_ptx_with(&gpu, kernels::PTX, &options)?.kernel("scale")?;
    let compiled_for = kernel.attribute(KernelAttribute::BINARY_VERSION)?;
    assert_eq!(compiled_for as u32, 10 * major + minor);
    println!(
        "PTX for {} was compiled for {compiled_for}",
        kernel.attribute(KernelAttribute::PTX_VERSION)?
    );

    if gpu.capabilities().contains(Capabilities::LOADING_MODE) {
        println!(
            "kernels load on first use: {}",
            launch::is_loading_lazy(gpu.driver())?
        );
    }
    Ok(())
}
