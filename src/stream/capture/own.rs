//! A capture that this crate began.

use super::pool::PoolTurn;
use super::{GraphPool, Recording, UnderWay};
use crate::context::Owned;
use crate::driver::{log_now, output, retry};
use crate::stream::order::{ContextStreams, Mode, RawStream};
use crate::stream::{End, Stream};
use crate::sys::{self, CUgraph, Handle};
use crate::track::GraphAccesses;
use crate::{Driver, Error, ErrorKind, Result};
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

/// A private stream in capture. Dropping it ends the capture and discards the graph.
pub(crate) struct OwnCapture {
    stream: Stream,
    recording: Arc<Recording>,
    /// None once the capture has ended.
    under_way: Option<(UnderWay, Option<PoolTurn>)>,
}

impl Stream {
    /// A new stream like this one, on which nothing will ever run.
    pub(super) fn twin_for_capture(&self) -> Result<Self> {
        let raw = ContextStreams::of(&self.context).create_stream(self.priority()?)?;
        // SAFETY: the stream is new.
        let owned = unsafe { Owned::new(&self.context, raw, Some(Driver::stream_destroy)) };
        let queue = RawStream {
            handle: Handle(raw),
            mode: Mode::Capturing,
        };
        Ok(Self::start(&self.context, queue, End::Destroy(owned)))
    }
}

impl OwnCapture {
    /// The stream is a fresh one and the mode is the relaxed one, so nothing else in the process
    /// has to stop meanwhile.
    pub(crate) fn begin(like: &Stream, pool: Option<&GraphPool>) -> Result<Self> {
        like.check_usable()?;
        let context = like.context();
        let turn = pool.map(|pool| pool.take_turn(context)).transpose()?;
        let (mut stream, recording) = (
            like.twin_for_capture()?,
            Recording::new(context, None).listed(),
        );
        let mut state = recording.lock();
        state.branches.of(stream.state);
        state.pool = pool.cloned();
        drop(state);
        stream.recording = Some(recording.clone());
        let under_way = Some((UnderWay::of(context), turn));
        // SAFETY: the stream is alive.
        context.call(|driver| unsafe {
            driver.stream_begin_capture(stream.as_raw(), sys::CU_STREAM_CAPTURE_MODE_RELAXED)
        })?;
        Ok(Self {
            stream,
            recording,
            under_way,
        })
    }

    pub(crate) fn stream(&self) -> &Stream {
        &self.stream
    }

    /// The graph, and the memory that it uses.
    pub(crate) fn finish(mut self) -> Result<(Owned<CUgraph>, GraphAccesses)> {
        self.stream.context.driver().check_usable()?;
        let state = self.recording.lock();
        let problem = if state.branches.has_unjoined_work() {
            "a fork has work that was never joined; pass it to `Stream::join` before the capture ends"
        } else if !state.node_memory.is_empty() {
            "a buffer that `async_ops` allocated in the capture is still alive; drop it before the \
             capture ends, or take it from an allocator with graph pools"
        } else {
            drop(state);
            return self.end();
        };
        Err(Error::new(ErrorKind::Capture, problem))
    }

    fn end(&mut self) -> Result<(Owned<CUgraph>, GraphAccesses)> {
        let _under_way = self.under_way.take();
        let (context, stream) = (self.stream.context(), self.stream.as_raw());
        let joined = retry(|| self.recording.lock().branches.join_all());
        let ended = retry(|| {
            // SAFETY: the stream is alive, and the call writes one handle.
            context.call(|driver| output(|raw| unsafe { driver.stream_end_capture(stream, raw) }))
        });
        // SAFETY: the graph is new.
        let graph =
            ended.map(|raw| unsafe { Owned::new(context, raw, Some(Driver::graph_destroy)) });
        let mut state = self.recording.lock();
        let accesses = std::mem::take(&mut state.accesses);
        let rest = (
            std::mem::take(&mut state.forks),
            state.pool.take(),
            std::mem::take(&mut state.node_memory),
        );
        drop(state);
        accesses.end_unwritten(self.recording.number);
        self.recording.is_open.store(false, Release);
        drop(rest);
        joined.and(graph).map(|graph| (graph, accesses))
    }
}

impl Drop for OwnCapture {
    fn drop(&mut self) {
        if self.under_way.is_some()
            && !self.stream.context.driver().process().is_gone()
            && let Err(error) = self.end()
        {
            log_now!(Warn, "while abandoning a capture: {error}");
        }
    }
}
