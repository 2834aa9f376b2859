//! Prints a graph in the DOT language, and the numbers that name its parts. Pipe it to `dot -Tsvg`.

mod support;

use cudamem::memory::device;
use cudamem::memory::graph::{Graph, Work};
use cudamem::{Capabilities, Driver, Result};
use support::scratch::ScratchFile;

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::GRAPH_PICTURES) {
        return Ok(());
    }
    let (mut graph, file) = (Graph::new(&gpu)?, ScratchFile::new("graph.dot", ""));
    let (mut values, mut copy) = (
        device::alloc::<u32>(&gpu, 4)?,
        device::alloc::<u32>(&gpu, 4)?,
    );
    graph.add(&[], Work::fill(&mut values, 7)?)?;
    let last = graph.add(&[], Work::copy(&mut copy, &values)?)?;

    graph.write_dot(&file)?;
    let picture = std::fs::read_to_string(&file).expect("the driver wrote it");
    assert_eq!(picture.matches("->").count(), 1);
    println!("{picture}");

    if gpu.capabilities().contains(Capabilities::GRAPH_IDS) {
        let (of_graph, own) = graph.node_id(last)?;
        assert_eq!(of_graph, graph.id()?);
        println!(
            "// the copy is node {own} of graph {of_graph}, whose executable is {}",
            graph.instantiate()?.id()?
        );
    }
    Ok(())
}
