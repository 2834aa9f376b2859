//! Nodes that run closures, and those that record events or wait for them.

use crate::launch;
use crate::support::{Gate, fails, fails_saying, on_gpu, on_gpu_with, simulated};
use cudamem::ErrorKind::{InHostFunction, InvalidArgument};
use cudamem::memory::graph::{Graph, Loan, Work};
use cudamem::memory::{device, pinned};
use cudamem::{Capabilities, Event, sim::Profile};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

fn counting(count: &Arc<AtomicU32>) -> Work<'static> {
    let count = count.clone();
    Work::host(move || _ = count.fetch_add(1, SeqCst))
}

#[test]
fn a_slice_is_ordered_within_the_graph_and_with_other_streams() {
    on_gpu(|gpu| {
        let ([writer, runner], mut graph) = (gpu.streams(), Graph::new(&gpu.device)?);
        let (mut values, mut host) = (
            device::zeros::<u32>(&writer, 4)?,
            pinned::alloc::<u32>(&writer, 4)?,
        );
        graph.add(&[], Work::copy(&mut host, &values)?)?;
        graph.add(
            &[],
            Work::host_write(host.slice_mut(1..), |values| {
                values.iter_mut().for_each(|it| *it *= 2)
            })?,
        )?;
        graph.add(&[], Work::copy(&mut values, &host)?)?;
        let executable = graph.instantiate()?;
        fails_saying(
            InvalidArgument,
            "Loan::write",
            executable.replay(&runner, [Loan::write(&mut values), Loan::read(&host)]),
        );
        let gate = Gate::on(gpu, &writer)?;
        writer.fill(&mut values, 3)?;
        executable.replay(&runner, [Loan::write(&mut values), Loan::write(&mut host)])?;
        assert_eq!(gate.opening_during(|| host.read())?, [3, 6, 6, 6]);
        assert_eq!(writer.to_vec(&values)?, [3, 6, 6, 6]);
        Ok(())
    });
}

#[test]
fn the_node_keeps_its_memory_and_takes_an_empty_view() {
    on_gpu(|gpu| {
        let (stream, mut graph, (sender, seen)) =
            (gpu.stream(), Graph::new(&gpu.device)?, mpsc::channel());
        let (mut host, second) = (pinned::alloc::<u32>(&stream, 2)?, sender.clone());
        host.write()?.fill(9);
        let first = graph.add(
            &[],
            Work::host_read(&host, move |it| sender.send(it.to_vec()).unwrap())?,
        )?;
        graph.add(
            &[first],
            Work::host_read(host.slice(..0), move |it| second.send(it.to_vec()).unwrap())?,
        )?;
        // SAFETY: the view is refused.
        fails(
            InvalidArgument,
            Work::host_read(unsafe { host.view().untracked() }, |_| ()),
        );
        drop(host);
        graph.instantiate()?.replay(&stream, [])?;
        stream.synchronize()?;
        assert_eq!(Vec::from_iter(seen.try_iter()), [vec![9, 9], vec![]]);
        Ok(())
    });
}

#[test]
fn a_closure_lives_until_its_last_launch_is_over_and_no_longer() {
    on_gpu(|gpu| {
        let (stream, old, new) = (gpu.stream(), Arc::default(), Arc::default());
        let mut graph = Graph::new(&gpu.device)?;
        let node = graph.add(&[], counting(&old))?;
        let mut executable = graph.instantiate()?;
        drop(graph);
        let gate = Gate::on(gpu, &stream)?;
        launch(&executable, &stream)?;
        gate.opening_during(|| executable.set(node, counting(&new)))?;
        assert_eq!((old.load(SeqCst), Arc::strong_count(&old)), (1, 1));
        launch(&executable, &stream)?;
        drop(executable);
        assert_eq!((new.load(SeqCst), Arc::strong_count(&new)), (1, 1));
        Ok(())
    });
}

#[test]
fn a_parent_a_clone_and_a_capture_each_keep_the_closure() {
    on_gpu_with(Capabilities::CAPTURE_ACCESS, |gpu| {
        let (stream, count) = (gpu.stream(), Arc::default());
        let (mut graph, mut parent) = (Graph::new(&gpu.device)?, Graph::new(&gpu.device)?);
        graph.add(&[], counting(&count))?;
        parent.add(&[], Work::child(&graph)?)?;
        let inner = graph.instantiate()?;
        let keepers = [
            parent,
            graph.try_clone()?,
            stream.capture(|capture| launch(&inner, capture))?,
        ];
        drop((graph, inner));
        for keeper in keepers {
            assert_eq!(Arc::strong_count(&count), 2);
            keeper.instantiate()?.replay(&stream, [])?;
        }
        assert_eq!((count.load(SeqCst), Arc::strong_count(&count)), (3, 1));
        Ok(())
    });
}

#[test]
fn a_closure_cannot_use_the_gpu_and_its_panic_stops_nothing() {
    on_gpu(|gpu| {
        let (stream, inner, mut graph) = (gpu.stream(), gpu.stream(), Graph::new(&gpu.device)?);
        let (sender, seen) = mpsc::channel();
        graph.add(
            &[],
            Work::host(move || {
                sender
                    .send(inner.synchronize().unwrap_err().kind())
                    .unwrap();
                panic!("on purpose");
            }),
        )?;
        let executable = graph.instantiate()?;
        (0..2).try_for_each(|_| launch(&executable, &stream))?;
        stream.synchronize()?;
        assert_eq!(Vec::from_iter(seen.try_iter()), [InHostFunction; 2]);
        Ok(())
    });
}

#[test]
fn a_raw_executable_never_drops_its_closure() {
    let count = Arc::default();
    simulated(Profile::default(), |gpu, _| {
        let mut graph = Graph::new(&gpu.device)?;
        graph.add(&[], counting(&count)).map(drop)
    });
    assert_eq!(Arc::strong_count(&count), 1);
    crate::support::simulated_unchecked(Profile::default(), |gpu, _| {
        let mut graph = Graph::new(&gpu.device)?;
        graph.add(&[], counting(&count))?;
        graph.instantiate()?.into_raw();
        Ok(())
    });
    assert_eq!(Arc::strong_count(&count), 2);
}

#[test]
fn events_order_a_graph_with_streams_and_are_kept() {
    on_gpu_with(Capabilities::GRAPH_EVENTS, |gpu| {
        let ([before, runner], mut graph) = (gpu.streams(), Graph::new(&gpu.device)?);
        let (go, done) = (
            Arc::new(Event::new(&before)?),
            Arc::new(Event::new(&before)?),
        );
        let wait = graph.add(&[], Work::wait_event(&go))?;
        graph.add(&[wait], Work::record_event(&done))?;
        fails(InvalidArgument, graph.set(wait, Work::record_event(&go)));
        let (executable, gate) = (graph.instantiate()?, Gate::on(gpu, &before)?);
        go.record(&before)?;
        drop((go, graph));
        executable.replay(&runner, [])?;
        assert!((0..5).all(|_| !done.is_done().unwrap()));
        gate.opening_during(|| done.synchronize())
    });
}

#[test]
fn only_a_wait_takes_an_event_of_another_context() {
    simulated(Profile::full(), |gpu, _| {
        let (mut graph, event) = (
            Graph::new(&gpu.device)?,
            Arc::new(Event::new(&gpu.driver.device(1)?)?),
        );
        fails_saying(
            InvalidArgument,
            "another context",
            graph.add(&[], Work::record_event(&event)),
        );
        graph.add(&[], Work::wait_event(&event)).map(drop)
    });
}
