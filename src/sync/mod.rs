//! Locking that cannot panic, and the one place where `loom` replaces the standard types.
//!
//! A thread that waits for one of these locks sleeps. [`rank`] has the rules for holding them.

mod brief;
pub(crate) mod rank;

#[cfg(all(test, loom))]
use loom::sync as chosen;
#[cfg(not(all(test, loom)))]
use std::sync as chosen;

pub(crate) use brief::{BriefGuard, BriefMutex};
pub(crate) use chosen::atomic::{AtomicU64, AtomicUsize};
use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;

/// A mutex with a place in the order of [`rank`].
///
/// It ignores poison, as no lock of this crate is held across user code or a half-made change.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T, const RANK: u8 = { rank::LEAF }>(chosen::Mutex<T>);

pub(crate) struct MutexGuard<'a, T> {
    guard: chosen::MutexGuard<'a, T>,
    _held: rank::Held,
}

impl<T, const RANK: u8> Mutex<T, RANK> {
    #[cfg(not(all(test, loom)))]
    #[inline]
    pub(crate) const fn new(value: T) -> Self {
        Self(chosen::Mutex::new(value))
    }

    #[cfg(all(test, loom))]
    pub(crate) fn new(value: T) -> Self {
        Self(chosen::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

#[inline]
pub(crate) fn lock<T, const RANK: u8>(mutex: &Mutex<T, RANK>) -> MutexGuard<'_, T> {
    MutexGuard {
        _held: rank::Held::new(RANK),
        guard: mutex.0.lock().unwrap_or_else(PoisonError::into_inner),
    }
}

/// As [`lock`], for one that many threads each hold for a moment. Once one of them sleeps on a
/// standard mutex all do, and waking each takes longer than the lock is held. So this tries first.
#[inline]
pub(crate) fn lock_after_trying<T, const RANK: u8>(mutex: &Mutex<T, RANK>) -> MutexGuard<'_, T> {
    /// For a few microseconds in all.
    const TRIES: usize = if cfg!(loom) { 0 } else { 24 };
    for attempt in 0..TRIES {
        if let Ok(guard) = mutex.0.try_lock() {
            let _held = rank::Held::new(RANK);
            return MutexGuard { guard, _held };
        }
        (0..=attempt).for_each(|_| std::hint::spin_loop());
    }
    lock(mutex)
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

/// Declares a static [`Mutex`]. Under `loom`, each run of a model gets a new one.
macro_rules! static_mutex {
    ($name:ident: $type:ty = $value:expr) => {
        #[cfg(not(all(test, loom)))]
        static $name: $type = <$type>::new($value);
        #[cfg(all(test, loom))]
        loom::lazy_static! {
            static ref $name: $type = <$type>::new($value);
        }
    };
}

pub(crate) use static_mutex;
