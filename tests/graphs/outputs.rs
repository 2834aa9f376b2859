//! Allocations that outlive their launch, and instantiation flags.

use crate::launch;
use crate::support::{Gate, Gpu, fails, fails_saying, on_gpu_with, simulated};
use cudamem::ErrorKind::{Capture, InUse, InvalidArgument, Other, Unsupported};
use cudamem::memory::graph::{Graph, GraphBuffer, InstantiateFlags, Work};
use cudamem::memory::{Buffer, device};
use cudamem::{Capabilities, Result, sim::Profile};

/// A graph whose one output is a copy of its input.
fn copying(gpu: &Gpu) -> Result<(Graph, Buffer<u32>, GraphBuffer<u32>)> {
    let (mut graph, input) = (
        Graph::new(&gpu.device)?,
        device::from_slice(&gpu.device, &[1; 4])?,
    );
    let mut output = graph.alloc(&[], 4)?;
    graph.add(&[], Work::copy(&mut output, &input)?)?;
    Ok((graph, input, output))
}

#[test]
fn the_next_launch_follows_the_last_buffers_use_and_free() {
    on_gpu_with(Capabilities::GRAPH_MEMORY, |gpu| {
        let ([runner, reader], (graph, mut input, output)) = (gpu.streams(), copying(gpu)?);
        let (executable, mut seen) = (graph.instantiate()?, device::alloc::<u32>(&reader, 4)?);
        launch(&executable, &runner)?;
        let first = executable.take(&output)?;
        let gate = Gate::on(gpu, &reader)?;
        reader.copy(&mut seen, &first)?;
        fails(InUse, launch(&executable, &runner));
        drop(first);
        runner.fill(&mut input, 2)?;
        gate.opening_during(|| launch(&executable, &runner).and_then(|()| runner.synchronize()))?;
        assert_eq!(
            runner.to_vec(&executable.take(&output)?.try_clone(&runner)?)?,
            [2; 4]
        );
        assert_eq!(reader.to_vec(&seen)?, [1; 4]);
        Ok(())
    });
}

#[test]
fn an_untaken_buffer_blocks_the_next_launch_unless_that_frees_it() {
    on_gpu_with(Capabilities::GRAPH_MEMORY, |gpu| {
        let (stream, (mut graph, _input, output)) = (gpu.stream(), copying(gpu)?);
        let other = graph.alloc::<u8>(&[], 1)?;
        let executable = graph.instantiate()?;
        fails_saying(InvalidArgument, "no launch", executable.take(&output));
        launch(&executable, &stream)?;
        fails_saying(InUse, "AUTO_FREE_ON_LAUNCH", launch(&executable, &stream));
        drop(executable);

        let executable = graph.instantiate_with(InstantiateFlags::AUTO_FREE_ON_LAUNCH)?;
        (0..3).try_for_each(|_| launch(&executable, &stream))?;
        let taken = executable.take(&other)?;
        fails(InUse, launch(&executable, &stream));
        assert_eq!(stream.to_vec(&executable.take(&output)?)?, [1; 4]);
        drop(executable);

        // The buffer has the address, whichever executable launches.
        let executable = graph.instantiate()?;
        fails(InUse, launch(&executable, &stream));
        drop(taken);
        launch(&executable, &stream)?;
        fails(Capture, stream.capture(|it| launch(&executable, it)));
        fails_saying(InvalidArgument, "for good", graph.free(&[], &output));
        Ok(())
    });
}

#[test]
fn only_memory_that_the_graph_keeps_can_be_taken() {
    on_gpu_with(Capabilities::GRAPH_MEMORY, |gpu| {
        let ((mut graph, _input, freed), (_, _, foreign)) = (copying(gpu)?, copying(gpu)?);
        graph.free(&[], &freed)?;
        let (empty, executable) = (graph.alloc::<u32>(&[], 0)?, graph.instantiate()?);
        launch(&executable, &gpu.stream())?;
        fails_saying(
            InvalidArgument,
            "frees this memory",
            executable.take(&freed),
        );
        fails_saying(InvalidArgument, "another graph", executable.take(&foreign));
        assert!(executable.take(&empty)?.is_empty());
        Ok(())
    });
}

#[test]
fn a_failed_launch_can_be_tried_again() {
    simulated(Profile::default(), |gpu, simulator| {
        let (stream, (graph, _input, output)) = (gpu.stream(), copying(gpu)?);
        let executable = graph.instantiate()?;
        simulator.fail_call("cuGraphLaunch", 999);
        fails(Other, launch(&executable, &stream));
        fails(InvalidArgument, executable.take(&output));
        launch(&executable, &stream)?;
        assert_eq!(stream.to_vec(&executable.take(&output)?)?, [1; 4]);
        Ok(())
    });
}

#[test]
fn each_flag_is_reported_or_is_refused_by_an_older_driver() {
    let flags = [
        InstantiateFlags::DEVICE_LAUNCH,
        InstantiateFlags::NODE_PRIORITIES,
    ];
    on_gpu_with(Capabilities::GRAPH_FLAGS, |gpu| {
        let stream = gpu.stream();
        let graph = stream.capture(|it| gpu.kernels.count(it, 1))?;
        for flag in flags {
            let executable = graph.instantiate_with(flag)?;
            assert_eq!(executable.flags()?, flag);
            launch(&executable, &stream)?;
        }
        assert_eq!(
            stream.get(&gpu.kernels.module.global::<u32>("counters")?, 0)?,
            12
        );
        Ok(())
    });
    simulated(Profile::default().driver_version(11, 3), |gpu, _| {
        for flag in InstantiateFlags::all() {
            fails(Unsupported, Graph::new(&gpu.device)?.instantiate_with(flag));
        }
        Ok(())
    });
}
