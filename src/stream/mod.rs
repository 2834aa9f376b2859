//! Streams, events and fences, and the record of which work uses which memory.

mod attributes;
mod borrowed;
mod capture;
mod create;
mod enqueue;
mod event;
mod host_function;
mod lent;
#[cfg(all(test, loom))]
mod models;
mod order;
mod turns;

pub use attributes::WaitPolicy;
pub use borrowed::{BorrowedStream, PerThreadStream};
pub use capture::{Capturing, Fork, GraphPool, PoolEvent, Serving};
pub(crate) use capture::{OwnCapture, Recording};
pub use enqueue::Enqueue;
pub(crate) use enqueue::{abort, is_in_enqueue};
pub use event::{Event, EventFlags};
pub use lent::LentStream;
pub(crate) use order::InternalStream;
#[cfg(feature = "dlpack")]
pub(crate) use order::Verdict;
pub use order::{Fence, FenceFuture, Pending, PendingFuture};

use crate::context::Owned;
use crate::driver::{Release, Released, dispose, output};
use crate::error::attempt;
use crate::sync::rank;
use crate::sys::CUstream;
use crate::{AsContext, Context, Device, Driver, Rejected, Result};
use order::{ContextStreams, Mode, StreamState};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A queue of GPU work, which runs in order.
///
/// Work on different streams is ordered only where it touches the same bytes and one side writes them; the
/// crate inserts those waits itself. Any thread may queue work through a `&Stream`.
///
/// ```
/// use cudamem::{Driver, memory::device};
///
/// let gpu = Driver::from_env()?.device(0)?;
/// let (writer, reader) = (gpu.stream()?, gpu.stream()?);
/// let mut values = device::alloc::<u32>(&gpu, 4)?;
/// writer.fill(&mut values, 7)?;
/// assert_eq!(reader.to_vec(&values)?, [7; 4]); // `reader` waits for the fill
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Kinds of stream
///
/// Each of these is a `Stream`, dereferences to one or lends one, so every call takes them all.
///
/// | Kind | Get it from | Use it |
/// |---|---|---|
/// | Owned, non-blocking | [`Device::stream`], [`Context::stream`] | Unless you have a reason for another |
/// | Owned, blocking | [`Context::blocking_stream`] | Beside code that relies on taking turns with the legacy stream |
/// | Legacy | [`Context::legacy_stream`] | To follow the calls that take no stream, and libraries that use stream 0 |
/// | Per-thread | [`Context::per_thread_stream`] | Beside code that uses each thread's default stream. It works on one thread only |
/// | Borrowed | [`BorrowedStream::from_raw`] | For another library's stream, which outlives your use of it |
/// | Lent | [`LentStream::new`], then [`lend`](LentStream::lend) | For a handle that its owner may destroy between your calls |
/// | A capture | [`begin_capture`](Self::begin_capture), [`capture`](Self::capture) | To record work as a graph, without running it |
/// | A fork | [`fork`](Self::fork) | For a branch of work beside this stream's, in a capture or outside one |
/// | Shared with cudarc | `interop::cudarc::SharedStream`, with the feature `cudarc` | To queue the work of both crates in one order |
///
/// # Errors
///
/// Every call that queues work can give these, beside the [errors of any
/// call](crate::ErrorKind#errors-of-any-call):
///
/// | Kind | When |
/// |---|---|
/// | [`WrongThread`](crate::ErrorKind::WrongThread) | The stream is another thread's per-thread stream |
/// | [`Capture`](crate::ErrorKind::Capture) | The stream is in a capture, and the call [cannot be recorded](crate::memory::graph::Capture). Or a capture that is still under way has allocated the memory, or has recorded a write to what the call reads. The legacy stream also gives it while a blocking stream is captured |
/// | [`Suspended`](crate::ErrorKind::Suspended) | The memory's owner or allocator is suspended |
/// | [`Discarded`](crate::ErrorKind::Discarded) | The work reads managed memory that was discarded, and has not been written since |
/// | [`Unreachable`](crate::ErrorKind::Unreachable) | The stream's context has no access to the memory, or would write what it may only read. Or the memory is of another [`Driver`], or exists only inside a graph |
/// | [`InUse`](crate::ErrorKind::InUse) | The device lacks concurrent managed access, and the host may still hold a slice of the [managed](crate::memory::managed) memory |
/// | [`InvalidArgument`](crate::ErrorKind::InvalidArgument) | A capture would have to keep memory that is only borrowed for a scope |
///
/// [`synchronize`](Self::synchronize), [`is_done`](Self::is_done), [`record`](Self::record) and
/// [`destroy`](Self::destroy) use no memory, so they give only the first two. A fault of the work itself
/// comes later, as [`ContextLost`](crate::ErrorKind::ContextLost) from some other call.
///
/// # Waiting
///
/// Queueing work does not block the host: the waits between streams happen on the GPU.
/// [`synchronize`](Self::synchronize) blocks, and so may a copy to or from a plain slice, as each says. The
/// driver itself holds up a caller whose stream has very much work queued, and a [`LentStream`] has waits of
/// its own on older drivers.
///
/// Dropping a stream does not wait for its work, unless it is the last thing that shares its [`Context`].
pub struct Stream {
    context: Context,
    state: StreamState,
    end: End,
    /// Present while this crate captures the stream.
    recording: Option<Arc<Recording>>,
}

