//! The driver's memory pools: of device, pinned or managed memory, allocated in stream order.
//!
//! Create a [`Pool`] for a size limit, settings or statistics of your own, for pinned or managed memory that is
//! freed without waiting, or to share memory with [another process](ImportedPool). Otherwise
//! [`async_ops`](super::async_ops) is simpler: it allocates from the device's [`current()`] pool.
//!
//! ```
//! use cudamem::memory::pool::{Pool, PoolOptions};
//! # let device = cudamem::Driver::from_env()?.device(0)?;
//! # let stream = device.stream()?;
//! let pool = Pool::new(&device, &PoolOptions::new().release_threshold(usize::MAX))?;
//! let buffer = pool.alloc::<f32>(&stream, 1024)?;
//! assert_eq!(pool.statistics()?.used(), 4096);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Waiting
//!
//! Nothing here waits, not even allocating or dropping a buffer, except ending a pool: the last holder of one
//! that you created **waits** for its queued frees, and so for the work before those.
//!
//! # Errors
//!
//! | Kind | When |
//! |---|---|
//! | [`Unsupported`](crate::ErrorKind::Unsupported) | The device lacks [`Capabilities::MEMORY_POOLS`](crate::Capabilities::MEMORY_POOLS), or a capability that the call or an option names |
//! | [`InvalidArgument`](crate::ErrorKind::InvalidArgument) | There can be no pool of that kind with that location or those options; or a device is of another driver |
//! | [`NoDevice`](crate::ErrorKind::NoDevice) | The driver does not know the device that a location names |
//! | [`OutOfMemory`](crate::ErrorKind::OutOfMemory) | The pool cannot grow, or has reached its size limit |
//! | [`Overflow`](crate::ErrorKind::Overflow) | A size in bytes does not fit in an `isize` |
//! | [`Capture`](crate::ErrorKind::Capture) | A pool cannot allocate in a capture; [`async_ops`](super::async_ops) can |
//! | [`InUse`](crate::ErrorKind::InUse) | A pool is destroyed or given up while a clone, a buffer or an import shares it |
//! | [`NotPermitted`](crate::ErrorKind::NotPermitted) | Sharing by fabric has no IMEX channel, an earlier export of the pool failed, or a [managed pool](Pool::managed) has given memory back |
//!
//! Allocating also has the errors of all work that is queued on a [`Stream`](crate::Stream).

mod access;
mod allocate;
mod attributes;
mod create;
mod current;
mod ending;
mod export;
mod handle;
mod import;
mod keeping;
mod properties;

pub use attributes::{ReusePolicy, Statistics};
pub use create::PoolOptions;
pub use current::{current, current_at, default, default_at};
pub use export::{FabricHandle, PointerHandle};
pub use import::ImportedPool;
pub use properties::PoolProperties;

use super::{Kind, Location, OnDevice};
use crate::error::attempt;
use crate::sys::CUmemoryPool;
use crate::{Context, Driver, Rejected, Result};
use handle::PoolHandle;
use std::{fmt, marker::PhantomData, sync::Arc};

/// A pool of memory of kind `K`. Clones and the buffers allocated from it keep it alive.
///
/// Dropping the last of them **waits** for the pool's queued frees, and so for the work before those, as do
/// [`destroy`](Self::destroy) and [`into_raw`](Self::into_raw). No other method waits. The module lists their
/// [errors](self#errors).
///
/// ```
/// use cudamem::memory::pool::{Pool, PoolOptions};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let pool = Pool::new(&stream, &PoolOptions::new().release_threshold(usize::MAX))?;
/// drop(pool.alloc::<u8>(&stream, 1 << 20)?);
/// stream.synchronize()?;
/// assert!(pool.statistics()?.reserved() >= 1 << 20); // kept for the next allocation
/// pool.trim_to(0)?;
/// assert_eq!(pool.statistics()?.reserved(), 0);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Pool<K: Kind = OnDevice> {
    handle: Arc<PoolHandle>,
    context: Context,
    location: Option<Location>,
    kind: PhantomData<K>,
}

