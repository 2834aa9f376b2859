//! The default pool of a place, and the one that is current there.

use super::create::describe;
use super::{Pool, PoolHandle};
use crate::driver::output;
use crate::memory::kind::Class;
use crate::memory::{Kind, Location};
use crate::sys::{CUmemAllocationType, CUmemLocation, CUmemoryPool};
use crate::{AsContext, Capabilities, Context, Driver, Error, ErrorKind, Result};

/// The device's default pool, which every library in the process shares.
///
/// It needs [`Capabilities::MEMORY_POOLS`]; see the module's [errors](super#errors). Dropping the result
/// neither waits nor destroys the pool.
#[doc(
    alias = "cuDeviceGetDefaultMemPool",
    alias = "cudaDeviceGetDefaultMemPool"
)]
pub fn default(context: &impl AsContext) -> Result<Pool> {
    let context = context.as_context()?;
    // SAFETY: the call writes one handle.
    let get = |driver: &Driver, pool| unsafe {
        driver.device_get_default_mem_pool(pool, context.raw_device())
    };
    of_device(context, get)?.ok_or_else(no_default)
}

/// The pool that [`async_ops::alloc`](crate::memory::async_ops::alloc) uses on the device.
///
/// It is the [`default()`] pool until another is [made current](Pool::make_current), and has the same needs.
#[doc(alias = "cuDeviceGetMemPool", alias = "cudaDeviceGetMemPool")]
pub fn current(context: &impl AsContext) -> Result<Pool> {
    let context = context.as_context()?;
    // SAFETY: the call writes one handle.
    let get =
        |driver: &Driver, pool| unsafe { driver.device_get_mem_pool(pool, context.raw_device()) };
    of_device(context, get)?.map_or_else(|| default(context), Ok)
}

/// The default pool of memory of kind `K` at `location`, which only managed memory may leave out.
/// It needs [`Capabilities::POOLS_BY_LOCATION`]; see the module's [errors](super#errors).
///
/// Allocating from a managed one raises its release threshold for the whole process, as
/// [`Pool::managed`] explains.
#[doc(alias = "cuMemGetDefaultMemPool")]
pub fn default_at<K: Kind>(
    context: &impl AsContext,
    location: Option<Location>,
) -> Result<Pool<K>> {
    // SAFETY: the location is valid, and the call writes one handle.
    let get = |driver: &Driver, pool, place, kind| unsafe {
        driver.mem_get_default_mem_pool(pool, place, kind)
    };
    at_location(context.as_context()?, location, get)?.ok_or_else(no_default)
}

/// The current pool of memory of kind `K` at `location`; otherwise as [`default_at`].
#[doc(alias = "cuMemGetMemPool")]
pub fn current_at<K: Kind>(
    context: &impl AsContext,
    location: Option<Location>,
) -> Result<Pool<K>> {
    // SAFETY: the location is valid, and the call writes one handle.
    let get =
        |driver: &Driver, pool, place, kind| unsafe { driver.mem_get_mem_pool(pool, place, kind) };
    at_location(context.as_context()?, location, get)?
        .map_or_else(|| default_at(context, location), Ok)
}

impl<K: Kind> Pool<K> {
    /// Makes this the current pool of its kind at its location, for the whole process, until
    /// another takes its place or it is destroyed. Being current does not keep it alive. Dropping a
    /// device pool that was current waits for the context's streams; if
    /// [`async_ops::alloc`](crate::memory::async_ops::alloc)'s buffers remain, a later synchronization
    /// destroys it instead.
    ///
    /// For pinned and managed memory it needs [`Capabilities::POOLS_BY_LOCATION`].
    #[doc(
        alias = "cuDeviceSetMemPool",
        alias = "cuMemSetMemPool",
        alias = "cudaDeviceSetMemPool"
    )]
    pub fn make_current(&self) -> Result<()> {
        if K::CLASS == Class::Device {
            self.handle.ending().note_strays();
            // SAFETY: `self` keeps the pool alive.
            return self.call(|driver, pool| unsafe {
                driver.device_set_mem_pool(self.context.raw_device(), pool)
            });
        }
        self.context.require(Capabilities::POOLS_BY_LOCATION)?;
        let (mut place, kind) = describe::<K>(&self.context, self.location)?;
        // SAFETY: `self` keeps the pool alive, and the location is valid.
        self.call(|driver, pool| unsafe { driver.mem_set_mem_pool(&mut place, kind, pool) })
    }
}

fn of_device(
    context: &Context,
    get: impl FnOnce(&Driver, *mut CUmemoryPool) -> Result<()>,
) -> Result<Option<Pool>> {
    context.require(Capabilities::MEMORY_POOLS)?;
    find(context, Some((&context.device()).into()), get)
}

fn at_location<K: Kind>(
    context: &Context,
    location: Option<Location>,
    get: impl FnOnce(&Driver, *mut CUmemoryPool, *mut CUmemLocation, CUmemAllocationType) -> Result<()>,
) -> Result<Option<Pool<K>>> {
    context.require(Capabilities::POOLS_BY_LOCATION)?;
    let (mut place, kind) = describe::<K>(context, location)?;
    find(context, location, |driver, pool| {
        get(driver, pool, &mut place, kind)
    })
}

fn find<K: Kind>(
    context: &Context,
    location: Option<Location>,
    get: impl FnOnce(&Driver, *mut CUmemoryPool) -> Result<()>,
) -> Result<Option<Pool<K>>> {
    let handle = PoolHandle::find(context, |driver| output(|pool| get(driver, pool)))?;
    Ok(handle.map(|handle| Pool::wrap(handle, context, location)))
}

fn no_default() -> Error {
    Error::new(
        ErrorKind::InUse,
        "the default pool was passed to `Pool::from_raw`, which must not own it",
    )
}
