//! Another library's stream, whose handle is good only for the length of each call.

use super::order::{Mode, RawStream};
use super::{End, Fence, Stream};
use crate::driver::output;
use crate::sys::{self, CUstream, Function, Handle};
use crate::{Context, Result};
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::*};

/// The identity of a stream that the driver cannot tell from others.
const UNKNOWN: u64 = u64::MAX;
/// Stands for the identity until a stream is first seen outside a capture.
const NONE_YET: u64 = u64::MAX - 1;

/// A stream handle whose owner may destroy it between calls, as the callers of a C library do.
///
/// If a new stream gets the same handle, that one takes over: it first waits for the old one's
/// work. Prefer a [`BorrowedStream`](crate::BorrowedStream) where the stream is sure to stay
/// alive, because not touching the handle has a price:
///
/// - Querying or waiting for one of its fences takes an event of the whole context. That covers
///   the work of all streams, and would end any capture in the context with an error. It is refused
///   during those that the crate knows of: its own, those that a pool [serves](crate::memory::graph::GraphPool::serve),
///   and those of blocking streams.
/// - Drivers before 12.5 have no such event, so the host waits for the context instead.
/// - Drivers before 12.0 cannot tell a new stream from an old one, so every
///   [`lend`](Self::lend) of a created stream waits like that.
///
/// ```
/// use cudamem::{Driver, LentStream, memory::device};
///
/// let gpu = Driver::from_env()?.device(0)?;
/// let mut values = device::alloc::<u8>(&gpu, 3)?;
/// let theirs = gpu.stream()?; // stands for a caller's stream
/// // SAFETY: the stream is alive.
/// let lent = unsafe { LentStream::new(gpu.primary_context()?, theirs.as_raw()) }?;
/// // SAFETY: the stream stays alive, and outside any capture, for this statement.
/// unsafe { lent.lend() }?.fill(&mut values, 1)?;
/// drop(theirs);
/// assert_eq!(gpu.stream()?.to_vec(&values)?, [1; 3]);
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Errors
///
/// [`new`](Self::new) and [`lend`](Self::lend) give [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if
/// the handle names a stream of another context. What is refused during a capture gives
/// [`Capture`](crate::ErrorKind::Capture).
///
/// # Waiting
///
/// Apart from the waits on older drivers above, nothing here waits, and neither does dropping it.
#[derive(Debug)]
pub struct LentStream {
    /// What is lent in place of `stream` while the handle is in a capture.
    captured: Stream,
    stream: Stream,
    /// Which stream had the handle last.
    identity: AtomicU64,
    /// Whether the driver gives streams an identity.
    numbered: bool,
}

impl LentStream {
    /// Starts to follow a handle. Null means the legacy stream. A stream of another context is refused;
    /// one of a green context counts as [for a borrowed stream](crate::BorrowedStream::from_raw).
    ///
    /// # Safety
    ///
    /// `raw` must be a live stream until the call returns.
    #[doc(alias = "cuStreamGetCtx")]
    pub unsafe fn new(context: &Context, raw: CUstream) -> Result<Self> {
        context.driver().expect_foreign_captures();
        let queue = RawStream {
            mode: Mode::Lent,
            ..RawStream::new(raw)
        };
        let numbered = context.driver().has(Function::stream_get_id);
        let identity = identify(context, queue.handle, numbered)?.unwrap_or(NONE_YET);
        queue.check_context(context.native())?;
        let stream = Stream::start(context, queue, End::Borrow);
        let mut captured = stream.alias();
        captured.state.raw.mode = Mode::LentInCapture;
        Ok(Self {
            captured,
            stream,
            identity: identity.into(),
            numbered,
        })
    }

    /// The stream that has the handle now. If that is being captured, its work goes into the graph.
    ///
    /// # Safety
    ///
    /// While the result is in use, the handle must be a live stream on which no capture begins.
    /// With the per-thread handle the result must stay on this thread, and any other thread that
    /// used `self` must have stopped queueing work on its stream.
    #[inline]
    #[doc(alias = "cuStreamGetId")]
    pub unsafe fn lend(&self) -> Result<&Stream> {
        let identity = identify(
            &self.stream.context,
            self.stream.state.raw.handle,
            self.numbered,
        )?;
        let Some(identity) = identity else {
            return Ok(&self.captured);
        };
        if identity == UNKNOWN || identity != self.identity.load(Acquire) {
            self.pass_to(identity)?;
        }
        Ok(&self.stream)
    }

    /// Everything queued so far through the handle, even if its stream is gone. No driver call.
    #[inline]
    #[doc(alias = "cuCtxRecordEvent")]
    pub fn fence(&self) -> Fence {
        self.stream.lazy_fence()
    }

    #[cold]
    fn pass_to(&self, identity: u64) -> Result<()> {
        (self.stream.state.raw).check_context(self.stream.context.native())?;
        if self.identity.load(Acquire) != NONE_YET {
            self.stream.state.timeline.follow_predecessors()?;
        }
        self.identity.store(identity, Release);
        Ok(())
    }
}

/// A number for the live stream of `handle`, which no other stream with that handle ever has.
/// None in a capture, which asking would break.
#[inline]
fn identify(context: &Context, handle: Handle<CUstream>, numbered: bool) -> Result<Option<u64>> {
    let queue = RawStream {
        handle,
        mode: Mode::Lent,
    };
    if queue.is_captured(context.native())? {
        return Ok(None);
    }
    let identity = match queue.handle.0 {
        sys::CU_STREAM_LEGACY => Ok(0),
        sys::CU_STREAM_PER_THREAD => Ok(this_thread()),
        _ if !numbered => Ok(UNKNOWN),
        _ => queue.call(context.native(), |driver, stream| {
            // SAFETY: the stream is alive, and the call writes one integer.
            output(|id| unsafe { driver.stream_get_id(stream, id) })
        }),
    };
    identity.map(Some)
}

fn this_thread() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    thread_local!(static NUMBER: Cell<u64> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(NEXT.fetch_add(1, Relaxed));
    }
    NUMBER.get()
}
