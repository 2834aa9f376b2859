//! Adds and removes a graph's edges and nodes, and switches a node of its executable off.

use cudamem::memory::device;
use cudamem::memory::graph::{Graph, Loan, Work};
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    let (stream, mut graph) = (gpu.stream()?, Graph::new(&gpu)?);
    let mut values = device::zeros::<u32>(&gpu, 3)?;
    let first = graph.add(&[], Work::fill(values.slice_mut(0..1), 1)?)?;
    let second = graph.add(&[first], Work::fill(values.slice_mut(1..2), 2)?)?;
    let third = graph.add(&[], Work::fill(values.slice_mut(2..3), 3)?)?;

    graph.add_edge(third, first)?;
    println!(
        "{}",
        graph
            .add_edge(second, third)
            .expect_err("that closes a cycle")
    );
    assert_eq!(graph.dependencies(first)?, [third]);
    graph.remove(first)?;
    assert_eq!(graph.dependents(third)?, [second]);
    graph.remove_edge(third, second)?;
    assert_eq!(graph.edges()?, []);

    let (mut executable, mut expected) = (graph.instantiate()?, [0, 2, 3]);
    if gpu
        .capabilities()
        .contains(Capabilities::GRAPH_NODE_ENABLING)
    {
        executable.set_enabled(third, false)?;
        assert!(!executable.is_enabled(third)?);
        expected[2] = 0;
    }
    executable.replay(&stream, [Loan::write(&mut values)])?;
    assert_eq!(stream.to_vec(&values)?, expected);
    println!("what is left of the graph writes {expected:?}");
    Ok(())
}
