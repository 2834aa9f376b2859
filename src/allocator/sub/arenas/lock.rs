//! An arena's lock. It is released by a plain store, where a standard one needs a second atomic
//! exchange, and those are a large part of the fast path.
//!
//! Threads that find it taken queue on a standard mutex, and only the first of them polls.

use crate::allocator::lock;
use spin::mutex::{SpinMutex, SpinMutexGuard};
use std::sync::Mutex;
use std::time::Duration;

/// How often the first waiter looks before it sleeps: longer than the fast path holds the lock.
const LOOKS: usize = 64;
const SLEEP: Duration = Duration::from_micros(20);

pub(super) type Guard<'a, T> = SpinMutexGuard<'a, T>;

pub(super) struct Lock<T> {
    value: SpinMutex<T>,
    queue: Mutex<()>,
}

impl<T> Lock<T> {
    pub(super) fn new(value: T) -> Self {
        Self {
            value: SpinMutex::new(value),
            queue: Mutex::new(()),
        }
    }

    #[inline(always)]
    pub(super) fn lock(&self) -> Guard<'_, T> {
        match self.value.try_lock() {
            Some(guard) => guard,
            None => self.wait(),
        }
    }

    #[cold]
    fn wait(&self) -> Guard<'_, T> {
        let _first = lock(&self.queue);
        loop {
            for _ in 0..LOOKS {
                if let Some(guard) = (!self.value.is_locked())
                    .then(|| self.value.try_lock())
                    .flatten()
                {
                    return guard;
                }
                std::hint::spin_loop();
            }
            std::thread::sleep(SLEEP);
        }
    }
}
