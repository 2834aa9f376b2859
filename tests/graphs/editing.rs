//! Edges, removal, clones, disabled nodes and pictures.

use crate::launch;
use crate::support::scratch::ScratchFile;
use crate::support::{Gate, fails, fails_saying, on_gpu, on_gpu_with, simulated};
use cudamem::ErrorKind::{Discarded, InUse, InvalidArgument, Io};
use cudamem::memory::graph::{Graph, Node, NodeKind, Work};
use cudamem::memory::{Location, device, managed};
use cudamem::{Capabilities, sim::Profile};

fn empties<const N: usize>(graph: &mut Graph) -> [Node; N] {
    [(); N].map(|()| graph.add(&[], Work::empty()).unwrap())
}

#[test]
fn a_cycle_and_a_foreign_node_are_refused_and_change_nothing() {
    on_gpu(|gpu| {
        let (mut graph, mut other) = (Graph::new(&gpu.device)?, Graph::new(&gpu.device)?);
        let ([a, b, c], [foreign]) = (empties(&mut graph), empties(&mut other));
        for (from, to) in [(c, b), (b, a), (b, a)] {
            graph.add_edge(from, to)?;
        }
        for (from, to) in [(a, a), (a, b), (a, c)] {
            fails_saying(InvalidArgument, "cycle", graph.add_edge(from, to));
        }
        fails_saying(InvalidArgument, "no such edge", graph.remove_edge(c, a));
        let attempts = [
            graph.add_edge(a, foreign),
            graph.add_edge(foreign, a),
            graph.remove_edge(foreign, a),
            graph.remove(foreign),
            graph.dependencies(foreign).map(drop),
            graph.dependents(foreign).map(drop),
            graph.kind(foreign).map(drop),
        ];
        attempts
            .into_iter()
            .for_each(|it| fails_saying(InvalidArgument, "another graph", it));
        assert_eq!((graph.edges()?.len(), graph.roots()?), (2, vec![c]));
        launch(&graph.instantiate()?, &gpu.stream())
    });
}

#[test]
fn an_edge_that_keeps_two_nodes_from_racing_stays() {
    on_gpu(|gpu| {
        let (stream, mut graph) = (gpu.stream(), Graph::new(&gpu.device)?);
        let (mut first, mut second) = (
            device::zeros::<u32>(&stream, 1)?,
            device::zeros::<u32>(&stream, 1)?,
        );
        let fill = graph.add(&[], Work::fill(&mut first, 7)?)?;
        let between = graph.add(&[fill], Work::empty())?;
        let copy = graph.add(&[between], Work::copy(&mut second, &first)?)?;
        fails_saying(InvalidArgument, "race", graph.remove_edge(fill, between));
        fails_saying(InvalidArgument, "race", graph.remove_edge(between, copy));
        fails_saying(InvalidArgument, "cycle", graph.add_edge(copy, fill));

        let mut bridged = graph.try_clone()?;
        bridged.remove(bridged.counterpart(between)?)?;
        assert_eq!(
            bridged.edges()?,
            [(bridged.counterpart(fill)?, bridged.counterpart(copy)?)]
        );
        fails_saying(InvalidArgument, "removed", bridged.counterpart(between));

        graph.add_edge(fill, copy)?;
        graph.remove_edge(fill, between)?;
        for graph in [graph, bridged] {
            stream.fill(&mut first, 0)?;
            launch(&graph.instantiate()?, &stream)?;
            assert_eq!(stream.get(&second, 0)?, 7);
        }
        Ok(())
    });
}

#[test]
fn new_work_cannot_conflict_against_the_order_of_adding() {
    on_gpu(|gpu| {
        let (mut graph, mut values) = (
            Graph::new(&gpu.device)?,
            device::zeros::<u32>(&gpu.device, 2)?,
        );
        let first = graph.add(&[], Work::fill(values.slice_mut(..1), 1)?)?;
        let second = graph.add(&[], Work::fill(values.slice_mut(1..), 2)?)?;
        graph.add_edge(second, first)?;
        fails_saying(
            InvalidArgument,
            "race",
            graph.set(first, Work::fill(&mut values, 3)?),
        );
        fails_saying(
            InvalidArgument,
            "race",
            graph.set(second, Work::fill(&mut values, 3)?),
        );
        Ok(())
    });
}

