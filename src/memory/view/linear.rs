//! Views of consecutive elements.

use super::bounds::{check_alignment, or_panic, resolve};
use crate::memory::{HostKind, Kind, OnDevice};
use crate::track::Region;
use crate::{Context, Error, ErrorKind, Pending, Result};
use bytemuck::Pod;
use std::ops::{Range, RangeBounds};
use std::{fmt, marker::PhantomData};

/// Borrowed elements that may be read: the `&[T]` of GPU memory.
///
/// Calls take `impl Into<View>`, so `&buffer` works, and so can a tensor type of your own.
///
/// ```
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let buffer = cudamem::memory::device::from_slice(&stream, &[1, 2, 3, 4])?;
/// let (front, back) = buffer.view().split_at(1);
/// assert_eq!((front.len(), stream.to_vec(back)?), (1, vec![2, 3, 4]));
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Waiting
///
/// Only lending pinned or managed memory to the host waits: [`read`](Self::read),
/// [`with_read`](Self::with_read) and [`write`](ViewMut::write). Their `try_` and `_async` forms do not
/// block.
///
/// # Errors
///
/// Lending to the host, in any of those forms, gives:
///
/// - [`Unreachable`](ErrorKind::Unreachable) if the memory has no host address, or is shared with another
///   process or library, or holds flags. Copy it instead.
/// - [`Discarded`](ErrorKind::Discarded) for reading managed memory that was discarded.
/// - [`Capture`](ErrorKind::Capture) if the memory was allocated in a capture that is under way, or for
///   reading what only such a capture has written.
/// - [`InUse`](ErrorKind::InUse) without concurrent managed access, while work on the managed memory is being
///   queued.
/// - [`Misaligned`](ErrorKind::Misaligned) if the host address of registered memory does not suit `T`.
pub struct View<'a, T: Pod, K: Kind = OnDevice> {
    pub(crate) region: Region<'a>,
    len: usize,
    element: PhantomData<fn() -> (T, K)>,
}

/// Borrowed elements that may be written: the `&mut [T]` of GPU memory.
///
/// Methods take it by value; [`reborrow`](Self::reborrow) keeps it for later.
///
/// It [waits](View#waiting) and [fails](View#errors) as a `View` does.
///
/// ```
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let mut buffer = cudamem::memory::pinned::alloc::<u32>(&stream, 4)?;
/// let (mut front, back) = buffer.view_mut().split_at(2);
/// stream.fill(front.reborrow(), 1)?;
/// stream.fill(back, 2)?;
/// front.write()?[0] = 9;
/// assert_eq!(buffer.read()?, [9, 1, 2, 2]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct ViewMut<'a, T: Pod, K: Kind = OnDevice> {
    pub(crate) region: Region<'a>,
    len: usize,
    element: PhantomData<fn() -> (T, K)>,
}

macro_rules! both_views {
    ($($view:ident),*) => {$(
        impl<'a, T: Pod, K: Kind> $view<'a, T, K> {
            /// # Safety
            ///
            /// `region` must be `len` aligned elements of kind `K`, borrowed as this view borrows.
            #[inline]
            pub(crate) unsafe fn new(region: Region<'a>, len: usize) -> Self {
                Self { region, len, element: PhantomData }
            }

            /// The number of elements.
            #[inline]
            pub fn len(&self) -> usize {
                self.len
            }

            /// Whether there are no elements.
            #[inline]
            pub fn is_empty(&self) -> bool {
                self.len == 0
            }

            /// The size in bytes.
            #[inline]
            pub fn size_bytes(&self) -> usize {
                self.region.bytes
            }

            /// The context that the memory was allocated through.
            pub fn context(&self) -> &'a Context {
                self.region.memory.context()
            }

            /// The device address, without any ordering. For work on it, use
            /// [`Stream::enqueue`](crate::Stream::enqueue).
            #[inline]
            pub fn as_raw(&self) -> crate::sys::CUdeviceptr {
                self.region.address()
            }

            /// All the work that may still be using any part of the underlying memory.
            pub fn pending(&self) -> Result<Pending> {
                self.region.memory.pending()
            }

            /// The elements in `range`.
            ///
            /// # Panics
            ///
            /// If the range is out of bounds; [`try_slice`](Self::try_slice) gives an error instead.
            #[inline]
            #[track_caller]
            pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
                or_panic(self.try_slice(range))
            }

            /// The elements in `range`, or [`OutOfBounds`](ErrorKind::OutOfBounds).
            #[inline]
            pub fn try_slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
                Ok(self.part(resolve(range, self.len)?))
            }

            /// The elements before `middle`, and those from it on.
            ///
            /// # Panics
            ///
            /// If `middle` is past the end; [`try_split_at`](Self::try_split_at) gives an error instead.
            #[track_caller]
            pub fn split_at(self, middle: usize) -> (Self, Self) {
                or_panic(self.try_split_at(middle))
            }

            /// The elements before `middle` and those from it on, or
            /// [`OutOfBounds`](ErrorKind::OutOfBounds).
            pub fn try_split_at(self, middle: usize) -> Result<(Self, Self)> {
                Ok((self.part(resolve(..middle, self.len)?), self.part(middle..self.len)))
            }

            /// Consecutive views of `len` elements each; the last may be shorter. A `len` of 0 gives
            /// [`InvalidArgument`](ErrorKind::InvalidArgument).
            pub fn chunks(self, len: usize) -> Result<impl ExactSizeIterator<Item = Self> + use<'a, T, K>> {
                if len == 0 {
                    return Err(Error::invalid("a chunk cannot be empty; pass a length of at least 1"));
                }
                let starts = (0..self.len).step_by(len);
                Ok(starts.map(move |start| self.part(start..start.saturating_add(len).min(self.len))))
            }

            /// The same bytes as elements of another type. It gives
            /// [`LengthMismatch`](ErrorKind::LengthMismatch) if they are no whole number of those, and
            /// [`Misaligned`](ErrorKind::Misaligned) if their address does not suit it.
            pub fn cast<U: Pod>(self) -> Result<$view<'a, U, K>> {
                let len = cast_len::<U>(self.region)?;
                // SAFETY: the size and alignment were checked, and any bytes are a valid `U`.
                Ok(unsafe { $view::new(self.region, len) })
            }

            /// The same memory as bytes.
            #[inline]
            pub fn into_bytes(self) -> $view<'a, u8, K> {
                // SAFETY: bytes need no alignment.
                unsafe { $view::new(self.region, self.region.bytes) }
            }

            /// A view whose use on a stream neither waits for other work nor is recorded.
            ///
            /// # Safety
            ///
            /// The caller must order all work queued through the result by hand: against every
            /// conflicting use, every loan to the host, and the freeing of the memory.
            #[must_use]
            pub unsafe fn untracked(mut self) -> Self {
                self.region.tracked = false;
                self
            }

            /// Callers keep `range` in bounds, and mutable parts apart.
            #[inline]
            pub(crate) fn part(&self, range: Range<usize>) -> Self {
                let region = self.region.part(range.start * size_of::<T>(), range.len() * size_of::<T>());
                Self { region, len: range.len(), element: PhantomData }
            }
        }

        impl<T: Pod, K: HostKind> $view<'_, T, K> {
            /// The host address, without any ordering. It can differ from the device address.
            pub fn as_host_ptr(&self) -> *mut T {
                self.region.host().cast()
            }
        }

        impl<T: Pod, K: Kind> fmt::Debug for $view<'_, T, K> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($view))
                    .field("kind", &K::CLASS)
                    .field("address", &format_args!("{:#x}", self.as_raw()))
                    .field("len", &self.len)
                    .finish()
            }
        }
    )*};
}

