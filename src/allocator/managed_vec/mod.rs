//! A growable vector in managed memory.

mod elements;
mod storage;

pub use storage::AttachTo;

use crate::memory::managed::Attachment;
use crate::memory::{Allocator, Buffer, Managed, View, ViewMut};
use crate::{AsContext, Context, Error, ErrorKind, Result};
use bytemuck::Pod;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{fmt, ptr};
use storage::Source;

/// A `Vec` in managed memory, which both the host and kernels can use.
///
/// Whatever touches elements first waits for the GPU's conflicting work, so it can fail and returns
/// a `Result`; an error leaves the vector as it was. A run of changes waits once, and then costs
/// about what it does in a `Vec`. Copies and kernels take `&vector` and `&mut vector`, as views.
///
/// Growth moves the elements. Unless the vector has an allocator that keeps memory, growth and
/// dropping **wait for the whole device**. On devices without concurrent managed access, the rule
/// of [`managed`](crate::memory::managed) holds: after [`read`](Self::read) or [`iter`](Self::iter),
/// borrow the vector mutably once before a kernel uses it. [`with_read`](Self::with_read) and the
/// methods that copy elements out need no such step.
///
/// ```
/// use cudamem::allocator::{AttachTo, ManagedVec};
/// # let device = cudamem::Driver::from_env()?.device(0)?;
/// # let stream = device.stream()?;
/// let mut values = ManagedVec::with_capacity(&device, 3, AttachTo::Global)?;
/// values.push(1_u32)?;
/// stream.fill(values.spare_capacity_mut(), 7)?;
/// values.set_len(3)?;
/// assert_eq!(values.read()?, [1, 7, 7]);
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Errors
///
/// - [`OutOfBounds`](ErrorKind::OutOfBounds) for an index or range outside the vector, or a length above its
///   capacity.
/// - [`OutOfMemory`](ErrorKind::OutOfMemory) or [`Overflow`](ErrorKind::Overflow) from whatever makes or
///   grows one.
/// - [`Unsupported`](ErrorKind::Unsupported) on a device without managed memory.
/// - Those of [`View::read`] from whatever touches elements.
pub struct ManagedVec<T: Pod> {
    /// As long as the capacity.
    buffer: Buffer<T, Managed>,
    len: usize,
    /// The buffer's start while the host has all of it to itself, and otherwise null. Whatever lends
    /// a view clears it, since work may then be queued.
    host: AtomicPtr<T>,
    source: Source,
}

impl<T: Pod> ManagedVec<T> {
    /// An empty vector whose memory will be an allocation of its own. It allocates nothing yet.
    pub fn new(context: &impl AsContext, attachment: AttachTo) -> Result<Self> {
        Self::with_capacity(context, 0, attachment)
    }

    /// An empty vector with room for `capacity` elements.
    pub fn with_capacity(
        context: &impl AsContext,
        capacity: usize,
        attachment: AttachTo,
    ) -> Result<Self> {
        Self::from_source(Source::driver(context.as_context()?, attachment), capacity)
    }

    /// A vector with a copy of `values`.
    pub fn from_slice(
        context: &impl AsContext,
        values: &[T],
        attachment: AttachTo,
    ) -> Result<Self> {
        let mut vector = Self::with_capacity(context, values.len(), attachment)?;
        vector.extend_from_slice(values)?;
        Ok(vector)
    }

    /// A vector with the items of `values`: what `collect` would give, if it could name a context.
    #[doc(alias = "collect")]
    pub fn from_iter(
        context: &impl AsContext,
        values: impl IntoIterator<Item = T>,
        attachment: AttachTo,
    ) -> Result<Self> {
        let mut vector = Self::new(context, attachment)?;
        vector.extend(values).map(|()| vector)
    }

    /// An empty vector whose memory comes from `allocator`, attached as that gives it.
    ///
    /// Many small vectors are far cheaper from a managed sub-allocator. Only a whole managed
    /// allocation can be attached, so [`attach`](Self::attach) refuses such a vector.
    pub fn new_in(allocator: impl Allocator<Managed>) -> Result<Self> {
        Self::with_capacity_in(allocator, 0)
    }