impl<K: Kind> Pool<K> {
    fn wrap(handle: Arc<PoolHandle>, context: &Context, location: Option<Location>) -> Self {
        Self {
            handle,
            context: context.clone(),
            location,
            kind: PhantomData,
        }
    }

    /// The context that the pool was made or found through.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Where the memory is. For managed memory it is the preferred place, if there is one.
    pub fn location(&self) -> Option<Location> {
        self.location
    }

    /// Returns unused memory to the system until at most `keep` bytes stay reserved.
    ///
    /// A free that is still queued does not count as unused: synchronize first to release it.
    /// A [managed pool](Self::managed) cannot be trimmed, and gives
    /// [`Unsupported`](crate::ErrorKind::Unsupported).
    #[doc(alias = "cuMemPoolTrimTo", alias = "cudaMemPoolTrimTo")]
    pub fn trim_to(&self, keep: usize) -> Result<()> {
        Self::check_release(keep)?;
        // SAFETY: `self` keeps the pool alive.
        self.call(|driver, pool| unsafe { driver.mem_pool_trim_to(pool, keep) })
    }

    /// The driver's handle, valid while the pool lives.
    pub fn as_raw(&self) -> CUmemoryPool {
        self.handle.get()
    }

    /// Gives up ownership: the caller destroys the handle, unless it is a default pool's.
    /// It waits for the queued frees, and gives [`InUse`](crate::ErrorKind::InUse) while a clone or a buffer
    /// shares the pool.
    pub fn into_raw(self) -> Result<CUmemoryPool, Rejected<Self>> {
        attempt(self, |pool| {
            PoolHandle::end(&mut pool.handle, false).map(|()| pool.as_raw())
        })
    }

    /// Takes over a pool, to destroy it on drop.
    ///
    /// # Safety
    ///
    /// `raw` must be a live pool of the context's driver, made by `cuMemPoolCreate` for memory of
    /// kind `K` at `location`, which nothing else destroys. Unless it is the current pool, its
    /// earlier blocks must be freed, and the frees complete, before it is dropped. A managed pool
    /// must never have given memory back.
    pub unsafe fn from_raw(
        context: &Context,
        raw: CUmemoryPool,
        location: Option<Location>,
    ) -> Result<Self> {
        // SAFETY: the caller hands the pool over.
        Ok(Self::wrap(
            unsafe { PoolHandle::own(context, raw) }?,
            context,
            location,
        ))
    }

    /// Destroys the pool, and waits, as dropping the last handle would, but reports errors. It gives
    /// [`InUse`](crate::ErrorKind::InUse) while a clone or a buffer shares the pool, and does nothing to a
    /// default pool.
    #[doc(alias = "cuMemPoolDestroy")]
    pub fn destroy(self) -> Result<(), Rejected<Self>> {
        attempt(self, |pool| PoolHandle::end(&mut pool.handle, true))
    }

    fn call<R>(&self, call: impl FnOnce(&Driver, CUmemoryPool) -> Result<R>) -> Result<R> {
        self.context.call(|driver| call(driver, self.as_raw()))
    }
}

impl<K: Kind> Clone for Pool<K> {
    #[inline]
    fn clone(&self) -> Self {
        Self::wrap(self.handle.clone(), &self.context, self.location)
    }
}

impl<K: Kind> PartialEq for Pool<K> {
    fn eq(&self, other: &Self) -> bool {
        self.context.driver() == other.context.driver() && self.as_raw() == other.as_raw()
    }
}

impl<K: Kind> Eq for Pool<K> {}

impl<K: Kind> fmt::Debug for Pool<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("raw", &self.as_raw())
            .field("kind", &K::CLASS)
            .field("location", &self.location)
            .finish()
    }
}