/// What dropping a stream does.
enum End {
    Destroy(Owned<CUstream>),
    /// The driver's stream is someone else's.
    Borrow,
    /// The context keeps the stream.
    Nothing,
}

/// Identifies a stream. Unlike a driver handle, it is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(u64);

impl StreamId {
    /// The identity as a number, to index a table with. Streams are numbered as they are made.
    #[inline]
    pub fn get(self) -> u64 {
        self.0
    }

    fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl Stream {
    /// The context that the stream belongs to.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The GPU that the stream runs on.
    pub fn device(&self) -> Device {
        self.context.device()
    }

    /// The stream's identity.
    #[inline]
    pub fn id(&self) -> StreamId {
        self.state.id
    }

    /// The stream's priority; lower numbers run first.
    #[doc(alias = "cuStreamGetPriority")]
    pub fn priority(&self) -> Result<i32> {
        self.call(|driver, stream| {
            // SAFETY: the stream is alive, and the call writes one integer.
            output(|priority| unsafe { driver.stream_get_priority(stream, priority) })
        })
    }

    /// Everything queued so far. It makes no driver call, except on a per-thread stream.
    #[inline]
    pub fn fence(&self) -> Fence {
        match self.state.raw.mode {
            // No other thread could record the event later.
            Mode::PerThread(_) => self.eager_fence(),
            _ => self.lazy_fence(),
        }
    }

    /// Everything queued so far, marked with an event at once.
    ///
    /// Waiting for this fence, or for any earlier work, then never includes later work. Call it
    /// between preparing memory and a long kernel, if another stream will need that memory.
    pub fn record(&self) -> Result<Fence> {
        if self.state.raw.mode == Mode::LentInCapture {
            self.check_usable()?;
        }
        self.state.timeline.record()
    }

    /// Makes later work on this stream wait for `fence`. The host does not wait.
    ///
    /// In a capture, a fence of one of its other streams becomes an edge of the graph. Each launch waits for
    /// any other fence, unless the capture is another library's, which gives
    /// [`Capture`](crate::ErrorKind::Capture). A fence of another driver gives
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
    #[inline]
    pub fn wait(&self, fence: Fence) -> Result<()> {
        self.context.driver().check_usable()?;
        let needs_no_question = self.state.raw.is_plain(self.context.driver())
            || self.recording.is_none() && self.lazy_fence().covers(fence);
        if !needs_no_question && let Some(recording) = self.recording()? {
            return recording.wait(self, fence);
        }
        self.lazy_fence().order_after(fence).map(drop)
    }

    /// Blocks until everything queued so far is complete.
    #[doc(alias = "cuStreamSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.check_usable()?;
        self.drain()?;
        self.context.driver().release_deferred();
        Ok(())
    }

    /// Whether everything queued so far is complete. It does not block.
    #[doc(alias = "cuStreamQuery")]
    pub fn is_done(&self) -> Result<bool> {
        self.check_usable()?;
        let closed = self.state.timeline.close_epoch();
        // SAFETY: the stream is alive.
        let done = self.call(|driver, stream| unsafe { driver.stream_is_done(stream) })?;
        if done {
            closed.mark_passed();
        }
        Ok(done)
    }

