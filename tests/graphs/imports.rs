//! One of every owner that comes from another process. The tests of foreign captures use them too.

use super::child::Channel;
use cudamem::memory::pool::{ImportedPool, PointerHandle, Pool, PoolOptions};
use cudamem::memory::{device, ipc};
use cudamem::{Capabilities, Event, EventFlags, Result, Stream};

pub const NEEDED: Capabilities = Capabilities::IPC.union(Capabilities::POOL_SHARING_FD);

/// The parent's side: exports one of each, and keeps them until the child is done.
pub fn lend(stream: &Stream, child: &Channel) -> Result<()> {
    let pool = Pool::new(stream, &PoolOptions::new().share_by_fd(true))?;
    child.send_fd(pool.export_fd()?);
    let mut pooled = pool.alloc::<u32>(stream, 64)?;
    let mut plain = device::alloc::<u32>(stream, 64)?;
    let event = Event::with_flags(stream, EventFlags::INTERPROCESS)?;
    stream.synchronize()?;
    child.send(&pool.export_pointer(&mut pooled)?.to_bytes());
    child.send(&ipc::export(&mut plain)?.to_bytes());
    child.send(&ipc::export_event(&event)?.to_bytes());
    child.wait();
    Ok(())
}

/// The child's side: imports each, queues work on it, and hands it to `drop_in_capture`.
pub fn borrow(
    stream: &Stream,
    parent: &Channel,
    mut drop_in_capture: impl FnMut(Box<dyn Send>) -> Result<()>,
) -> Result<()> {
    // SAFETY: the parent exported a device pool.
    let pool: ImportedPool = unsafe { ImportedPool::import_fd(stream, parent.receive_fd()) }?;
    let pointer = PointerHandle::from_bytes(&parent.receive())?;
    let memory = ipc::MemoryHandle::from_bytes(&parent.receive())?;
    let event = ipc::EventHandle::from_bytes(&parent.receive())?;
    // SAFETY: the parent keeps all three, and leaves them alone, until we signal.
    let (mut pooled, mut plain, event) = unsafe {
        (
            pool.import_pointer::<u32>(&pointer)?,
            ipc::import::<u32>(stream, &memory)?,
            ipc::import_event(stream, &event)?,
        )
    };
    stream.fill(&mut pooled, 1)?;
    stream.fill(&mut plain, 1)?;
    let owners: [(_, Box<dyn Send>); 4] = [
        ("imported pool memory", Box::new(pooled)),
        ("an imported pool", Box::new(pool)),
        ("imported memory", Box::new(plain)),
        ("an imported event", Box::new(event)),
    ];
    for (name, owner) in owners {
        drop_in_capture(owner).map_err(|error| error.context(name))?;
    }
    stream.synchronize()?;
    parent.signal();
    Ok(())
}
