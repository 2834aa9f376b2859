//! Graphs as nodes of others.

use crate::support::{Gate, fails, fails_saying, on_gpu, on_gpu_with, simulated};
use crate::{launch, sub_allocator};
use cudamem::ErrorKind::{InvalidArgument, Unsupported};
use cudamem::memory::device;
use cudamem::memory::graph::{Graph, Work};
use cudamem::{Capabilities, sim::Profile};

#[test]
fn children_are_ordered_by_their_memory_and_keep_it() {
    on_gpu(|gpu| {
        let [writer, runner] = gpu.streams();
        let [mut first, mut second, mut third] =
            [(); 3].map(|()| device::zeros::<u32>(&writer, 1).unwrap());
        let (mut middle, mut top) = (Graph::new(&runner)?, Graph::new(&runner)?);
        middle.add(
            &[],
            Work::child(&runner.capture(|it| it.copy(&mut second, &first))?)?,
        )?;
        let early = top.add(&[], Work::child(&middle)?)?;
        let late = top.add(
            &[],
            Work::child(&runner.capture(|it| it.copy(&mut third, &second))?)?,
        )?;
        // A child is a copy, so this changes nothing.
        middle.add(&[], Work::fill(&mut second, 99)?)?;
        assert_eq!(top.edges()?, [(early, late)]);
        drop((middle, second));

        let (executable, gate) = (top.instantiate()?, Gate::on(gpu, &writer)?);
        writer.fill(&mut first, 5)?;
        launch(&executable, &runner)?;
        assert_eq!(gate.opening_during(|| writer.get(&third, 0))?, 5);
        Ok(())
    });
}

#[test]
fn a_child_keeps_its_pool_and_its_kernels_keep_the_parent_from_a_safe_replay() {
    on_gpu(|gpu| {
        let (stream, allocator) = (gpu.stream(), sub_allocator(gpu)?);
        let (mut parent, mut result) = (Graph::new(&stream)?, device::zeros::<f32>(&stream, 4)?);
        let (child, born) = stream.capture_with(|capture| {
            let (mut ones, mut twos) = (
                allocator.alloc::<f32>(capture, 4)?,
                allocator.alloc::<f32>(capture, 4)?,
            );
            capture.fill(&mut ones, 1.0)?;
            gpu.kernels
                .scale(capture, &mut twos, &ones, 2.0)
                .map(|()| twos)
        })?;
        let first = parent.add(&[], Work::child(&child)?)?;
        let second = parent.add(&[], Work::copy(&mut result, &born)?)?;
        assert_eq!(parent.edges()?, [(first, second)]);
        drop((child, born));
        allocator.trim()?;
        let executable = parent.instantiate()?;
        fails(Unsupported, executable.replay(&stream, []));
        launch(&executable, &stream)?;
        assert_eq!(stream.to_vec(&result)?, [2.0; 4]);
        Ok(())
    });
}

#[test]
fn an_updated_child_swaps_the_memory_that_is_held_and_one_of_another_shape_is_refused() {
    on_gpu_with(Capabilities::GRAPH_CHILD_UPDATE, |gpu| {
        let (stream, mut parent) = (gpu.stream(), Graph::new(&gpu.device)?);
        let (mut old, mut new) = (
            device::zeros::<u32>(&stream, 1)?,
            device::zeros::<u32>(&stream, 1)?,
        );
        let node = parent.add(
            &[],
            Work::child(&stream.capture(|it| it.fill(&mut old, 1))?)?,
        )?;
        let mut executable = parent.instantiate()?;
        drop(parent);
        let longer =
            stream.capture(|it| it.fill(&mut new, 2).and_then(|()| it.fill(&mut new, 3)))?;
        fails(InvalidArgument, executable.set(node, Work::child(&longer)?));
        launch(&executable, &stream)?;
        executable.set(
            node,
            Work::child(&stream.capture(|it| it.fill(&mut new, 4))?)?,
        )?;
        assert!(!old.is_held());
        launch(&executable, &stream)?;
        assert_eq!((stream.get(&old, 0)?, stream.get(&new, 0)?), (1, 4));
        Ok(())
    });
}

#[test]
fn a_graph_can_have_a_copy_of_itself_but_no_graph_of_another_context() {
    simulated(Profile::full(), |gpu, _| {
        let (stream, mut value) = (gpu.stream(), device::zeros::<u32>(&gpu.device, 1)?);
        let mut graph = stream.capture(|it| it.fill(&mut value, 1))?;
        graph.add(&[], Work::child(&graph)?)?;
        let elsewhere = Graph::new(&gpu.driver.device(1)?)?;
        fails_saying(
            InvalidArgument,
            "another context",
            graph.add(&[], Work::child(&elsewhere)?),
        );
        launch(&graph.instantiate()?, &stream)?;
        assert_eq!((graph.nodes()?.len(), stream.get(&value, 0)?), (2, 1));
        Ok(())
    });
}
