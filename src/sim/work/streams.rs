//! The queues, and what the host knows about their progress.

use crate::sim::prelude::*;

/// How many observations of one stream, and how many destroyed streams, are remembered. Forgetting
/// makes the host seem to have known earlier, which can hide a race but never invents one.
const REMEMBERED: usize = 64;

#[derive(Clone)]
pub(crate) struct Queued {
    pub point: Point,
    pub operation: Arc<dyn Operation>,
}

#[derive(Default)]
pub(crate) struct Stream {
    pub context: Id,
    pub priority: c_int,
    /// The value, as bytes, of each attribute that the user has set.
    pub attributes: BTreeMap<CUstreamAttrID, [u8; 64]>,
    /// False for the legacy and per-thread streams, and once destroyed.
    pub has_handle: bool,
    pub clock: Clock,
    /// An operation stays at the front until it has finished.
    pub queue: VecDeque<Queued>,
    /// Whether some thread is running the front of the queue.
    pub running: bool,
    /// The tick of the last operation that keeps the device busy.
    pub last_work: Id,
    /// Queries since the last operation was queued.
    pub polls: u32,
    /// Pairs of a tick and the moment at which the host saw it pass, both ascending.
    observed: VecDeque<(Id, Id)>,
}

#[derive(Default)]
pub(crate) struct Streams {
    all: BTreeMap<Id, Stream>,
    destroyed: VecDeque<Id>,
}

impl Streams {
    pub fn create(&mut self, id: Id, context: Id) -> &mut Stream {
        self.all.entry(id).or_insert(Stream {
            context,
            ..Stream::default()
        })
    }

    pub fn get(&self, id: Id) -> Outcome<&Stream> {
        self.all.get(&id).ok_or(CUDA_ERROR_INVALID_HANDLE)
    }

    pub fn get_mut(&mut self, id: Id) -> Outcome<&mut Stream> {
        self.all.get_mut(&id).ok_or(CUDA_ERROR_INVALID_HANDLE)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Id, &Stream)> {
        self.all.iter()
    }

    /// Takes a stream's handle away. Its work still runs.
    pub fn destroy(&mut self, id: Id) {
        if let Some(stream) = self.all.get_mut(&id) {
            stream.has_handle = false;
            self.destroyed.push_back(id);
        }
        for _ in 0..self.destroyed.len().saturating_sub(REMEMBERED).min(2) {
            let Some(oldest) = self.destroyed.pop_front() else {
                break;
            };
            if self
                .get(oldest)
                .is_ok_and(|stream| !self.all_seen(&stream.clock))
            {
                self.destroyed.push_back(oldest);
            } else {
                self.all.remove(&oldest);
            }
        }
    }

    pub fn remove_context(&mut self, context: Id) {
        self.all.retain(|_, stream| stream.context != context);
    }

    /// Whether the work has run, whether or not the host knows.
    pub fn has_run(&self, stamp: Stamp) -> bool {
        let front = self
            .all
            .get(&stamp.stream)
            .and_then(|stream| stream.queue.front());
        front.is_none_or(|queued| queued.point.stamp.tick > stamp.tick)
    }

    pub fn all_run(&self, clock: &Clock) -> bool {
        clock.stamps().iter().all(|&stamp| self.has_run(stamp))
    }

    fn seen_before(&self, stamp: Stamp, moment: Id) -> bool {
        self.all.get(&stamp.stream).is_none_or(|stream| {
            let index = stream
                .observed
                .partition_point(|&(tick, _)| tick < stamp.tick);
            stream
                .observed
                .get(index)
                .is_some_and(|&(_, when)| when < moment)
        })
    }

    /// Whether the host has seen the work finish.
    pub fn seen(&self, stamp: Stamp) -> bool {
        self.seen_before(stamp, Id::MAX)
    }

    pub fn all_seen(&self, clock: &Clock) -> bool {
        clock.stamps().iter().all(|&stamp| self.seen(stamp))
    }

    /// Whether `earlier` is sure to finish before `later` starts.
    pub fn ordered(&self, earlier: Stamp, later: &Point) -> bool {
        later.clock.covers(earlier) || self.seen_before(earlier, later.stamp.tick)
    }
}

impl State {
    /// Notes that the host has now seen this work finish.
    pub fn observe(&mut self, clock: &Clock) {
        let now = self.new_id();
        for stamp in clock.stamps() {
            let Some(Stream { observed, .. }) = self.streams.all.get_mut(&stamp.stream) else {
                continue;
            };
            if observed.back().is_none_or(|&(tick, _)| tick < stamp.tick) {
                observed.push_back((stamp.tick, now));
            }
            if observed.len() > REMEMBERED {
                observed[1].1 = observed[0].1;
                observed.pop_front();
            }
        }
    }
}
