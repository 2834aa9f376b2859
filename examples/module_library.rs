//! Loads code once as a library, and uses its kernel, its global and its managed variable.

mod support;

use cudamem::launch::{CompileOptions, KernelAttribute, Library, LinkInput, Shape, link};
use cudamem::{Capabilities, Driver, Result};
use support::{pieces, scratch::ScratchFile};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::LIBRARIES | Capabilities::MANAGED_MEMORY) {
        return Ok(());
    }
    pieces::register(gpu.driver());
    let (stream, options) = (gpu.stream()?, CompileOptions::new());
    let library = Library::from_ptx(&gpu, pieces::TALLY, &options)?;
    {
        let tally = library.kernel("tally")?;
        tally.set_attribute(&gpu, KernelAttribute::SHARED_MEMORY_CARVEOUT, 50)?;
        assert_eq!(
            tally.attribute(&gpu, KernelAttribute::SHARED_MEMORY_CARVEOUT)?,
            50
        );

        stream.fill(&mut library.global::<u32>(&gpu, "step")?, 7)?;
        // SAFETY: the kernel has no parameter, and touches only the library's variables.
        unsafe { stream.launch(&tally.in_context(&gpu)?, Shape::new([1; 3], [1; 3]), &[]) }?;
        let total = stream.get(&library.managed::<u32>(&gpu, "total")?, 0)?;
        assert_eq!(total, 107);
        println!("the total is {total}");
        if gpu.capabilities().contains(Capabilities::KERNEL_NAMES) {
            assert_eq!(tally.name()?, "tally");
        }
    }
    library.unload()?;

    let inputs = [
        LinkInput::ptx("caller", pieces::CALLER),
        LinkInput::ptx("helper", pieces::HELPER),
    ];
    let stored = ScratchFile::new("linked.cubin", link(&gpu, &inputs, &options)?.as_bytes());
    // SAFETY: the file has the whole cubin.
    unsafe { Library::from_file(&gpu, &stored, &options) }?.kernel("idle")?;

    if gpu.capabilities().contains(Capabilities::UNIFIED_FUNCTIONS) {
        // Only the simulator takes a unified function as PTX. A GPU needs it linked, with an index.
        if gpu.driver().is_simulated() {
            let address =
                Library::from_ptx(&gpu, pieces::UNIFIED, &options)?.unified_function("shared")?;
            println!("on every device, the unified function was at {address:#x}");
        } else {
            println!("skipped the unified function: it needs a cubin that has an index of them");
        }
    }
    Ok(())
}
