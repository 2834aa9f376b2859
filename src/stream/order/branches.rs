//! The streams of one capture, and the edges between them.
//!
//! An event that is recorded in a capture stands for some of its nodes, and a wait for it adds edges.
//! Neither means anything outside, so they are kept here and not in the streams' timelines.

use super::event_pool::PooledEvent;
use super::{ContextStreams, Fence, Mode, RawStream, StreamState};
use crate::{Context, Error, ErrorKind, Result, StreamId};
use std::collections::VecDeque;

/// How many events each branch keeps. An edge from older work starts at the oldest event that is left, which
/// orders more than it must but is still correct.
const MOST_MARKS: usize = 64;

/// The captured work of one branch, up to a fence.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Point {
    pub(crate) branch: usize,
    pub(crate) fence: Fence,
}

/// For each branch, the last of its epochs that something follows.
type Clock = Vec<u64>;

struct Branch {
    id: StreamId,
    raw: RawStream,
    /// Its stream's fence when it was first seen in the capture.
    first: Fence,
    clock: Clock,
    /// The epoch of the last work that a join must cover; 0 if there is none.
    last_work: u64,
    /// Oldest first.
    marks: VecDeque<(PooledEvent, Clock)>,
}

pub(crate) struct Branches {
    context: Context,
    /// The driver's number for the capture, if another library began it.
    foreign: Option<u64>,
    /// In a capture of ours, the first is the stream that it began on.
    all: Vec<Branch>,
}

impl Branches {
    pub(crate) fn new(context: &Context, foreign: Option<u64>) -> Self {
        Self {
            context: context.clone(),
            foreign,
            all: Vec::new(),
        }
    }

    /// The number of the branch of `stream`, which is in the capture.
    pub(crate) fn of(&mut self, stream: StreamState) -> usize {
        let known = self.all.iter().position(|branch| branch.id == stream.id);
        known.unwrap_or_else(|| {
            self.all.push(Branch {
                id: stream.id,
                raw: stream.raw,
                first: stream.timeline.fence(),
                clock: Clock::new(),
                last_work: 0,
                marks: VecDeque::new(),
            });
            self.all.len() - 1
        })
    }

    /// Brings `stream` into the capture, after the work of `parent`, whose handle the caller may use.
    pub(crate) fn fork(&mut self, stream: StreamState, parent: usize) -> Result<()> {
        let start = self.now(parent);
        self.mark(parent)?;
        let new = self.of(stream);
        (self.follow(new, start)).inspect_err(|_| drop(self.all.pop()))
    }

    pub(crate) fn now(&self, branch: usize) -> Point {
        let fence = self.all[branch].first.timeline.fence();
        Point { branch, fence }
    }

    /// None if the fence is of no work in this capture.
    pub(crate) fn point_of(&self, fence: Fence) -> Option<Point> {
        let branch = (self.all.iter()).rposition(|branch| branch.first.is_up_to(fence))?;
        Some(Point { branch, fence })
    }

    /// Notes work that has just been captured on `branch`.
    pub(crate) fn note_work(&mut self, branch: usize) -> Point {
        let point = self.now(branch);
        self.all[branch].last_work = point.fence.epoch;
        if self.foreign.is_some() || self.all.len() > 1 {
            // Without this mark, an edge from the work starts at a later one.
            let _ = self.mark(branch);
        }
        point
    }

    /// Whether the next work of `branch` is known to come after `point`.
    pub(crate) fn follows(&self, branch: usize, point: Point) -> bool {
        let seen = self.all[branch].clock.get(point.branch);
        branch == point.branch || seen.is_some_and(|&seen| seen >= point.fence.epoch)
    }

