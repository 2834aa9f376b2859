//! Streams batches from a shared pool through a kernel in a second process, ordered by an event.

mod support;

#[cfg(target_os = "linux")]
fn main() -> cudamem::Result<()> {
    use cudamem::memory::ipc;
    use cudamem::memory::pool::{ImportedPool, PointerHandle, Pool, PoolOptions};
    use cudamem::{Capabilities, Driver};
    use cudamem::{Event, EventFlags};
    use support::child::{self, Child};
    use support::tuning;

    let gpu = Driver::from_env()?.device(0)?;
    if support::lacks(&gpu, Capabilities::POOL_SHARING_FD | Capabilities::IPC) {
        return Ok(());
    }
    const BATCHES: u32 = 3;
    let stream = gpu.stream()?;
    if let Some(parent) = child::parent() {
        let kernel = tuning::load(&gpu, "add_table")?;
        let shape = tuning::resident_grid(&kernel, 128)?;
        // SAFETY: the parent exported a device pool.
        let pool: ImportedPool = unsafe { ImportedPool::import_fd(&gpu, parent.receive_fd()) }?;
        // SAFETY: the parent keeps its event until we have ended.
        let ready =
            unsafe { ipc::import_event(&gpu, &ipc::EventHandle::from_bytes(&parent.receive())?) }?;
        for _ in 0..BATCHES {
            let handle = PointerHandle::from_bytes(&parent.receive())?;
            // SAFETY: the event follows the allocation, and the parent frees it after our signal.
            let mut batch = unsafe { pool.import_pointer::<u32>(&handle) }?;
            stream.wait_event(&ready)?;
            let (input, output) = batch.view_mut().split_at(256);
            tuning::add_table(&stream, (&kernel, shape), output, input)?;
            batch.close()?;
            parent.signal();
        }
        return Ok(());
    }

    let (pool, child) = (
        Pool::new(&gpu, &PoolOptions::new().share_by_fd(true))?,
        Child::spawn(),
    );
    let ready = Event::with_flags(&gpu, EventFlags::INTERPROCESS)?;
    child.send_fd(pool.export_fd()?);
    child.send(&ipc::export_event(&ready)?.to_bytes());
    for value in 1..=BATCHES {
        let mut batch = pool.alloc::<u32>(&stream, 512)?;
        stream.fill(&mut batch, value)?;
        ready.record(&stream)?;
        child.send(&pool.export_pointer(&mut batch)?.to_bytes());
        child.wait();
        assert_eq!(stream.to_vec(batch.slice(256..))?, [2 * value; 256]);
        println!("a batch of {value} came back as {}", 2 * value);
    }
    child.finish();
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn main() {
    println!("skipped: this example needs Linux");
}
