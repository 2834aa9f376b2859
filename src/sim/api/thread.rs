//! What the driver keeps for each host thread.

use crate::sim::prelude::*;
use std::sync::Weak;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default, PartialEq)]
pub(crate) struct Thread {
    pub contexts: Vec<Id>,
    pub capture_mode: CUstreamCaptureMode,
    pub in_callback: bool,
}

/// Only threads that differ from the default have an entry.
#[derive(Default)]
pub(crate) struct Threads(BTreeMap<u64, Thread>);

impl Threads {
    /// Unlike `std::thread::current`, this works while thread-locals are being destroyed.
    pub fn current_id() -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        thread_local!(static ID: u64 = NEXT.fetch_add(1, Relaxed));
        ID.with(|id| *id)
    }

    /// A reference that can be upgraded until this thread ends, by which other threads tell that it
    /// has.
    pub fn sign_of_life() -> Weak<()> {
        thread_local!(static ALIVE: Arc<()> = Arc::default());
        ALIVE.try_with(Arc::downgrade).unwrap_or_default()
    }

    pub fn current(&self) -> Option<&Thread> {
        self.0.get(&Self::current_id())
    }

    pub fn update<R>(&mut self, change: impl FnOnce(&mut Thread) -> R) -> R {
        let id = Self::current_id();
        let thread = self.0.entry(id).or_default();
        let result = change(thread);
        if *thread == Thread::default() {
            self.0.remove(&id);
        }
        result
    }

    pub fn context(&self) -> Option<Id> {
        self.current()?.contexts.last().copied()
    }

    pub fn is_in_callback(&self) -> bool {
        self.current().is_some_and(|thread| thread.in_callback)
    }
}

impl Call<'_> {
    pub fn thread_exchange_stream_capture_mode(
        &mut self,
        mode: Pointer<CUstreamCaptureMode>,
    ) -> Outcome {
        let new = mode.read()?;
        require(new <= CU_STREAM_CAPTURE_MODE_RELAXED)?;
        mode.write(
            self.threads
                .update(|thread| std::mem::replace(&mut thread.capture_mode, new)),
        )
    }
}
