//! Links two pieces of PTX, stores the cubin, loads it from its file, and lists its kernels.

mod support;

use cudamem::launch::{Arg, CompileOptions, LinkInput, Module, Shape, link};
use cudamem::memory::device;
use cudamem::{Capabilities, Driver, Result};
use support::{pieces, scratch::ScratchFile};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    pieces::register(gpu.driver());
    let helper = ScratchFile::new("helper.ptx", pieces::HELPER);
    // SAFETY: the file holds text, and nothing changes it.
    let inputs = [LinkInput::ptx("caller", pieces::CALLER), unsafe {
        LinkInput::file(&helper)
    }];
    let cubin = link(&gpu, &inputs, &CompileOptions::new().verbose(true))?;
    println!("{}", cubin.log());

    let stored = ScratchFile::new("linked.cubin", cubin.as_bytes());
    // SAFETY: the file has the whole cubin.
    let module = unsafe { Module::from_file(&gpu, &stored) }?;
    if gpu.capabilities().contains(Capabilities::KERNEL_LISTS) {
        let mut names =
            (module.kernels()?.iter().map(|kernel| kernel.name())).collect::<Result<Vec<_>>>()?;
        names.sort();
        assert_eq!(names, ["double_first", "idle"]);
        println!("its kernels are {names:?}");
    }

    // Other code may have only the handle of a kernel.
    // SAFETY: the module is loaded.
    let kernel = unsafe { module.kernel_from_raw(module.kernel("double_first")?.as_raw()) }?;
    if gpu.capabilities().contains(Capabilities::KERNEL_NAMES) {
        println!("launching {}", kernel.name()?);
    }
    let (stream, mut value) = (gpu.stream()?, device::from_slice(&gpu, &[21_u32])?);
    // SAFETY: this is the kernel's parameter, and it touches that one value.
    unsafe {
        stream.launch(
            &kernel,
            Shape::new([1; 3], [1; 3]),
            &[Arg::write(&mut value)],
        )
    }?;
    assert_eq!(stream.get(&value, 0)?, 42);
    Ok(())
}
