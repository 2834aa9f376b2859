//! Views as slices, for the host.

use super::bounds::check_alignment;
use super::{View, ViewMut};
use crate::Result;
use crate::memory::HostKind;
use crate::track::{HostBorrow, Region, ScopedBorrow};
use bytemuck::Pod;
use std::ptr::NonNull;

const READ: HostBorrow = HostBorrow {
    writes: false,
    blocks: true,
    is_scoped: false,
};
const TRY_READ: HostBorrow = HostBorrow {
    blocks: false,
    ..READ
};
const SCOPED_READ: HostBorrow = HostBorrow {
    is_scoped: true,
    ..READ
};
const WRITE: HostBorrow = HostBorrow {
    writes: true,
    ..READ
};
const TRY_WRITE: HostBorrow = HostBorrow {
    blocks: false,
    ..WRITE
};

/// The host address of `region`, once the GPU's conflicting work on it is complete.
fn borrow<T>(region: Region<'_>, request: HostBorrow) -> Result<Option<*mut T>> {
    if region.bytes == 0 {
        return Ok(Some(NonNull::dangling().as_ptr()));
    }
    // Registered memory has a host and a device address, which agree only in their offset within a page.
    // So an aligned device address does not prove that the host address is aligned.
    check_alignment(0, region.host().addr(), align_of::<T>())?;
    let is_ready = region.memory.borrow(region.range(), request)?;
    Ok(is_ready.then(|| region.host().cast()))
}

/// Ends when [`borrow`] would not have to wait.
async fn become_ready(region: Region<'_>, request: HostBorrow) -> Result<()> {
    while borrow::<u8>(region, request)?.is_none() {
        (region
            .memory
            .conflicts_with_host(&region.range(), request.writes))?
        .await?;
    }
    Ok(())
}

impl<'a, T: Pod, K: HostKind> View<'a, T, K> {
    /// Waits for the GPU's writes to these elements, and lends them to the host. See the
    /// [errors](View#errors).
    pub fn read(self) -> Result<&'a [T]> {
        self.borrow_slice(READ).map(Option::unwrap_or_default)
    }

    /// As [`read`](Self::read), but gives `None` rather than wait.
    pub fn try_read(self) -> Result<Option<&'a [T]>> {
        self.borrow_slice(TRY_READ)
    }

    /// As [`read`](Self::read), but the task waits and not the thread. Any executor will do.
    pub async fn read_async(self) -> Result<&'a [T]> {
        become_ready(self.region, TRY_READ).await?;
        self.read()
    }

    /// As [`read`](Self::read), for the length of `use_slice`.
    ///
    /// The crate then knows when the slice ends. Without concurrent managed access, as on Jetson, a
    /// kernel can therefore use managed memory straight afterwards, which after `read` it cannot.
    ///
    /// ```
    /// # use cudamem::{Driver, memory::managed};
    /// # let device = Driver::from_env()?.device(0)?;
    /// let values = managed::from_slice(&device, &[1, 2, 3], Default::default())?;
    /// assert_eq!(values.slice(1..).with_read(|slice| slice.iter().sum::<i32>())?, 5);
    /// # Ok::<(), cudamem::Error>(())
    /// ```
    pub fn with_read<R>(self, use_slice: impl FnOnce(&[T]) -> R) -> Result<R> {
        let _scope = ScopedBorrow::new(self.region.memory);
        Ok(use_slice(
            self.borrow_slice(SCOPED_READ)?.unwrap_or_default(),
        ))
    }

    fn borrow_slice(self, request: HostBorrow) -> Result<Option<&'a [T]>> {
        let start = borrow(self.region, request)?;
        // SAFETY: the elements are initialised, earlier writes are complete, and a new one would
        // need the exclusive borrow that `'a` rules out.
        Ok(start.map(|start| unsafe { std::slice::from_raw_parts(start, self.len()) }))
    }
}

impl<'a, T: Pod, K: HostKind> ViewMut<'a, T, K> {
    /// Waits for all the GPU's work on these elements, and lends them to the host. See the
    /// [errors](View#errors).
    pub fn write(self) -> Result<&'a mut [T]> {
        self.borrow_slice(WRITE).map(Option::unwrap_or_default)
    }

    /// As [`write`](Self::write), but gives `None` rather than wait.
    pub fn try_write(self) -> Result<Option<&'a mut [T]>> {
        self.borrow_slice(TRY_WRITE)
    }

    /// As [`write`](Self::write), but the task waits and not the thread. Any executor will do.
    pub async fn write_async(self) -> Result<&'a mut [T]> {
        become_ready(self.region, TRY_WRITE).await?;
        self.write()
    }

    fn borrow_slice(self, request: HostBorrow) -> Result<Option<&'a mut [T]>> {
        let start = borrow(self.region, request)?;
        // SAFETY: the elements are initialised, earlier work is complete, and the view was exclusive.
        Ok(start.map(|start| unsafe { std::slice::from_raw_parts_mut(start, self.len()) }))
    }
}
