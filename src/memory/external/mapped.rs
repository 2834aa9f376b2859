//! Buffers and arrays in another API's memory.

use super::ExternalMemory;
use super::memory::Lease;
use crate::driver::output;
use crate::error::attempt;
use crate::memory::allocator::free_after;
use crate::memory::array::{Descriptor, Element, MipmappedArray};
use crate::memory::block::layout_of;
use crate::memory::{Block, OnDevice, Span, lends_views};
use crate::track::{Backing, RecordRef};
use crate::{Context, Pending, Rejected, Result, sys};
use bytemuck::Pod;

/// Elements in an [`ExternalMemory`], which it keeps alive. It lends ordinary views.
///
/// Dropping it **waits for the whole device**. See the [module](super) for an example and the errors.
pub struct MappedBuffer<T: Pod> {
    span: Span<T, OnDevice>,
}

lends_views!([T: Pod] MappedBuffer<T>, T, OnDevice, span);

impl ExternalMemory {
    /// Maps `len` elements that start `offset` bytes into the memory.
    ///
    /// Work on two mappings of the same bytes would not be ordered, so a range that overlaps a live
    /// buffer gives [`InUse`](crate::ErrorKind::InUse).
    #[doc(
        alias = "cuExternalMemoryGetMappedBuffer",
        alias = "cudaExternalMemoryGetMappedBuffer"
    )]
    pub fn map<T: Pod>(&self, offset: usize, len: usize) -> Result<MappedBuffer<T>> {
        let layout = layout_of::<T>(len)?;
        let lease = self.lease(offset, layout.size())?;
        let description = sys::CUDA_EXTERNAL_MEMORY_BUFFER_DESC {
            offset: offset as u64,
            size: layout.size() as u64,
            ..Default::default()
        };
        let address = match layout.size() {
            0 => 0,
            _ => self.context().call(|driver| {
                // SAFETY: `self` keeps the object alive, and the call writes one address.
                output(|address| unsafe {
                    driver.external_memory_get_mapped_buffer(address, self.as_raw(), &description)
                })
            })?,
        };
        let block = Block::new(address, layout.size());
        // SAFETY: the mapping is new. Unless it is aligned, it is only dropped.
        let buffer = unsafe { MappedBuffer::wrap(lease, &block, len) };
        block.check_holds(layout).map(|()| buffer)
    }

    /// Maps an array of `levels` levels whose first starts `offset` bytes into the memory.
    ///
    /// # Safety
    ///
    /// The memory must have room there for the array in the device's tiled layout, as it does for an
    /// image that the other API made with the same shape, format, flags and levels. You order its
    /// use against other mappings of its bytes.
    #[doc(
        alias = "cuExternalMemoryGetMappedMipmappedArray",
        alias = "cudaExternalMemoryGetMappedMipmappedArray"
    )]
    pub unsafe fn map_array<T: Element>(
        &self,
        offset: usize,
        descriptor: Descriptor,
        levels: u32,
    ) -> Result<MipmappedArray<T>> {
        let description = sys::CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC {
            offset: offset as u64,
            arrayDesc: descriptor.to_raw::<T>(self.context().driver())?,
            numLevels: levels,
            ..Default::default()
        };
        descriptor.check_levels(levels)?;
        // Only the driver knows the tiled size, which is at least that of the first level.
        let least = descriptor.extent().iter().product::<usize>() * size_of::<T>();
        let lease = self
            .lease(offset.saturating_add(least), 0)
            .map_err(|error| {
                error.context(format_args!(
                    "an array of at least {least} bytes at offset {offset}"
                ))
            })?;
        let raw = self.context().call(|driver| {
            // SAFETY: the caller's promise, and the call writes one handle.
            output(|raw| unsafe {
                driver.external_memory_get_mapped_mipmapped_array(raw, self.as_raw(), &description)
            })
        })?;
        // SAFETY: the array is new, and the lease keeps its memory.
        unsafe { MipmappedArray::adopt(self.context(), raw, levels, Some(Box::new(lease))) }
    }
}

impl<T: Pod> MappedBuffer<T> {
    /// # Safety
    ///
    /// `block` must be a mapping of the leased memory that holds `len` elements, and be ours to free.
    unsafe fn wrap(lease: Lease, block: &Block, len: usize) -> Self {
        let mapping = Mapping {
            lease,
            block: Block::new(block.address(), block.size()),
        };
        // SAFETY: the caller's promise.
        let span = unsafe {
            Span::new(
                RecordRef::new(block.extent_as::<OnDevice>(), block.pending(), mapping),
                0,
                len,
            )
        };
        Self { span }
    }

    /// Takes over the first `len` elements of `block`, to free it on drop. On an error the block is
    /// still the caller's.
    ///
    /// # Safety
    ///
    /// `block` must be a whole mapping of `memory` from byte `offset` on, which nothing else uses or
    /// frees, and its pending work must cover all earlier use.
    pub unsafe fn from_raw(
        memory: &ExternalMemory,
        offset: usize,
        block: Block,
        len: usize,
    ) -> Result<Self> {
        block.check_holds(layout_of::<T>(len)?)?;
        let lease = memory.lease(offset, block.size())?;
        // SAFETY: the caller's promise, and the check above.
        Ok(unsafe { Self::wrap(lease, &block, len) })
    }

    /// Waits for the work on the buffer, as its bytes can be mapped again afterwards, and gives up
    /// ownership. The caller keeps the [`ExternalMemory`] alive, and frees the address with `cuMemFree`.
    pub fn into_raw(self) -> Result<Block, Rejected<Self>> {
        attempt(self, |buffer| {
            buffer.span.memory.settle()?;
            // SAFETY: the buffer is dropped on success.
            let pending = unsafe { buffer.span.memory.disown() }?;
            let extent = *buffer.span.memory.extent();
            Ok(Block {
                extent,
                tag: 0,
                pending,
            })
        })
    }

    /// Unmaps the buffer as dropping it would, but reports errors.
    pub fn unmap(self) -> Result<(), Rejected<Self>> {
        // SAFETY: the buffer is dropped on success.
        attempt(self, |buffer| unsafe { buffer.span.memory.release(None) })
    }
}

struct Mapping {
    lease: Lease,
    block: Block,
}

impl Backing for Mapping {
    fn context(&self) -> &Context {
        self.lease.context()
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        // SAFETY: the mapping is ours, and its work is complete.
        free_after(self.context(), &self.block, &pending, |driver| unsafe {
            driver.mem_free(self.block.address())
        })
    }
}
