//! Fills the function table: every call passes through here to its implementation in `api`.

use super::{Profile, api, argument::Argument, prelude::*, refusal::replace_reason};
use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, MutexGuard, PoisonError, Weak};
use std::time::Duration;

/// An object's handle, or a tick of the simulated clock. Both come from one counter, so no handle is
/// reused, and a handle also says when its object was made.
pub(crate) type Id = u64;

pub(crate) type Outcome<T = ()> = Result<T, CUresult>;

/// Gives `INVALID_VALUE` unless `condition` holds.
pub(crate) fn require(condition: bool) -> Outcome {
    condition.then_some(()).ok_or(CUDA_ERROR_INVALID_VALUE)
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Machine {
    pub profile: Arc<Profile>,
    /// For threads that must not keep the machine alive.
    pub this: Weak<Machine>,
    state: Mutex<State>,
    changed: Condvar,
    process: u32,
}

impl Machine {
    pub fn new(profile: Profile) -> Arc<Self> {
        let profile = Arc::new(profile);
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            state: Mutex::new(State {
                profile: profile.clone(),
                ..State::default()
            }),
            profile,
            changed: Condvar::new(),
            process: std::process::id(),
        })
    }

    pub fn enter(&self) -> Call<'_> {
        Call {
            machine: self,
            guard: Some(lock(&self.state)),
        }
    }

    fn dispatch(
        &self,
        function: Function,
        name: &'static str,
        since: i32,
        body: impl FnOnce(&mut Call<'_>) -> Outcome,
    ) -> CUresult {
        replace_reason(None);
        // This comes before the lock, which in a forked child may be held by a thread that is gone.
        if std::process::id() != self.process {
            return CUDA_ERROR_NOT_INITIALIZED;
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let mut call = self.enter();
            call.admit(function, name, since)?;
            body(&mut call)
        }));
        match outcome {
            Ok(outcome) => outcome.err().unwrap_or(CUDA_SUCCESS),
            Err(_) => {
                self.enter()
                    .report(FaultKind::Internal, format!("{name} panicked"));
                CUDA_ERROR_UNKNOWN
            }
        }
    }
}

/// The machine's state, locked for one call. Whatever waits gives the lock up meanwhile, so look
/// handles up again afterwards.
pub(crate) struct Call<'a> {
    pub machine: &'a Machine,
    guard: Option<MutexGuard<'a, State>>,
}

impl Call<'_> {
    fn admit(&mut self, function: Function, name: &'static str, since: i32) -> Outcome {
        if let Some(status) = self.calls.begin(function, name) {
            if api::is_sticky(status) {
                self.lose_every_context(status);
            }
            return Err(status);
        }
        if !self.profile.has_function(name, since) {
            return Err(MISSING);
        }
        if self.threads.is_in_callback() {
            return Err(CUDA_ERROR_NOT_PERMITTED);
        }
        // Driver 580 refuses copies, and nothing else, while the thread's current context is a
        // destroyed one. What older drivers do is not known, so they also refuse the calls on events,
        // streams and memory.
        let is_older = self.profile.version < 13_000;
        if name.starts_with("cuMemcpy")
            || is_older
                && ["cuEvent", "cuStream", "cuMem"]
                    .iter()
                    .any(|it| name.starts_with(it))
        {
            self.refuse_destroyed_current()?;
        }
        self.check_call_against_captures(name)?;
        let ready =
            self.initialized || matches!(function, Function::init | Function::driver_get_version);
        ready.then_some(()).ok_or(CUDA_ERROR_NOT_INITIALIZED)
    }

    /// Runs the user's code without the lock, and with driver calls forbidden on this thread.
    pub fn call_back<R>(&mut self, code: impl FnOnce() -> R) -> std::thread::Result<R> {
        self.threads.update(|thread| thread.in_callback = true);
        self.guard = None;
        let result = catch_unwind(AssertUnwindSafe(code));
        self.guard = Some(lock(&self.machine.state));
        self.threads.update(|thread| thread.in_callback = false);
        result
    }

    /// Gives up the lock until another thread makes progress, or for a millisecond. The time limit is
    /// for a host thread's write to a flag in memory, which notifies nobody.
    pub fn pause(&mut self) {
        self.pausing += 1;
        self.guard = self.guard.take().map(|guard| {
            let woken = self
                .machine
                .changed
                .wait_timeout(guard, Duration::from_millis(1));
            woken.unwrap_or_else(PoisonError::into_inner).0
        });
        self.pausing -= 1;
    }

    /// Ends the pauses of other threads.
    pub fn notify(&self) {
        if self.pausing > 0 {
            self.machine.changed.notify_all();
        }
    }
}

impl Deref for Call<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.guard
            .as_ref()
            .expect("the lock is taken back after each wait")
    }
}

impl DerefMut for Call<'_> {
    fn deref_mut(&mut self) -> &mut State {
        self.guard
            .as_mut()
            .expect("the lock is taken back after each wait")
    }
}

macro_rules! implement {
    // The wrapper calls `cuGetErrorName` to describe each failure, so that call is neither logged nor
    // made to fail.
    (@body $machine:ident get_error_name $name:literal $since:literal $($argument:ident)*) => {
        if $machine.profile.has_function($name, $since) {
            // SAFETY: the caller keeps the C function's contract.
            unsafe { api::error_name($(Argument::from_raw($argument)),*) }.err().unwrap_or(CUDA_SUCCESS)
        } else {
            MISSING
        }
    };
    (@body $machine:ident $function:ident $name:literal $since:literal $($argument:ident)*) => {
        $machine.dispatch(Function::$function, $name, $since, |call| {
            // SAFETY: the caller keeps the C function's contract.
            unsafe { call.$function($(Argument::from_raw($argument)),*) }
        })
    };
    ($($since:literal $name:literal $symbol:literal fn $function:ident($($argument:ident: $type:ty),*);)*) => {
        /// Each function's name in the CUDA manual.
        pub(super) const NAMES: &[&str] = &[$($name),*];

        #[allow(unused_unsafe)]
        impl Table for Machine {
            fn has(&self, function: Function) -> bool {
                self.profile.has_function(function.name(), function.since())
            }

            $(unsafe fn $function(&self, $($argument: $type),*) -> CUresult {
                implement!(@body self $function $name $since $($argument)*)
            })*
        }
    };
}

for_each_function!(implement);