    /// Makes the next work of `branch` come after `point`. The caller may use that branch's handle.
    pub(crate) fn follow(&mut self, branch: usize, point: Point) -> Result<()> {
        if self.follows(branch, point) {
            return Ok(());
        }
        let Point {
            branch: from,
            fence,
        } = point;
        let covers = |(_, clock): &(PooledEvent, Clock)| clock[from] >= fence.epoch;
        let place = match self.all[from].marks.iter().position(covers) {
            Some(place) => place,
            None => (self.reach(from, |branches| branches.mark(from))?).ok_or_else(out_of_reach)?,
        };
        let (event, clock) = &self.all[from].marks[place];
        // SAFETY: both handles are alive.
        self.call(branch, |driver, stream| unsafe {
            driver.stream_wait_event(stream, event.as_raw(), 0)
        })?;
        let mut own = clock.clone();
        own.resize(self.all.len(), 0);
        for (other, seen) in own.iter_mut().enumerate() {
            *seen = (*seen).max(self.all[branch].clock.get(other).copied().unwrap_or(0));
            // Allocators learn from the timeline what a stream has waited for. In another library's capture
            // the timeline also covers work outside the graph, which this edge does not order.
            if self.foreign.is_none() && other != branch && *seen != 0 {
                let (timeline, epoch) = (self.all[other].first.timeline, *seen);
                (self.all[branch].first.timeline).note_wait(Fence { timeline, epoch });
            }
        }
        self.all[branch].clock = own;
        Ok(())
    }

    /// Closes the branch's epoch with an event, and returns its place among the marks.
    fn mark(&mut self, branch: usize) -> Result<usize> {
        let event = ContextStreams::of(&self.context).take_event()?;
        let mut clock = self.all[branch].clock.clone();
        clock.resize(self.all.len(), 0);
        clock[branch] = self.all[branch].first.timeline.close_epoch().epoch;
        // SAFETY: both handles are alive, and nothing else has the event.
        self.call(branch, |driver, stream| unsafe {
            driver.event_record(event.as_raw(), stream)
        })?;
        let marks = &mut self.all[branch].marks;
        if marks.len() == MOST_MARKS {
            marks.pop_front();
        }
        marks.push_back((event, clock));
        Ok(marks.len() - 1)
    }

    /// Runs `work`, which may use the handle of a branch that the caller has no stream of. None if the
    /// stream belongs to another library, and may be gone or out of the capture by now.
    pub(crate) fn reach<R>(
        &mut self,
        branch: usize,
        work: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<Option<R>> {
        let Some(capture) = self.foreign else {
            return work(self).map(Some);
        };
        let Branch { raw, first, .. } = self.all[branch];
        let turn = first.timeline.turn()?;
        let is_alive =
            turn.raw.is_some_and(|raw| raw.mode != Mode::Lent) && turn.first_epoch <= first.epoch;
        if !is_alive
            || raw
                .capture(self.context.native())?
                .is_none_or(|it| it.id != capture)
        {
            return Ok(None);
        }
        work(self).map(Some)
    }

    /// The caller may use the branch's handle.
    pub(crate) fn call<R>(
        &self,
        branch: usize,
        call: impl FnMut(&crate::Driver, crate::sys::CUstream) -> Result<R>,
    ) -> Result<R> {
        self.all[branch].raw.call(self.context.native(), call)
    }

    /// Whether some branch has work that the first does not follow.
    pub(crate) fn has_unjoined_work(&self) -> bool {
        let seen = |branch| self.all[0].clock.get(branch).copied().unwrap_or(0);
        (1..self.all.len()).any(|branch| seen(branch) < self.all[branch].last_work)
    }

    /// Has the first branch follow all the others, as the driver needs in order to end the capture.
    pub(crate) fn join_all(&mut self) -> Result<()> {
        let joined = (1..self.all.len()).map(|branch| self.follow(0, self.now(branch)));
        joined.fold(Ok(()), Result::and)
    }
}

fn out_of_reach() -> Error {
    Error::new(
        ErrorKind::Capture,
        "the work to wait for is on a stream that has ended or left the capture; wait for it earlier",
    )
}
