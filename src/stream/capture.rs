//! Recording a stream's work instead of running it.

use super::order::{ContextStreams, Mode, RawStream};
use super::{End, Stream};
use crate::context::Owned;
use crate::driver::{log_now, output, retry};
use crate::sys::{self, CUgraph, Handle};
use crate::track::GraphAccesses;
use crate::{Driver, Result};

/// A private stream in capture. Dropping it ends the capture and discards the graph.
pub(crate) struct Capture {
    stream: Stream,
    active: bool,
}

impl Capture {
    /// The stream is a fresh one and the mode is the relaxed one, so nothing else in the process
    /// has to stop meanwhile.
    pub(crate) fn begin(like: &Stream) -> Result<Self> {
        like.check_usable()?;
        let context = like.context();
        let raw = ContextStreams::of(context).create_stream(like.priority()?)?;
        // SAFETY: the stream is new.
        let owned = unsafe { Owned::new(context, raw, Some(Driver::stream_destroy)) };
        let queue = RawStream {
            handle: Handle(raw),
            mode: Mode::Capturing,
        };
        let mut stream = Stream::start(context, queue, End::Destroy(owned));
        stream.recorder = Some(Box::default());
        // SAFETY: the stream is alive.
        context.call(|driver| unsafe {
            driver.stream_begin_capture(raw, sys::CU_STREAM_CAPTURE_MODE_RELAXED)
        })?;
        Ok(Self {
            stream,
            active: true,
        })
    }

    pub(crate) fn stream(&self) -> &Stream {
        &self.stream
    }

    /// The graph, and the memory that it uses.
    pub(crate) fn finish(mut self) -> Result<(Owned<CUgraph>, GraphAccesses)> {
        let graph = self.end()?;
        let recorder = self.stream.recorder.take().unwrap_or_default();
        Ok((graph, recorder.into_uses()))
    }

    fn end(&mut self) -> Result<Owned<CUgraph>> {
        self.active = false;
        let (context, stream) = (self.stream.context(), self.stream.as_raw());
        let raw = retry(|| {
            // SAFETY: the stream is alive, and the call writes one handle.
            context.call(|driver| output(|raw| unsafe { driver.stream_end_capture(stream, raw) }))
        })?;
        // SAFETY: the graph is new.
        Ok(unsafe { Owned::new(context, raw, Some(Driver::graph_destroy)) })
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        if self.active
            && let Err(error) = self.end()
        {
            log_now!(Warn, "while abandoning a capture: {error}");
        }
    }
}
