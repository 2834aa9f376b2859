//! What is known of one stream's order: the events that close its epochs, and what it has waited for.

use super::Fence;
use super::event_pool::PooledEvent;
use super::losses::ForeignWork;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// Waits whose work has passed are forgotten when there are this many, or twice what was left.
const FEWEST_WAITS_TO_PRUNE: usize = 8;

/// An event that follows all of a stream's work up to `epoch`.
#[derive(Clone)]
pub(super) struct Mark {
    pub(super) epoch: u64,
    pub(super) event: Arc<PooledEvent>,
}

/// This stream's fences from epoch `since` on also cover `fence`.
struct Wait {
    fence: Fence,
    since: u64,
}

#[derive(Default)]
pub(super) struct Books {
    /// In order of epoch.
    marks: VecDeque<Mark>,
    /// The epoch of the mark that [`watched`](Self::watched) gives.
    watched: u64,
    /// The latest wait for each other stream, by that stream's key.
    waits: BTreeMap<usize, Wait>,
    waits_after_pruning: usize,
    /// What the streams of this context have waited for in others.
    pub(super) foreign: Option<Arc<ForeignWork>>,
}

impl Books {
    pub(super) fn new(foreign: Option<Arc<ForeignWork>>) -> Self {
        Self {
            foreign,
            ..Self::default()
        }
    }

    /// Returns how many marks there are now.
    pub(super) fn add_mark(&mut self, mark: Mark) -> usize {
        self.marks.push_back(mark);
        self.marks.len()
    }

    /// The earliest event that follows `epoch`.
    pub(super) fn mark_after(&self, epoch: u64) -> Option<Mark> {
        let earliest = self.marks.partition_point(|mark| mark.epoch < epoch);
        self.marks.get(earliest).cloned()
    }

    /// Gives the events up to `epoch` back to their pool.
    pub(super) fn forget_marks(&mut self, epoch: u64) {
        while self.marks.front().is_some_and(|mark| mark.epoch <= epoch) {
            self.marks.pop_front();
        }
    }

    /// The mark to ask about until it is complete.
    pub(super) fn watched(&mut self) -> Option<Mark> {
        let mark = self.mark_after(self.watched);
        if mark.is_none() {
            self.watched = 0;
        }
        mark
    }

    pub(super) fn watch_newest(&mut self) {
        self.watched = self.marks.back().map_or(0, |newest| newest.epoch);
    }

    /// Whether the stream, as of `epoch`, is known to have waited for `fence`.
    pub(super) fn has_waited(&self, epoch: u64, fence: Fence) -> bool {
        let wait = self.waits.get(&fence.stream_key());
        wait.is_some_and(|wait| wait.since <= epoch && fence.is_up_to(wait.fence))
    }

    pub(super) fn add_wait(&mut self, fence: Fence, since: u64) {
        if self.waits.len() >= FEWEST_WAITS_TO_PRUNE.max(2 * self.waits_after_pruning) {
            self.waits.retain(|_, wait| !wait.fence.has_passed());
            self.waits_after_pruning = self.waits.len();
        }
        if !self.has_waited(since, fence) {
            self.waits.insert(fence.stream_key(), Wait { fence, since });
        }
    }
}
