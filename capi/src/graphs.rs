//! Blocks in graphs that the caller captures.

use crate::{lock, source::Source};
use cudamem::allocator::SubAllocator;
use cudamem::memory::graph::{self, Serving};
use cudamem::memory::{Allocator as _, Block};
use cudamem::{Error, ErrorKind, Pending, Result, Stream};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

/// Lets graphs share the memory of their temporaries. Any thread may use it.
#[derive(Debug)]
pub struct GraphPool {
    pool: graph::GraphPool,
    serving: Mutex<Option<Serving>>,
}

impl GraphPool {
    pub(crate) fn new(allocator: &SubAllocator) -> Result<Self> {
        Ok(Self {
            pool: graph::GraphPool::new(allocator.context())?,
            serving: Mutex::default(),
        })
    }

    pub(crate) fn begin(&self, stream: &Stream) -> Result<()> {
        let serving = self.pool.serve(stream)?;
        *lock(&self.serving) = Some(serving);
        Ok(())
    }

    pub(crate) fn end(&self) -> Result<()> {
        self.pool.context().driver().check_usable()?;
        let serving = lock(&self.serving).take();
        serving.map(drop).ok_or_else(|| {
            Error::new(
                ErrorKind::InvalidArgument,
                "the graph pool is in no capture; begin it first",
            )
        })
    }
}

/// The blocks that graphs keep, by address.
#[derive(Default)]
pub(crate) struct KeptBlocks(Mutex<HashMap<u64, Arc<Kept>>>);

/// Goes back to its allocator once it has been freed and its last graph is gone.
struct Kept {
    allocator: Source,
    freed: OnceLock<Block>,
}

impl KeptBlocks {
    /// What a graph must hold to keep the block at `address`.
    pub(crate) fn keep(&self, allocator: &Source, address: u64) -> impl Send + Sync + use<> {
        let new = || Kept {
            allocator: allocator.clone(),
            freed: OnceLock::new(),
        };
        lock(&self.0)
            .entry(address)
            .or_insert_with(|| Arc::new(new()))
            .clone()
    }

    /// Frees a block, or leaves that to its graphs.
    ///
    /// # Safety
    ///
    /// As for `Allocator::deallocate`.
    pub(crate) unsafe fn free(
        &self,
        allocator: &Source,
        block: Block,
        pending: Pending,
    ) -> Result<()> {
        let kept = lock(&self.0).remove(&block.address());
        let Some(kept) = kept else {
            // SAFETY: the caller's promise.
            return unsafe { allocator.deallocate(block, pending) };
        };
        kept.freed.get_or_init(|| block.with_pending(pending));
        Ok(())
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if let Some(mut block) = self.freed.take() {
            let pending = block.take_pending();
            // SAFETY: it was freed with this work, and its graphs' launches are over. This fails only
            // where the memory must leak.
            let _ = unsafe { self.allocator.deallocate(block, pending) };
        }
    }
}
