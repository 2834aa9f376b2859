//! Memory that a graph allocates and frees.

use crate::{launch, scale, support::*};
use cudamem::memory::graph::{self, Graph, Parameters, Work};
use cudamem::memory::{device, pinned};
use cudamem::sim::Profile;
use cudamem::{Capabilities, ErrorKind};

const NEEDS: Capabilities = Capabilities::GRAPH_MEMORY;

#[test]
fn graph_memory_lives_from_its_allocation_to_its_free_in_every_launch() {
    on_gpu_with(NEEDS, |gpu| {
        let (streams, mut graph) = (gpu.streams::<2>(), Graph::new(&gpu.device)?);
        let mut host = pinned::from_slice(&gpu.device, &ramp(4))?;
        let (mut input, mut output) = (graph.alloc(&[], 4)?, graph.alloc(&[], 4)?);
        graph.add(&[], Work::copy(&mut input, &host)?)?;
        let kernel = scale(gpu, (&mut output, &input), 2.0, |work| graph.add(&[], work))?;
        let free = graph.free(&[], &input)?;
        graph.add(&[], Work::copy(&mut host, &output)?)?;
        graph.free(&[], &output)?;
        let (made, freed) = (graph.parameters(input.node())?, graph.parameters(free)?);
        assert!(
            matches!(made, Parameters::Allocation { address, size: 16, .. } if address == input.as_raw()),
            "{made:?}"
        );
        assert!(matches!(freed, Parameters::Free { address, .. } if address == input.as_raw()));
        let mut executable = graph.instantiate()?;
        drop(graph);
        streams
            .iter()
            .try_for_each(|stream| launch(&executable, stream))?;
        scale(gpu, (&mut output, &input), 10.0, |work| {
            executable.set(kernel, work)
        })?;
        drop((input, output));
        launch(&executable, &streams[0])?;
        drop(executable);
        assert_eq!(host.read()?, [40.0, 80.0, 120.0, 160.0]);
        Ok(())
    });
}

#[test]
fn graph_memory_is_refused_outside_its_life_and_its_graph() {
    on_gpu_with(NEEDS, |gpu| {
        let (stream, mut graph) = (gpu.stream(), Graph::new(&gpu.device)?);
        let mut plain = device::alloc::<u32>(&stream, 4)?;
        let early = graph.add(&[], Work::fill(&mut plain, 1)?)?;
        let mut owned = graph.alloc::<u32>(&[early], 4)?;
        fails(ErrorKind::Unreachable, stream.fill(&mut owned, 1));
        fails(ErrorKind::Unreachable, stream.to_vec(&owned));
        fails(ErrorKind::Unreachable, stream.copy_peer(&mut plain, &owned));
        fails(
            ErrorKind::Unreachable,
            stream.capture(|s| s.fill(&mut owned, 1)),
        );
        let invalid = ErrorKind::InvalidArgument;
        let mut other = Graph::new(&stream)?;
        fails(invalid, other.add(&[], Work::fill(&mut owned, 1)?));
        fails(invalid, other.free(&[], &owned));
        fails(invalid, graph.set(early, Work::fill(&mut owned, 1)?));
        let free = graph.free(&[], &owned)?;
        fails(invalid, graph.free(&[], &owned));
        fails(invalid, graph.add(&[], Work::fill(&mut owned, 1)?));
        let late = graph.add(&[free], Work::fill(&mut plain, 2)?)?;
        fails(invalid, graph.set(late, Work::fill(&mut owned, 1)?));
        let executable = graph.instantiate()?;
        fails(ErrorKind::InUse, graph.instantiate());
        drop(executable);
        launch(&graph.instantiate()?, &stream)?;
        assert_eq!(stream.to_vec(&plain)?, [2; 4]);
        Ok(())
    });
}

#[test]
fn an_executable_that_allocates_is_updated_only_from_its_own_graph() {
    on_gpu_with(NEEDS, |gpu| {
        let stream = gpu.stream();
        let mut host = pinned::alloc::<u32>(&stream, 4)?;
        let mut build = || {
            let mut graph = Graph::new(&stream)?;
            let mut owned = graph.alloc::<u32>(&[], 4)?;
            let fill = graph.add(&[], Work::fill(&mut owned, 1)?)?;
            graph.add(&[], Work::copy(&mut host, &owned)?)?;
            graph.free(&[], &owned).map(|_| (graph, fill, owned))
        };
        let (mut graph, fill, mut owned) = build()?;
        let mut executable = graph.instantiate()?;
        fails(ErrorKind::InvalidArgument, executable.update(&build()?.0));
        graph.set(fill, Work::fill(&mut owned, 2)?)?;
        executable.update(&graph)?;
        launch(&executable, &stream)?;
        assert_eq!(host.read()?, [2; 4]);
        Ok(())
    });
}

#[test]
fn sizes_are_checked_before_the_driver_sees_them() {
    simulated(Profile::default(), |gpu, simulator| {
        let mut graph = Graph::new(&gpu.device)?;
        fails(ErrorKind::Overflow, graph.alloc::<u64>(&[], usize::MAX / 4));
        let nothing = graph.alloc::<u64>(&[], 0)?;
        graph.free(&[], &nothing)?;
        assert_eq!(simulator.call_count("cuGraphAddMemAllocNode"), 0);
        fails(ErrorKind::OutOfMemory, graph.alloc::<u8>(&[], 1 << 40));
        launch(&graph.instantiate()?, &gpu.stream())
    });
}

#[test]
fn a_device_keeps_graph_memory_until_it_is_trimmed() {
    on_gpu_with(NEEDS, |gpu| {
        let (stream, mut graph) = (gpu.stream(), Graph::new(&gpu.device)?);
        let mut owned = graph.alloc::<u8>(&[], 4 * MIB)?;
        graph.add(&[], Work::fill(&mut owned, 1)?)?;
        graph.free(&[], &owned)?;
        let executable = graph.instantiate()?;
        for _ in 0..2 {
            launch(&executable, &stream)?;
            stream.synchronize()?;
            let kept = graph::statistics(&stream)?;
            assert!(
                kept.used() >= 4 * MIB && kept.reserved() >= kept.used(),
                "{kept:?}"
            );
            graph::trim(&stream)?;
            let trimmed = graph::statistics(&stream)?;
            assert_eq!((trimmed.used(), trimmed.reserved()), (0, 0));
            assert!(
                trimmed.peak_used() >= kept.used() && trimmed.peak_reserved() >= kept.reserved()
            );
            graph::reset_peaks(&stream)?;
            let reset = graph::statistics(&stream)?;
            assert_eq!((reset.peak_used(), reset.peak_reserved()), (0, 0));
        }
        Ok(())
    });
}
