//! A pool's settings and statistics.

use super::Pool;
use crate::driver::output;
use crate::memory::Kind;
use crate::sys::{self, CUmemPool_attribute, CUmemoryPool};
use crate::{Capabilities, Driver, Result};

bitflags::bitflags! {
    /// When a pool may give one stream memory that another has freed. All are on by default.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct ReusePolicy: u32 {
        /// When the allocating stream has waited for an event that follows the free.
        const FOLLOW_EVENT_DEPENDENCIES = 1;
        /// When the free happens to be complete already.
        const OPPORTUNISTIC = 1 << 1;
        /// By making the allocating stream wait for the free.
        const INTERNAL_DEPENDENCIES = 1 << 2;
    }
}

const REUSE_ATTRIBUTES: [(ReusePolicy, CUmemPool_attribute); 3] = [
    (
        ReusePolicy::FOLLOW_EVENT_DEPENDENCIES,
        sys::CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES,
    ),
    (
        ReusePolicy::OPPORTUNISTIC,
        sys::CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC,
    ),
    (
        ReusePolicy::INTERNAL_DEPENDENCIES,
        sys::CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES,
    ),
];

/// How much memory a pool has, or a device has for its graphs, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statistics {
    pub(crate) used: usize,
    pub(crate) peak_used: usize,
    pub(crate) reserved: usize,
    pub(crate) peak_reserved: usize,
}

impl Statistics {
    /// What is allocated. A free counts from the moment that it is queued.
    pub fn used(&self) -> usize {
        self.used
    }

    /// The most that was allocated at once, since [`Pool::reset_peaks`].
    pub fn peak_used(&self) -> usize {
        self.peak_used
    }

    /// What the pool has taken from the system, used or not.
    pub fn reserved(&self) -> usize {
        self.reserved
    }

    /// The most that was reserved at once, since [`Pool::reset_peaks`].
    pub fn peak_reserved(&self) -> usize {
        self.peak_reserved
    }
}

impl<K: Kind> Pool<K> {
    /// See [`set_release_threshold`](Self::set_release_threshold).
    #[doc(alias = "cuMemPoolGetAttribute")]
    pub fn release_threshold(&self) -> Result<usize> {
        self.get(sys::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    }

    /// Sets how many reserved bytes the pool keeps when a stream, event or context is synchronized.
    ///
    /// It starts at 0, where each synchronization returns all unused memory and the next allocation
    /// pays to get it back. `usize::MAX` keeps everything until [`trim_to`](Self::trim_to), and is
    /// the only threshold that a [managed pool](Self::managed) takes; others give
    /// [`Unsupported`](crate::ErrorKind::Unsupported) there.
    #[doc(alias = "cuMemPoolSetAttribute")]
    pub fn set_release_threshold(&self, bytes: usize) -> Result<()> {
        Self::check_release(bytes)?;
        self.set(sys::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, bytes)
    }

    /// When memory may pass between streams.
    pub fn reuse_policy(&self) -> Result<ReusePolicy> {
        let mut policy = ReusePolicy::empty();
        for (flag, attribute) in REUSE_ATTRIBUTES {
            policy.set(flag, self.get(attribute)? != 0);
        }
        Ok(policy)
    }

    /// Sets when memory may pass between streams. Every choice is safe, but drivers before 11.5 have a
    /// fault in [`ReusePolicy::OPPORTUNISTIC`].
    pub fn set_reuse_policy(&self, policy: ReusePolicy) -> Result<()> {
        (REUSE_ATTRIBUTES.iter())
            .try_for_each(|&(flag, attribute)| self.set(attribute, policy.contains(flag).into()))
    }

    /// The used and reserved bytes, and their peaks. It needs [`Capabilities::POOL_STATISTICS`].
    pub fn statistics(&self) -> Result<Statistics> {
        self.context.require(Capabilities::POOL_STATISTICS)?;
        Ok(Statistics {
            used: self.get(sys::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?,
            peak_used: self.get(sys::CU_MEMPOOL_ATTR_USED_MEM_HIGH)?,
            reserved: self.get(sys::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?,
            peak_reserved: self.get(sys::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)?,
        })
    }

    /// Starts both peaks of the [`statistics`](Self::statistics) afresh.
    pub fn reset_peaks(&self) -> Result<()> {
        self.context.require(Capabilities::POOL_STATISTICS)?;
        self.set(sys::CU_MEMPOOL_ATTR_USED_MEM_HIGH, 0)?;
        if Self::KEEPS_MEMORY {
            // A managed pool's reserve below its peak is how `keep_memory` detects that it has given memory
            // back, so that peak is never reset.
            return Ok(());
        }
        self.set(sys::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, 0)
    }

    pub(super) fn get(&self, name: CUmemPool_attribute) -> Result<usize> {
        // SAFETY: `self` keeps the pool alive.
        self.call(|driver, pool| unsafe { attribute(driver, pool, name) })
    }

    fn set(&self, attribute: CUmemPool_attribute, mut value: usize) -> Result<()> {
        // SAFETY: `self` keeps the pool alive, and the call reads at most 64 bits.
        self.call(|driver, pool| unsafe {
            driver.mem_pool_set_attribute(pool, attribute, (&raw mut value).cast())
        })
    }
}

/// An attribute is 32 or 64 bits wide; CUDA's hosts are little-endian, so a `usize` serves both.
///
/// # Safety
///
/// `pool` must be alive.
pub(super) unsafe fn attribute(
    driver: &Driver,
    pool: CUmemoryPool,
    name: CUmemPool_attribute,
) -> Result<usize> {
    // SAFETY: the caller's promise, and the call writes at most 64 bits.
    output(|value: *mut usize| unsafe { driver.mem_pool_get_attribute(pool, name, value.cast()) })
}
