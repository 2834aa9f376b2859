//! The switch that refuses all use of some memory while nothing is mapped behind it.
//!
//! A use counts itself in before it looks at the switch, and stays counted until it is queued. So whoever
//! closes the gate can wait for the uses that got through, and then for their work.

use super::Record;
use crate::sync::{Mutex, lock, rank};
use crate::{Context, Error, ErrorKind, Fence, Pending, Result, Stream};
use smallvec::SmallVec;
use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

/// Streams count in different places, so that their threads do not fight over one.
const COUNTERS: usize = 16;

/// It is only ever tried, as in a forked child it may be locked for good.
static UNUSED: std::sync::Mutex<Vec<&'static Gate>> = std::sync::Mutex::new(Vec::new());

#[derive(Default)]
#[repr(align(128))]
struct Counter(AtomicUsize);

/// Gates are reused and never freed, which lets blocks point at one without counting.
#[derive(Default)]
pub(crate) struct Gate {
    is_closed: AtomicBool,
    /// The work on the memory in other contexts than its own.
    foreign_work: Mutex<Pending>,
    uses: [Counter; COUNTERS],
}

impl Gate {
    pub(crate) fn take() -> &'static Self {
        let unused = UNUSED.try_lock().ok().and_then(|mut unused| unused.pop());
        unused.unwrap_or_else(|| Box::leak(Box::default()))
    }

    pub(crate) fn give_back(&'static self) {
        self.open();
        if let Ok(mut unused) = UNUSED.try_lock() {
            unused.push(self);
        }
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed.load(Acquire)
    }

    #[inline]
    fn counter(&self, stream: Fence) -> &AtomicUsize {
        &self.uses[stream.stream_key() / 128 % COUNTERS].0
    }

    /// Fails if the gate is closed, for a use that it cannot wait for.
    #[cfg(feature = "dlpack")]
    pub(crate) fn check_open(&self) -> Result<()> {
        (!self.is_closed()).then_some(()).ok_or_else(suspended)
    }

    /// Begins a use on the stream of `stream`. After success, [`leave`](Self::leave) must follow.
    #[inline]
    pub(crate) fn enter(&self, stream: Fence) -> Result<()> {
        self.counter(stream).fetch_add(1, SeqCst);
        if self.is_closed.load(SeqCst) {
            self.leave(stream, false);
            return Err(suspended());
        }
        Ok(())
    }

    /// Ends a use, whose work `fence` covers.
    #[inline]
    pub(crate) fn leave(&self, fence: Fence, is_foreign: bool) {
        if is_foreign {
            lock(&self.foreign_work).push(fence);
        }
        self.counter(fence).fetch_sub(1, Release);
    }

    /// Refuses new uses, and waits for the work of the earlier ones. `context` is that of the memory.
    pub(crate) fn close(&self, context: &Context) -> Result<()> {
        context.driver().check_usable()?;
        if crate::stream::is_in_enqueue() {
            let message = "memory cannot be suspended while this thread is queueing work; do it after `enqueue`";
            return Err(Error::new(ErrorKind::InUse, message));
        }
        let was_closed = self.is_closed.swap(true, SeqCst);
        rank::expect_no_lock();
        for Counter(uses) in &self.uses {
            while uses.load(SeqCst) != 0 {
                std::thread::sleep(Duration::from_micros(50));
            }
        }
        let foreign_work = lock(&self.foreign_work).clone();
        let waited = match foreign_work.wait() {
            Err(error) if error.kind() != ErrorKind::ContextLost => Err(error),
            _ => context.synchronize(),
        };
        waited.inspect_err(|_| self.is_closed.store(was_closed, SeqCst))
    }

    pub(crate) fn open(&self) {
        self.is_closed.store(false, SeqCst);
    }
}

#[cold]
fn suspended() -> Error {
    Error::new(
        ErrorKind::Suspended,
        "the memory is suspended; call `resume` on its owner or allocator first",
    )
}

/// The gates that one piece of work is in, each with whether the memory is of another context.
#[derive(Default)]
pub(crate) struct Passes(SmallVec<[(&'static Gate, bool); 1]>);

impl Passes {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn enter(
        &mut self,
        gate: &'static Gate,
        is_foreign: bool,
        stream: &Stream,
    ) -> Result<()> {
        if !(self.0.iter()).any(|&(other, _)| std::ptr::eq(gate, other)) {
            gate.enter(stream.lazy_fence())?;
            self.0.push((gate, is_foreign));
        }
        Ok(())
    }

    /// All the work has been queued on `stream`.
    pub(crate) fn leave(&self, stream: &Stream, is_captured: bool) {
        for &(gate, is_foreign) in &self.0 {
            match is_foreign && !is_captured {
                true => gate.leave(stream.fence(), true),
                false => gate.leave(stream.lazy_fence(), false),
            }
        }
    }
}

impl Record {
    /// The memory's gate, with whether work in `context` is foreign to it.
    #[inline]
    pub(crate) fn gate_for(&self, context: &Context) -> Option<(&'static Gate, bool)> {
        Some((self.extent.gate?, !self.is_at_home_in(context)))
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gate")
            .field("is_closed", &self.is_closed())
            .finish()
    }
}
