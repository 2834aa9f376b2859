//! The states in which the driver must not be called: after a fork, during exit, in a host function.

use crate::sync::rank;
use crate::{Error, ErrorKind, Result};
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Counts forks in its low bits. The top two bits are the flags that follow.
static GENERATION: AtomicU32 = AtomicU32::new(0);
/// Exit has begun.
const EXITING: u32 = 1 << 31;
/// A host function has run. Until then no check needs the thread-local, which takes a call to
/// reach in a shared library.
const CALLED_BACK: u32 = 1 << 30;

thread_local! {
    static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

/// The process that an object was made in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Process(pub(crate) u32);

impl Process {
    /// Call after `cuInit`, so that our exit hook runs before those of the driver.
    pub(super) fn watch() -> Self {
        extern "C" fn exiting() {
            GENERATION.fetch_or(EXITING, Relaxed);
        }
        unsafe extern "C" {
            safe fn atexit(hook: extern "C" fn()) -> std::ffi::c_int;
        }
        static HOOKS: std::sync::Once = std::sync::Once::new();
        HOOKS.call_once(|| {
            atexit(exiting);
            #[cfg(unix)]
            {
                extern "C" fn forked() {
                    GENERATION.fetch_add(1, Relaxed);
                }
                // SAFETY: the hook only changes an atomic, which is allowed in a forked child.
                unsafe { libc::pthread_atfork(None, None, Some(forked)) };
            }
        });
        Self(GENERATION.load(Relaxed) & !(EXITING | CALLED_BACK))
    }

    /// Whether this is a forked child or exit has begun. Locks may then be held by dead threads.
    #[inline]
    pub(crate) fn is_gone(self) -> bool {
        GENERATION.load(Relaxed) & !CALLED_BACK != self.0
    }

    #[inline]
    pub(crate) fn check(self) -> Result<()> {
        if GENERATION.load(Relaxed) == self.0 {
            return Ok(());
        }
        self.check_fully()
    }

    #[cold]
    #[inline(never)]
    fn check_fully(self) -> Result<()> {
        if self.is_gone() || in_host_function() {
            return Err(self.refusal());
        }
        Ok(())
    }

    #[cold]
    fn refusal(self) -> Error {
        if !self.is_gone() {
            Error::new(
                ErrorKind::InHostFunction,
                "a host function cannot use the GPU; send the work to another thread",
            )
        } else if GENERATION.load(Relaxed) & EXITING != 0 {
            Error::new(
                ErrorKind::Exiting,
                "the process is exiting; use the GPU before that",
            )
        } else {
            Error::new(
                ErrorKind::Forked,
                "CUDA objects do not survive fork; start the child with exec, or fork before loading the driver",
            )
        }
    }
}

#[inline]
pub(crate) fn in_host_function() -> bool {
    IN_HOST_FUNCTION.get()
}

/// Runs user code that the driver calls back: driver calls fail in it, and a panic stops here.
pub(crate) fn run_callback(callback: impl FnOnce()) {
    // Storing only once keeps the cache line shared among the threads that read it at every call.
    if GENERATION.load(Relaxed) & CALLED_BACK == 0 {
        GENERATION.fetch_or(CALLED_BACK, Relaxed);
    }
    let outer = IN_HOST_FUNCTION.replace(true);
    rank::as_another_thread(|| contain_panic("a host function", callback));
    IN_HOST_FUNCTION.set(outer);
}

/// Runs user code on behalf of someone other than the caller, and logs its panic. Unwinding from
/// there could skip a wait that the caller still has to make.
pub(crate) fn contain_panic(who: &str, code: impl FnOnce()) {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    rank::expect_no_lock();
    if let Err(payload) = catch_unwind(AssertUnwindSafe(code)) {
        // Both the logger and the payload's destructor are user code too.
        let report = AssertUnwindSafe(move || {
            log::error!("{who} panicked");
            drop(payload);
        });
        std::mem::forget(catch_unwind(report));
    }
}
