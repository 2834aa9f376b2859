//! Lets each launch of a graph allocate its result, and keeps the last one after the graph has gone.

mod support;

use cudamem::memory::graph::{Graph, InstantiateFlags, Loan, Work};
use cudamem::memory::pinned;
use cudamem::{Capabilities, Driver, Result};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::GRAPH_MEMORY) {
        return Ok(());
    }
    let (stream, mut graph) = (gpu.stream()?, Graph::new(&gpu)?);
    let mut input = pinned::alloc::<u32>(&gpu, 4)?;
    let mut output = graph.alloc::<u32>(&[], 4)?;
    graph.add(&[], Work::copy(&mut output, &input)?)?;

    let executable = graph.instantiate_with(InstantiateFlags::AUTO_FREE_ON_LAUNCH)?;
    if gpu.capabilities().contains(Capabilities::GRAPH_FLAGS) {
        assert_eq!(executable.flags()?, InstantiateFlags::AUTO_FREE_ON_LAUNCH);
    }
    // Each launch frees the result of the one before, which nobody took.
    for value in 1..=3 {
        input.write()?.fill(value);
        executable.replay(&stream, [Loan::read(&input)])?;
    }
    let result = executable.take(&output)?;
    drop((executable, graph));

    assert_eq!(stream.to_vec(&result)?, [3; 4]);
    println!("the last result is {:?}", stream.to_vec(&result)?);
    Ok(())
}
