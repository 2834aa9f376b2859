//! Makes a captured graph one node of another, and swaps it for a second.

use cudamem::memory::device;
use cudamem::memory::graph::{Graph, Loan, Parameters, Work};
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    let (stream, mut graph) = (gpu.stream()?, Graph::new(&gpu)?);
    let (mut values, mut copy) = (
        device::alloc::<u32>(&gpu, 4)?,
        device::alloc::<u32>(&gpu, 4)?,
    );
    let ones = stream.capture(|stream| stream.fill(&mut values, 1))?;
    let twos = stream.capture(|stream| stream.fill(&mut values, 2))?;

    // The copy reads what the child writes, so it gets an edge from that.
    let child = graph.add(&[], Work::child(&ones)?)?;
    graph.add(&[], Work::copy(&mut copy, &values)?)?;
    assert!(matches!(
        graph.parameters(child)?,
        Parameters::Child { nodes: 1, .. }
    ));

    let mut executables = vec![(graph.instantiate()?, 1)];
    if gpu
        .capabilities()
        .contains(Capabilities::GRAPH_CHILD_UPDATE)
    {
        let mut updated = graph.instantiate()?;
        updated.set(child, Work::child(&twos)?)?;
        executables.push((updated, 2));
    }
    if gpu
        .capabilities()
        .contains(Capabilities::GRAPH_CHILD_REPLACEMENT)
    {
        graph.set(child, Work::child(&twos)?)?;
        executables.push((graph.instantiate()?, 2));
    }
    for (executable, value) in executables {
        executable.replay(&stream, [Loan::write(&mut values), Loan::write(&mut copy)])?;
        assert_eq!(stream.to_vec(&copy)?, [value; 4]);
        println!("the child wrote {value}");
    }
    Ok(())
}
