//! Lets worker processes each run a kernel on their part of memory that this process allocated.

mod support;

#[cfg(unix)]
use cudamem::Device;
#[cfg(unix)]
use cudamem::memory::virtual_memory::{Mapping, PhysicalMemory, PhysicalOptions, Reservation};
#[cfg(unix)]
use cudamem::{Capabilities, Driver, Result};
#[cfg(unix)]
use support::child::{self, Channel, Child};
#[cfg(unix)]
use {cudamem::memory::device, support::tuning};

#[cfg(unix)]
const WORKERS: usize = 2;

#[cfg(unix)]
fn work(device: &Device, parent: &Channel) -> Result<()> {
    let fd = parent.receive_fd();
    let [rank, bytes]: [usize; 2] = cudamem::bytemuck::pod_read_unaligned(&parent.receive());
    // SAFETY: the size is right, each worker keeps to its part, and the parent waits for them all.
    let memory = unsafe { PhysicalMemory::import_fd(device, fd, bytes) }?;
    let mut mapping: Mapping<u32> = Reservation::new(device, bytes)?.map(0, &memory)?;
    let (stream, len) = (device.stream()?, mapping.len() / WORKERS);
    let mut part = mapping.slice_mut(rank * len..(rank + 1) * len);
    stream.fill(part.reborrow(), 100)?;
    let (kernel, own) = (
        tuning::load(device, "add_table")?,
        device::from_slice(device, &[rank as u32])?,
    );
    tuning::add_table(
        &stream,
        (&kernel, tuning::resident_grid(&kernel, 128)?),
        part,
        &own,
    )?;
    stream.synchronize()
}

#[cfg(unix)]
fn main() -> Result<()> {
    let device = Driver::from_env()?.device(0)?;
    if support::lacks(
        &device,
        Capabilities::VIRTUAL_MEMORY | Capabilities::FD_HANDLES,
    ) {
        return Ok(());
    }
    if let Some(parent) = child::parent() {
        return work(&device, &parent);
    }
    let options = PhysicalOptions::new().share_by_fd(true);
    let memory = PhysicalMemory::new(&device, 2 << 20, &options)?;
    let workers = [(); WORKERS].map(|()| Child::spawn());
    for (rank, worker) in workers.iter().enumerate() {
        worker.send_fd(memory.export_fd()?);
        worker.send(cudamem::bytemuck::bytes_of(&[rank, memory.size_bytes()]));
    }
    workers.into_iter().for_each(Child::finish);

    let mapping: Mapping<u32> = Reservation::new(&device, memory.size_bytes())?.map(0, &memory)?;
    let values = device.stream()?.to_vec(&mapping)?;
    for (rank, part) in values.chunks(values.len() / WORKERS).enumerate() {
        assert!(part.iter().all(|&value| value == 100 + rank as u32));
        println!("worker {rank} wrote {} values", part.len());
    }
    Ok(())
}

#[cfg(not(unix))]
fn main() {
    println!("skipped, no FD_HANDLES: file descriptors need Unix");
}
