//! Making streams, and waiting for all of a context's.

use super::order::{ContextStreams, InternalStream, RawStream};
use super::{End, Stream};
use crate::context::Owned;
use crate::sys::CUstream;
use crate::{Context, Device, Driver, Result};
use std::ops::RangeInclusive;

impl Context {
    /// Creates a stream. It does not synchronize with the legacy stream.
    #[doc(alias = "cuStreamCreate")]
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with_priority(0)
    }

    /// Creates a stream whose kernels start before those of streams with a higher number.
    /// The driver clamps `priority` to [`stream_priorities`](Self::stream_priorities).
    #[doc(alias = "cuStreamCreateWithPriority")]
    pub fn stream_with_priority(&self, priority: i32) -> Result<Stream> {
        self.driver().check_usable()?;
        let raw = ContextStreams::of(self).create_stream(priority)?;
        // SAFETY: the stream is new.
        unsafe { Stream::from_raw(self, raw) }
    }

    /// Creates a stream that takes turns with the [legacy stream](Self::legacy_stream): the work of each
    /// waits for the other's earlier work. Choose it only for code that relies on that.
    #[doc(alias = "CU_STREAM_DEFAULT")]
    pub fn blocking_stream(&self) -> Result<Stream> {
        self.blocking_stream_with_priority(0)
    }

    /// A [blocking stream](Self::blocking_stream) with a [priority](Self::stream_with_priority).
    pub fn blocking_stream_with_priority(&self, priority: i32) -> Result<Stream> {
        self.driver().check_usable()?;
        let raw =
            ContextStreams::of(self).create_stream_with(crate::sys::CU_STREAM_DEFAULT, priority)?;
        // SAFETY: the stream is new.
        unsafe { Stream::from_raw(self, raw) }
    }

    /// The stream priorities, from the most urgent to the least.
    #[doc(alias = "cuCtxGetStreamPriorityRange")]
    pub fn stream_priorities(&self) -> Result<RangeInclusive<i32>> {
        let (mut least, mut most) = (0, 0);
        // SAFETY: the call writes two integers.
        self.call(|driver| unsafe { driver.ctx_get_stream_priority_range(&mut least, &mut most) })?;
        Ok(most..=least)
    }

    /// Blocks until all work in the context is complete, other libraries' too.
    ///
    /// It gives [`Capture`](crate::ErrorKind::Capture) during a [`Stream::capture`] in the context. The
    /// driver ends another library's capture with an error.
    #[doc(alias = "cuCtxSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.driver().check_usable()?;
        if super::capture::is_under_way_in(self.native()) {
            return Err(crate::Error::new(
                crate::ErrorKind::Capture,
                "waiting for the whole context would break a capture in it; synchronize streams instead",
            ));
        }
        self.synchronize_despite_captures()
    }

    /// Waits for this crate's streams, but for those that are lent, captured or another thread's.
    pub(crate) fn wait_for_most_streams(&self) {
        ContextStreams::of(self).wait_for_most();
    }

    /// The last resort of a wait that must not fail.
    pub(crate) fn synchronize_despite_captures(&self) -> Result<()> {
        ContextStreams::of(self).synchronize()?;
        self.driver().release_deferred();
        Ok(())
    }
}

impl Device {
    /// [`Context::stream`] in the primary context.
    pub fn stream(&self) -> Result<Stream> {
        self.primary_context()?.stream()
    }

    /// [`Context::stream_with_priority`] in the primary context.
    pub fn stream_with_priority(&self, priority: i32) -> Result<Stream> {
        self.primary_context()?.stream_with_priority(priority)
    }

    /// [`Context::blocking_stream`] in the primary context.
    pub fn blocking_stream(&self) -> Result<Stream> {
        self.primary_context()?.blocking_stream()
    }

    /// [`Context::synchronize`] in the primary context.
    pub fn synchronize(&self) -> Result<()> {
        self.primary_context()?.synchronize()
    }
}

impl Stream {
    /// Takes over a stream, to destroy it on drop. The handle of a default stream gives
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
    ///
    /// # Safety
    ///
    /// `raw` must be a live stream of `context`, which nothing else destroys.
    pub unsafe fn from_raw(context: &Context, raw: CUstream) -> Result<Self> {
        context.driver().check_usable()?;
        let queue = RawStream::new(raw);
        if queue.mode != super::Mode::Explicit {
            return Err(crate::Error::invalid(
                "a default stream cannot be owned; borrow it",
            ));
        }
        // SAFETY: the caller hands the stream over.
        let owned = unsafe { Owned::new(context, raw, Some(Driver::stream_destroy)) };
        Ok(Self::start(context, queue, End::Destroy(owned)))
    }

    pub(super) fn start(context: &Context, raw: RawStream, end: End) -> Self {
        Self {
            context: context.clone(),
            state: ContextStreams::of(context).start(raw, context),
            end,
            recording: None,
        }
    }

    /// Another value for the same stream, which must outlive it.
    pub(super) fn alias(&self) -> Self {
        Self {
            context: self.context.clone(),
            state: self.state,
            end: End::Nothing,
            recording: None,
        }
    }

    pub(crate) fn internal(context: &Context, which: InternalStream) -> Result<Self> {
        context.driver().check_usable()?;
        Ok(Self {
            context: context.clone(),
            state: ContextStreams::of(context).internal(which)?,
            end: End::Nothing,
            recording: None,
        })
    }
}