both_views!(View, ViewMut);

fn cast_len<U>(region: Region<'_>) -> Result<usize> {
    let (bytes, size) = (region.bytes, size_of::<U>());
    if bytes == 0 {
        return Ok(0);
    }
    if !bytes.is_multiple_of(size) {
        let message =
            format!("{bytes} bytes are no whole number of {size}-byte elements; slice them first");
        return Err(Error::new(ErrorKind::LengthMismatch, message));
    }
    check_alignment(region.address(), region.host().addr(), align_of::<U>())?;
    Ok(bytes / size)
}

impl<'a, T: Pod, K: Kind> View<'a, T, K> {
    /// Allows writing through a shared borrow, for in-place kernels and shared tensors. Work queued
    /// through the result is still ordered like any other write.
    ///
    /// # Safety
    ///
    /// No slice of these elements may be on loan to the host while the result is used, and no other
    /// thread may queue conflicting work on them or borrow them at the same moment.
    pub unsafe fn assume_mut(self) -> ViewMut<'a, T, K> {
        // SAFETY: the caller's promise stands in for an exclusive borrow.
        unsafe { ViewMut::new(self.region, self.len) }
    }
}

impl<T: Pod, K: Kind> ViewMut<'_, T, K> {
    /// A shorter-lived view of the same elements, which leaves this one usable afterwards.
    #[inline]
    pub fn reborrow(&mut self) -> ViewMut<'_, T, K> {
        self.part(0..self.len)
    }

    /// The same elements, for reading.
    #[inline]
    pub fn as_view(&self) -> View<'_, T, K> {
        // SAFETY: the result borrows `self`, which cannot be written through meanwhile.
        unsafe { View::new(self.region, self.len) }
    }
}

impl<T: Pod, K: Kind> Clone for View<'_, T, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Pod, K: Kind> Copy for View<'_, T, K> {}

impl<'a, T: Pod, K: Kind> From<ViewMut<'a, T, K>> for View<'a, T, K> {
    #[inline]
    fn from(view: ViewMut<'a, T, K>) -> Self {
        // SAFETY: the exclusive view is given up.
        unsafe { Self::new(view.region, view.len) }
    }
}

impl<'a, T: Pod, K: Kind> From<&View<'a, T, K>> for View<'a, T, K> {
    fn from(view: &Self) -> Self {
        *view
    }
}

impl<'a, T: Pod, K: Kind> From<&'a ViewMut<'_, T, K>> for View<'a, T, K> {
    fn from(view: &'a ViewMut<'_, T, K>) -> Self {
        view.as_view()
    }
}

impl<'a, T: Pod, K: Kind> From<&'a mut ViewMut<'_, T, K>> for ViewMut<'a, T, K> {
    fn from(view: &'a mut ViewMut<'_, T, K>) -> Self {
        view.reborrow()
    }
}
