//! Turns a `Buffer` into a `CudaSlice` and back, without a copy.

use super::SharedStream;
use crate::memory::async_ops::{AsyncAllocator, Unpadded};
use crate::memory::{Buffer, device::DeviceAllocator, pool::Pool};
use crate::track::Access;
use crate::{Error, ErrorKind, Rejected, Result};
use ::cudarc::driver::{CudaSlice, CudaStream, DevicePtrMut};
use bytemuck::Pod;
use std::sync::Arc;

impl SharedStream {
    /// Takes over a slice's memory, with no copy and no wait on the host.
    ///
    /// The buffer's use follows the same work as a [view](Self::with_view)'s does.
    pub fn to_buffer<T: Pod>(
        &self,
        mut slice: CudaSlice<T>,
    ) -> Result<Buffer<T>, Rejected<CudaSlice<T>>> {
        let (home, len) = (slice.stream().clone(), slice.len());
        let adopted = self.visit(&home, |owner| {
            let (address, _) = slice.device_ptr_mut(&home);
            let block = self.describe::<T>(&home, owner, address, len)?;
            // SAFETY: cudarc allocated the block by that allocator's call, and gives it up below.
            unsafe {
                match home.context().has_async_alloc() {
                    true => Buffer::from_raw(AsyncAllocator::new(self)?, block, len),
                    false => Buffer::from_raw(DeviceAllocator::new(self)?, block, len),
                }
            }
        });
        match adopted {
            Ok(buffer) => {
                // This only destroys events, whose calls would leave cudarc's context current.
                let _current = self.context().enter();
                slice.leak();
                Ok(buffer)
            }
            Err(error) => Err(Rejected::new(slice, error)),
        }
    }

    /// Hands a buffer's memory to cudarc, as a slice of this stream, with no copy and no wait on
    /// the host. This is the type that candle stores.
    ///
    /// cudarc frees it with the driver's call, so it must be a whole allocation of this context, from
    /// [`async_ops`](crate::memory::async_ops), [`device`](crate::memory::device) or a [`Pool`]. Other
    /// buffers give [`Unsupported`](ErrorKind::Unsupported); [lend](Self::lend) those. One that a graph or
    /// texture holds gives [`InUse`](ErrorKind::InUse).
    pub fn to_slice<T: Pod>(&self, buffer: Buffer<T>) -> Result<CudaSlice<T>, Rejected<Buffer<T>>> {
        let prepared = self.context().enter().and_then(|current| {
            self.prepare(&buffer)?;
            Ok(current)
        });
        let _current = match prepared {
            Ok(current) => current,
            Err(error) => return Err(Rejected::new(buffer, error)),
        };
        if let Some(pool) = buffer.allocator::<Pool>() {
            pool.expect_foreign_free();
        }
        let len = buffer.len();
        let block = buffer.into_raw()?;
        // SAFETY: the block is a whole allocation that nothing else has, or null if it is empty,
        // and the stream follows all its uses.
        Ok(unsafe { upgrade(self.cudarc(), block.address(), len) })
    }

    /// Checks that cudarc can free `buffer`, and makes the stream wait for all its uses.
    fn prepare<T: Pod>(&self, buffer: &Buffer<T>) -> Result<()> {
        if buffer.context() != self.context() {
            return Err(Error::invalid(
                "the buffer belongs to another context than the stream; share a stream of that one",
            ));
        }
        let from_driver = buffer.span.memory.backing::<Unpadded>().is_some()
            || buffer.allocator::<AsyncAllocator>().is_some()
            || buffer.allocator::<DeviceAllocator>().is_some()
            || buffer.allocator::<Pool>().is_some();
        // The tag of the driver's allocators is the padding in front.
        let whole = from_driver && buffer.span.memory.tag() == Some(0);
        if !whole && buffer.span.memory.extent().size != 0 {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "cudarc can free only a whole allocation of the driver, and this buffer is from \
                 another allocator or padded for alignment; lend it, or copy it",
            ));
        }
        check_can_upgrade(self.cudarc())?;
        self.submit(|queue| queue.access(buffer.span.region(), Access::Update))?;
        buffer.pending()?.order_before(self)
    }
}

/// Fails where [`upgrade`] would panic: cudarc unwraps the making of a slice's events.
pub(super) fn check_can_upgrade(stream: &CudaStream) -> Result<()> {
    stream.context().new_event(None)?;
    Ok(())
}

/// A slice whose uses on cudarc's other streams follow the work that `stream` has now.
///
/// # Safety
///
/// `address` must hold `len` elements, which the slice must own unless it is leaked.
pub(super) unsafe fn upgrade<T>(
    stream: &Arc<CudaStream>,
    address: u64,
    len: usize,
) -> CudaSlice<T> {
    // SAFETY: the caller's promise.
    let mut slice = unsafe { stream.upgrade_device_ptr(address, len) };
    drop(slice.device_ptr_mut(stream));
    slice
}
