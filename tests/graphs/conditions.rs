//! Conditional nodes.

use crate::launch;
use crate::support::{fails, fails_saying, on_gpu_with, simulated, tuning};
use cudamem::ErrorKind::{Capture, InUse, InvalidArgument, Unsupported};
use cudamem::memory::device;
use cudamem::memory::graph::{Graph, NodeKind, Work};
use cudamem::{Capabilities, sim::Profile};

#[test]
fn each_kind_of_branch_runs_the_body_that_a_kernel_chooses() {
    on_gpu_with(Capabilities::GRAPH_BRANCHES, |gpu| {
        let (stream, set) = (gpu.stream(), tuning::load(&gpu.device, "count_down")?);
        let (mut choice, mut result) = (
            device::alloc::<u32>(&stream, 1)?,
            device::alloc::<u32>(&stream, 1)?,
        );
        let [a, b, c] =
            [10, 20, 30].map(|value| stream.capture(|it| it.fill(&mut result, value)).unwrap());
        for (kind, expected) in [[0, 10, 10, 10], [20, 10, 10, 10], [10, 20, 30, 0]]
            .into_iter()
            .enumerate()
        {
            let mut graph = Graph::new(&stream)?;
            let condition = graph.condition(1)?;
            let setter = tuning::count_down(&mut graph, &set, (&mut choice, 0), &condition)?;
            let work = match kind {
                0 => Work::if_then(&condition, &a),
                1 => Work::if_else(&condition, &a, &b),
                _ => Work::switch(&condition, &[&a, &b, &c]),
            };
            let node = graph.add(&[], work?)?;
            assert_eq!(
                (graph.edges()?, graph.kind(node)?),
                (vec![(setter, node)], NodeKind::Conditional)
            );
            let executable = graph.instantiate()?;
            drop((graph, condition));
            for (value, expected) in (0..).zip(expected) {
                stream.fill(&mut result, 0)?;
                stream.fill(&mut choice, value)?;
                launch(&executable, &stream)?;
                assert_eq!(stream.get(&result, 0)?, expected);
            }
        }
        Ok(())
    });
}

#[test]
fn each_launch_starts_a_loop_from_the_initial_value() {
    on_gpu_with(Capabilities::GRAPH_CONDITIONS, |gpu| {
        let ([runner, other], count_down) =
            (gpu.streams(), tuning::load(&gpu.device, "count_down")?);
        let (mut graph, mut counter) = (Graph::new(&runner)?, device::alloc::<u32>(&runner, 1)?);
        let (condition, mut body) = (
            graph.condition(1)?,
            runner.capture(|it| gpu.kernels.count(it, 1))?,
        );
        tuning::count_down(&mut body, &count_down, (&mut counter, 1), &condition)?;
        graph.add(&[], Work::while_loop(&condition, &body)?)?;
        let executable = graph.instantiate()?;
        drop(body);
        for rounds in [4, 100] {
            other.fill(&mut counter, rounds)?;
            launch(&executable, &runner)?;
        }
        assert_eq!(
            other.get(&gpu.kernels.module.global::<u32>("counters")?, 0)?,
            10 + 104
        );
        Ok(())
    });
}

#[test]
fn misuse_of_a_condition_is_named_and_leaves_the_graph_usable() {
    on_gpu_with(Capabilities::GRAPH_BRANCHES, |gpu| {
        let (stream, mut value) = (gpu.stream(), device::zeros::<u32>(&gpu.device, 1)?);
        let [mut graph, mut other, mut on_host] = [(); 3].map(|()| Graph::new(&stream).unwrap());
        let (condition, foreign) = (graph.condition(1)?, other.condition(1)?);
        let body = stream.capture(|it| it.fill(&mut value, 1))?;
        on_host.add(&[], Work::host(|| ()))?;
        fails_saying(InvalidArgument, "no node tests", graph.instantiate());
        fails_saying(
            InvalidArgument,
            "another graph",
            graph.add(&[], Work::if_then(&foreign, &body)?),
        );
        fails_saying(
            InvalidArgument,
            "host functions",
            graph.add(&[], Work::if_then(&condition, &on_host)?),
        );
        fails_saying(
            InvalidArgument,
            "with conditions",
            Work::if_then(&condition, &other),
        );
        fails_saying(InvalidArgument, "one case", Work::switch(&condition, &[]));

        let node = graph.add(&[], Work::if_then(&condition, &body)?)?;
        fails_saying(
            InvalidArgument,
            "one node",
            graph.add(&[], Work::if_then(&condition, &body)?),
        );
        fails(
            InvalidArgument,
            graph.set(node, Work::if_then(&condition, &body)?),
        );
        fails(InvalidArgument, graph.remove(node));
        fails(InvalidArgument, graph.try_clone());
        let executable = graph.instantiate()?;
        fails(InUse, graph.instantiate());
        fails(Capture, stream.capture(|it| launch(&executable, it)));
        launch(&executable, &stream)?;
        assert_eq!(stream.get(&value, 0)?, 1);
        Ok(())
    });
}

#[test]
fn an_else_needs_a_newer_driver_than_an_if() {
    simulated(Profile::default().driver_version(12, 3), |gpu, _| {
        let (mut graph, body) = (Graph::new(&gpu.device)?, Graph::new(&gpu.device)?);
        let condition = graph.condition(0)?;
        fails_saying(Unsupported, "12.8", Work::if_else(&condition, &body, &body));
        graph.add(&[], Work::if_then(&condition, &body)?).map(drop)
    });
}
