//! Turns views into device pointers for work that is being queued.

use super::{View, ViewMut};
use crate::memory::{Kind, kind::Class};
use crate::track::{Access, Region};
use crate::{Enqueue, Result};
use bytemuck::Pod;

impl<'a> Enqueue<'a> {
    /// Makes the stream wait for earlier writes to `view`, and returns its device pointer.
    ///
    /// The pointer is good only for work that reads it, queued on this stream before the closure
    /// returns. It may be null for an empty view.
    #[inline]
    pub fn read<T: Pod, K: Kind>(&mut self, view: impl Into<View<'a, T, K>>) -> Result<*const T> {
        let address = self.access(view.into().region, Access::Read)?;
        Ok(std::ptr::with_exposed_provenance(address as usize))
    }

    /// Makes the stream wait for all earlier work on `view`, and returns its device pointer.
    ///
    /// The pointer is good only for work queued on this stream before the closure returns, which
    /// may read and write it. Discarded elements are zeroed on the stream first; in a capture they
    /// are not, and the work must give each a value.
    #[inline]
    pub fn write<T: Pod, K: Kind>(&mut self, view: impl Into<ViewMut<'a, T, K>>) -> Result<*mut T> {
        let region = view.into().region;
        let address = self.access(region, Access::Write)?;
        if K::CLASS == Class::Managed && region.tracked && !self.is_captured() {
            (self.zero_discarded(region)).map_err(|error| self.fail_last_use(error))?;
        }
        Ok(std::ptr::with_exposed_provenance_mut(address as usize))
    }

    /// The host may borrow the region afterwards, and safe code need not queue any work on it.
    fn zero_discarded(&mut self, region: Region<'a>) -> Result<()> {
        for part in region.memory.discarded_within(region.range()) {
            let address = region.memory.extent().address + part.start as u64;
            // SAFETY: the part lies in the region, which is ordered and kept alive by its stamp.
            self.call(|driver, stream| unsafe {
                driver.memset_d8_async(address, 0, part.len(), stream)
            })?;
        }
        Ok(())
    }
}
