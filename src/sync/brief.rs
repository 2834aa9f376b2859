//! A sleeping lock that costs one atomic operation where the standard one costs two.
//!
//! It is released by a plain store. Threads that find it taken queue on a standard mutex, and the first
//! of them asks to be woken. A holder can miss that request, so that one thread's sleep has a limit.

use super::chosen::atomic::AtomicBool;
use super::chosen::{Condvar, Mutex};
use super::rank;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

/// How often the first waiter looks before it sleeps: for about as long as a driver call takes.
const LOOKS: usize = if cfg!(loom) { 1 } else { 64 };
const LONGEST_SLEEP: Duration = Duration::from_micros(500);

/// A mutex with a place in the order of [`rank`], and without poison.
#[derive(Default)]
pub(crate) struct BriefMutex<T, const RANK: u8> {
    lock: Lock,
    value: UnsafeCell<T>,
}

// SAFETY: the lock gives the value to one thread at a time.
unsafe impl<T: Send, const RANK: u8> Sync for BriefMutex<T, RANK> {}
// As for the standard type.
impl<T, const RANK: u8> std::panic::RefUnwindSafe for BriefMutex<T, RANK> {}

#[derive(Default)]
struct Lock {
    is_taken: AtomicBool,
    has_sleeper: AtomicBool,
    queue: Mutex<()>,
    sleep: Mutex<()>,
    released: Condvar,
}

pub(crate) struct BriefGuard<'a, T> {
    lock: &'a Lock,
    /// Not a reference, which would still count as exclusive just after the release.
    value: *mut T,
    _borrow: PhantomData<&'a mut T>,
    _held: rank::Held,
}

impl<T, const RANK: u8> BriefMutex<T, RANK> {
    #[inline(always)]
    pub(crate) fn lock(&self) -> BriefGuard<'_, T> {
        let _held = rank::Held::new(RANK);
        if !self.lock.try_take() {
            self.lock.take();
        }
        BriefGuard {
            lock: &self.lock,
            value: self.value.get(),
            _borrow: PhantomData,
            _held,
        }
    }
}

impl Lock {
    #[inline(always)]
    fn try_take(&self) -> bool {
        (self
            .is_taken
            .compare_exchange(false, true, Acquire, Relaxed))
        .is_ok()
    }

    #[cold]
    fn take(&self) {
        let _first = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            for _ in 0..LOOKS {
                if !self.is_taken.load(Relaxed) && self.try_take() {
                    return;
                }
                std::hint::spin_loop();
            }
            // The sleep of `loom` has no limit.
            #[cfg(all(test, loom))]
            loom::thread::yield_now();
            if !cfg!(all(test, loom)) {
                self.sleep();
            }
        }
    }

    fn sleep(&self) {
        let sleep = self.sleep.lock().unwrap_or_else(PoisonError::into_inner);
        self.has_sleeper.store(true, SeqCst);
        if self.is_taken.load(SeqCst) {
            drop(self.released.wait_timeout(sleep, LONGEST_SLEEP));
        }
        self.has_sleeper.store(false, Relaxed);
    }

    #[cold]
    fn wake(&self) {
        self.has_sleeper.store(false, Relaxed);
        drop(self.sleep.lock());
        self.released.notify_one();
    }
}

impl<T> Drop for BriefGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.lock.is_taken.store(false, Release);
        if self.lock.has_sleeper.load(Relaxed) {
            self.lock.wake();
        }
    }
}

impl<T> Deref for BriefGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock.
        unsafe { &*self.value }
    }
}

impl<T> DerefMut for BriefGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock, and is borrowed exclusively.
        unsafe { &mut *self.value }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn threads_that_sleep_and_threads_that_do_not_each_get_the_value_alone() {
        let count = BriefMutex::<usize, { rank::LEAF }>::default();
        let add = || {
            for round in 0..5000 {
                let mut count = count.lock();
                let before = std::hint::black_box(*count);
                if round % 1000 == 0 {
                    std::thread::sleep(2 * LONGEST_SLEEP);
                }
                *count = before + 1;
            }
        };
        std::thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(add))));
        assert_eq!(*count.lock(), 16 * 5000);
    }
}
