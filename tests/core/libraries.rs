//! Libraries, their variables and their lifetimes.

use crate::support::{Gate, Gpu, fails, fails_saying, on_gpu_with, pieces, simulated};
use cudamem::ErrorKind::{InUse, InvalidModule, NotFound, Unsupported};
use cudamem::launch::{CompileOptions, Kernel, KernelAttribute, Library, Shape};
use cudamem::{Capabilities, Result, Stream, sim::Profile};

const NEEDS: Capabilities = Capabilities::LIBRARIES.union(Capabilities::MANAGED_MEMORY);

fn load(gpu: &Gpu) -> Result<Library> {
    pieces::register(&gpu.driver);
    Library::from_ptx(&gpu.device, pieces::TALLY, &CompileOptions::new())
}

fn tally(stream: &Stream, kernel: &Kernel) -> Result<()> {
    // SAFETY: the kernel has no parameter, and touches only its library's variables.
    unsafe { stream.launch(kernel, Shape::new([1; 3], [1; 3]), &[]) }
}

#[test]
fn variables_are_ordered_with_the_kernels_however_those_were_found() {
    on_gpu_with(NEEDS, |gpu| {
        let (library, [setter, runner, reader]) = (load(gpu)?, gpu.streams());
        let kernels = [
            library.kernel("tally")?.in_context(&gpu.device)?,
            library.module(&runner)?.kernel("tally")?,
        ];
        let (mut step, total) = (
            library.global::<u32>(&setter, "step")?,
            library.managed::<u32>(&reader, "total")?,
        );
        tally(&runner, &kernels[0])?;
        assert_eq!(reader.get(&total, 0)?, 101);
        let gate = Gate::on(gpu, &setter)?;
        setter.fill(&mut step, 10)?;
        kernels
            .iter()
            .try_for_each(|kernel| tally(&runner, kernel))?;
        assert_eq!(gate.opening_during(|| reader.get(&total, 0))?, 121);
        Ok(())
    });
}

#[test]
fn a_variable_has_one_owner_and_a_wrong_name_is_told() {
    on_gpu_with(NEEDS, |gpu| {
        let (library, device) = (load(gpu)?, &gpu.device);
        let _owners = (
            library.global::<u32>(device, "step")?,
            library.managed::<u32>(device, "total")?,
        );
        fails(InUse, library.module(device)?.global::<u32>("step"));
        fails(InUse, library.managed::<u8>(device, "total"));
        fails_saying(NotFound, "`stop`", library.global::<u32>(device, "stop"));
        fails_saying(NotFound, "`sum`", library.managed::<u32>(device, "sum"));
        fails_saying(NotFound, "`count`", library.kernel("count"));
        if (device.capabilities()).contains(Capabilities::UNIFIED_FUNCTIONS) {
            fails_saying(NotFound, "`tally`", library.unified_function("tally"));
        }
        fails_saying(
            InvalidModule,
            "twice",
            Library::from_ptx(device, pieces::CALLER, &CompileOptions::new()),
        );
        Ok(())
    });
}

#[test]
fn a_kernel_or_variable_keeps_its_library_loaded() {
    on_gpu_with(NEEDS, |gpu| {
        let (library, stream) = (load(gpu)?, gpu.stream());
        let (kernel, total) = (
            library.kernel("tally")?.in_context(&stream)?,
            library.managed::<u32>(&stream, "total")?,
        );
        let module = library.module(&stream)?;
        fails(InUse, library.unload());
        tally(&stream, &kernel)?;
        drop(kernel);
        assert_eq!(stream.get(&total, 0)?, 101);
        drop(total);
        fails(Unsupported, module.into_raw());
        Ok(())
    });
}

#[test]
fn each_context_has_its_own_globals_and_shares_the_managed_ones() {
    simulated(Profile::full(), |gpu, _| {
        let (library, other) = (load(gpu)?, gpu.driver.device(1)?);
        let (kernel, carveout) = (
            library.kernel("tally")?,
            KernelAttribute::SHARED_MEMORY_CARVEOUT,
        );
        kernel.set_attribute(&other, carveout, 25)?;
        other
            .stream()?
            .fill(&mut library.global::<u32>(&other, "step")?, 10)?;
        for (device, preference) in [(&gpu.device, -1), (&other, 25)] {
            let (stream, own) = (device.stream()?, kernel.in_context(device)?);
            assert_eq!(own.attribute(carveout)?, preference);
            tally(&stream, &own)?;
            stream.synchronize()?;
        }
        let total = library.managed::<u32>(&other, "total")?;
        fails(InUse, library.managed::<u32>(&gpu.device, "total"));
        assert_eq!(other.stream()?.get(&total, 0)?, 111);
        Ok(())
    });
}
