//! The sub-allocator, or while a trace is being recorded, the recorder around it.

use crate::lock;
use cudamem::allocator::{SubAllocator, adaptor::Recorder};
use cudamem::memory::graph::Capturing;
use cudamem::memory::{Allocator as _, Block};
use cudamem::{Pending, Result, Stream};
use std::alloc::Layout;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) pool: SubAllocator,
    tracing: Arc<Tracing>,
}

#[derive(Default)]
struct Tracing {
    /// Spares the usual call the lock.
    is_on: AtomicBool,
    recorder: Mutex<Option<Recorder<SubAllocator>>>,
}

impl Source {
    pub(crate) fn new(pool: SubAllocator) -> Self {
        let tracing = Arc::default();
        Self { pool, tracing }
    }

    #[inline(always)]
    pub(crate) fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        if self.tracing.is_on.load(Relaxed) {
            // The box keeps the usual block in registers.
            return Ok(*self.traced(|source| source.allocate(layout, stream).map(Box::new))?);
        }
        self.pool.allocate(layout, stream)
    }

    pub(crate) fn allocate_in_capture(
        &self,
        layout: Layout,
        capture: &Capturing<'_>,
    ) -> Result<Block> {
        self.traced(|source| source.allocate_in_capture(layout, capture))
    }

    /// # Safety
    ///
    /// As for `Allocator::deallocate`.
    #[inline(always)]
    pub(crate) unsafe fn deallocate(&self, block: Block, pending: Pending) -> Result<()> {
        // SAFETY: the caller's promise. The recorder passes on blocks from before its time too.
        unsafe {
            if self.tracing.is_on.load(Relaxed) {
                return self.traced(move |source| source.deallocate(block, pending));
            }
            self.pool.deallocate(block, pending)
        }
    }

    #[cold]
    #[inline(never)]
    fn traced<T>(
        &self,
        call: impl FnOnce(&dyn cudamem::memory::Allocator) -> Result<T>,
    ) -> Result<T> {
        self.pool.context().driver().check_usable()?;
        let recorder = lock(&self.tracing.recorder).clone();
        match &recorder {
            Some(recorder) => call(recorder),
            None => call(&self.pool),
        }
    }

    #[cfg(unix)]
    pub(crate) fn start_trace(&self, path: &std::path::Path) -> Result<()> {
        self.pool.context().driver().check_usable()?;
        let mut recorder = lock(&self.tracing.recorder);
        if recorder.is_some() {
            let message = "a trace is being recorded already; stop that first";
            return Err(cudamem::Error::new(cudamem::ErrorKind::InUse, message));
        }
        *recorder = Some(Recorder::create(self.pool.clone(), path)?);
        self.tracing.is_on.store(true, Relaxed);
        Ok(())
    }

    #[cfg(unix)]
    pub(crate) fn stop_trace(&self) -> Result<()> {
        self.pool.context().driver().check_usable()?;
        let mut recorder = lock(&self.tracing.recorder);
        self.tracing.is_on.store(false, Relaxed);
        let none = || crate::status::invalid("no trace is being recorded; start one first");
        recorder.take().ok_or_else(none)?.flush()
    }
}
