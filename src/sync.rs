//! Locking that cannot panic, and the one place where `loom` replaces the standard types.

#[cfg(all(test, loom))]
use loom::sync as chosen;
#[cfg(not(all(test, loom)))]
use std::sync as chosen;

pub(crate) use chosen::atomic::{AtomicU64, AtomicUsize};
pub(crate) use chosen::{Mutex, MutexGuard};

/// Declares a static [`Mutex`]. Under `loom`, each run of a model gets a new one.
macro_rules! static_mutex {
    ($name:ident: $type:ty = $value:expr) => {
        #[cfg(not(all(test, loom)))]
        static $name: $crate::sync::Mutex<$type> = $crate::sync::Mutex::new($value);
        #[cfg(all(test, loom))]
        loom::lazy_static! {
            static ref $name: $crate::sync::Mutex<$type> = $crate::sync::Mutex::new($value);
        }
    };
}

pub(crate) use static_mutex;

/// Ignores poison: no lock of this crate is held across user code or a half-made change.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Declares a lock for a fast path. Unlocking it is a plain store, so it costs a lone thread half of
/// what a [`Mutex`] does; a thread that has to wait yields in a loop.
macro_rules! quick_lock {
    ($(#[$about:meta])* $name:ident: $inner:ident) => {
        $(#[$about])*
        #[derive(Default)]
        pub(crate) struct $name<T>(
            #[cfg(not(all(test, loom)))] spin::mutex::$inner<T, spin::Yield>,
            #[cfg(all(test, loom))] Mutex<T>,
        );

        impl<T> $name<T> {
            #[inline(always)]
            pub(crate) fn lock(&self) -> impl std::ops::DerefMut<Target = T> {
                #[cfg(not(all(test, loom)))]
                return self.0.lock();
                #[cfg(all(test, loom))]
                lock(&self.0)
            }
        }

        // For the reason that `lock` ignores poison.
        impl<T> std::panic::RefUnwindSafe for $name<T> {}
    };
}

quick_lock! {
    /// Goes to whichever thread is running.
    QuickLock: SpinMutex
}

quick_lock! {
    /// Goes to threads in their order of arrival, so that one in a tight loop cannot keep it.
    FairLock: TicketMutex
}
