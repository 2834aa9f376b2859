//! The timelines of one context, from a stream's start until its last work is complete.

use super::event_pool::{EventPool, PooledEvent};
use super::losses::ForeignWork;
use super::{Fence, RawStream, Timeline};
use crate::context::Native;
use crate::driver::{Release, Released, dispose, output, retry};
use crate::sync::{Mutex, lock, rank};
use crate::sys::{self, CUstream, Handle};
use crate::{Context, Driver, ErrorKind, Result, StreamId};
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

/// Asking whether a lent stream's work is over may break a capture, so it is put off until more than this
/// many ended streams are waiting to be recycled.
const FEW_ENDED: usize = 256;

/// A stream with its timeline, without ownership of either.
#[derive(Clone, Copy)]
pub(crate) struct StreamState {
    pub(crate) raw: RawStream,
    pub(crate) timeline: &'static Timeline,
    pub(crate) id: StreamId,
}

/// The streams that a context keeps for as long as it lives, each made on first use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum InternalStream {
    Legacy,
    /// Frees memory whose last stream is gone.
    Cleanup,
    /// Returns managed memory to the host, without queueing behind those frees.
    Attach,
}

pub(crate) struct ContextStreams {
    events: Arc<EventPool>,
    foreign: Arc<ForeignWork>,
    internal: [OnceLock<StreamState>; 3],
    lists: Mutex<Lists, { rank::CONTEXT_STREAMS }>,
    pub(crate) recordings: crate::stream::capture::Recordings,
}

#[derive(Default)]
struct Lists {
    /// By the key of their fences.
    live: BTreeMap<usize, &'static Timeline>,
    /// The last fence of each stream that has ended.
    ended: Vec<Fence>,
    internal_streams: Vec<Handle<CUstream>>,
}

impl ContextStreams {
    pub(crate) fn of(context: &Context) -> &Self {
        context.stream_record(|| Self {
            events: EventPool::new(context.native().clone()),
            foreign: Arc::default(),
            internal: Default::default(),
            lists: Mutex::default(),
            recordings: Default::default(),
        })
    }

    fn native(&self) -> &Native {
        &self.events.native
    }

    pub(crate) fn create_stream(&self, priority: i32) -> Result<CUstream> {
        self.create_stream_with(sys::CU_STREAM_NON_BLOCKING, priority)
    }

    pub(crate) fn create_stream_with(&self, flags: u32, priority: i32) -> Result<CUstream> {
        self.native().call(|driver| {
            // SAFETY: the call writes one handle.
            output(|raw| unsafe { driver.stream_create_with_priority(raw, flags, priority) })
        })
    }

    /// Starts a timeline for a stream whose owner holds `context`, which is this one.
    pub(crate) fn start(&self, raw: RawStream, context: &Context) -> StreamState {
        self.recycle_finished();
        self.start_locked(&mut lock(&self.lists), raw, context.identity())
    }

    fn start_locked(
        &self,
        lists: &mut Lists,
        raw: RawStream,
        owners_context: usize,
    ) -> StreamState {
        let timeline = Timeline::start(&self.events, &self.foreign, raw, owners_context);
        lists.live.insert(timeline.fence().stream_key(), timeline);
        StreamState {
            raw,
            timeline,
            id: StreamId::next(),
        }
    }

    pub(crate) fn internal(&self, which: InternalStream) -> Result<StreamState> {
        self.native().driver.check_usable()?;
        let slot = &self.internal[which as usize];
        if let Some(&state) = slot.get() {
            return Ok(state);
        }
        let mut lists = lock(&self.lists);
        let mut raw = sys::CU_STREAM_LEGACY;
        if which != InternalStream::Legacy && slot.get().is_none() {
            raw = self.create_stream(0)?;
            lists.internal_streams.push(Handle(raw));
        }
        Ok(*slot.get_or_init(|| self.start_locked(&mut lists, RawStream::new(raw), 0)))
    }

    /// Ends a stream's timeline. Its driver stream is not used afterwards.
    pub(crate) fn end(&self, state: StreamState) {
        let last = state.timeline.finish();
        let mut lists = lock(&self.lists);
        lists.live.remove(&last.stream_key());
        lists.ended.push(last);
    }

    pub(super) fn take_event(&self) -> Result<PooledEvent> {
        self.events.take()
    }

    /// Recycles the timelines of ended streams whose work is over. Each new stream checks a few, oldest
    /// first, so they are checked faster than streams can end.
    fn recycle_finished(&self) {
        let lists = lock(&self.lists);
        let (oldest, are_many) = (
            Vec::from_iter(lists.ended.iter().take(6).copied()),
            lists.ended.len() > FEW_ENDED,
        );
        drop(lists);
        for last in oldest {
            let may_ask = !last.is_of_lent_stream() || are_many && !last.timeline.blocks();
            let done = last.has_passed() || may_ask && last.is_done().unwrap_or(false);
            let mut lists = lock(&self.lists);
            if let Some(position) = lists.ended.iter().position(|&ended| ended == last) {
                lists.ended.remove(position);
                if done {
                    drop(lists);
                    last.timeline.recycle(last, None);
                } else {
                    lists.ended.push(last);
                }
            }
        }
    }

    /// What `fence` gives for each live stream, and the last fence of each ended one.
    fn all_work(&self, fence: fn(&'static Timeline) -> Fence) -> Vec<Fence> {
        let lists = lock(&self.lists);
        let live = lists.live.values().copied().map(fence);
        live.chain(lists.ended.iter().copied()).collect()
    }

    /// Waits for each stream that can take an event here and now. Unlike
    /// [`synchronize`](Self::synchronize), it breaks no capture.
    pub(crate) fn wait_for_most(&self) {
        let fences = self.all_work(Timeline::fence);
        for fence in fences.iter().filter(|fence| !fence.is_of_lent_stream()) {
            let _ = retry(|| fence.wait());
        }
    }

    /// Waits for the whole context.
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.native().driver.check_usable()?;
        let closed = self.all_work(Timeline::close_epoch);
        self.native().synchronize()?;
        closed.iter().for_each(Fence::mark_passed);
        Ok(())
    }
}

impl Drop for ContextStreams {
    fn drop(&mut self) {
        let lists = match self.native().driver.process().is_gone() {
            true => Lists::default(),
            false => std::mem::take(self.lists.get_mut()),
        };
        dispose(Teardown(self.events.clone(), lists));
    }
}

/// Fences outlive their context, so each must have passed before the context's events go.
struct Teardown(Arc<EventPool>, Lists);

impl Release for Teardown {
    fn driver(&self) -> &Driver {
        &self.0.native.driver
    }

    fn release(&mut self) -> Result<Released> {
        let (native, lists) = (&self.0.native, &mut self.1);
        lists.ended.extend(
            std::mem::take(&mut lists.live)
                .into_values()
                .map(Timeline::finish),
        );
        while let Some(&last) = lists.ended.last() {
            let waited = retry(|| last.wait())
                .or_else(|_| native.synchronize().map(|()| last.mark_passed()));
            match waited {
                Err(error) if error.kind() != ErrorKind::ContextLost => return Err(error),
                waited => last.timeline.recycle(last, waited.err()),
            }
            lists.ended.pop();
        }
        while let Some(stream) = lists.internal_streams.last() {
            // SAFETY: the stream is ours, and its timeline has ended.
            native.call(|driver| unsafe { driver.stream_destroy(stream.0) })?;
            lists.internal_streams.pop();
        }
        Ok(Released::Yes)
    }
}
