//! The owner of a typed allocation.

use super::allocated::Allocated;
use super::block::layout_of;
use super::{Allocator, Block, Kind, OnDevice, Span, lends_host_slices, lends_views};
use crate::error::attempt;
use crate::track::RecordRef;
use crate::{Error, ErrorKind, Rejected, Result, Stream};
use bytemuck::Pod;
use std::{alloc::Layout, sync::Arc};

/// Owns `len` elements of GPU-accessible memory of kind `K`, from any [`Allocator`].
///
/// Get one from a function such as [`async_ops::alloc`](super::async_ops::alloc), or from
/// [`new_in`](Self::new_in); the [module](super) compares the sources. Fresh device memory has unspecified
/// contents. A buffer works on any thread and any stream, and keeps its allocator and context alive.
///
/// ```
/// use cudamem::memory::{Buffer, device};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let mut values: Buffer<u32> = device::zeros(&stream, 4)?;
/// stream.fill(values.slice_mut(1..3), 7)?;
/// assert_eq!(stream.to_vec(&values)?, [0, 7, 7, 0]);
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// Calls take `&buffer`, `&mut buffer` or a slice of it. To pass a parameter of type `&mut Buffer` more than
/// once, write `&mut *buffer`. Only pinned and managed memory has `read` and `write`; get device memory with
/// [`Stream::to_vec`].
///
/// # Waiting
///
/// Dropping a buffer frees it after all the work that uses it. Memory of [`async_ops`](super::async_ops) or a
/// [pool](super::pool) is freed in stream order, and the host goes on. Memory of [`device`](super::device),
/// [`pinned`](super::pinned) or [`managed`](super::managed) **waits for the whole device**. If a graph or
/// texture [holds](Self::is_held) the memory, the last holder frees it.
///
/// No other method waits for the GPU, unless it says so.
///
/// # Errors
///
/// The methods that allocate give the errors of their allocator, and:
///
/// - [`OutOfMemory`](ErrorKind::OutOfMemory) if it has no room;
/// - [`Overflow`](ErrorKind::Overflow) if the size in bytes does not fit in an `isize`;
/// - [`Capture`](ErrorKind::Capture) in a capture, if the allocator
///   [cannot serve one](Allocator::allocate_in_capture) or is of another context;
/// - [`Unreachable`](ErrorKind::Unreachable) if the allocator and the stream are of different drivers;
/// - those of all work that is queued on a [`Stream`].
///
/// The methods that free, cut or give up the buffer give [`InUse`](ErrorKind::InUse) while a graph or texture
/// holds it. Those that take `self` hand it back in a [`Rejected`].
pub struct Buffer<T: Pod, K: Kind = OnDevice> {
    pub(crate) span: Span<T, K>,
}

lends_views!([T: Pod, K: Kind] Buffer<T, K>, T, K, span);
lends_host_slices!([T: Pod, K: super::HostKind] Buffer<T, K>, T);

impl<T: Pod, K: Kind> Buffer<T, K> {
    /// Allocates `len` elements from `allocator`, in the order of `stream`.
    ///
    /// The buffer keeps its allocator, so pass no reference but a clone: of a [`Pool`](super::pool::Pool), a
    /// `SubAllocator` or an adaptor, which are cheap to clone, or of an `Arc` around your own.
    /// In a capture, the memory comes from its [pool](super::graph::GraphPool), if the allocator
    /// [has that](Allocator::allocate_in_capture).
    #[inline]
    #[track_caller]
    pub fn new_in(allocator: impl Allocator<K>, stream: &Stream, len: usize) -> Result<Self> {
        Self::aligned_in(allocator, stream, len, 1)
    }

    /// As [`new_in`](Self::new_in), with every byte set to zero in the order of `stream`.
    #[track_caller]
    pub fn zeros_in(allocator: impl Allocator<K>, stream: &Stream, len: usize) -> Result<Self> {
        Self::new_in(allocator, stream, len)?.zeroed_on(stream)
    }

    pub(super) fn zeroed_on(mut self, stream: &Stream) -> Result<Self> {
        stream.fill(self.view_mut().into_bytes(), 0).map(|()| self)
    }

    /// A copy from the same allocator, made in the order of `stream`. The host does not wait for it.
    ///
    /// An allocator that was passed by value and [cannot be shared](Allocator::try_share) gives
    /// [`Unsupported`](ErrorKind::Unsupported). All of this crate's can.
    ///
    /// ```
    /// # use cudamem::{Driver, memory::device};
    /// # let stream = Driver::from_env()?.device(0)?.stream()?;
    /// let mut original = device::zeros::<u32>(&stream, 4)?;
    /// let copy = original.try_clone(&stream)?;
    /// stream.fill(&mut original, 7)?;
    /// assert_eq!(stream.to_vec(&copy)?, [0; 4]);
    /// # Ok::<(), cudamem::Error>(())
    /// ```
    #[track_caller]
    pub fn try_clone(&self, stream: &Stream) -> Result<Self> {
        let shared = self.span.memory.whole().share_allocator();
        let allocator = shared.and_then(|any| any.downcast::<Arc<dyn Allocator<K>>>().ok());
        let allocator = allocator.ok_or_else(|| {
            let message =
                "the buffer's allocator cannot be shared; put it in an `Arc`, or allocate and copy";
            Error::new(ErrorKind::Unsupported, message)
        })?;
        let mut copy = Self::new_in(*allocator, stream, self.len())?;
        stream.copy(&mut copy, self).map(|()| copy)
    }

