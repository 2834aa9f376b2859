//! Host storage for the records of memory, which each thread keeps for reuse.
//!
//! A record is made for each buffer. Asking the system's allocator for one would cost as much as
//! a sub-allocator takes for the buffer itself.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::cell::Cell;
use std::ptr::NonNull;

/// The storage that is kept. Records with a large backing get their own.
#[repr(align(16))]
struct Slot {
    next: Option<NonNull<Slot>>,
    _rest: [u8; 240],
}

const SLOT: Layout = Layout::new::<Slot>();
const MOST_KEPT: usize = 1024;

/// A list of unused slots, of which only `next` is initialised.
struct Spare {
    first: Cell<Option<NonNull<Slot>>>,
    count: Cell<usize>,
}

thread_local! {
    static SPARE: Spare = const { Spare { first: Cell::new(None), count: Cell::new(0) } };
}

impl Spare {
    #[inline]
    fn pop(&self) -> Option<NonNull<u8>> {
        let slot = self.first.get()?;
        // SAFETY: the list owns the slot, and `push` wrote this field.
        self.first.set(unsafe { (*slot.as_ptr()).next });
        self.count.set(self.count.get() - 1);
        Some(slot.cast())
    }

    /// False if the list is full.
    ///
    /// # Safety
    ///
    /// `slot` must be an allocation of [`SLOT`] that nothing else uses.
    #[inline]
    unsafe fn push(&self, slot: NonNull<Slot>) -> bool {
        if self.count.get() == MOST_KEPT {
            return false;
        }
        // SAFETY: the caller's promise.
        unsafe { (&raw mut (*slot.as_ptr()).next).write(self.first.replace(Some(slot))) };
        self.count.set(self.count.get() + 1);
        true
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        while let Some(slot) = self.pop() {
            // SAFETY: the list owned this allocation.
            unsafe { dealloc(slot.as_ptr(), SLOT) };
        }
    }
}

#[inline]
fn fits(layout: Layout) -> bool {
    layout.size() <= SLOT.size() && layout.align() <= SLOT.align()
}

/// Uninitialised storage for a `T`.
#[inline]
pub(super) fn take<T>() -> NonNull<T> {
    const { assert!(size_of::<T>() != 0) };
    let layout = Layout::new::<T>();
    let layout = if fits(layout) { SLOT } else { layout };
    if layout == SLOT
        && let Ok(Some(slot)) = SPARE.try_with(Spare::pop)
    {
        return slot.cast();
    }
    // SAFETY: the layout is not empty.
    NonNull::new(unsafe { alloc(layout) }.cast()).unwrap_or_else(|| handle_alloc_error(layout))
}

/// # Safety
///
/// `storage` must come from [`take`], and not be used again.
#[inline]
pub(super) unsafe fn give<T>(storage: NonNull<T>) {
    let layout = Layout::new::<T>();
    let layout = if fits(layout) { SLOT } else { layout };
    // SAFETY: the caller's promise.
    let keep = |spare: &Spare| unsafe { spare.push(storage.cast()) };
    if layout != SLOT || SPARE.try_with(keep) != Ok(true) {
        // SAFETY: `take` allocated it with this layout.
        unsafe { dealloc(storage.as_ptr().cast(), layout) };
    }
}