#[test]
fn removing_a_node_lets_go_of_its_memory_once_no_executable_lives() {
    on_gpu(|gpu| {
        let (mut graph, mut values) = (
            Graph::new(&gpu.device)?,
            device::alloc::<u32>(&gpu.device, 1)?,
        );
        let node = graph.add(&[], Work::fill(&mut values, 1)?)?;
        let executable = graph.instantiate()?;
        fails(InUse, graph.remove(node));
        drop(executable);
        graph.remove(node)?;
        assert!(!values.is_held());
        // The driver may give the next node the same handle.
        let [next] = empties(&mut graph);
        assert_eq!(graph.nodes()?, [next]);
        fails_saying(InvalidArgument, "removed", graph.remove(node));
        fails_saying(
            InvalidArgument,
            "removed",
            graph.add(&[node], Work::empty()),
        );
        Ok(())
    });
}

#[test]
fn added_nodes_follow_the_captured_ones_whatever_is_removed() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let (mut first, mut second) = (
            device::zeros::<u32>(&stream, 1)?,
            device::zeros::<u32>(&stream, 1)?,
        );
        for removes_node in [false, true] {
            let mut graph = stream.capture(|capture| capture.fill(&mut first, 7))?;
            let (captured, [between]) = (graph.nodes()?[0], empties(&mut graph));
            let copy = graph.add(&[between, captured], Work::copy(&mut second, &first)?)?;
            match removes_node {
                true => graph.remove(between)?,
                false => graph.remove_edge(between, copy)?,
            }
            assert_eq!(
                (graph.dependencies(copy)?, graph.kind(captured)?),
                (vec![captured], NodeKind::Fill)
            );
            fails_saying(InvalidArgument, "captured", graph.remove(captured));
            fails_saying(
                InvalidArgument,
                "captured",
                graph.remove_edge(captured, copy),
            );
            fails_saying(
                InvalidArgument,
                "captured",
                graph.set(captured, Work::fill(&mut first, 1)?),
            );
        }
        Ok(())
    });
}

#[test]
fn a_clone_keeps_and_orders_the_memory_after_its_original_has_gone() {
    on_gpu(|gpu| {
        let [writer, runner] = gpu.streams();
        let (mut input, mut output) = (
            device::zeros::<u32>(&writer, 1)?,
            device::zeros::<u32>(&writer, 1)?,
        );
        let original = runner.capture(|capture| capture.copy(&mut output, &input))?;
        let (node, clone) = (original.nodes()?[0], original.try_clone()?);
        drop(original);
        assert_eq!(clone.nodes()?, [clone.counterpart(node)?]);
        assert!(input.is_held());
        let (executable, gate) = (clone.instantiate()?, Gate::on(gpu, &writer)?);
        writer.fill(&mut input, 5)?;
        drop(input);
        launch(&executable, &runner)?;
        assert_eq!(gate.opening_during(|| runner.get(&output, 0))?, 5);
        Ok(())
    });
}

#[test]
fn a_graph_that_allocates_neither_shrinks_nor_is_copied() {
    on_gpu_with(Capabilities::GRAPH_MEMORY, |gpu| {
        let mut graph = Graph::new(&gpu.device)?;
        let ([a, b], _memory) = (empties(&mut graph), graph.alloc::<u8>(&[], 1)?);
        graph.add_edge(a, b)?;
        for attempt in [
            graph.remove(a),
            graph.remove_edge(a, b),
            graph.try_clone().map(drop),
            Work::child(&graph).map(drop),
        ] {
            fails_saying(InvalidArgument, "allocation nodes", attempt);
        }
        Ok(())
    });
}

#[test]
fn a_captured_node_can_be_disabled_and_enabled_again() {
    on_gpu_with(Capabilities::GRAPH_NODE_ENABLING, |gpu| {
        let (stream, mut value) = (gpu.stream(), device::zeros::<u32>(&gpu.device, 1)?);
        let mut graph = stream.capture(|capture| capture.fill(&mut value, 7))?;
        let (fill, [empty]) = (graph.nodes()?[0], empties(&mut graph));
        let mut executable = graph.instantiate()?;
        fails_saying(
            InvalidArgument,
            "only kernels",
            executable.set_enabled(empty, false),
        );
        let [late] = empties(&mut graph);
        fails_saying(
            InvalidArgument,
            "after instantiation",
            executable.is_enabled(late),
        );
        drop(graph);
        for (is_enabled, expected) in [(false, 0), (true, 7)] {
            executable.set_enabled(fill, is_enabled)?;
            launch(&executable, &stream)?;
            assert_eq!(
                (executable.is_enabled(fill)?, stream.get(&value, 0)?),
                (is_enabled, expected)
            );
        }
        Ok(())
    });
}

