//! What every owner of linear memory has in common: it lends the same views.

use super::{View, ViewMut};
use crate::memory::Kind;
use crate::memory::kind::Class;
use crate::track::{RecordRef, Region};
use bytemuck::Pod;
use std::marker::PhantomData;

/// Typed elements within a piece of memory that it holds.
pub(crate) struct Span<T, K> {
    pub(crate) memory: RecordRef,
    offset: usize,
    len: usize,
    element: PhantomData<fn() -> (T, K)>,
}

impl<T: Pod, K: Kind> Span<T, K> {
    /// # Safety
    ///
    /// From byte `offset` on, `memory` must hold `len` aligned elements of kind `K`. If the host can
    /// borrow them, no other span may.
    #[inline]
    pub(crate) unsafe fn new(memory: RecordRef, offset: usize, len: usize) -> Self {
        Self {
            memory,
            offset,
            len,
            element: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn region(&self) -> Region<'_> {
        Region::new(&self.memory, self.offset, self.len * size_of::<T>())
    }

    #[inline]
    pub(crate) fn view(&self) -> View<'_, T, K> {
        if K::CLASS == Class::Managed {
            self.memory.end_borrows(false);
        }
        // SAFETY: the promise made to `new`, and the view borrows `self`.
        unsafe { View::new(self.region(), self.len) }
    }

    #[inline]
    pub(crate) fn view_mut(&mut self) -> ViewMut<'_, T, K> {
        if K::CLASS == Class::Managed {
            self.memory.end_borrows(true);
        }
        // SAFETY: the promise made to `new`, and the view borrows `self` exclusively.
        unsafe { ViewMut::new(self.region(), self.len) }
    }
}

/// Gives an owner, whose field `$span` is a [`Span`], its views, conversions and `Debug`.
macro_rules! lends_views {
    ([$($generics:tt)*] $owner:ty, $element:ty, $kind:ty, $span:ident) => {
        impl<$($generics)*> $owner {
            /// The number of elements.
            #[inline]
            pub fn len(&self) -> usize {
                self.$span.len()
            }

            /// Whether there are no elements.
            #[inline]
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The size in bytes.
            #[inline]
            pub fn size_bytes(&self) -> usize {
                self.$span.region().bytes
            }

            /// The context that the memory belongs to.
            pub fn context(&self) -> &$crate::Context {
                self.$span.memory.context()
            }

            /// The device address, without any ordering. For work on it, use
            /// [`Stream::enqueue`](crate::Stream::enqueue).
            #[inline]
            pub fn as_raw(&self) -> $crate::sys::CUdeviceptr {
                self.$span.region().address()
            }

            /// All the work that may still be using the memory.
            pub fn pending(&self) -> $crate::Result<$crate::Pending> {
                self.$span.memory.pending()
            }

            /// All the elements, for reading.
            #[inline]
            pub fn view(&self) -> $crate::memory::View<'_, $element, $kind> {
                self.$span.view()
            }

            /// All the elements, for writing.
            #[inline]
            pub fn view_mut(&mut self) -> $crate::memory::ViewMut<'_, $element, $kind> {
                self.$span.view_mut()
            }

            /// The elements in `range`, for reading.
            ///
            /// # Panics
            ///
            /// If the range is out of bounds; [`try_slice`](Self::try_slice) gives an error instead.
            #[inline]
            #[track_caller]
            pub fn slice(&self, range: impl std::ops::RangeBounds<usize>) -> $crate::memory::View<'_, $element, $kind> {
                self.view().slice(range)
            }

            /// The elements in `range`, for writing.
            ///
            /// # Panics
            ///
            /// If the range is out of bounds; [`try_slice_mut`](Self::try_slice_mut) gives an error instead.
            #[inline]
            #[track_caller]
            pub fn slice_mut(
                &mut self,
                range: impl std::ops::RangeBounds<usize>,
            ) -> $crate::memory::ViewMut<'_, $element, $kind> {
                self.view_mut().slice(range)
            }

            /// The elements in `range` for reading, or [`OutOfBounds`](crate::ErrorKind::OutOfBounds).
            pub fn try_slice(
                &self,
                range: impl std::ops::RangeBounds<usize>,
            ) -> $crate::Result<$crate::memory::View<'_, $element, $kind>> {
                self.view().try_slice(range)
            }

            /// The elements in `range` for writing, or [`OutOfBounds`](crate::ErrorKind::OutOfBounds).
            pub fn try_slice_mut(
                &mut self,
                range: impl std::ops::RangeBounds<usize>,
            ) -> $crate::Result<$crate::memory::ViewMut<'_, $element, $kind>> {
                self.view_mut().try_slice(range)
            }
        }

        impl<'a, $($generics)*> From<&'a $owner> for $crate::memory::View<'a, $element, $kind> {
            #[inline]
            fn from(owner: &'a $owner) -> Self {
                owner.view()
            }
        }

        impl<'a, $($generics)*> From<&'a std::sync::Arc<$owner>> for $crate::memory::View<'a, $element, $kind> {
            #[inline]
            fn from(owner: &'a std::sync::Arc<$owner>) -> Self {
                owner.view()
            }
        }

        impl<'a, $($generics)*> From<&'a mut $owner> for $crate::memory::View<'a, $element, $kind> {
            #[inline]
            fn from(owner: &'a mut $owner) -> Self {
                owner.view_mut().into()
            }
        }

        impl<'a, $($generics)*> From<&'a mut $owner> for $crate::memory::ViewMut<'a, $element, $kind> {
            #[inline]
            fn from(owner: &'a mut $owner) -> Self {
                owner.view_mut()
            }
        }

        impl<$($generics)*> std::fmt::Debug for $owner {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($owner).split('<').next().unwrap_or_default().trim())
                    .field("address", &format_args!("{:#x}", self.as_raw()))
                    .field("len", &self.len())
                    .finish()
            }
        }
    };
}

