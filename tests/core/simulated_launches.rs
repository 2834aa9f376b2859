//! What the simulator says about a launch that it refuses.

use crate::support::{fails, fails_saying, simulated, simulated_unchecked};
use cudamem::ErrorKind::{InvalidArgument, NotFound};
use cudamem::launch::{Arg, Kernel, Module, Shape};
use cudamem::memory::graph::{Graph, Work};
use cudamem::sim::{FaultKind, Profile};
use cudamem::{Result, Stream};

const PTX: &str = ".version 7.0 .target sm_70
    .entry pair(.param .u32 a, .param .align 4 .b8 b[12]) { ret; }";

fn launch(stream: &Stream, kernel: &Kernel, shape: Shape, args: &[Arg<'_>]) -> Result<()> {
    // SAFETY: the kernel touches no memory, and the simulator refuses arguments that do not match.
    unsafe { stream.launch(kernel, shape, args) }
}

fn of_sizes(sizes: &[usize]) -> Vec<Arg<'static>> {
    Vec::from_iter(sizes.iter().map(|&size| Arg::bytes(&vec![0; size])))
}

#[test]
fn a_kernel_without_a_closure_is_named_with_the_cure() {
    let simulator = simulated_unchecked(Profile::default(), |gpu, simulator| {
        let kernel = Module::from_ptx(&gpu.device, PTX)?.kernel("pair")?;
        let (stream, shape, args) = (gpu.stream(), Shape::linear(1), of_sizes(&[4, 12]));
        let mut graph = Graph::new(&gpu.device)?;
        // SAFETY: as in `launch`.
        let work = unsafe { Work::kernel(&kernel, shape, &args) }?;
        for refused in [
            launch(&stream, &kernel, shape, &args),
            launch(&stream, &kernel, shape.cooperative(), &args),
            launch(&stream, &kernel, shape.dependent(), &args),
            (stream.capture(|stream| launch(stream, &kernel, shape, &args))).map(drop),
            graph.add(&[], work).map(drop),
        ] {
            let error = fails(NotFound, refused);
            assert_eq!(error.status(), Some(500));
            let message = error.to_string();
            assert!(
                message.contains("`pair` has no registered closure"),
                "{message}"
            );
            assert!(message.contains("Simulator::register_kernel(\"pair\""));
        }
        // The next failure has its own message.
        simulator.fail_call("cuLaunchKernel", 500);
        fails_saying(
            NotFound,
            "cuLaunchKernel failed",
            launch(&stream, &kernel, shape, &args),
        );
        simulator.register_kernel("pair", |_| {});
        launch(&stream, &kernel, shape, &args)?;
        stream.synchronize()
    });
    let kinds = Vec::from_iter(simulator.faults().iter().map(|fault| fault.kind()));
    assert_eq!(kinds, [FaultKind::UnknownKernel; 5]);
}

const MISMATCHES: [(&[usize], &str); 5] = [
    (
        &[],
        "number of arguments for the kernel `pair` is 0, but its PTX declares 2",
    ),
    (&[4], "is 1, but its PTX declares 2, of [4, 12] bytes"),
    (&[4, 12, 4], "is 3, but its PTX declares 2"),
    (
        &[8, 12],
        "index 0 for the kernel `pair` is 8 bytes, but its PTX declares 4",
    ),
    (
        &[4, 11],
        "index 1 for the kernel `pair` is 11 bytes, but its PTX declares 12",
    ),
];

#[test]
fn arguments_must_match_the_parameters_in_number_and_size() {
    simulated(Profile::default(), |gpu, simulator| {
        simulator.register_kernel("pair", |_| {});
        let kernel = Module::from_ptx(&gpu.device, PTX)?.kernel("pair")?;
        let (stream, shape) = (gpu.stream(), Shape::linear(1));
        for (sizes, words) in MISMATCHES {
            let refused = launch(&stream, &kernel, shape, &of_sizes(sizes));
            fails_saying(InvalidArgument, words, refused);
            let args = of_sizes(sizes);
            // SAFETY: as in `launch`.
            let refused = unsafe { Work::kernel(&kernel, shape, &args) };
            fails_saying(InvalidArgument, words, refused);
        }
        assert_eq!(simulator.call_count("cuLaunchKernel"), 0);
        launch(&stream, &kernel, shape, &of_sizes(&[4, 12]))?;
        stream.synchronize()
    });
}

#[test]
fn a_cubins_kernel_needs_only_the_arguments_that_loaded_ptx_declares() {
    simulated(Profile::default(), |gpu, simulator| {
        simulator.register_kernel("pair", |_| {});
        let (stream, shape) = (gpu.stream(), Shape::linear(1));
        let mut image = [0; 64];
        image[..4].copy_from_slice(b"\x7fELF");
        // SAFETY: the simulator reads only the signature.
        let load = || unsafe { Module::from_cubin(&gpu.device, &image) }?.kernel("pair");
        launch(&stream, &load()?, shape, &of_sizes(&[8]))?;
        let _declaring = Module::from_ptx(&gpu.device, PTX)?;
        let kernel = load()?;
        launch(&stream, &kernel, shape, &of_sizes(&[4, 12, 8]))?;
        let refused = launch(&stream, &kernel, shape, &of_sizes(&[4]));
        fails_saying(InvalidArgument, "number of arguments", refused);
        stream.synchronize()
    });
}