    /// As [`new_in`](Self::new_in), with room for `capacity` elements.
    #[track_caller]
    pub fn with_capacity_in(allocator: impl Allocator<Managed>, capacity: usize) -> Result<Self> {
        Self::from_source(Source::allocator(allocator), capacity)
    }

    #[track_caller]
    fn from_source(source: Source, capacity: usize) -> Result<Self> {
        Ok(Self {
            buffer: source.allocate(capacity, &[])?,
            len: 0,
            host: AtomicPtr::default(),
            source,
        })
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

    /// How many elements fit without growth.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.buffer.len()
    }

    /// The context that the memory belongs to.
    pub fn context(&self) -> &Context {
        self.source.context()
    }

    /// The device address, without any ordering. Growth changes it.
    pub fn as_raw(&self) -> crate::sys::CUdeviceptr {
        self.buffer.as_raw()
    }

    /// The buffer, which is as long as the capacity, and the length.
    pub fn into_parts(self) -> (Buffer<T, Managed>, usize) {
        (self.buffer, self.len)
    }

    /// The elements, for the GPU to read.
    pub fn view(&self) -> View<'_, T, Managed> {
        self.host.store(ptr::null_mut(), Relaxed);
        self.buffer.slice(..self.len)
    }

    /// The elements, for the GPU to write.
    pub fn view_mut(&mut self) -> ViewMut<'_, T, Managed> {
        self.split_at_spare_mut().0
    }

    /// The room after the elements, for a kernel or a copy to fill before [`set_len`](Self::set_len).
    pub fn spare_capacity_mut(&mut self) -> ViewMut<'_, T, Managed> {
        self.split_at_spare_mut().1
    }

    /// The elements and the room after them, for a kernel that uses both.
    pub fn split_at_spare_mut(&mut self) -> (ViewMut<'_, T, Managed>, ViewMut<'_, T, Managed>) {
        *self.host.get_mut() = ptr::null_mut();
        self.buffer.view_mut().split_at(self.len)
    }

    /// Sets the length, up to the capacity, without waiting or touching an element.
    ///
    /// It is safe because all the capacity is initialised: an element that nothing has written has
    /// an unspecified value.
    pub fn set_len(&mut self, len: usize) -> Result<()> {
        if len > self.capacity() {
            let message = format!(
                "a length of {len} is above the capacity of {}; reserve first",
                self.capacity()
            );
            return Err(Error::new(ErrorKind::OutOfBounds, message));
        }
        self.len = len;
        Ok(())
    }

    /// Waits for the GPU's writes, and lends the elements to the host.
    pub fn read(&self) -> Result<&[T]> {
        self.view().read()
    }

    /// As [`read`](Self::read), for the length of `use_slice`; see [`View::with_read`].
    pub fn with_read<R>(&self, use_slice: impl FnOnce(&[T]) -> R) -> Result<R> {
        self.view().with_read(use_slice)
    }

    /// Waits for all the GPU's work on the vector, and lends the elements to the host.
    #[inline]
    pub fn write(&mut self) -> Result<&mut [T]> {
        let len = self.len;
        Ok(&mut self.slots()?[..len])
    }

    /// The attachment that was last chosen; global if none was.
    pub fn attachment(&self) -> Attachment {
        self.source.attachment()
    }

    /// Changes the attachment, after all the work on the vector. It survives growth.
    ///
    /// Memory that is part of a pool or a slab gives [`Unsupported`](ErrorKind::Unsupported).
    #[track_caller]
    pub fn attach(&mut self, to: AttachTo) -> Result<()> {
        // An allocator whose blocks cannot be attached must be found out now, not at every growth.
        if self.capacity() == 0 && self.source.has_allocator() {
            self.reserve(1)?;
        }
        *self.host.get_mut() = ptr::null_mut();
        self.source.attach(&mut self.buffer, to)
    }

    /// Makes room for at least `additional` more elements, and usually for more.
    #[inline]
    #[track_caller]
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        if additional <= self.capacity() - self.len {
            return Ok(());
        }
        self.grow(additional)
    }

    /// Makes room for `additional` more elements, and no more than that.
    #[track_caller]
    pub fn reserve_exact(&mut self, additional: usize) -> Result<()> {
        match self.len_with(additional)? {
            needed if needed > self.capacity() => self.reallocate(needed),
            _ => Ok(()),
        }
    }

    /// Lowers the capacity to the length.
    #[track_caller]
    pub fn shrink_to_fit(&mut self) -> Result<()> {
        self.shrink_to(0)
    }

    /// Lowers the capacity to `capacity`, or to the length if that is more.
    #[track_caller]
    pub fn shrink_to(&mut self, capacity: usize) -> Result<()> {
        match capacity.max(self.len) {
            smaller if smaller < self.capacity() => self.reallocate(smaller),
            _ => Ok(()),
        }
    }

    #[cold]
    #[track_caller]
    fn grow(&mut self, additional: usize) -> Result<()> {
        let needed = self.len_with(additional)?;
        let least = self.source.least_bytes() / size_of::<T>().max(1);
        let roomy = needed.max(least).max(self.capacity().saturating_mul(2));
        match self.reallocate(roomy) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory && roomy > needed => {
                self.reallocate(needed)
            }
            result => result,
        }
    }

    fn len_with(&self, additional: usize) -> Result<usize> {
        self.len.checked_add(additional).ok_or_else(|| {
            let message = format!(
                "{} and {additional} more elements overflow; ask for less",
                self.len
            );
            Error::new(ErrorKind::Overflow, message)
        })
    }

    #[track_caller]
    fn reallocate(&mut self, capacity: usize) -> Result<()> {
        *self.host.get_mut() = ptr::null_mut();
        let elements = self.buffer.slice_mut(..self.len).write()?;
        self.buffer = self.source.allocate(capacity, elements)?;
        Ok(())
    }

    /// The whole capacity, once the GPU is done with it.
    #[inline]
    fn slots(&mut self) -> Result<&mut [T]> {
        let start = *self.host.get_mut();
        if start.is_null() {
            return self.wait_for_slots();
        }
        self.context().driver().check_usable()?;
        // SAFETY: this is the slice that `wait_for_slots` was lent. Nothing else held the memory
        // then, no view has been made since, and `self` is borrowed exclusively.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, self.capacity()) })
    }

    #[cold]
    fn wait_for_slots(&mut self) -> Result<&mut [T]> {
        // A graph can be launched again without a new view, so its work is looked for every time.
        if self.buffer.is_held() {
            return self.buffer.write();
        }
        let start = self.buffer.write()?.as_mut_ptr();
        *self.host.get_mut() = start;
        // SAFETY: this is the slice that was just lent, rebuilt so that `start` stays usable.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, self.capacity()) })
    }
}

impl<'a, T: Pod> From<&'a ManagedVec<T>> for View<'a, T, Managed> {
    fn from(vector: &'a ManagedVec<T>) -> Self {
        vector.view()
    }
}

impl<'a, T: Pod> From<&'a mut ManagedVec<T>> for View<'a, T, Managed> {
    fn from(vector: &'a mut ManagedVec<T>) -> Self {
        vector.view_mut().into()
    }
}

impl<'a, T: Pod> From<&'a mut ManagedVec<T>> for ViewMut<'a, T, Managed> {
    fn from(vector: &'a mut ManagedVec<T>) -> Self {
        vector.view_mut()
    }
}

impl<T: Pod> fmt::Debug for ManagedVec<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManagedVec")
            .field("len", &self.len)
            .field("capacity", &self.capacity())
            .field("attachment", &self.attachment())
            .finish_non_exhaustive()
    }
}
