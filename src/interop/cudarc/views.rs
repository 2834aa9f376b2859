//! cudarc's memory, as this crate's views.

use super::SharedStream;
use crate::memory::foreign::end_borrow;
use crate::memory::{Block, Foreign, View, ViewMut};
use crate::{Pending, Result, Stream};
use ::cudarc::driver::{CudaStream, CudaView, CudaViewMut};
use ::cudarc::driver::{DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};
use bytemuck::Pod;

impl SharedStream {
    /// Lends cudarc's elements to `work`, which may read them on any stream. The host does not wait.
    ///
    /// That work follows what is queued on this stream and on the slice's own, and the uses that
    /// cudarc tracks. Both streams, and the uses that cudarc tracks later, wait for it in turn.
    /// Get the argument from `slice.as_view()` or `slice.slice(range)`.
    pub fn with_view<T: Pod, R>(
        &self,
        slice: CudaView<'_, T>,
        work: impl FnOnce(View<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let home = slice.stream();
        let open = || slice.device_ptr(home);
        // SAFETY: the view is of these elements, and lets nothing write them.
        unsafe { self.borrow_elements(home, slice.len(), open, |memory| work(memory.view())) }
    }

    /// As [`with_view`](Self::with_view), for reading and writing.
    pub fn with_view_mut<T: Pod, R>(
        &self,
        mut slice: CudaViewMut<'_, T>,
        work: impl FnOnce(ViewMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let (home, len, slice) = (&slice.stream().clone(), slice.len(), &mut slice);
        let open = move || { slice }.device_ptr_mut(home);
        // SAFETY: the view is of these elements, and is exclusive.
        unsafe { self.borrow_elements(home, len, open, |memory| work(memory.view_mut())) }
    }

    /// Fills cudarc's elements from `file`, as
    /// [`Transfer::upload_file`](crate::transfer::Transfer::upload_file) fills a view. It is ordered as
    /// [`with_view_mut`](Self::with_view_mut) is. It needs the feature `transfer`.
    #[cfg(feature = "transfer")]
    pub fn upload_file<T: Pod>(
        &self,
        transfer: &crate::transfer::Transfer,
        to: CudaViewMut<'_, T>,
        file: &std::fs::File,
        offset: u64,
    ) -> Result<()> {
        self.with_view_mut(to, |to| {
            Ok(transfer.upload_file(self, to, file, offset, drop)?)
        })
    }

    /// # Safety
    ///
    /// `open` must be the `device_ptr` call, on `home`, of `len` elements that are freed on `home`.
    /// They must be borrowed as `work` uses them.
    unsafe fn borrow_elements<'s, T: Pod, R>(
        &self,
        home: &CudaStream,
        len: usize,
        open: impl FnOnce() -> (u64, SyncOnDrop<'s>),
        work: impl FnOnce(&mut Foreign<T>) -> Result<R>,
    ) -> Result<R> {
        self.visit(home, |owner| {
            let (address, record) = open();
            let block = self.describe::<T>(home, owner, address, len)?;
            // SAFETY: the caller's promise. The block's work is all that came before.
            let mut memory = unsafe { Foreign::from_raw(self.context(), block, len) }?;
            let result = work(&mut memory);
            // After an error or a panic, dropping `memory` waits on the host.
            let pending = memory.into_pending()?;
            let ordered = (pending.order_before(owner)).and_then(|()| pending.order_before(self));
            drop(record);
            if let Err(error) = ordered.and_then(|()| Ok(home.context().check_err()?)) {
                end_borrow(self.context(), &pending)?;
                return Err(error);
            }
            result
        })
    }

    /// The memory that `device_ptr` has just given on `home`, whose other name is `owner`.
    pub(super) fn describe<T>(
        &self,
        home: &CudaStream,
        owner: &Stream,
        address: u64,
        len: usize,
    ) -> Result<Block> {
        // `device_ptr` returns no error, so cudarc stores a failure of its waits in the context.
        home.context().check_err()?;
        let earlier = Pending::from_iter([owner.fence(), self.fence()]);
        Ok(Block::new(address, len.saturating_mul(size_of::<T>())).with_pending(earlier))
    }
}
