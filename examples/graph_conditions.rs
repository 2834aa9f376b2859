//! Runs a loop on the device, as often as a counter there says, with one launch.

mod support;

use cudamem::launch::{Arg, Shape};
use cudamem::memory::device;
use cudamem::memory::graph::{Graph, Work};
use cudamem::{Capabilities, Driver, Result};
use support::{kernels::Kernels, tuning};

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::GRAPH_CONDITIONS) {
        return Ok(());
    }
    let (stream, kernels, count_down) = (
        gpu.stream()?,
        Kernels::load(&gpu)?,
        tuning::load(&gpu, "count_down")?,
    );
    let (mut graph, mut body) = (Graph::new(&gpu)?, Graph::new(&gpu)?);
    let (mut counter, condition) = (device::alloc::<u32>(&gpu, 1)?, graph.condition(0)?);

    let args = [Arg::value(100_u32)];
    // SAFETY: this is the kernel's parameter, and it touches only its module's global.
    let count = unsafe { Work::kernel(&kernels.count, Shape::new([1; 3], [1; 3]), &args) }?;
    body.add(&[], count)?;
    tuning::count_down(&mut body, &count_down, (&mut counter, 1), &condition)?;
    tuning::count_down(&mut graph, &count_down, (&mut counter, 0), &condition)?;
    graph.add(&[], Work::while_loop(&condition, &body)?)?;

    let (executable, mut total) = (
        graph.instantiate()?,
        kernels.module.global::<u32>("counters")?,
    );
    for rounds in [3, 0, 5] {
        stream.fill(&mut total, 0)?;
        stream.fill(&mut counter, rounds)?;
        // SAFETY: the memory is on the device, and no other thread has it.
        unsafe { executable.launch(&stream) }?;
        assert_eq!(stream.get(&total, 0)?, 100 * rounds);
        println!("the body ran {rounds} times");
    }
    Ok(())
}
