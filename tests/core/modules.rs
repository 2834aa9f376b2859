//! Compiling, linking, and loading from files.

use crate::support::scratch::ScratchFile;
use crate::support::{fails, fails_saying, kernels, on_gpu, on_gpu_with, pieces, skip};
use cudamem::ErrorKind::{InvalidArgument, InvalidModule, Io, Unsupported};
use cudamem::launch::{CompileOptions, Library, LinkInput, LoadCaching, Module, link};
use cudamem::{Capabilities, Device, Result};
use std::path::Path;

/// Loads a file in each of the ways there are, and looks `name` up.
fn load_in_each_way(device: &Device, path: &Path, name: &str) -> [Result<()>; 4] {
    let options = CompileOptions::new();
    // SAFETY: no test gives this a damaged binary.
    let modules = unsafe {
        [
            Module::from_ptx_file(device, path, &options),
            Module::from_file(device, path),
            Library::from_file(device, path, &options).and_then(|library| library.module(device)),
            link(device, &[LinkInput::file(path)], &options).and_then(|cubin| cubin.load(device)),
        ]
    };
    modules.map(|module| module?.kernel(name).map(drop))
}

#[test]
fn ptx_loads_as_editors_save_it() {
    on_gpu_with(Capabilities::LIBRARIES, |gpu| {
        let clean = kernels::PTX;
        let forms = [
            clean.to_owned(),
            format!("\u{feff}{clean}"),
            clean.replace('\n', "\r\n"),
            format!("\n\n{}", clean.trim_end()),
        ];
        for text in forms {
            let file = ScratchFile::new("a name with spaces, é.ptx", text);
            load_in_each_way(&gpu.device, file.as_ref(), "scale")
                .into_iter()
                .try_for_each(|it| it)?;
        }
        Ok(())
    });
}

#[test]
fn a_file_that_is_no_code_is_refused_by_name_and_cause() {
    on_gpu_with(Capabilities::LIBRARIES, |gpu| {
        let utf16 = Vec::from_iter(
            format!("\u{feff}{}", kernels::PTX)
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        );
        let cases = [
            (&utf16[..], "UTF-8"),
            (b"", "not PTX"),
            (b"__global__ void k() {}", "nvcc --ptx"),
            (b".version 7.0 {", ""),
        ];
        for (contents, words) in cases {
            let file = ScratchFile::new("bad.ptx", contents);
            for outcome in load_in_each_way(&gpu.device, file.as_ref(), "scale") {
                let message = fails(InvalidModule, outcome).to_string();
                assert!(
                    message.contains(words) && message.contains("bad.ptx"),
                    "{message}"
                );
            }
        }
        for path in [Path::new("no such.ptx"), &std::env::temp_dir()] {
            for outcome in load_in_each_way(&gpu.device, path, "scale") {
                fails_saying(Io, &path.to_string_lossy(), outcome);
            }
        }
        Ok(())
    });
}

#[test]
fn an_oversized_or_endless_file_is_refused() {
    on_gpu(|gpu| {
        let (large, options) = (
            ScratchFile::new("large.ptx", ".version"),
            CompileOptions::new(),
        );
        std::fs::File::options()
            .write(true)
            .open(&large)
            .unwrap()
            .set_len(1 << 30)
            .unwrap();
        fails_saying(
            InvalidModule,
            "256 MiB",
            Module::from_ptx_file(&gpu.device, &large, &options),
        );
        match cfg!(unix) {
            true => fails_saying(
                InvalidModule,
                "256 MiB",
                Module::from_ptx_file(&gpu.device, "/dev/zero", &options),
            ),
            false => skip("only Unix has an endless file"),
        }
        Ok(())
    });
}

#[test]
fn code_that_does_not_link_gives_the_log() {
    on_gpu(|gpu| {
        let (caller, helper) = (
            LinkInput::ptx("caller", pieces::CALLER),
            LinkInput::ptx("helper", pieces::HELPER),
        );
        let linked = |inputs: &[LinkInput<'_>]| link(&gpu.device, inputs, &CompileOptions::new());
        fails_saying(InvalidModule, "twice", linked(&[caller]));
        fails_saying(
            InvalidModule,
            "twice",
            Module::from_ptx(&gpu.device, pieces::CALLER),
        );
        fails_saying(
            InvalidModule,
            "ultiple definition",
            linked(&[caller, caller, helper]),
        );
        fails_saying(
            InvalidModule,
            "broken",
            linked(&[caller, LinkInput::ptx("broken", ".version 7.0 {")]),
        );
        // SAFETY: these bytes never reach the driver.
        fails_saying(
            InvalidModule,
            "junk",
            linked(&[unsafe { LinkInput::binary("junk", b"text") }]),
        );
        fails(InvalidArgument, linked(&[]));

        let cubin = linked(&[caller, helper])?;
        cubin.load(&gpu.device)?.kernel("double_first")?;
        let stored = ScratchFile::new("linked.cubin", cubin.as_bytes());
        fails_saying(
            InvalidModule,
            "from_file",
            Module::from_ptx_file(&gpu.device, &stored, &CompileOptions::new()),
        );
        Ok(())
    });
}

#[test]
fn each_option_is_taken_and_bad_ones_are_named() {
    on_gpu(|gpu| {
        let (new, load) = (CompileOptions::new, |options| {
            Module::from_ptx_with(&gpu.device, kernels::PTX, &options)
        });
        load(
            new()
                .optimization_level(0)
                .debug_info(true)
                .threads_per_block(512),
        )?;
        load(
            new()
                .load_caching(LoadCaching::L2)
                .line_info(true)
                .max_registers(24),
        )?;
        fails_saying(InvalidArgument, "0 to 4", load(new().optimization_level(5)));
        fails_saying(
            InvalidArgument,
            "not both",
            load(new().target((9, 0)).threads_per_block(1)),
        );
        let cubin = link(
            &gpu.device,
            &[LinkInput::ptx("kernels", kernels::PTX)],
            &new().verbose(true),
        )?;
        assert!(cubin.log().contains("scale"), "{}", cubin.log());
        Ok(())
    });
}

#[test]
fn a_module_lists_its_own_kernels_and_takes_no_other() {
    on_gpu_with(Capabilities::KERNEL_LISTS, |gpu| {
        let kernels = gpu.kernels.module.kernels()?;
        let mut names = kernels
            .iter()
            .map(|it| it.name())
            .collect::<Result<Vec<_>>>()?;
        names.sort();
        assert_eq!(names, ["count", "gate", "scale"]);
        let empty = Module::from_ptx(&gpu.device, pieces::HELPER)?;
        assert!(empty.kernels()?.is_empty());
        // SAFETY: the kernel is loaded.
        fails_saying(InvalidArgument, "another module", unsafe {
            empty.kernel_from_raw(kernels[0].as_raw())
        });
        Ok(())
    });
}

#[test]
fn older_drivers_refuse_libraries_and_lists() {
    crate::support::simulated(
        cudamem::sim::Profile::default().driver_version(11, 6),
        |gpu, _| {
            fails_saying(
                Unsupported,
                "12.0",
                Library::from_ptx(&gpu.device, kernels::PTX, &CompileOptions::new()),
            );
            fails_saying(Unsupported, "12.4", gpu.kernels.module.kernels());
            fails_saying(Unsupported, "12.3", gpu.kernels.scale.name());
            fails_saying(
                Unsupported,
                "11.7",
                cudamem::launch::is_loading_lazy(&gpu.driver),
            );
            Ok(())
        },
    );
}
