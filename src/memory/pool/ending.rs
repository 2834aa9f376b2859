//! Destroys a pool only once it is idle.
//!
//! The driver accepts a pool that still has a block or a queued free, but then uses host memory
//! that it has freed: a later call on any pool may crash.

use super::attributes::attribute;
use crate::context::Owned;
use crate::driver::{Release, Released, output};
use crate::sync::{Mutex, lock};
use crate::sys::{self, CUmemPool_attribute, CUmemoryPool};
use crate::{Capabilities, Driver, ErrorKind, Fence, Pending, Result};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A pool, and what must be over before it is destroyed.
pub(super) struct Ending {
    pub(super) owned: Owned<CUmemoryPool>,
    /// Imports of one pool have one handle, which the driver counts.
    pub(super) imported: bool,
    frees: Mutex<Pending>,
    /// Whether it may have *strays*: blocks that neither keep the pool alive nor report their frees. They come
    /// from `cuMemAllocAsync` while the pool was current, or from a buffer that gave its block up.
    has_strays: AtomicBool,
    has_waited: bool,
    /// Whether a block will never be freed.
    has_lost_block: AtomicBool,
}

impl Ending {
    pub(super) fn new(owned: Owned<CUmemoryPool>, imported: bool) -> Self {
        Self {
            owned,
            imported,
            frees: Mutex::default(),
            has_strays: AtomicBool::new(false),
            has_waited: false,
            has_lost_block: AtomicBool::new(false),
        }
    }

    #[inline]
    pub(super) fn note_free(&self, fence: Fence) {
        if self.owned.is_owner() {
            let fence = fence.shared();
            lock(&self.frees).push(fence);
        }
    }

    pub(super) fn note_strays(&self) {
        self.has_strays.store(true, Relaxed);
    }

    pub(super) fn note_lost_block(&self) {
        self.has_lost_block.store(true, Relaxed);
    }

    /// Waits for the frees that were reported.
    pub(super) fn wait(&mut self) -> Result<()> {
        let frees = lock(&self.frees).clone();
        frees.wait()
    }

    /// Destroys the pool, unless blocks that do not hold it remain; says whether it is gone.
    pub(super) fn try_destroy(&mut self) -> Result<bool> {
        if !self.owned.is_owner() {
            return Ok(true);
        }
        self.wait()?;
        if self.has_lost_block.load(Relaxed) {
            self.owned.disown();
            return Ok(true);
        }
        self.stop_being_current()?;
        // Safe code can take a bare block, with `allocate` or `into_raw`, and drop the pool.
        if !self.imported && !self.is_zero(sys::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)? {
            self.note_strays();
        }
        if self.has_strays.load(Relaxed) && !self.is_empty()? {
            return Ok(false);
        }
        self.owned.destroy().map(|()| true)
    }

    fn stop_being_current(&self) -> Result<()> {
        let (context, raw) = (self.owned.context(), self.owned.get());
        let device = context.raw_device();
        // SAFETY: each query writes one handle, and a default pool lives as long as the driver.
        context.call(|driver| unsafe {
            if output(|pool| driver.device_get_mem_pool(pool, device))? != raw {
                return Ok(());
            }
            self.note_strays();
            let default = output(|pool| driver.device_get_default_mem_pool(pool, device))?;
            driver.device_set_mem_pool(device, default)
        })
    }

    /// Whether every block is freed and the pool has given all its memory back. Only the first call waits for
    /// queued frees.
    fn is_empty(&mut self) -> Result<bool> {
        let (context, raw) = (self.owned.context(), self.owned.get());
        let is_unused = self.is_zero(sys::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?;
        if !std::mem::replace(&mut self.has_waited, true) && is_unused {
            context.wait_for_most_streams();
        }
        // SAFETY: the pool is ours.
        context.call(|driver| unsafe { empty(driver, raw) })?;
        self.is_zero(sys::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
    }

    fn is_zero(&self, statistic: CUmemPool_attribute) -> Result<bool> {
        let (context, raw) = (self.owned.context(), self.owned.get());
        // Only CUDA 11.2 has pools without statistics. It is not known to crash after an early destroy, so
        // there every pool counts as empty.
        let can_tell = (context.capabilities()).contains(Capabilities::POOL_STATISTICS);
        // SAFETY: the pool is ours.
        Ok(!can_tell || context.call(|driver| unsafe { attribute(driver, raw, statistic) })? == 0)
    }
}

impl Release for Ending {
    fn driver(&self) -> &Driver {
        self.owned.driver()
    }

    fn release(&mut self) -> Result<Released> {
        match self.try_destroy() {
            Ok(true) => Ok(Released::Yes),
            Ok(false) => Ok(Released::NotYet),
            Err(error) => {
                // Its frees will never be seen to end, so the handle leaks.
                if error.kind() == ErrorKind::ContextLost {
                    self.owned.disown();
                }
                Err(error)
            }
        }
    }
}

/// Has a pool give back its unused memory, now and at each synchronization.
///
/// # Safety
///
/// `raw` must be a live pool.
pub(super) unsafe fn empty(driver: &Driver, raw: CUmemoryPool) -> Result<()> {
    let (name, mut threshold) = (sys::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 0_u64);
    // SAFETY: the caller's promise, and the threshold has 64 bits.
    unsafe {
        driver.mem_pool_set_attribute(raw, name, (&raw mut threshold).cast())?;
        driver.mem_pool_trim_to(raw, 0)
    }
}
