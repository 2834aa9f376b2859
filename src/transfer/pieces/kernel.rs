//! The kernel that moves a chunk's segments between its slot and their places on the device.

use super::packing::{ALIGNMENT, ENTRY_BYTES, Packing};
use crate::launch::{Arg, Kernel, Module, Shape};
use crate::memory::{Pinned, View, ViewMut};
use crate::{Context, Result, Stream};
use std::sync::OnceLock;

const NAME: &str = "cudamem_move_segments";
const WARP: usize = 32;

pub(in super::super) struct PieceKernel(OnceLock<Kernel>);

/// The device memory that a packing was made for, and which way its bytes go.
pub(super) enum Direction<'a> {
    Scatter(ViewMut<'a, u8>),
    Gather(View<'a, u8>),
}

impl PieceKernel {
    pub(in super::super) fn new(_context: &Context) -> Self {
        #[cfg(feature = "sim")]
        if let Some(simulator) = _context.driver().simulator() {
            simulator.register_kernel(NAME, twin);
        }
        Self(OnceLock::new())
    }

    /// The first call compiles the kernel, and waits for the whole device.
    fn load(&self, stream: &Stream) -> Result<&Kernel> {
        if let Some(kernel) = self.0.get() {
            return Ok(kernel);
        }
        let kernel = Module::from_ptx(stream, include_str!("kernel.ptx"))?.kernel(NAME)?;
        Ok(self.0.get_or_init(|| kernel))
    }

    /// Writes the chunk's table into `slot`, and queues the kernel.
    ///
    /// # Safety
    ///
    /// `packing` must have been made for the view's address and the slot's size, from pieces that
    /// lie within the view. The pieces of a scatter must not overlap.
    pub(super) unsafe fn launch(
        &self,
        stream: &Stream,
        direction: Direction<'_>,
        mut slot: ViewMut<'_, u8, Pinned>,
        packing: &Packing,
        chunk: usize,
    ) -> Result<()> {
        debug_assert!(slot.as_raw().is_multiple_of(ALIGNMENT as u64));
        let (table, segments) = packing.table(chunk);
        let entries = slot.reborrow().write()?[table..].chunks_exact_mut(ENTRY_BYTES);
        for (entry, segment) in entries.zip(segments) {
            entry[..8].copy_from_slice(&(segment.device as u64).to_le_bytes());
            entry[8..12].copy_from_slice(&segment.staged.to_le_bytes());
            entry[12..].copy_from_slice(&segment.len.to_le_bytes());
        }
        let (device, slot, gathers) = match direction {
            Direction::Scatter(to) => (Arg::write(to), Arg::read(slot), 0_u32),
            Direction::Gather(from) => (Arg::read(from), Arg::write(slot), 1),
        };
        let (table, count) = (table as u32, segments.len() as u32);
        let args = [
            device,
            slot,
            Arg::value(table),
            Arg::value(count),
            Arg::value(gathers),
        ];
        let shape = Shape::linear_in_blocks(segments.len() * WARP, 128);
        // SAFETY: these are the kernel's parameters, and it touches only the table and its segments,
        // which the caller's promise keeps within both views.
        unsafe { stream.launch(self.load(stream)?, shape, &args) }
    }
}

#[cfg(feature = "sim")]
fn twin(launch: &mut crate::sim::Launch<'_>) {
    let (device, slot) = (launch.arg::<u64>(0), launch.arg::<u64>(1));
    let table = slot + u64::from(launch.arg::<u32>(2));
    let count = (launch.arg::<u32>(3) as usize).min(launch.threads() / WARP);
    let gathers = launch.arg::<u32>(4) != 0;
    for [offset, packed] in launch.read::<[u64; 2]>(table, count) {
        let (placed, staged) = (device + offset, slot + (packed & 0xffff_ffff));
        if !(placed ^ staged).is_multiple_of(ALIGNMENT as u64) {
            return launch.fault();
        }
        let (to, from) = if gathers {
            (staged, placed)
        } else {
            (placed, staged)
        };
        launch.write(to, &launch.read::<u8>(from, (packed >> 32) as usize));
    }
}
