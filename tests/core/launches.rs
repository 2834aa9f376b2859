//! Tuning kernels, launches with options, and launches that cannot run.

use crate::support::{Gate, Gpu, fails, fails_saying, on_gpu, on_gpu_with, simulated, tuning};
use cudamem::ErrorKind::{InvalidArgument, Unsupported};
use cudamem::launch::{AccessWindow, Arg, Kernel, KernelAttribute, OccupancyFlags, Shape};
use cudamem::memory::graph::{Executable, Graph, Parameters, Work};
use cudamem::memory::{Buffer, device};
use cudamem::{Capabilities, Result, Stream, sim::Profile};

const HOPPER: Capabilities = Capabilities::CLUSTER_LAUNCH.union(Capabilities::DEPENDENT_LAUNCH);

/// For `meet` and `add_rank`.
fn launch(stream: &Stream, kernel: &Kernel, shape: Shape, values: &mut Buffer<u32>) -> Result<()> {
    // SAFETY: this is either kernel's parameter, with a value for each block that can run.
    unsafe { stream.launch(kernel, shape, &[Arg::write(values)]) }
}

fn with_work<R>(
    kernel: &Kernel,
    shape: Shape,
    values: &mut Buffer<u32>,
    place: impl FnOnce(Work<'_>) -> Result<R>,
) -> Result<R> {
    let args = [Arg::write(values)];
    // SAFETY: as in `launch`.
    place(unsafe { Work::kernel(kernel, shape, &args) }?)
}

fn run(executable: &Executable, stream: &Stream) -> Result<()> {
    // SAFETY: the memory is on the device, and no other thread has it.
    unsafe { executable.launch(stream) }
}

/// Each shape is refused with its words on a stream, in a capture and in a graph, all of which go on.
fn refuses(gpu: &Gpu, name: &str, cases: &[(Shape, &str)]) -> Result<()> {
    let (stream, kernel, mut graph) = (
        gpu.stream(),
        tuning::load(&gpu.device, name)?,
        Graph::new(&gpu.device)?,
    );
    let (mut values, capture) = (
        device::zeros::<u32>(&gpu.device, 64)?,
        stream.begin_capture()?,
    );
    for &(shape, words) in cases {
        fails_saying(InvalidArgument, words, kernel.check(shape));
        fails_saying(
            InvalidArgument,
            words,
            launch(&stream, &kernel, shape, &mut values),
        );
        fails_saying(
            InvalidArgument,
            words,
            launch(&capture, &kernel, shape, &mut values),
        );
        fails_saying(
            InvalidArgument,
            words,
            with_work(&kernel, shape, &mut values, |work| graph.add(&[], work)),
        );
    }
    assert_eq!(
        (graph.nodes()?, capture.finish()?.nodes()?),
        (vec![], vec![])
    );
    launch(&stream, &kernel, Shape::new([1; 3], [1; 3]), &mut values)?;
    assert_eq!(stream.get(&values, 0)?, u32::from(name == "meet"));
    Ok(())
}

#[test]
fn a_launch_beyond_a_limit_names_it_and_leaves_all_usable() {
    on_gpu(|gpu| {
        let one = |block| Shape::new([1; 3], block);
        refuses(
            gpu,
            "meet",
            &[
                (
                    one([1025, 1, 1]),
                    "a block of [1025, 1, 1] exceeds the device's [1024, 1024, 64]",
                ),
                (one([1, 1, 65]), "a block of [1, 1, 65]"),
                (one([64, 64, 1]), "4096 threads"),
                (one([u32::MAX; 3]), "a block of"),
                (Shape::new([1, 65536, 1], [1; 3]), "a grid of [1, 65536, 1]"),
                (one([1; 3]).with_shared_memory(49153), "allow_shared_memory"),
                (
                    Shape::new([1 << 20, 1, 1], [1024, 1, 1]).cooperative(),
                    "cannot be resident",
                ),
            ],
        )
    });
}

#[test]
fn a_bad_cluster_is_named() {
    on_gpu_with(HOPPER, |gpu| {
        let of = |cluster| Shape::new([64, 1, 1], [1; 3]).in_clusters(cluster);
        refuses(
            gpu,
            "add_rank",
            &[
                (of([3, 1, 1]), "does not divide"),
                (of([1, 2, 1]), "does not divide"),
                (of([0, 1, 1]), "does not divide"),
                (of([16, 1, 1]), "16 blocks exceeds 8"),
            ],
        )
    });
}

#[test]
fn attributes_move_the_limits() {
    on_gpu_with(HOPPER, |gpu| {
        let (stream, kernel) = (gpu.stream(), tuning::load(&gpu.device, "add_rank")?);
        let mut ranks = device::zeros::<u32>(&gpu.device, 16)?;
        kernel.allow_shared_memory(100 << 10)?;
        kernel.set_attribute(KernelAttribute::ALLOWS_LARGE_CLUSTERS, 1)?;
        let shape = Shape::new([16, 1, 1], [1; 3])
            .in_clusters([16, 1, 1])
            .with_shared_memory(100 << 10);
        launch(&stream, &kernel, shape, &mut ranks)?;
        assert_eq!(stream.to_vec(&ranks)?, Vec::from_iter(0..16));

        fails_saying(
            InvalidArgument,
            "can be set",
            kernel.set_attribute(KernelAttribute::REGISTERS, 1),
        );
        fails(InvalidArgument, kernel.allow_shared_memory(u32::MAX));
        assert_eq!(
            kernel.attribute(KernelAttribute::MAX_DYNAMIC_SHARED_MEMORY)?,
            100 << 10
        );
        Ok(())
    });
}

#[test]
fn occupancy_follows_threads_shared_memory_and_launch_bounds() {
    on_gpu(|gpu| {
        let (kernel, flags) = (
            tuning::load(&gpu.device, "add_table")?,
            OccupancyFlags::empty(),
        );
        assert_eq!(kernel.full_occupancy(0)?.1, 256);
        assert_eq!(kernel.full_occupancy_with(0, 128, flags)?.1, 128);
        let free = kernel.resident_blocks(256, 0, flags)?;
        assert!((1..free).contains(&kernel.resident_blocks(256, 48 << 10, flags)?));
        assert!(
            kernel.available_shared_memory(free, 256)? < kernel.available_shared_memory(1, 256)?
        );
        fails_saying(
            InvalidArgument,
            "0 threads",
            kernel.resident_blocks(0, 0, flags),
        );
        fails_saying(
            InvalidArgument,
            "0 blocks",
            kernel.available_shared_memory(0, 256),
        );
        Ok(())
    });
}

#[test]
fn launches_with_options_are_ordered_with_other_streams() {
    on_gpu_with(HOPPER | Capabilities::LAUNCH_ACCESS_WINDOW, |gpu| {
        let ([writer, user, reader], kernel) =
            (gpu.streams(), tuning::load(&gpu.device, "add_rank")?);
        let (mut ranks, plain) = (
            device::zeros::<u32>(&gpu.device, 2)?,
            Shape::new([2, 1, 1], [1; 3]),
        );
        let (pair, window) = (
            plain.in_clusters([2, 1, 1]),
            AccessWindow::persisting(&ranks),
        );
        for (shape, last) in [
            (plain.cooperative(), 10),
            (pair, 11),
            (pair.dependent(), 11),
            (pair.with_access_window(window), 11),
        ] {
            // The first launch of its kind may wait for the device.
            launch(&user, &kernel, shape, &mut ranks)?;
            let gate = Gate::on(gpu, &writer)?;
            writer.fill(&mut ranks, 10)?;
            launch(&user, &kernel, shape, &mut ranks)?;
            assert_eq!(gate.opening_during(|| reader.to_vec(&ranks))?, [10, last]);
        }
        Ok(())
    });
}

#[test]
fn nodes_keep_their_options_whether_captured_or_added() {
    on_gpu_with(HOPPER, |gpu| {
        let (stream, kernel, mut graph) = (
            gpu.stream(),
            tuning::load(&gpu.device, "add_rank")?,
            Graph::new(&gpu.device)?,
        );
        let (mut ranks, plain) = (
            device::zeros::<u32>(&gpu.device, 4)?,
            Shape::new([4, 1, 1], [1; 3]),
        );
        let shape = plain.in_clusters([4, 1, 1]);
        let windowed = shape.with_access_window(AccessWindow::persisting(&ranks));
        let node = with_work(&kernel, windowed, &mut ranks, |work| graph.add(&[], work))?;
        assert!(
            matches!(graph.parameters(node)?, Parameters::Kernel { shape, .. } if shape == windowed)
        );
        let mut executable = graph.instantiate()?;
        with_work(&kernel, windowed, &mut ranks, |work| {
            executable.set(node, work)
        })?;
        fails_saying(
            InvalidArgument,
            "window",
            with_work(&kernel, shape, &mut ranks, |work| {
                executable.set(node, work)
            }),
        );
        fails_saying(
            InvalidArgument,
            "clusters",
            with_work(&kernel, plain, &mut ranks, |work| graph.set(node, work)),
        );
        with_work(&kernel, shape, &mut ranks, |work| graph.set(node, work))?;

        let captured = stream.capture(|capture| {
            launch(capture, &kernel, shape, &mut ranks)?;
            launch(capture, &kernel, shape.dependent(), &mut ranks)
        })?;
        assert_eq!(captured.edges()?.len(), 1);
        for executable in [executable, graph.instantiate()?, captured.instantiate()?] {
            run(&executable, &stream)?;
        }
        assert_eq!(stream.to_vec(&ranks)?, [0, 4, 8, 12]);
        Ok(())
    });
}

#[test]
fn a_cooperative_node_runs_its_blocks_at_once() {
    on_gpu_with(Capabilities::COOPERATIVE_LAUNCH, |gpu| {
        let (stream, kernel, mut graph) = (
            gpu.stream(),
            tuning::load(&gpu.device, "meet")?,
            Graph::new(&gpu.device)?,
        );
        let (mut arrived, shape) = (
            device::zeros::<u32>(&gpu.device, 1)?,
            tuning::resident_grid(&kernel, 256)?,
        );
        with_work(&kernel, shape.cooperative(), &mut arrived, |work| {
            graph.add(&[], work)
        })?;
        run(&graph.instantiate()?, &stream)?;
        assert_eq!(stream.get(&arrived, 0)? as usize, shape.grid()[0]);
        Ok(())
    });
}

#[test]
fn a_node_that_cannot_get_its_options_is_taken_out_again() {
    simulated(Profile::default(), |gpu, simulator| {
        let (kernel, mut graph) = (tuning::load(&gpu.device, "meet")?, Graph::new(&gpu.device)?);
        let (mut arrived, shape) = (
            device::zeros::<u32>(&gpu.device, 1)?,
            Shape::linear(1).cooperative(),
        );
        let mut add = |graph: &mut Graph| {
            simulator.fail_call("cuGraphKernelNodeSetAttribute", 1);
            fails(
                InvalidArgument,
                with_work(&kernel, shape, &mut arrived, |work| graph.add(&[], work)),
            );
        };
        add(&mut graph);
        assert_eq!(graph.nodes()?, []);
        drop(graph.instantiate()?);
        simulator.fail_call("cuGraphDestroyNode", 1);
        add(&mut graph);
        fails_saying(InvalidArgument, "half made", graph.instantiate());
        Ok(())
    });
}

#[test]
fn an_older_driver_refuses_the_newer_options_by_name() {
    simulated(Profile::default().driver_version(11, 7), |gpu, _| {
        let (stream, kernel) = (gpu.stream(), tuning::load(&gpu.device, "meet")?);
        let (mut values, shape) = (device::zeros::<u32>(&gpu.device, 1)?, Shape::linear(1));
        let window = AccessWindow::persisting(&values);
        for shape in [
            shape.in_clusters([1; 3]),
            shape.dependent(),
            shape.with_access_window(window),
        ] {
            fails_saying(
                Unsupported,
                "11.8",
                launch(&stream, &kernel, shape, &mut values),
            );
        }
        launch(&stream, &kernel, shape.cooperative(), &mut values)?;
        stream.synchronize()
    });
}
