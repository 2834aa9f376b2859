//! The kernels of `model.ptx`, and their twins for the simulator.

use cudamem::launch::{Kernel, Module};
use cudamem::{Result, Stream};

/// The elements in a row of hidden state, and in a layer's weights.
pub const WIDTH: usize = 64;

pub struct Kernels {
    pub project: Kernel,
    pub attend: Kernel,
}

impl Kernels {
    pub fn load(stream: &Stream) -> Result<Self> {
        #[cfg(feature = "sim")]
        if let Some(simulator) = stream.context().driver().simulator() {
            register(simulator);
        }
        let module = Module::from_ptx(stream, include_str!("model.ptx"))?;
        Ok(Self {
            project: module.kernel("project")?,
            attend: module.kernel("attend")?,
        })
    }
}

#[cfg(feature = "sim")]
fn register(simulator: &cudamem::sim::Simulator) {
    simulator.register_kernel("project", |launch| {
        let [to_width, from_width, len] = [3, 4, 5].map(|at| launch.arg::<u32>(at) as usize);
        let from = launch.read::<f32>(launch.arg(1), len / to_width * from_width);
        let (weights, mut to) = (launch.read::<f32>(launch.arg(2), WIDTH), Vec::new());
        for row in from.chunks(from_width) {
            to.extend((0..to_width).map(|at| row[at % from_width] * weights[at % WIDTH]));
        }
        launch.write(launch.arg(0), &to);
    });
    simulator.register_kernel("attend", |launch| {
        let (cache, layer, len) = (
            launch.arg::<u64>(2),
            launch.arg::<u32>(4),
            launch.arg::<u32>(5),
        );
        let mut rows = launch.read::<f32>(launch.arg(1), len as usize);
        let pages = launch.read::<[u32; 2]>(launch.arg(3), rows.len() / WIDTH);
        for (row, pages) in rows.chunks_mut(WIDTH).zip(pages) {
            let [last, new] = pages.map(|page| cache + 4 * u64::from(page + layer));
            for (value, earlier) in row.iter_mut().zip(launch.read::<f32>(last, WIDTH)) {
                *value = (*value + earlier) * 0.5;
            }
            launch.write(new, row);
        }
        launch.write(launch.arg(0), &rows);
    });
}
