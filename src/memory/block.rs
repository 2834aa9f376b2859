//! Untyped memory, as allocators pass it around.

use super::kind::{Class, Kind};
use crate::track::{Extent, MemoryFlags};
use crate::{Error, ErrorKind, Pending, Result};
use std::alloc::Layout;

/// The alignment that every allocation call of the driver gives.
pub(super) const DRIVER_ALIGNMENT: usize = 256;

/// A description of some memory, from an [`Allocator`](super::Allocator). It owns nothing, so dropping it frees
/// nothing, and none of its methods calls the driver.
///
/// You need one only to write an allocator, or to pass memory to and from other code, as with
/// [`Buffer::from_raw`](super::Buffer::from_raw) and [`Foreign`](super::Foreign).
#[derive(Clone, Debug)]
pub struct Block {
    pub(crate) extent: Extent,
    pub(crate) tag: u64,
    pub(crate) pending: Pending,
}

impl Block {
    /// `size` bytes at the device address `address`, with no host address, tag or pending work.
    #[inline]
    pub fn new(address: u64, size: usize) -> Self {
        Self {
            extent: Extent {
                address,
                size,
                ..Extent::default()
            },
            tag: 0,
            pending: Pending::new(),
        }
    }

    /// Sets the host address, which pinned memory needs. Managed memory's is its device address.
    #[inline]
    #[must_use]
    pub fn with_host_ptr(mut self, host: *mut u8) -> Self {
        self.extent.host = host.expose_provenance();
        self
    }

    /// Sets a number that the allocator gets back with the block. An allocator that passes on
    /// another's managed block must keep its tag, or the block can no longer be attached.
    #[inline]
    #[must_use]
    pub fn with_tag(mut self, tag: u64) -> Self {
        self.extent.flags.remove(MemoryFlags::ATTACHABLE);
        self.tag = tag;
        self
    }

    /// Sets the work that must be complete before the host or another stream uses the block.
    #[inline]
    #[must_use]
    pub fn with_pending(mut self, pending: Pending) -> Self {
        self.pending = pending;
        self
    }

    /// Makes work on the block, and on its parts, depend on `residency`.
    #[must_use]
    pub fn with_residency(mut self, residency: &super::Residency) -> Self {
        self.extent.gate = Some(residency.0);
        self
    }

    /// Describes `size` bytes from `offset` on, with no tag and no pending work; none if they do
    /// not fit. The part keeps the block's access rights.
    // An allocator's fast path calls this, and stalls if it has to read the part back from memory.
    #[inline(always)]
    pub fn part(&self, offset: usize, size: usize) -> Option<Self> {
        let whole = self.extent;
        if offset.checked_add(size)? > whole.size {
            return None;
        }
        let mut part = Self::new(whole.address.checked_add(offset as u64)?, size);
        part.extent.host = if whole.host == 0 {
            0
        } else {
            whole.host.checked_add(offset)?
        };
        part.extent.flags = whole.flags - MemoryFlags::ATTACHABLE;
        part.extent.gate = whole.gate;
        Some(part)
    }

    /// The device address.
    #[inline]
    pub fn address(&self) -> u64 {
        self.extent.address
    }

    /// The host address, or null if there is none.
    #[inline]
    pub fn host_ptr(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.extent.host)
    }

    /// The size in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.extent.size
    }

    /// What [`with_tag`](Self::with_tag) set.
    #[inline]
    pub fn tag(&self) -> u64 {
        self.tag
    }

    /// What [`with_pending`](Self::with_pending) set.
    #[inline]
    pub fn pending(&self) -> &Pending {
        &self.pending
    }

    /// Removes the pending work and returns it.
    #[inline]
    pub fn take_pending(&mut self) -> Pending {
        std::mem::take(&mut self.pending)
    }

    /// Where this block is, with the host address and the flags that memory of kind `K` has.
    #[inline]
    pub(crate) fn extent_as<K: Kind>(&self) -> Extent {
        let mut extent = self.extent;
        match K::CLASS {
            Class::Device => extent.host = 0,
            Class::Pinned => {}
            Class::Managed => {
                extent.host = extent.address as usize;
                extent.flags |= MemoryFlags::MANAGED;
            }
        }
        extent
    }

    /// Checks that the block can hold `layout`.
    pub(crate) fn check_holds(&self, layout: Layout) -> Result<()> {
        if layout.size() > self.size() {
            let (needed, size) = (layout.size(), self.size());
            let message = format!(
                "the elements need {needed} bytes, but the block has {size}; pass a smaller length"
            );
            return Err(Error::new(ErrorKind::OutOfBounds, message));
        }
        super::view::check_alignment(self.address(), self.extent.host, layout.align())
    }

    /// Meets `layout` with one allocation by the driver, padded if it needs more than the driver's
    /// alignment. The tag is the padding in front, so [`base`](Self::base) finds what to free.
    #[inline]
    pub(crate) fn from_driver(
        layout: Layout,
        allocate: impl FnOnce(usize) -> Result<Self>,
    ) -> Result<Self> {
        if layout.size() == 0 {
            return Ok(Self::new(0, 0));
        }
        // A layout's size, rounded up to its alignment, fits in an `isize`, so this cannot wrap.
        let padded = layout.size() + layout.align().saturating_sub(DRIVER_ALIGNMENT);
        let mut block = allocate(padded)
            .map_err(|error| error.context(format_args!("allocating {padded} bytes")))?;
        let padding = (block.address().wrapping_neg() as usize & (layout.align() - 1))
            .min(padded - layout.size());
        block.extent.address += padding as u64;
        block.extent.host += if block.extent.host == 0 { 0 } else { padding };
        block.extent.size = layout.size();
        block.tag = padding as u64;
        Ok(block)
    }

    /// Sets every byte to zero, from the host.
    ///
    /// # Safety
    ///
    /// The host must be able to write the block, and nothing else may be using it.
    pub(crate) unsafe fn zeroed(self) -> Self {
        if self.size() != 0 {
            // SAFETY: the caller's promise.
            unsafe { self.host_ptr().write_bytes(0, self.size()) };
        }
        self
    }

    /// The device address that the driver gave, for a block of [`from_driver`](Self::from_driver).
    #[inline]
    pub(crate) fn base(&self) -> u64 {
        self.address() - self.tag
    }
}

/// The layout of `len` elements, checked.
#[inline]
pub(crate) fn layout_of<T>(len: usize) -> Result<Layout> {
    Layout::array::<T>(len)
        .map_err(|_| Error::overflow(format_args!("{len} elements of {} bytes", size_of::<T>())))
}