    /// Fails unless work queued now would simply run: with [`Capture`](crate::ErrorKind::Capture) during a
    /// capture, with [`WrongThread`](crate::ErrorKind::WrongThread) for another thread's per-thread stream,
    /// and where [`Driver::check_usable`] fails. Allocators call it first.
    ///
    /// It makes no driver call, unless [`Driver::expect_foreign_captures`] is in effect.
    #[inline]
    pub fn check_usable(&self) -> Result<()> {
        self.state.raw.check(self.context.native())
    }

    /// The driver's handle, valid while the stream lives. Work queued through it counts as this
    /// stream's, but is not known to touch any memory: see [`enqueue`](Self::enqueue).
    #[inline]
    pub fn as_raw(&self) -> CUstream {
        self.state.raw.handle.0
    }

    /// Gives up ownership. The caller destroys the handle, and keeps its context alive until then.
    pub fn into_raw(mut self) -> CUstream {
        if let End::Destroy(owned) = &mut self.end {
            owned.disown();
            self.end = End::Borrow;
        }
        self.as_raw()
    }

    /// Destroys the stream as dropping it would, but reports errors. It does not wait.
    #[doc(alias = "cuStreamDestroy")]
    pub fn destroy(self) -> Result<(), Rejected<Self>> {
        attempt(self, |stream| {
            stream.check_usable()?;
            let End::Destroy(owned) = &mut stream.end else {
                return Ok(());
            };
            let streams = ContextStreams::of(&stream.context);
            streams.end(stream.state);
            let destroyed = owned.destroy();
            match destroyed {
                Ok(()) => stream.end = End::Nothing,
                Err(_) => {
                    stream.state.timeline =
                        streams.start(stream.state.raw, &stream.context).timeline
                }
            }
            destroyed
        })
    }

    #[inline]
    pub(crate) fn lazy_fence(&self) -> Fence {
        self.state.timeline.fence()
    }

    /// A fence with its event recorded now. If that fails, a fence whose event is recorded on demand is just
    /// as correct, so the failure is not an error.
    pub(crate) fn eager_fence(&self) -> Fence {
        crate::driver::retry(|| self.record()).unwrap_or_else(|_| self.lazy_fence())
    }

    /// Waits for the stream, and returns a fence that has passed. It runs no user code.
    pub(crate) fn drain(&self) -> Result<Fence> {
        rank::expect_no_lock();
        let closed = self.state.timeline.close_epoch();
        let _relaxed = self.context.driver().relaxed_if_shared()?;
        // SAFETY: the stream is alive.
        self.call(|driver, stream| unsafe { driver.stream_synchronize(stream) })?;
        closed.mark_passed();
        Ok(closed)
    }

    /// Makes a driver call on the stream. `call` may run twice, the first time without effect.
    #[inline]
    pub(crate) fn call<R>(&self, call: impl FnMut(&Driver, CUstream) -> Result<R>) -> Result<R> {
        self.state.raw.call(self.context.native(), call)
    }

    #[cfg(feature = "cudarc")]
    pub(crate) fn is_on_its_thread(&self) -> bool {
        self.state.raw.check_thread().is_ok()
    }

    pub(crate) fn is_legacy(&self) -> bool {
        self.state.raw.mode == Mode::Legacy
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        match std::mem::replace(&mut self.end, End::Nothing) {
            End::Destroy(owned) => dispose(Ending(owned, Some(self.state))),
            // This cannot be put off: the handle may be gone as soon as we return.
            End::Borrow if !self.context.driver().process().is_gone() => {
                ContextStreams::of(&self.context).end(self.state);
            }
            End::Borrow | End::Nothing => {}
        }
    }
}

struct Ending(Owned<CUstream>, Option<StreamState>);

impl Release for Ending {
    fn driver(&self) -> &Driver {
        self.0.driver()
    }

    fn release(&mut self) -> Result<Released> {
        if let Some(state) = self.1 {
            match state.raw.check(self.0.context().native()) {
                Err(error)
                    if error.kind() == crate::ErrorKind::Capture
                        && state.raw.mode != Mode::Capturing =>
                {
                    return Err(error);
                }
                _ => ContextStreams::of(self.0.context()).end(state),
            }
            self.1 = None;
        }
        self.0.driver().release_deferred();
        self.0.destroy().map(|()| Released::Yes)
    }
}

impl AsContext for Stream {
    fn as_context(&self) -> Result<&Context> {
        Ok(&self.context)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("id", &self.id())
            .field("raw", &self.as_raw())
            .finish_non_exhaustive()
    }
}