/// Gives an owner that [`lends_views`] of a host kind its slices.
macro_rules! lends_host_slices {
    ([$($generics:tt)*] $owner:ty, $element:ty) => {
        impl<$($generics)*> $owner {
            /// Waits for the GPU's writes, and lends the elements to the host. It has the
            /// [errors](crate::memory::View#errors) of a view.
            pub fn read(&self) -> $crate::Result<&[$element]> {
                self.view().read()
            }

            /// Waits for all the GPU's work on the elements, and lends them to the host. It has the
            /// [errors](crate::memory::View#errors) of a view.
            pub fn write(&mut self) -> $crate::Result<&mut [$element]> {
                self.view_mut().write()
            }

            /// As [`read`](Self::read), for the length of `use_slice`; see
            /// [`View::with_read`](crate::memory::View::with_read).
            pub fn with_read<R>(&self, use_slice: impl FnOnce(&[$element]) -> R) -> $crate::Result<R> {
                self.view().with_read(use_slice)
            }

            /// As [`read`](Self::read), but the task waits and not the thread.
            pub fn read_async(&self) -> impl Future<Output = $crate::Result<&[$element]>> + Send {
                self.view().read_async()
            }

            /// As [`write`](Self::write), but the task waits and not the thread.
            pub fn write_async(&mut self) -> impl Future<Output = $crate::Result<&mut [$element]>> + Send {
                self.view_mut().write_async()
            }

            /// As [`read`](Self::read), but gives `None` rather than wait.
            pub fn try_read(&self) -> $crate::Result<Option<&[$element]>> {
                self.view().try_read()
            }

            /// As [`write`](Self::write), but gives `None` rather than wait.
            pub fn try_write(&mut self) -> $crate::Result<Option<&mut [$element]>> {
                self.view_mut().try_write()
            }
        }
    };
}

pub(crate) use {lends_host_slices, lends_views};
