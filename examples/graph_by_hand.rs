//! Builds a graph that ends on the host, lists it, and gives its clone and its executable other endings.

use cudamem::memory::graph::{Graph, Loan, NodeKind, Work};
use cudamem::memory::{Buffer, Pinned, device, pinned};
use cudamem::{Capabilities, Driver, Result};
use std::sync::mpsc::{Sender, channel};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    let (stream, mut graph, (sender, reports)) = (gpu.stream()?, Graph::new(&gpu)?, channel());
    let (mut values, mut host) = (
        device::alloc::<u32>(&gpu, 4)?,
        pinned::alloc::<u32>(&gpu, 4)?,
    );
    let fill = graph.add(&[], Work::fill(&mut values, 3)?)?;
    graph.add(&[], Work::copy(&mut host, &values)?)?;
    let last = graph.add(&[], report(&host, &sender, "built")?)?;

    let kinds =
        (graph.nodes()?.into_iter().map(|node| graph.kind(node))).collect::<Result<Vec<_>>>()?;
    assert!(kinds.len() == 3 && kinds.contains(&NodeKind::Host));
    assert_eq!(graph.roots()?, [fill]);
    println!("the nodes are {kinds:?}");

    let mut clone = graph.try_clone()?;
    let cloned_last = clone.counterpart(last)?;
    assert_eq!(clone.parameters(cloned_last)?, graph.parameters(last)?);
    clone.set(cloned_last, report(&host, &sender, "cloned")?)?;

    let mut changed = graph.instantiate()?;
    changed.set(last, report(&host, &sender, "changed")?)?;
    if gpu.capabilities().contains(Capabilities::GRAPH_UPLOAD) {
        changed.upload(&stream)?;
    }

    for executable in [graph.instantiate()?, clone.instantiate()?, changed] {
        executable.replay(&stream, [Loan::write(&mut values), Loan::write(&mut host)])?;
    }
    stream.synchronize()?;
    let reports = Vec::from_iter(reports.try_iter());
    assert_eq!(reports, [("built", 12), ("cloned", 12), ("changed", 12)]);
    println!("the host heard {reports:?}");
    Ok(())
}

/// Work that sends the sum of `values`.
fn report<'a>(
    values: &'a Buffer<u32, Pinned>,
    to: &Sender<(&'static str, u32)>,
    name: &'static str,
) -> Result<Work<'a>> {
    let to = to.clone();
    Work::host_read(values, move |values| {
        _ = to.send((name, values.iter().sum()))
    })
}
