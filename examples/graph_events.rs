//! Builds a graph that waits for one event and records another, and then gives it two others.

mod support;

use cudamem::memory::device;
use cudamem::memory::graph::{Graph, Loan, Parameters, Work};
use cudamem::{Capabilities, Driver, Event, Result};
use std::sync::Arc;

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::GRAPH_EVENTS) {
        return Ok(());
    }
    let (stream, producer, mut graph) = (gpu.stream()?, gpu.stream()?, Graph::new(&gpu)?);
    let event = || Event::new(&gpu).map(Arc::new);
    let (go, done, mut values) = (event()?, event()?, device::alloc::<u32>(&gpu, 1 << 16)?);
    let wait = graph.add(&[], Work::wait_event(&event()?))?;
    let fill = graph.add(&[wait], Work::fill(&mut values, 7)?)?;
    let record = graph.add(&[fill], Work::record_event(&event()?))?;

    let mut executable = graph.instantiate()?;
    executable.set(wait, Work::wait_event(&go))?;
    executable.set(record, Work::record_event(&done))?;
    go.record(&producer)?;
    executable.replay(&stream, [Loan::write(&mut values)])?;
    println!(
        "from one event to the other took {:?}",
        done.elapsed_since(&go)?
    );
    assert_eq!(stream.get(&values, 0)?, 7);

    // The graph is changed apart from its executable.
    graph.set(wait, Work::wait_event(&done))?;
    graph.set(record, Work::record_event(&go))?;
    let handle = |event: &Event| event.as_raw() as u64;
    assert!(
        matches!(graph.parameters(wait)?, Parameters::WaitEvent { event, .. } if event == handle(&done))
    );
    assert!(
        matches!(graph.parameters(record)?, Parameters::RecordEvent { event, .. } if event == handle(&go))
    );
    Ok(())
}
