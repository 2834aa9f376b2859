//! Launches blocks in clusters, and lets a second launch begin before the first has ended.

mod support;

use cudamem::launch::{Arg, Shape};
use cudamem::memory::device;
use cudamem::{Capabilities, Driver, Result};
use support::tuning;

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(
        &gpu,
        Capabilities::CLUSTER_LAUNCH | Capabilities::DEPENDENT_LAUNCH,
    ) {
        return Ok(());
    }
    let (stream, kernel) = (gpu.stream()?, tuning::load(&gpu, "add_rank")?);
    let (mut ranks, shape) = (
        device::zeros::<u32>(&gpu, 8)?,
        Shape::new([8, 1, 1], [1; 3]),
    );
    // SAFETY: this is the kernel's parameter, with a value for each block, and it begins with `griddepcontrol.wait`.
    unsafe {
        stream.launch(
            &kernel,
            shape.in_clusters([4, 1, 1]),
            &[Arg::write(&mut ranks)],
        )?;
        stream.launch(
            &kernel,
            shape.in_clusters([2, 1, 1]).dependent(),
            &[Arg::write(&mut ranks)],
        )?;
    }
    let ranks = stream.to_vec(&ranks)?;
    assert_eq!(ranks, [0, 2, 2, 4, 0, 2, 2, 4]);
    println!("each block's place in a cluster of four, plus that in one of two: {ranks:?}");
    Ok(())
}
