//! Tells whether freed memory can be reused without a wait, with few questions to the driver.
//!
//! A question about a lent stream blocks before CUDA 12.5. So none is asked under a lock: they are
//! collected there, and asked afterwards.

use crate::{Fence, Pending, Result, Stream};

#[derive(Clone)]
pub(super) struct Readiness<'a> {
    stream: &'a Stream,
    /// Any fence of the stream.
    now: Fence,
    /// Whether the host would have to wait even for work that the stream follows.
    spares_host: bool,
    /// The earliest and the latest fence of each stream that stood in the way.
    questions: Vec<[Fence; 2]>,
    /// Fences that were found unfinished, so that no later one of their streams is asked about.
    unfinished: Vec<Fence>,
}

impl<'a> Readiness<'a> {
    pub(super) fn new(stream: &'a Stream, for_host: bool) -> Self {
        Self {
            stream,
            now: stream.fence(),
            spares_host: for_host,
            questions: Vec::new(),
            unfinished: Vec::new(),
        }
    }

    pub(super) fn stream(&self) -> &'a Stream {
        self.stream
    }

    pub(super) fn now(&self) -> Fence {
        self.now
    }

    /// Whether it is known that neither the stream nor, if it uses the memory, the host would wait
    /// for `pending`. It makes no driver call.
    pub(super) fn allows(&mut self, pending: &Pending) -> bool {
        let mut is_ready = true;
        for &fence in pending.fences() {
            let is_followed = || !self.spares_host && Pending::from(fence).ready_on(self.stream);
            if !fence.has_passed() && !is_followed() {
                is_ready = false;
                self.note(fence);
            }
        }
        is_ready
    }

    /// Makes the stream wait for `pending`, which is allowed from then on. The caller holds no lock.
    pub(super) fn follow(&mut self, pending: &Pending) -> Result<()> {
        self.spares_host &= pending.has_passed();
        pending.order_before(self.stream)
    }

    /// Has the next [`ask`](Self::ask) find out whether `fence` has passed.
    pub(super) fn note(&mut self, fence: Fence) {
        let follows = |&earlier: &Fence| fence.same_stream(earlier) && fence.covers(earlier);
        if self.unfinished.iter().any(follows) {
            return;
        }
        match (self.questions.iter_mut()).find(|[first, _]| first.same_stream(fence)) {
            Some([earliest, _]) if !fence.covers(*earliest) => *earliest = fence,
            Some([_, latest]) if fence.covers(*latest) => *latest = fence,
            Some(_) => {}
            None => self.questions.push([fence; 2]),
        }
    }

    pub(super) fn has_questions(&self) -> bool {
        !self.questions.is_empty()
    }

    /// Asks the driver about what was noted. True if any of it has passed. The caller holds no lock.
    pub(super) fn ask(&mut self) -> bool {
        let mut has_news = false;
        for fences in std::mem::take(&mut self.questions) {
            // A stream that cannot be asked, as during its capture, is as good as busy.
            let unfinished = (fences.into_iter()).find(|fence| !fence.is_done().unwrap_or(false));
            has_news |= unfinished != Some(fences[0]);
            self.unfinished.extend(unfinished);
        }
        has_news
    }
}

/// The part of `pending` that is not known to be complete.
pub(super) fn unfinished(pending: &Pending) -> Pending {
    let fences = pending.fences().iter().copied();
    fences.filter(|fence| !fence.has_passed()).collect()
}
