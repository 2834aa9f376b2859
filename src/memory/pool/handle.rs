//! Ownership of a pool's handle.
//!
//! The driver can hand any pool back as "the current one", without a reference count. So the pools
//! that we own are listed here, and such a handle is traced back to its owner.

use super::ending::{Ending, empty};
use crate::context::Owned;
use crate::driver::dispose;
use crate::sync::{Mutex, MutexGuard, lock, rank, static_mutex};
use crate::sys::CUmemoryPool;
use crate::{Context, Driver, Error, ErrorKind, Result};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

pub(super) struct PoolHandle {
    ending: ManuallyDrop<Ending>,
}

type Owners = BTreeMap<(usize, usize), Weak<PoolHandle>>;

fn owners() -> MutexGuard<'static, Owners> {
    static_mutex!(OWNERS: Mutex<Owners, { rank::POOL_OWNERS }> = BTreeMap::new());
    lock(&OWNERS)
}

/// The pools that the driver has failed to export. It may crash if one is exported or destroyed.
fn damaged() -> MutexGuard<'static, BTreeSet<(usize, usize)>> {
    static_mutex!(DAMAGED: Mutex<BTreeSet<(usize, usize)>> = BTreeSet::new());
    lock(&DAMAGED)
}

/// Makes a call that exports `raw` or its memory, unless one that exported the pool has failed.
pub(super) fn export<R>(
    driver: &Driver,
    raw: CUmemoryPool,
    call: impl FnOnce() -> Result<R>,
) -> Result<R> {
    let mut damaged = damaged();
    if damaged.contains(&key(driver, raw)) {
        return Err(Error::new(
            ErrorKind::NotPermitted,
            "an earlier export of this pool failed, and the driver cannot try again; create another pool",
        ));
    }
    call().inspect_err(|error| {
        // A refused argument is found before the driver changes anything.
        if error.kind() != ErrorKind::InvalidArgument {
            damaged.insert(key(driver, raw));
        }
    })
}

fn key(driver: &Driver, raw: CUmemoryPool) -> (usize, usize) {
    (driver.identity(), raw.addr())
}

/// # Safety
///
/// `raw` must be a pool that we own, and not be used again after success.
unsafe fn destroy(driver: &Driver, raw: CUmemoryPool) -> Result<()> {
    let mut owners = owners();
    let is_damaged = damaged().contains(&key(driver, raw));
    // SAFETY: the caller's promise. Neither call waits.
    let destroyed = unsafe {
        match is_damaged {
            // Its handle leaks.
            true => empty(driver, raw),
            false => driver.mem_pool_destroy(raw),
        }
    };
    if destroyed
        .as_ref()
        .err()
        .is_none_or(|error| error.kind() == ErrorKind::ContextLost)
    {
        owners.remove(&key(driver, raw));
        damaged().remove(&key(driver, raw));
    }
    destroyed
}

impl PoolHandle {
    /// # Safety
    ///
    /// `raw` must be a live pool of the context's driver, which nothing else destroys.
    pub(super) unsafe fn own(context: &Context, raw: CUmemoryPool) -> Result<Arc<Self>> {
        context.driver().check_usable()?;
        // SAFETY: the caller's promise.
        let handle = Self::share(unsafe { Owned::new(context, raw, Some(destroy)) }, false);
        owners().insert(key(context.driver(), raw), Arc::downgrade(&handle));
        Ok(handle)
    }

    /// # Safety
    ///
    /// `raw` must be a live import of the context's driver, which nothing else destroys.
    pub(super) unsafe fn own_import(context: &Context, raw: CUmemoryPool) -> Result<Arc<Self>> {
        context.driver().check_usable()?;
        // SAFETY: the caller's promise.
        Ok(Self::share(
            unsafe { Owned::new(context, raw, Some(destroy)) },
            true,
        ))
    }

    fn share(owned: Owned<CUmemoryPool>, imported: bool) -> Arc<Self> {
        Arc::new(Self {
            ending: ManuallyDrop::new(Ending::new(owned, imported)),
        })
    }

    /// Shares the pool that `get` names. None if that is ours, and about to be destroyed.
    pub(super) fn find(
        context: &Context,
        get: impl FnOnce(&Driver) -> Result<CUmemoryPool>,
    ) -> Result<Option<Arc<Self>>> {
        context.call(|driver| {
            let owners = owners();
            let raw = get(driver)?;
            Ok(match owners.get(&key(driver, raw)) {
                Some(owner) => owner.upgrade(),
                // SAFETY: a default pool lives as long as the driver. Any other belongs to the unsafe
                // code that made it current, which answers for its life.
                None => Some(Self::share(
                    unsafe { Owned::new(context, raw, None) },
                    false,
                )),
            })
        })
    }

    #[inline]
    pub(super) fn get(&self) -> CUmemoryPool {
        self.ending.owned.get()
    }

    #[inline]
    pub(super) fn ending(&self) -> &Ending {
        &self.ending
    }

    /// Destroys or disowns the pool, if `handle` is its only holder.
    pub(super) fn end(handle: &mut Arc<Self>, destroy: bool) -> Result<()> {
        let driver = handle.ending.owned.driver().clone();
        driver.check_usable()?;
        // Imported pools cannot be current, so they are not among the `owners`.
        if handle.ending.imported {
            return Self::end_alone(handle, destroy);
        }
        let key = key(&driver, handle.get());
        match owners().get_mut(&key) {
            // A dead entry tells `find` that the pool is on its way out.
            Some(owner) if owner.as_ptr() == Arc::as_ptr(handle) => *owner = Weak::new(),
            _ => return Ok(()),
        }
        let ended = Self::end_alone(handle, destroy);
        if ended.is_err() {
            owners().insert(key, Arc::downgrade(handle));
        } else if !destroy {
            owners().remove(&key);
        }
        ended
    }

    fn end_alone(handle: &mut Arc<Self>, destroy: bool) -> Result<()> {
        let Some(Self { ending, .. }) = Arc::get_mut(handle) else {
            return Err(Error::new(
                ErrorKind::InUse,
                "the pool is still shared; drop its buffers and clones first",
            ));
        };
        if destroy {
            // If blocks remain, the pool is not destroyed yet. The handle's drop then leaves that to a later
            // synchronization.
            return ending.try_destroy().map(drop);
        }
        ending.wait()?;
        ending.owned.disown();
        Ok(())
    }
}

impl Drop for PoolHandle {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let ending = unsafe { ManuallyDrop::take(&mut self.ending) };
        if ending.owned.is_owner() {
            dispose(ending);
        }
    }
}
