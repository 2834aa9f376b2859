//! Shared ownership of a piece of memory, whose last holder frees it.
//!
//! This is not an `Arc` because the last holder must be able to put the free off or leak the whole
//! record, and because a sole holder should pay for no atomic write.

use super::part::Part;
use super::{Backing, Extent, Record, spare};
use crate::driver::{Release, Released, dispose, process::Process};
use crate::sync::rank;
use crate::{Driver, Error, ErrorKind, Pending, Result, Stream};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::{mem::ManuallyDrop, ops::Deref, ptr::NonNull};

pub(crate) struct RecordRef(NonNull<Record>);

static_assertions::assert_impl_all!(Record: Send, Sync);
// SAFETY: this acts as an `Arc<Record>`, and `Record` is `Send` and `Sync`.
unsafe impl Send for RecordRef {}
// SAFETY: as for `Send`.
unsafe impl Sync for RecordRef {}

// A panic leaves the record true: each change to it is made whole under a lock.
impl std::panic::UnwindSafe for RecordRef {}
impl std::panic::RefUnwindSafe for RecordRef {}

impl RecordRef {
    /// # Safety
    ///
    /// `backing` must keep `extent` valid until it is released, and `pending` must cover all earlier
    /// use. If there is a host address, the bytes must be initialised once `pending` is complete.
    #[inline(always)]
    pub(crate) unsafe fn new<B: Backing>(extent: Extent, pending: &Pending, backing: B) -> Self {
        // A value that a panic would drop cannot stay in registers.
        let backing = ManuallyDrop::new(backing);
        let record = spare::take::<Record<B>>();
        let backing = ManuallyDrop::into_inner(backing);
        // SAFETY: the storage is for this type, and ours alone.
        unsafe { Record::write(record, extent, pending, backing, Last::<B>::dispose) };
        Self(record)
    }

    /// Distinguishes live pieces of memory.
    pub(crate) fn identity(&self) -> usize {
        self.0.addr().get()
    }

    #[inline]
    pub(crate) fn is_sole(&self) -> bool {
        self.holders.load(Acquire) == 1
    }

    #[inline]
    fn sole(&mut self) -> Result<&mut Record> {
        self.process.check()?;
        if !self.is_sole() {
            return Err(Error::new(
                ErrorKind::InUse,
                "a graph, texture or other object still holds this memory; drop that first",
            ));
        }
        // SAFETY: there is no other holder, and this one is borrowed exclusively.
        Ok(unsafe { self.0.as_mut() })
    }

    /// Fails unless nothing else holds the memory.
    pub(super) fn check_sole(&mut self) -> Result<()> {
        self.sole().map(drop)
    }

    /// The record that owns the allocation: this one, unless it is a part.
    pub(crate) fn whole(&self) -> &Self {
        self.backing::<Part>().map_or(self, |part| &part.whole)
    }

    pub(crate) fn is_part(&self) -> bool {
        self.backing::<Part>().is_some()
    }

    /// Waits for all use of the memory, if nothing else holds it and so could use it again.
    pub(crate) fn settle(&mut self) -> Result<()> {
        self.sole()?.pending()?.wait()
    }

    /// Sets [`CHECK_ACCESS`](super::MemoryFlags::CHECK_ACCESS), if nothing else holds the memory.
    pub(crate) fn set_access_checked(&mut self, checked: bool) -> Result<()> {
        self.sole().map(|memory| memory.set_access_checked(checked))
    }

    /// The backing, if it is a `B` and nothing else holds the memory.
    pub(crate) fn backing_mut<B: Backing>(&mut self) -> Result<&mut B> {
        let backing: &mut dyn std::any::Any = &mut self.sole()?.backing;
        backing
            .downcast_mut()
            .ok_or_else(|| Error::invalid("the memory has another kind of owner"))
    }

    /// Frees the memory now, in the order of `stream` if one is given.
    ///
    /// # Safety
    ///
    /// After success the memory must not be used, only dropped.
    pub(crate) unsafe fn release(&mut self, stream: Option<&Stream>) -> Result<()> {
        let memory = self.sole()?;
        memory.restore_discarded()?;
        memory.release(stream).map(drop)
    }

    /// Gives the memory up without freeing it, and returns the work that may still be using it.
    ///
    /// # Safety
    ///
    /// As for [`release`](Self::release).
    pub(crate) unsafe fn disown(&mut self) -> Result<Pending> {
        let memory = self.sole()?;
        memory.restore_discarded()?;
        memory.released = true;
        memory.pending()
    }
}

impl<B: Backing + ?Sized> Record<B> {
    /// The caller has restored what was discarded.
    #[inline(always)]
    fn release(&mut self, stream: Option<&Stream>) -> Result<Released> {
        if self.released {
            return Ok(Released::Yes);
        }
        rank::expect_no_lock();
        // A graph with standing uses is a holder, so there is none.
        let pending = self.log.get_mut().all();
        if !self.backing.can_release_now(&pending)? {
            return Ok(Released::NotYet);
        }
        if let Some(stream) = stream {
            pending.order_before(stream)?;
        }
        // Set first, so that an allocator that panics is not given the block twice.
        self.released = true;
        let result = match stream {
            // SAFETY: the stream now follows every use, and `released` stops a second call.
            Some(stream) => unsafe { self.backing.release_on(stream) },
            // SAFETY: `pending` is every use, and `released` stops a second call.
            None => unsafe { self.backing.release(pending) },
        };
        self.released = result.is_ok();
        result.map(|()| Released::Yes)
    }
}

/// Owns a record that has no holder left.
struct Last<B>(NonNull<Record<B>>);

// SAFETY: this acts as a `Box<Record<B>>`, which is `Send` as `Record` is.
unsafe impl<B: Backing> Send for Last<B> {}

impl<B: Backing> Last<B> {
    /// # Safety
    ///
    /// `record` must come from `RecordRef::new::<B>`, and have no holder left.
    unsafe fn dispose(record: NonNull<()>) {
        dispose(Self(record.cast()));
    }

    #[inline]
    fn memory(&self) -> &Record<B> {
        // SAFETY: this owns the record.
        unsafe { self.0.as_ref() }
    }
}

impl<B> Drop for Last<B> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this owns the record, which `RecordRef::new` put in storage from `spare`.
        unsafe {
            self.0.drop_in_place();
            spare::give(self.0);
        }
    }
}

impl<B: Backing> Release for Last<B> {
    fn driver(&self) -> &Driver {
        self.memory().backing.context().driver()
    }

    #[inline]
    fn process(&self) -> Process {
        self.memory().process
    }

    #[inline(always)]
    fn release(&mut self) -> Result<Released> {
        // SAFETY: this owns the record, and is borrowed exclusively.
        let memory = unsafe { self.0.as_mut() };
        (memory as &Record).restore_discarded()?;
        memory.release(None)
    }
}

impl Deref for RecordRef {
    type Target = Record;

    #[inline]
    fn deref(&self) -> &Record {
        // SAFETY: this holder keeps the record alive.
        unsafe { self.0.as_ref() }
    }
}

impl Clone for RecordRef {
    fn clone(&self) -> Self {
        self.holders.fetch_add(1, Relaxed);
        Self(self.0)
    }
}

impl Drop for RecordRef {
    #[inline]
    fn drop(&mut self) {
        if self.is_sole() || self.holders.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: the function was stored with this record, whose last holder this was.
            unsafe { (self.dispose)(self.0.cast()) };
        }
    }
}
