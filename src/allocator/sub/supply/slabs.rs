//! Slabs: whole blocks of an upstream allocator.

use crate::allocator::sub::position::UNIT;
use crate::allocator::sub::release_on_drop;
use crate::allocator::sub::statistics::Ledger;
use crate::memory::{Allocator, Block, Kind};
use crate::{Error, ErrorKind, Pending, Result, Stream};
use std::{alloc::Layout, sync::Arc};

/// The upstream is user code, and may wait for the device.
pub(crate) struct Slabs<K: Kind> {
    pub(crate) upstream: Arc<dyn Allocator<K>>,
    /// Whether it is `cuMemAlloc`, whose memory a peer reaches by peer access.
    pub(crate) is_plain: bool,
}

impl<K: Kind> Slabs<K> {
    pub(crate) fn get(&self, size: u64, stream: &Stream, ledger: &Ledger) -> Result<Block> {
        let layout = usize::try_from(size).map(|size| Layout::from_size_align(size, UNIT as usize));
        let Ok(Ok(layout)) = layout else {
            return Err(Error::new(ErrorKind::OutOfMemory, "no slab is that large"));
        };
        let slab = ledger.acquire(layout.size(), || self.upstream.allocate(layout, stream))?;
        ledger.add_excess(slab.size() - layout.size());
        Ok(slab)
    }

    /// # Safety
    ///
    /// `slab` must come from [`get`](Self::get), with no part in use but by `pending`. After success
    /// it is gone.
    pub(crate) unsafe fn release(&self, slab: &Block, pending: Pending) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.upstream.deallocate(slab.clone(), pending) }
    }

    /// As [`release`](Self::release), where nobody can be told of an error.
    ///
    /// # Safety
    ///
    /// As for `release`.
    pub(crate) unsafe fn abandon(&self, slab: Block, pending: Pending) {
        // SAFETY: the caller's promise.
        unsafe { release_on_drop(self.upstream.clone(), slab.with_pending(pending)) }
    }
}