    /// As [`new_in`](Self::new_in), with the first element at a multiple of `alignment` bytes.
    ///
    /// An alignment that is no power of two gives [`Misaligned`](ErrorKind::Misaligned).
    #[inline]
    #[track_caller]
    pub fn aligned_in<A: Allocator<K>>(
        allocator: A,
        stream: &Stream,
        len: usize,
        alignment: usize,
    ) -> Result<Self> {
        let layout =
            (layout_of::<T>(len)?.align_to(alignment)).map_err(|_| misaligned(alignment))?;
        let memory = Allocated::obtain(allocator, layout, stream)?;
        // SAFETY: the memory is of kind `K`, for a layout of `len` elements.
        Ok(unsafe { Self::over(memory, len) })
    }

    /// # Safety
    ///
    /// `allocate` must keep the contract of [`Allocator::allocate`], and `layout` hold `len` elements.
    #[inline(always)]
    pub(crate) unsafe fn allocate<A: Allocator<K>>(
        allocator: A,
        layout: Layout,
        len: usize,
        allocate: impl FnOnce(&A, Layout) -> Result<Block>,
    ) -> Result<Self> {
        let block = match layout.size() {
            0 => Block::new(0, 0),
            _ => allocate(&allocator, layout)?,
        };
        // SAFETY: the caller's promise.
        Ok(unsafe { Self::over(Allocated::adopt(allocator, block), len) })
    }

    /// # Safety
    ///
    /// `memory` must be new, of kind `K`, and hold `len` aligned elements.
    #[inline]
    pub(super) unsafe fn over(memory: RecordRef, len: usize) -> Self {
        // SAFETY: the caller's promise.
        let span = unsafe { Span::new(memory, 0, len) };
        Self { span }
    }

    /// Takes over the first `len` elements of `block`, to give it to `allocator` on drop.
    /// On an error the block is still the caller's: [`OutOfBounds`](ErrorKind::OutOfBounds) if it is too small,
    /// and [`Misaligned`](ErrorKind::Misaligned) if its address does not suit `T`.
    ///
    /// # Safety
    ///
    /// `block` must meet the contract of [`Allocator`] as if `allocator` had given it, and nothing
    /// else may use or free it. For a pointer from the driver's own call, use `Block::new` with the
    /// allocator that wraps that call.
    pub unsafe fn from_raw(allocator: impl Allocator<K>, block: Block, len: usize) -> Result<Self> {
        block.check_holds(layout_of::<T>(len)?)?;
        // SAFETY: the caller's promise, and the check above.
        Ok(unsafe { Self::over(Allocated::adopt(allocator, block), len) })
    }

    /// Gives up ownership. The block carries the work that may still be using it; the caller keeps
    /// the allocator alive, and deallocates it there. A [part](Self::into_parts) is no block of any
    /// allocator, and gives [`Unsupported`](ErrorKind::Unsupported), as does a buffer that was
    /// allocated in a capture.
    ///
    /// It waits only to zero managed elements that were discarded.
    pub fn into_raw(self) -> Result<Block, Rejected<Self>> {
        attempt(self, |buffer| {
            let memory = &mut buffer.span.memory;
            if memory.is_part() {
                let message = "a part of a buffer cannot be freed by itself, so it has no raw block; use `as_raw`";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            memory.check_not_born_in_capture("a raw block")?;
            // SAFETY: the buffer is dropped on success.
            let pending = unsafe { memory.disown() }?;
            Ok(Block {
                extent: *memory.extent(),
                tag: memory.tag().unwrap_or(0),
                pending,
            })
        })
    }

    /// Whether a graph, texture or other object holds the memory too, and so can queue work on it
    /// without borrowing the buffer.
    #[inline]
    pub fn is_held(&self) -> bool {
        !self.span.memory.is_sole()
    }

    /// The buffer's allocator, if that is an `A`.
    #[cfg(feature = "cudarc")]
    pub(crate) fn allocator<A: Allocator<K>>(&self) -> Option<&A> {
        Some(&self.span.memory.backing::<Allocated<A, K>>()?.allocator)
    }

    /// Frees the memory, and [waits](Self#waiting), as dropping would, but reports errors. It gives
    /// [`InUse`](ErrorKind::InUse) while a graph or texture holds the memory.
    #[doc(alias = "cuMemFree", alias = "cuMemFreeHost", alias = "cudaFree")]
    pub fn free(self) -> Result<(), Rejected<Self>> {
        // SAFETY: the buffer is dropped on success.
        attempt(self, |buffer| unsafe { buffer.span.memory.release(None) })
    }

    /// The same memory as elements of another type. It gives [`LengthMismatch`](ErrorKind::LengthMismatch)
    /// unless their size divides the buffer's, and [`Misaligned`](ErrorKind::Misaligned) unless the address
    /// suits them.
    pub fn cast<U: Pod>(self) -> Result<Buffer<U, K>, Rejected<Self>> {
        match self.view().cast::<U>().map(|view| view.len()) {
            Ok(len) => Ok(Buffer {
                // SAFETY: the view's cast checked the size and the alignment.
                span: unsafe { Span::new(self.span.memory, 0, len) },
            }),
            Err(error) => Err(Rejected::new(self, error)),
        }
    }
}

#[cold]
fn misaligned(alignment: usize) -> Error {
    let message =
        format!("the alignment must be a power of two that fits the size, not {alignment}");
    Error::new(ErrorKind::Misaligned, message)
}