#[test]
fn work_that_may_not_run_gives_discarded_bytes_no_value() {
    simulated(Profile::default(), |gpu, _| {
        let (stream, mut pages) = (
            gpu.stream(),
            managed::alloc::<u8>(&gpu.device, 1 << 17, Default::default())?,
        );
        let (mut graph, mut parent) = (Graph::new(&gpu.device)?, Graph::new(&gpu.device)?);
        let (fill, never) = (
            graph.add(&[], Work::fill(&mut pages, 1)?)?,
            parent.condition(0)?,
        );
        parent.add(&[], Work::if_then(&never, &graph)?)?;
        let mut skipping = graph.instantiate()?;
        skipping.set_enabled(fill, false)?;
        managed::discard_and_prefetch(&mut pages, Location::Host, &stream)?;
        fails(Discarded, launch(&skipping, &stream));
        fails(Discarded, launch(&parent.instantiate()?, &stream));
        launch(&graph.instantiate()?, &stream)?;
        assert_eq!(pages.read()?[0], 1);
        Ok(())
    });
}

#[test]
fn a_picture_replaces_its_file_and_a_missing_folder_is_named() {
    on_gpu_with(Capabilities::GRAPH_PICTURES, |gpu| {
        let (file, stream) = (ScratchFile::new("graph.dot", "old"), gpu.stream());
        let graph = stream.capture(|capture| gpu.kernels.count(capture, 1))?;
        for write in [
            |graph: &Graph, file| graph.write_dot(file),
            |graph: &Graph, file| graph.write_detailed_dot(file),
        ] {
            write(&graph, &file)?;
            let picture = std::fs::read_to_string(&file).unwrap();
            assert!(
                picture.starts_with("digraph") && picture.contains("count"),
                "{picture}"
            );
        }
        fails_saying(Io, "no such", graph.write_dot("no such/graph.dot"));
        Ok(())
    });
}

/// The simulator gives each branch a stream, so an edge that is missing shows as a race.
#[test]
fn random_edits_never_change_the_result_or_cause_a_race() {
    simulated(Profile::default(), |gpu, _| {
        let (stream, mut values, mut seed) =
            (gpu.stream(), device::alloc::<u32>(&gpu.device, 6)?, 1_u64);
        let mut below = |bound: usize| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            (seed >> 33) as usize % bound
        };
        for _ in 0..300 {
            let mut graph =
                stream.capture(|capture| capture.upload(&mut values, &[0, 1, 2, 3, 4, 5]))?;
            let mut copies: Vec<(Node, usize, usize)> = Vec::new();
            for _ in 0..40 {
                let (a, b) = (below(copies.len().max(1)), below(copies.len().max(1)));
                let (to, from) = (below(6), 1 + below(5));
                let from = (to + from) % 6;
                let mut cells = values.view_mut().blocks([to..to + 1, from..from + 1])?;
                let (source, target) = (cells.pop().unwrap(), cells.pop().unwrap());
                let work = Work::copy(target, cudamem::memory::View::from(source))?;
                match below(if copies.is_empty() { 1 } else { 8 }) {
                    0..=1 => copies.push((graph.add(&[], work)?, to, from)),
                    2 => _ = graph.add_edge(copies[a].0, copies[b].0),
                    3..=5 => _ = graph.remove_edge(copies[a].0, copies[b].0),
                    6 => {
                        _ = graph
                            .set(copies[a].0, work)
                            .map(|()| copies[a] = (copies[a].0, to, from))
                    }
                    _ => graph.remove(copies.remove(a).0)?,
                }
            }
            let mut expected = [0, 1, 2, 3, 4, 5];
            copies
                .iter()
                .for_each(|&(_, to, from)| expected[to] = expected[from]);
            launch(&graph.try_clone()?.instantiate()?, &stream)?;
            assert_eq!(stream.to_vec(&values)?, expected);
        }
        Ok(())
    });
}
