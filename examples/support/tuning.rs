//! The kernels of `tuning.ptx`, `clusters.ptx` and `conditions.ptx`, and their twins for the simulator.

use cudamem::launch::{Arg, Kernel, Module, OccupancyFlags, Shape};
use cudamem::memory::graph::{Condition, Graph, Node, Work};
use cudamem::memory::{Buffer, Kind, View, ViewMut};
use cudamem::{AsContext, Attribute, Result, Stream};

pub const PTX: &str = include_str!("tuning.ptx");

/// Loads the kernel called `name`, from whichever file has it.
pub fn load(context: &impl AsContext, name: &str) -> Result<Kernel> {
    register(context.as_context()?.driver());
    let ptx = match name {
        "add_rank" => include_str!("clusters.ptx"),
        "count_down" => include_str!("conditions.ptx"),
        _ => PTX,
    };
    Module::from_ptx(context, ptx)?.kernel(name)
}

/// As many blocks of `threads` as the device runs at once.
pub fn resident_grid(kernel: &Kernel, threads: u32) -> Result<Shape> {
    let each = kernel.resident_blocks(threads, 0, OccupancyFlags::empty())?;
    let multiprocessors =
        (kernel.module().context().device()).attribute(Attribute::MULTIPROCESSOR_COUNT)?;
    Ok(Shape::new(
        [each * multiprocessors as u32, 1, 1],
        [threads, 1, 1],
    ))
}

/// Queues `values[i] += table[i % table.len()]`, with the kernel `add_table` in a shape along x.
/// The table's length must be a power of two.
pub fn add_table<'v, 't, V: Kind, T: Kind>(
    stream: &Stream,
    (kernel, shape): (&Kernel, Shape),
    values: impl Into<ViewMut<'v, u32, V>>,
    table: impl Into<View<'t, u32, T>>,
) -> Result<()> {
    let (values, table) = (values.into(), table.into());
    assert!(table.len().is_power_of_two());
    let (mask, len) = (table.len() as u64 - 1, values.len() as u64);
    let args = [
        Arg::write(values),
        Arg::read(table),
        Arg::value(mask),
        Arg::value(len),
    ];
    // SAFETY: these are the kernel's parameters, and it stays within both views.
    unsafe { stream.launch(kernel, shape, &args) }
}

/// Adds a node with the kernel `count_down`, which takes `step` from `counter[0]` and sets `condition` to the rest.
pub fn count_down(
    graph: &mut Graph,
    kernel: &Kernel,
    (counter, step): (&mut Buffer<u32>, u32),
    condition: &Condition,
) -> Result<Node> {
    let args = [
        Arg::write(counter.slice_mut(..1)),
        Arg::value(step),
        condition.as_arg(),
    ];
    // SAFETY: these are the kernel's parameters, and it runs as part of the condition's graph.
    graph.add(&[], unsafe {
        Work::kernel(kernel, Shape::new([1; 3], [1; 3]), &args)
    }?)
}

#[cfg(not(feature = "sim"))]
pub fn register(_: &cudamem::Driver) {}

#[cfg(feature = "sim")]
pub fn register(driver: &cudamem::Driver) {
    let Some(simulator) = driver.simulator() else {
        return;
    };
    simulator.register_kernel("add_table", |launch| {
        let mut values = launch.read::<u32>(launch.arg(0), launch.arg::<u64>(3) as usize);
        let table = launch.read::<u32>(launch.arg(1), launch.arg::<u64>(2) as usize + 1);
        (values.iter_mut().zip(table.iter().cycle()))
            .for_each(|(value, &entry)| *value = value.wrapping_add(entry));
        launch.write(launch.arg(0), &values);
    });
    simulator.register_kernel("meet", |launch| {
        launch.write(
            launch.arg(0),
            &[launch.read::<u32>(launch.arg(0), 1)[0] + launch.grid()[0]],
        );
    });
    simulator.register_kernel("add_rank", |launch| {
        let mut ranks = launch.read::<u32>(launch.arg(0), launch.grid()[0] as usize);
        (ranks.iter_mut().zip((0..launch.cluster()[0]).cycle()))
            .for_each(|(value, rank)| *value += rank);
        launch.write(launch.arg(0), &ranks);
    });
    simulator.register_kernel("count_down", |launch| {
        let left = launch.read::<u32>(launch.arg(0), 1)[0].wrapping_sub(launch.arg(1));
        launch.write(launch.arg(0), &[left]);
        launch.set_condition(launch.arg(2), left);
    });
}
